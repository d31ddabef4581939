"""From a value to a file, and to the .mtd that describes it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any, cast

from dmlite.errors import DMLError
from dmlite.formats.loading import ENTRY, EXTENSIONS, MAX_LIST_DEPTH, UNNAMED
from dmlite.formats.metadata import encoded
from dmlite.formats.options import AUTHOR, SEEKING_FORMATS, Options
from dmlite.formats.replacing import replace
from dmlite.formats.storage import extension
from dmlite.runtime import limits
from dmlite.runtime.casts import as_matrix
from dmlite.runtime.columns import cell_text
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.values import Operand, describe, is_matrix, is_scalar, is_sparse, shape_text

_SELF_DESCRIBING = ("mm", "npy", "parquet")
# Opening these by name would write over what is printed, if that goes to a file.
_STREAMS = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}
_VALUE_TYPES = {bool: "boolean", int: "int", float: "double", str: "string"}
_PART = re.compile(r"(part-([mr]-)?|\d+-[mr]-)\d{5}.*|_SUCCESS|\..*\.crc")
# The fewest bytes for each cell, in the formats that store zeros.
_CELL_BYTES = {"csv": 1, "npy": 8, "parquet": 0.001}


def save(value: Operand, options: Options, described: bool = True) -> None:
    """Unless `described`, only what cannot be read without a .mtd file gets one."""
    path, named = options.path, EXTENSIONS.get(extension(options.path))
    form = options.format or named or ("text" if described and options.sep is None else "csv")
    if options.header is None and options.format is None:
        options = options._replace(header=type(value) is Frame or (None if type(value) is List else False))
    if is_scalar(value) and form in ("npy", "parquet") and not described:
        value = as_matrix(value)
    described = described or type(value) is List or (form != "csv" and not is_scalar(value))
    options = options._replace(format=form, author=AUTHOR if described else None)

    if path in _STREAMS or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)):
        # A pipe or a device, such as /dev/stdout, has no old content and no place for a .mtd file.
        _write(value, path, options._replace(author=None), 0)
        return

    def write(temporary: str) -> bytes | None:
        if os.path.isdir(path):
            if stranger := _stranger(path):
                raise DMLError(f"it is a folder with other files in it, such as {stranger}")
            if not os.listdir(path) and not os.path.exists(path + ".mtd"):
                raise DMLError("it is a folder; give the name of a file in it")
        facts = _write(value, temporary, options, 0)
        speaks_for_itself = facts["format"] in _SELF_DESCRIBING and type(value) is not List
        return encoded(facts) if described and not speaks_for_itself else None

    replace(path, write)


def _stranger(folder: str) -> str | None:
    """A file in the folder that is neither a part of its data nor an entry of its list."""
    names = set(os.listdir(folder))
    for name in sorted(names):
        path, entry = os.path.join(folder, name), name.removesuffix(".mtd")
        listed = ENTRY.fullmatch(entry) and {entry, entry + ".mtd"} <= names and int(entry.split("_")[0]) < len(names)
        if os.path.isdir(path) and not os.path.islink(path):
            if not listed or (inner := _stranger(path)):
                return os.path.join(name, inner) if listed and inner else name
        elif not listed and not _PART.fullmatch(name):
            return name
    return None


def _write(value: Operand, path: str, options: Options, depth: int) -> dict[str, Any]:
    """Write to `path` what is meant for `options.path`, and give the facts for the .mtd file."""
    form = str(options.format)
    if is_scalar(value):
        with _created(path, options) as file:
            file.write((cell_text(value) + "\n" * (not options.ours)).encode())
        facts = {"data_type": "scalar", "value_type": _VALUE_TYPES[type(value)], "format": "text"}
        return {**facts, "description": options.description}
    if type(value) is List:
        facts, added = {"data_type": "list", "value_type": "unknown"}, _write_list(value, path, options, depth)
    elif type(value) is Frame or is_matrix(value):
        module = import_module(f"dmlite.formats.{form}")
        if form in SEEKING_FORMATS and options.path.lower().endswith(".gz"):
            raise DMLError(f'format="{form}" cannot be read from gzip; leave out the .gz')
        if type(value) is not Frame:
            _check_room(value, path, options)
            facts, write = {"data_type": "matrix", "value_type": "double"}, module.write_matrix
        elif hasattr(module, "write_frame"):
            facts, write = {"data_type": "frame", "schema": ",".join(value.schema) + ","}, module.write_frame
        else:
            raise DMLError(f'format="{form}" cannot hold a frame; use csv, parquet or binary, or as.matrix(...)')
        with _created(path, options) as file:
            added = write(value, file, options)
    else:
        raise DMLError(f"{describe(value)} cannot be written to a file")
    rows, cols = value.shape
    return {**facts, "rows": rows, "cols": cols, "format": form, **added, "description": options.description}


def _write_list(value: List, path: str, options: Options, depth: int) -> dict[str, Any]:
    if depth >= MAX_LIST_DEPTH:
        raise DMLError(f"the lists are nested past the limit of {MAX_LIST_DEPTH}")
    os.mkdir(path)
    for position, entry in enumerate(value.entries):
        name = f"{position}_{_file_name(value.names[position]) if value.names else UNNAMED}"
        inner = options._replace(path="", description=None)
        if inner.header is None and type(entry) is Frame:
            inner = inner._replace(header=True)
        facts = _write(entry, os.path.join(path, name), inner, depth + 1)
        with open(os.path.join(path, name + ".mtd"), "wb") as file:
            file.write(encoded(facts))
    return {}


def _file_name(name: str) -> str:
    """An entry's name, with %-escapes for what a file's name cannot hold or would be mistaken for."""
    risky = rf'[\x00-\x1f/\\:*?"<>|%]|\.(?=mtd$)|^n(?={UNNAMED[1:]}$)'
    return re.sub(risky, lambda found: f"%{ord(found[0]):02X}", name)


def _check_room(matrix: Operand, path: str, options: Options) -> None:
    """A sparse matrix can have more zeros than any disk has room for."""
    if is_sparse(matrix) and not os.path.exists(path):
        needed = _CELL_BYTES.get(str(options.format), 0) * matrix.shape[0] * matrix.shape[1]
        if needed > (free := shutil.disk_usage(os.path.dirname(path)).free):
            raise DMLError(
                f"with its zeros, a {shape_text(matrix.shape)} matrix needs over {limits.size_text(needed)}, and the "
                f'disk has {limits.size_text(free)} free; format="binary" and format="mm" leave zeros out'
            )


@contextmanager
def _created(path: str, options: Options) -> Iterator[IO[bytes]]:
    if path in _STREAMS:
        sys.stdout.flush()
    with open(os.dup(_STREAMS[path]) if path in _STREAMS else path, "wb") as file:
        if options.path.lower().endswith(".gz"):
            import gzip

            with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                yield cast("IO[bytes]", packed)
        else:
            yield file
