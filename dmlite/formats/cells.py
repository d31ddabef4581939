"""What the formats that list a matrix's non-zeros have in common."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from dmlite.errors import DMLError, plural
from dmlite.formats.delimited import BLANKS, Chunk, chunks
from dmlite.formats.pieces import non_zeros
from dmlite.formats.tables import first_fault, matrix_of
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.values import Dense, Shape, shape_text


def number_lines(file: IO[bytes], offset: int, line: int, form: str) -> Iterator[tuple[Chunk, Dense]]:
    """Lines that each hold a number for every word of `form`."""
    width = len(form.split())
    for chunk in chunks(file, BLANKS, offset, line):
        table = chunk.table(width, pa.float64())
        if table is None:
            raise _first_bad_line(chunk, form)
        yield chunk, matrix_of(table)


def _first_bad_line(chunk: Chunk, form: str) -> DMLError:
    lines, width = chunk.data.splitlines(keepends=True), len(form.split())

    def parses(rows: slice) -> bool:
        return chunk._replace(data=b"".join(lines[rows])).table(width, pa.float64()) is not None

    at = first_fault(len(lines), parses)
    shown = lines[at].strip()[:60].decode(errors="replace")
    return DMLError(f'line {chunk.line + at} should be "{form}" in {plural(width, "number")}, not {shown!r}')


def cell_lines(file: IO[bytes], offset: int, line: int, form: str, shape: Shape) -> Iterator[Dense]:
    """Lines that begin with a row and a column of this shape. "0 0 0" is how SystemDS writes no cells at all."""
    for chunk, numbers in number_lines(file, offset, line, form):
        places = numbers[:, :2]
        inside = ((places >= 1) & (places <= shape) & (places == np.floor(places))).all(axis=1)
        if not inside.all() and (wrong := ~inside & numbers.any(axis=1)).any():
            record = next(islice((each for each in chunk.records() if not each.blank), int(wrong.argmax()), None))
            raise DMLError(
                f"line {record.line} is for row {record.cells[0]}, column {record.cells[1]}, "
                f"which a {shape_text(shape)} matrix does not have; both count from 1"
            )
        yield numbers if inside.all() else numbers[inside]


def write_cells(matrix: AnyMatrix, file: IO[bytes]) -> int:
    """Write a line for each non-zero, and give their count."""
    from dmlite.formats import printing

    count = 0
    for _, rows, columns, values in non_zeros(matrix):
        fields = [printing.integers(rows + 1), printing.integers(columns + 1), printing.doubles(values)]
        file.write(printing.lines(printing.joined(fields, " ")))
        count += len(values)
    return count
