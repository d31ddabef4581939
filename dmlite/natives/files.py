"""Reading and writing files."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.natives.registry import native
from dmlite.runtime.lists import List
from dmlite.runtime.parfor.driver import on_driver
from dmlite.runtime.values import Operand, Value, describe, is_scalar, scalar_text


@native("read", pure=False)
def read(
    file: str,
    data_type: str | None = None,
    format: str | None = None,
    rows: int | None = None,
    cols: int | None = None,
    nnz: int | None = None,
    value_type: str | None = None,
    header: bool | None = None,
    sep: str | None = None,
    fill: bool | None = None,
    default: float | None = None,
    naStrings: List | str | None = None,
    schema: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    rowNames: bool | None = None,
    indSep: str | None = None,
    rows_in_block: int | None = None,
    cols_in_block: int | None = None,
    sparse: bool | None = None,
    description: str | None = None,
) -> Value:
    """The matrix, frame, scalar or list in a file, or in a folder of parts.

    `format` is csv, text, mm, libsvm, binary, parquet or npy, and `data_type` is matrix, frame, scalar or list. What
    the call and FILE.mtd leave unsaid is found from the file; where that is ambiguous, the error names the argument.
    """
    from dmlite import formats

    stated = {name: value for name, value in locals().items() if name in formats.Options._fields}
    return on_driver(formats.read, formats.Options(file, **stated)._replace(naStrings=_texts(naStrings)))


@native(
    "write",
    pure=False,
    ignored=("rows", "cols", "nnz", "value_type", "data_type", "naStrings", "privacy", "fmt", "delimiter"),
)
def write(
    x: Operand,
    file: str,
    format: str | None = None,
    header: bool | None = None,
    sep: str | None = None,
    sparse: bool | None = None,
    indSep: str | None = None,
    rows_in_block: int | None = None,
    cols_in_block: int | None = None,
    description: str | None = None,
) -> None:
    """Save a matrix, frame, scalar or list, with a FILE.mtd that describes it.

    Without `format` the extension decides, and failing that it is text. An old file is replaced only once the new one
    is complete.
    """
    from dmlite import formats

    stated = {name: value for name, value in locals().items() if name in formats.Options._fields}
    on_driver(formats.write, x, formats.Options(file, **stated))


def _texts(given: List | str | None) -> tuple[str, ...] | None:
    if not isinstance(given, List):
        return None if given is None else (given,)
    for entry in given.entries:
        if not is_scalar(entry):
            raise DMLError(f"'naStrings' of read must list strings, but it holds {describe(entry)}")
    return tuple(map(scalar_text, given.entries))
