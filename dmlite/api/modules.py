"""Namespaces of DML functions: a loaded file, and the library."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dmlite.api import options
from dmlite.api.entries import Entry
from dmlite.api.hosting import failure, report
from dmlite.api.options import Arguments, Folders, PathName
from dmlite.api.programs import Programs
from dmlite.api.signatures import python_name
from dmlite.check.loader import systemds_scripts
from dmlite.compile.program import Recipe
from dmlite.errors import DMLError, Source, StaticError, suggestion
from dmlite.runtime.context import Settings
from dmlite.runtime.preferences import default_settings


class NoSuchFunction(DMLError, AttributeError):
    """Also an AttributeError, for `hasattr` and completion."""


class Module:
    """DML functions as attributes. `dir` lists them, and `help` describes each.

    A call takes the function's DML parameters, and gives its result or a tuple of several. To change how calls run,
    call the namespace itself: `dmlite.lib(workers=2, seed=1).tune(...)`.
    """

    def __init__(self, programs: Programs, settings: Settings) -> None:
        # Mangled names, since any other may be a DML function's.
        self.__programs, self.__settings = programs, settings

    def __call__(
        self,
        *,
        workers: int | None = None,
        client: Any = None,
        seed: int | None = None,
        memory: int | str | None = None,
        lib: Folders = (),
    ) -> Module:
        """The same functions under other options, which are those of `dmlite.run`."""
        programs = self.__programs
        if folders := options.folders_of(lib):
            programs = programs.with_lib(folders)
        return Module(programs, options.changed(self.__settings, workers, client, seed, memory))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith(("__", "_Module__")):
            raise AttributeError(name)
        programs = self.__programs
        spelling = name if programs.find(programs.first, name) else self.__spellings().get(name)
        if spelling is None or programs.find(programs.first, spelling) is None:
            raise self.__missing(name)
        function = vars(self)[name] = Entry(programs, spelling, self.__settings).function()
        return function

    def __spellings(self) -> dict[str, str]:
        return {python_name(name): name for name in self.__programs.names()}

    def __missing(self, name: str) -> NoSuchFunction:
        programs, hint = self.__programs, suggestion(name, self.__spellings())
        if not programs.is_library:
            hint = hint or f"; it has {', '.join(programs.first.main.functions) or 'none'}"
            return NoSuchFunction(f"{programs.recipe.source.name} has no function '{name}'{hint}")
        if not hint and systemds_scripts() is None:
            hint = "; if it is in SystemDS's library, add that with: pip install 'dmlite[systemds]'"
        return NoSuchFunction(f"there is no builtin '{name}'{hint}")

    def __dir__(self) -> list[str]:
        return sorted(self.__spellings())

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.__programs, self.__settings)

    def __repr__(self) -> str:
        if self.__programs.is_library:
            return "<dmlite.lib>"
        return f"<DML module {self.__programs.recipe.source.name!r}: {', '.join(self.__programs.first.main.functions)}>"


def load(
    script: PathName,
    *,
    args: Arguments = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    lib: Folders = (),
    workers: int | None = None,
    client: Any = None,
    seed: int | None = None,
    memory: int | str | None = None,
) -> Module:
    """Check a script's functions, and give them as attributes. Each is compiled once, when it is first called.

    `script` is DML source if it is a str, and a file if it is a Path. As with DML's `source`, statements outside
    the functions do not run. A function named `m_f` is also `f`. The keywords are those of `dmlite.run`.
    """
    settings = options.changed(default_settings(), workers, client, seed, memory)
    source, folders = options.source_of(script), options.folders_of(lib)
    recipe = Recipe(source, options.arguments_of(args), folders, optimize=settings.optimize)
    try:
        return Module(_checked(recipe, options.mapping_of(functions, "functions")), settings)
    except Exception as error:
        result = failure(error)
    raise result


def _checked(recipe: Recipe, functions: Mapping[str, Any]) -> Programs:
    programs = Programs(recipe, functions, Path.cwd(), is_library=False)
    errors, notices = programs.first.problems()
    errors = [error for error in errors if isinstance(error, StaticError) or error.stack[0].function]
    if errors:
        raise StaticError(errors[0].cause, errors[0].stack, errors[1:])
    report(notice for notice in notices if notice.place.function)
    return programs


def _library() -> Module:
    settings = default_settings()
    # A relative working folder follows the process's.
    recipe = Recipe(Source("<dmlite.lib>", ""), optimize=settings.optimize)
    return Module(Programs(recipe, {}, Path(), is_library=True), settings)


lib = _library()
