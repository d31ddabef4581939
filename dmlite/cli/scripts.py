"""Finding the DML file that a command names."""

from __future__ import annotations

import os
from pathlib import Path

from dmlite.check.loader import Loader, read_script
from dmlite.errors import Source, StaticError, suggestion


def source_of(path: str) -> Source:
    if os.path.isdir(path):
        raise StaticError(f"{path} is a folder; name one of the .dml files in it")
    if not os.path.exists(path):
        hint = near_file(path)
        if path in library([]).library_names() and not os.path.exists(f"{path}.dml"):
            hint = f"; to run the builtin of that name: dmlite call {path}"
        raise StaticError(f"there is no file {path}{hint}")
    return Source(path, read_script(Path(path)))


def near_file(path: str) -> str:
    """A clause that offers a file of a similar name, or else says where the path was sought."""
    folder, name = os.path.split(path)
    if not os.path.isdir(folder or "."):
        return f", nor a folder {folder}"
    names = os.listdir(folder or ".")
    near = f"; did you mean '{name}.dml'?" if f"{name}.dml" in names else suggestion(name, names)
    return near.replace("'", "'" + os.path.join(folder, ""), 1) or ("" if os.path.isabs(path) else f" in {os.getcwd()}")


def library(lib: list[Path]) -> Loader:
    """A loader with no script, for looking up builtins."""
    return Loader(Source("<command>", ""), lib, {}, Path.cwd(), {})
