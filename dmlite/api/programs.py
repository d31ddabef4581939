"""The compiled copies of a loaded file, or of the library."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dmlite.api.hosting import Guests, HostedProgram
from dmlite.api.targets import Target
from dmlite.check.loader import Callee, Variants
from dmlite.compile.program import Recipe


class Programs:
    """A loaded file, or the library if `is_library`. Each call borrows an idle copy, so that calls are independent."""

    def __init__(
        self,
        recipe: Recipe,
        functions: Mapping[str, Any],
        folder: Path,
        is_library: bool,
        texts: Mapping[str, str] = {},
    ) -> None:
        self.recipe, self.is_library = recipe, is_library
        self._functions, self._folder, self._texts = dict(functions), folder, texts
        self.first = self.new()
        # Every copy has the sourced files as they were when the first was loaded.
        self._texts = dict(self.first.loader.texts)
        self.idle = [self.first]

    def __reduce__(self) -> tuple[Any, ...]:
        return Programs, (self.recipe, self._functions, self._folder, self.is_library, self._texts)

    def new(self) -> Copy:
        return Copy(self.recipe, Guests(self._functions, self), self._folder, dict(self._texts))

    def with_lib(self, folders: tuple[Path, ...]) -> Programs:
        return Programs(self.recipe._replace(lib=folders), self._functions, self._folder, self.is_library, self._texts)

    def names(self) -> list[str]:
        if self.is_library:
            return self.first.loader.library_names()
        defined = self.first.main.functions
        return [*defined, *(name[2:] for name in defined if name[:2] in ("m_", "f_", "s_"))]

    def find(self, program: HostedProgram, name: str) -> Callee | None:
        if self.is_library:
            return program.loader.library(name)
        defined = program.main.functions
        forms = {prefix: defined[prefix + name] for prefix in ("m_", "f_", "s_") if prefix + name in defined}
        return defined.get(name) or (Variants(forms) if len(forms) > 1 else next(iter(forms.values()), None))


class Copy(HostedProgram):
    """One compiled copy of the program, with the functions that Python has called in it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.targets: dict[str, Target] = {}
