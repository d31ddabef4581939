"""Finding files and functions: the script's own, then `--lib`, dmlite's builtins, and SystemDS's library."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from dmlite.check.modules import Definition, Module
from dmlite.errors import DMLError, Source, StaticError, suggestion
from dmlite.natives import all_natives
from dmlite.natives.registry import Native
from dmlite.resources import BUILTINS
from dmlite.runtime.calls import Function
from dmlite.runtime.parfor.driver import on_driver
from dmlite.runtime.values import Kind
from dmlite.syntax import nodes
from dmlite.syntax.parser import with_comments_changed

_BUILTINS_KEY = "<builtins>"
_UNDECODED = re.compile("[\udc80-\udcff]")
# Second spellings that SystemDS accepts.
_ALIASES = {"FDR": "fdr", "groupedAggregate": "aggregate"}
# Functions of R and Python, with what DML has instead.
_FOREIGN = {
    "c array": 'matrix("1 2 3", rows=3, cols=1) makes a vector, and list(...) a list',
    "len dim shape": "nrow, ncol and length give sizes",
    "cat paste paste0 sprintf str": '+ joins text, and print("%d of %s", n, name) formats it',
    "library require": "builtins need no import",
    "return": "a function ends with the values of the variables that its header names in return (...)",
    "elif": "DML writes it else if",
    "source": 'it needs a name: source("file.dml") as name',
    "zeros ones": "matrix(0, rows=2, cols=3) fills a matrix",
}


class Variants(NamedTuple):
    """A library function with several forms: m_ for a matrix as its first argument, f_ for a frame, s_ for the rest."""

    by_prefix: dict[str, Definition]

    def choose(self, first: Kind) -> Definition:
        prefix = "m_" if first is Kind.MATRIX else "f_" if first is Kind.FRAME else "s_"
        return self.by_prefix.get(prefix) or next(iter(self.by_prefix.values()))


Callee: TypeAlias = Native | Definition | Variants | Function


def read_script(path: Any) -> str:
    try:
        text: str = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise StaticError(f"cannot read {path}: {error.strerror}") from None
    if _UNDECODED.search(text):
        # Old scripts have Latin-1 in their comments, where it does no harm.
        text = with_comments_changed(text, partial(_UNDECODED.sub, "\N{REPLACEMENT CHARACTER}"))
        if found := _UNDECODED.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise StaticError(f"{path} is not UTF-8 text (see its line {line}); save it as UTF-8")
    return text


def _script_if_any(path: Any) -> str | None:
    return read_script(path) if path.is_file() else None


def _script_names(folder: Any) -> set[str]:
    files = (entry.name for entry in folder.iterdir()) if folder.is_dir() else ()
    return {file[:-4] for file in files if file.endswith(".dml")}


@cache
def systemds_scripts() -> Any:
    """The scripts folder inside the jar of the `systemds` package, if that is installed. No Java runs."""
    spec = find_spec("systemds")
    for folder in spec.submodule_search_locations or () if spec else ():
        for jar in Path(folder).glob("[Ss]ystem[Dd][Ss]*.jar"):
            from zipfile import Path as ZipPath

            return ZipPath(jar, "scripts/")
    return None


class Loader:
    """The files of one program. `texts` holds the user's, by key, so that a worker needs no copy of them on disk."""

    def __init__(
        self,
        main: Source,
        lib: Sequence[Path],
        functions: Mapping[str, Function],
        working_folder: Path,
        texts: dict[str, str],
    ) -> None:
        self.lib = [working_folder / folder for folder in lib]
        self.functions = functions
        self.working_folder = working_folder
        self.texts = texts
        self.modules: dict[str, Module] = {}
        self._library: dict[str, Callee | None] = {}
        self._lock = threading.RLock()
        path = working_folder / main.name
        self.main = self._register(Module(main, os.path.normpath(path), path.parent))

    def module(self, key: str) -> Module:
        """The module that another process's loader knows by this key."""
        scripts = (
            None if key in self.modules or key in self.texts or key.startswith(_BUILTINS_KEY) else systemds_scripts()
        )
        if scripts is not None:
            path = scripts / key.removeprefix(str(scripts).rstrip("/") + "/")
        else:
            path = Path(key.replace(_BUILTINS_KEY, str(BUILTINS), 1))
        found = self._load(path, key, in_library=key not in self.texts or any(map(path.is_relative_to, self.lib)))
        assert found is not None
        return found

    def _load(self, path: Any, name: str, in_library: bool) -> Module | None:
        key = os.path.normpath(str(path)).replace(str(BUILTINS), _BUILTINS_KEY, 1)
        with self._lock:
            if key not in self.modules:
                users = isinstance(path, Path) and not key.startswith(_BUILTINS_KEY)
                text = self.texts.get(key)
                if text is None:
                    text = on_driver(_script_if_any, path) if users else _script_if_any(path)
                if text is None:
                    return None
                if key.startswith(_BUILTINS_KEY):
                    name, in_library = key.replace(_BUILTINS_KEY, "builtins"), True
                elif users:
                    self.texts[key] = text
                self._register(Module(Source(name, text, in_library), key, path.parent))
            return self.modules[key]

    def _register(self, module: Module) -> Module:
        # It is registered first, so that files may source each other.
        self.modules[module.key] = module
        try:
            for statement in module.script.imports:
                module.namespaces[statement.namespace] = self._sourced(module, statement)
        except DMLError:
            del self.modules[module.key]
            raise
        return module

    def _sourced(self, module: Module, statement: nodes.Import) -> Module:
        found = self.sourced(module, os.path.join(statement.folder, statement.path))
        if found is None:
            cause = f"source cannot find '{statement.path}' in the working folder or beside this file"
            if "nn/" in statement.path and systemds_scripts() is None:
                cause += "; SystemDS's own scripts come with: pip install 'dmlite[systemds]'"
            raise StaticError(cause, [module.place(statement)])
        if module.namespaces.get(statement.namespace, found) is not found:
            raise StaticError(f"'{statement.namespace}' already names another file", [module.place(statement)])
        return found

    def sourced(self, module: Module, relative: str) -> Module | None:
        relative = os.path.normpath(relative)
        candidates = self._source_candidates(module, relative)
        return next(filter(None, (self._load(*candidate) for candidate in candidates)), None)

    def _source_candidates(self, module: Module, relative: str) -> Iterator[tuple[Any, str, bool]]:
        library = module.source.in_library
        working = (self.working_folder / relative, relative, library)
        beside = (module.folder / relative, os.path.join(os.path.dirname(module.source.name), relative), library)
        # A file of the user's must not capture what a library file sources.
        yield from (beside, working) if library else (working, beside)
        inner = relative.removeprefix("scripts/")
        for folder in self.lib:
            yield folder.parent / inner, str(folder.parent / inner), True
        if (scripts := systemds_scripts()) is not None:
            yield scripts / inner, f"scripts/{inner}", True

    def resolve(self, module: Module, namespace: str | None, name: str) -> Callee:
        """What a direct call means in this file."""
        if namespace is not None:
            if namespace not in module.namespaces:
                hint = suggestion(namespace, module.namespaces) or f'; source("FILE") as {namespace} would name one'
                raise DMLError(f"no file is sourced as '{namespace}'{hint}")
            return self._member(module.namespaces[namespace], name)
        found: Callee | None = module.functions.get(name)
        if found is None and not module.source.in_library:
            found = self.functions.get(name)
        found = found or self.library(name) or self.main.functions.get(name) or self.functions.get(name)
        if found is None:
            raise self._unknown(module, name)
        return found

    def resolve_name(self, module: Module, text: str) -> Definition | Variants | Function:
        """What a name given to `eval` means in this file."""
        # A library file evaluates its caller's functions, and its own must not hide those.
        files = [self.main, module] if module.source.in_library else [module, self.main]
        files += [each for each in list(self.modules.values()) if not each.source.in_library]
        prefix, _, name = text.rpartition("::")
        if prefix and prefix not in (".defaultNS", ".builtinNS"):
            home = next((file.namespaces[prefix] for file in files if prefix in file.namespaces), None)
            home = home or self.sourced(files[0], prefix)
            if home is None:
                raise DMLError(f"'{prefix}' in '{text}' is neither a file nor a name given in source(...)")
            return self._member(home, name)
        own = files[0].functions.get(name) or self.functions.get(name) or files[1].functions.get(name)
        found = own if own and prefix != ".builtinNS" else self.library(name)
        found = found or next((file.functions[name] for file in files if name in file.functions), None)
        if found is None and name[:2] in ("m_", "f_", "s_"):
            found = self.library(name[2:])
        if isinstance(found, Native):
            raise DMLError(f"'{name}' is a native builtin, which cannot be called by name; wrap it in a function")
        if found is None:
            raise self._unknown(files[0], name)
        return found

    def _member(self, module: Module, name: str) -> Definition:
        if name not in module.functions:
            hint = suggestion(name, module.functions)
            raise DMLError(f"{module.source.name} has no function '{name}'{hint}")
        return module.functions[name]

    def library(self, name: str) -> Callee | None:
        """The library function or native builtin of this name."""
        name = _ALIASES.get(name, name)
        if name not in self._library:
            folders = [folder for folder, names in self._lib_names.items() if name in names]
            found = self._in_folders(folders, name) or all_natives().get(name) or self._in_folders([BUILTINS], name)
            if found is None and (scripts := systemds_scripts()) is not None:
                found = self._in_folders([scripts / "builtin"], name)
            self._library[name] = found
        return self._library[name]

    @cached_property
    def _lib_names(self) -> dict[Path, set[str]]:
        """Each folder is listed once, or a worker would ask the driver about every builtin that it meets."""
        return {folder: on_driver(_script_names, folder) for folder in self.lib}

    def _in_folders(self, folders: Sequence[Any], name: str) -> Definition | Variants | None:
        for folder in folders if name.isidentifier() else ():
            path = folder / f"{name}.dml"
            module = self._load(path, str(path) if isinstance(path, Path) else f"scripts/builtin/{name}.dml", True)
            functions = module.functions if module else {}
            forms = {prefix: functions[prefix + name] for prefix in ("m_", "f_", "s_") if prefix + name in functions}
            if len(forms) > 1:
                return Variants(forms)
            if found := next(iter(forms.values()), None) or functions.get(name):
                return found
        return None

    def library_names(self) -> list[str]:
        folders = [BUILTINS, *([scripts / "builtin"] if (scripts := systemds_scripts()) else [])]
        return sorted(set(all_natives()).union(*self._lib_names.values(), *map(_script_names, folders)))

    def _unknown(self, module: Module, name: str) -> DMLError:
        hint = suggestion(name, [*self.library_names(), *self.functions, *module.functions])
        for namespace, sourced in module.namespaces.items():
            if name in sourced.functions:
                hint = f"; did you mean '{namespace}::{name}'?"
        hint = next((f"; {cure}" for names, cure in _FOREIGN.items() if name in names.split()), hint)
        if not hint and systemds_scripts() is None:
            hint = "; if it is in SystemDS's library, add that with: pip install 'dmlite[systemds]'"
        return DMLError(f"there is no function '{name}'{hint}")
