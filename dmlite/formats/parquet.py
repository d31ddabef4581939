"""Parquet: one file, or a folder of parts with the same columns."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dmlite.errors import DMLError
from dmlite.formats.options import Options
from dmlite.formats.pieces import bands
from dmlite.formats.storage import check_claim, in_part, parts
from dmlite.formats.streaming import matrix_from, stamp
from dmlite.formats.tables import first_refused, matrix_of, table_of, typed
from dmlite.runtime.arrow import array_of, from_arrow
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame, default_names
from dmlite.runtime.values import Dense, Shape, shape_text

_BATCH_CELLS = 1 << 20
_GROUP_CELLS = 1 << 22


class _Group(NamedTuple):
    part: str
    number: int
    start: int
    size: int


class _Contents(NamedTuple):
    names: list[str]
    groups: list[_Group]
    rows: int

    @property
    def shape(self) -> Shape:
        return self.rows, len(self.names)

    def section(self, number: int) -> Iterator[Dense]:
        part, group, row, _ = self.groups[number]
        height = max(256, _BATCH_CELLS // len(self.names))
        with _opened(part) as file:
            for batch in file.iter_batches(height, [group], self.names):
                yield matrix_of(table_of([_doubles(batch[name], name, row) for name in self.names]))
                row += len(batch)


@contextmanager
def _opened(path: str) -> Iterator[pq.ParquetFile]:
    try:
        # Given a name, pyarrow would take it for a URL. Without a buffer, it would hold whole groups of rows.
        with pa.OSFile(path) as source:
            yield pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DMLError(f"it is damaged, or is not Parquet ({str(error).strip()[:120]})") from None


def _contents(options: Options) -> _Contents:
    names: list[str] | None = None
    groups, rows = [], 0
    for part in parts(options.path):
        with in_part(options.path, part), _opened(part) as file:
            # pandas saves row labels under such names.
            found = [name for name in file.schema_arrow.names if not re.fullmatch(r"__index_level_\d+__", name)]
            if len(set(found)) < len(found):
                raise DMLError("two of its columns have the same name")
            if names not in (None, found):
                raise DMLError("the columns are not those of the first part")
            names = found
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                if group.num_rows > 0:
                    groups.append(_Group(os.path.abspath(part), number, rows, group.total_byte_size))
                    rows += group.num_rows
    if not names:
        raise DMLError("it has no columns")
    contents = _Contents([names[position] for position in options.chosen(names)], groups, rows)
    if options.columns is None:
        options.check_shape(contents.shape)
    return contents


def _doubles(array: pa.Array, name: str, row: int) -> pa.Array:
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
    if any(test(array.type) for test in kinds):
        return array.cast(pa.float64(), safe=False)
    try:
        column = from_arrow(pa.chunked_array([array]))
    except DMLError:
        raise DMLError(f"column '{name}' holds values of type {array.type}, not numbers") from None
    try:
        return array_of(column.numbers())
    except DMLError:
        at = first_refused(column, "FP64")
        raise DMLError(
            f"row {row + at + 1}, column '{name}' holds {str(column.cell(at))[:60]!r}, which is not a number; "
            'pass data_type="frame" to read text'
        ) from None


def read_matrix(options: Options) -> AnyMatrix:
    taken, contents = stamp(options.path), _contents(options)
    return matrix_from(options, taken, contents.section, [group.start for group in contents.groups], contents.shape)


def read_frame(options: Options) -> Frame:
    contents = _contents(options)
    size = max(sum(group.size for group in contents.groups), 8 * contents.rows * len(contents.names))
    check_claim(size, f"a {shape_text(contents.shape)} frame")
    frames = []
    for part in parts(options.path):
        with in_part(options.path, part), _opened(part) as file:
            frames.append(Frame.from_arrow(file.read(contents.names).select(contents.names)))
    frame = frames[0] if len(frames) == 1 else Frame.bind(frames, 0)
    if options.schema is None or options.columns is not None:
        return frame
    return typed(frame, options.column_types(frame.shape[1]))


def _check_has_columns(shape: Shape) -> None:
    if not shape[1]:
        raise DMLError("Parquet cannot hold rows that have no columns")


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    _check_has_columns(matrix.shape)
    schema = pa.schema([(name, pa.float64()) for name in default_names(matrix.shape[1])])
    with pq.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for band in bands(matrix, max(256, _GROUP_CELLS // matrix.shape[1])):
            columns = [array_of(column) for column in np.ascontiguousarray(band.T)]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
    return {}


def write_frame(frame: Frame, file: IO[bytes], options: Options) -> dict[str, Any]:
    _check_has_columns(frame.shape)
    if len(set(frame.names)) < frame.shape[1]:
        raise DMLError("Parquet needs a different name for each column")
    pq.write_table(frame.to_arrow(), file)
    return {}
