"""Finding the DML file that a command names."""

from __future__ import annotations

import os
from pathlib import Path

from dmlite.check.loader import Loader, read_script
from dmlite.errors import Source, StaticError


def source_of(path: str) -> Source:
    if os.path.isdir(path):
        raise StaticError(f"{path} is a folder; name one of the .dml files in it")
    if not os.path.exists(path):
        from dmlite.formats.storage import near_file

        hint = near_file(path, ".dml")
        if path in library([]).library_names() and not os.path.exists(f"{path}.dml"):
            hint = f"; to run the builtin of that name: dmlite call {path}"
        raise StaticError(f"there is no file {path}{hint}")
    return Source(path, read_script(Path(path)))


def library(lib: list[Path]) -> Loader:
    """A loader with no script, for looking up builtins."""
    return Loader(Source("<command>", ""), lib, {}, Path.cwd(), {})
