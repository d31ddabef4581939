"""Making frames, and their names, types and text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import naming
from dmlite.natives.registry import native
from dmlite.runtime.casts import as_scalar, refuse
from dmlite.runtime.columns import Cell, Column, type_named
from dmlite.runtime.frames import Frame, check_frame
from dmlite.runtime.lists import List
from dmlite.runtime.pipeline import collect
from dmlite.runtime.values import (
    Dense,
    Kind,
    Operand,
    Scalar,
    Value,
    describe,
    is_matrix,
    is_scalar,
    kind_of,
    scalar_text,
)


@native("frame")
def frame(data: Scalar | List, rows: int, cols: int, schema: str | List | Frame = "STRING") -> Frame:
    """A frame filled from one value, from one row of values, or from all of its values row by row.

    `schema` is one type for all the columns, or one for each.
    """
    with naming("'rows' and 'cols' of frame"):
        check_frame((rows, cols))
    cells = _scalars(data, "'data' of frame") if isinstance(data, List) else [data]
    if len(cells) not in (1, cols, rows * cols):
        counts = " or ".join(map(str, dict.fromkeys((1, cols, rows * cols))))
        raise DMLError(f"'data' of a {rows}x{cols} frame has {plural(len(cells), 'value')}, but must have {counts}")
    types = _schema(schema, cols, "frame")
    blank = Frame([Column.of([])] * cols, rows=rows)
    if len(cells) == 1:
        cells *= cols
    with naming("'data' of frame"):
        columns = blank.each_column(lambda position, _: Column.of(cells[position::cols], types[position]))
    result = Frame.numbered(columns, rows)
    return result if result.shape[0] == rows else result.take(np.zeros(rows), 0)


@native("as.frame")
def as_frame(x: Value, colNames: List | Frame | str | None = None) -> Frame:
    """A matrix or scalar as a frame. A list of one entry is unwrapped, and a list of scalars is a column."""
    while type(x) is List and len(x) == 1:
        x = x.entries[0]
    if kind_of(x) is Kind.OBJECT:
        raise DMLError(f"{describe(x)} cannot be a frame")
    if type(x) is List:
        result = Frame.from_scalars(_scalars(x, "'x' of as.frame"))
    else:
        result = Frame.of(collect(x, "as.frame") if is_matrix(x) else x)
    return result if colNames is None else _renamed(result, colNames, "'colNames' of as.frame")


@native("colnames")
def column_names(F: Frame) -> Frame:
    """The names of the columns, as a frame of one row."""
    return Frame.from_row(F.names)


@native("setColnames")
def set_column_names(F: Frame, names: List | Frame | str) -> Frame:
    """The frame with these names for its columns: a list of strings, or a frame of one row."""
    return _renamed(F, names, "'names' of setColnames")


def _kind_of_type(kinds: Sequence[Kind]) -> Kind:
    return (Kind.FRAME if Kind.FRAME in kinds[0] else Kind.NOTHING) | (
        Kind.STRING if kinds[0] != Kind.FRAME else Kind.NOTHING
    )


@native("typeof", kind=_kind_of_type)
def type_of(x: Operand) -> Frame | str:
    """A frame's column types, as a frame of one row. For any other value, one word, such as "MATRIX" or "INT64"."""
    if type(x) is Frame:
        return Frame.from_row(x.schema)
    return Column.of([x]).type if is_scalar(x) else str(kind_of(x).name)


@native("detectSchema")
def detect_schema(F: Frame) -> Frame:
    """For each column, the narrowest type that suits all of its values, as a frame of one row."""
    from dmlite.natives.encoding.schemas import narrowest_type

    return Frame.from_row(F.each_column(lambda _, column: narrowest_type(column)))


@native("applySchema")
def apply_schema(F: Frame, schema: Frame | List | str) -> Frame:
    """The frame with its columns converted to these types. Missing values stay missing."""
    types = _schema(schema, F.shape[1], "applySchema")
    with naming("'F' of applySchema"):
        return F.cast(types)


@native("dropInvalidType")
def drop_invalid_type(F: Frame, schema: Frame | List | str) -> Frame:
    """The frame with each value that is not of its column's type in `schema` made missing."""
    from dmlite.natives.encoding.schemas import misfits

    types = _schema(schema, F.shape[1], "dropInvalidType")
    return F.with_columns(F.each_column(lambda position, column: column.without(misfits(column, types[position]))))


@native("dropInvalidLength")
def drop_invalid_length(F: Frame, lengths: Dense) -> Frame:
    """The frame with each value whose text is longer than its column's length made missing. -1 is no limit."""
    if lengths.size != F.shape[1] or min(lengths.shape) > 1:
        raise DMLError(f"'lengths' of dropInvalidLength must be a 1x{F.shape[1]} matrix, but it is {describe(lengths)}")

    def shortened(position: int, column: Column) -> Column:
        limit = lengths.item(position)
        return column.without(column.cast("STRING").map(len, "INT64").values > limit) if limit >= 0 else column

    return F.with_columns(F.each_column(shortened))


@native("valueSwap")
def value_swap(F: Frame, schema: Frame | List | str) -> Frame:
    """The frame with values of a row exchanged where that gives both the types in `schema`."""
    from dmlite.natives.encoding.schemas import swap_misfits

    return swap_misfits(F, _schema(schema, F.shape[1], "valueSwap"))


@native("freplicate")
def replicate_row(F: Frame, row: Frame) -> Frame:
    """The frame with each of its rows replaced by `row`."""
    if row.shape != (1, F.shape[1]):
        raise DMLError(f"'row' of freplicate must be a 1x{F.shape[1]} frame, but it is {describe(row)}")
    result = F.copy()
    result.assign(slice(None), slice(None), row)
    return result


@native("map")
def map_(F: Frame, function: str, margin: int = 0) -> Frame:
    """A Java lambda, such as "x -> x.toLowerCase()", of each cell. The results are text.

    With margin 1 or 2 the lambda takes each row or column as an array. A lambda of two parameters takes each pair of
    a column's cells.
    """
    from dmlite.natives.lambdas.mapping import map_frame

    return map_frame(F, function, margin)


def _scalars(values: List, what: str) -> list[Cell]:
    for entry in values.entries:
        if not is_scalar(entry) and getattr(entry, "shape", None) != (1, 1):
            raise DMLError(refuse(entry, Kind.SCALAR, f"each entry in {what}").cause)
    return [as_scalar(entry) for entry in values.entries]


def _words(given: List | Frame | str, what: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if isinstance(given, List):
        return [scalar_text(cell) for cell in _scalars(given, what) if cell is not None]
    if min(given.shape) > 1:
        raise DMLError(f"{what} must have one row, but it is {describe(given)}")
    return [text or "" for column in given.columns for text in column.texts()]


def _renamed(frame: Frame, given: List | Frame | str, what: str) -> Frame:
    names = _words(given, what)
    if len(names) != frame.shape[1]:
        raise DMLError(f"{what} has {plural(len(names), 'name')} for {plural(frame.shape[1], 'column')}")
    return Frame(frame.columns, names, frame.shape[0])


def _schema(given: List | Frame | str, columns: int, builtin: str) -> list[str]:
    what = f"'schema' of {builtin}"
    words = given.split(",") if isinstance(given, str) else _words(given, what)
    with naming(what):
        types = [*map(type_named, words)]
    if len(types) not in (1, columns):
        raise DMLError(f"{what} has {plural(len(types), 'type')} for {plural(columns, 'column')}")
    return types * columns if len(types) == 1 else types
