"""SystemDS's default format: a line "row column value" for each cell that is not empty."""

from __future__ import annotations

import re
from typing import IO, Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.formats.assembling import assembled, check_claimed_shape, check_count
from dmlite.formats.cells import cell_lines, write_cells
from dmlite.formats.options import Options
from dmlite.formats.pieces import slices
from dmlite.formats.storage import check_claim, in_part, opened, parts, read_text
from dmlite.formats.tables import typed
from dmlite.runtime.columns import TEXT_TYPES, Column
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.values import Matrix, shape_text

_FRAME_CELL = r"[ \t]*(?:(-?[0-9]{{1,10}})[ \t]+([0-9]{{1,10}})(?:[ \t]+(?:{quoted}|([^\r\n]*)))?)?(?:\r\n?|\n|\Z)"
# An absent number is zero in this format, so a missing one has to be spelled.
_MISSING_NUMBER = "NaN"


def read_matrix(options: Options) -> Matrix:
    shape = options.stated_shape()
    check_claimed_shape(shape)
    found = [np.empty((0, 3))]
    for part in parts(options.path):
        with in_part(options.path, part), opened(part, options.encoding) as file:
            found += cell_lines(file, 0, 1, "row column value", shape)
    rows, columns, values = np.concatenate(found).T
    found.clear()
    check_count(options, int(np.count_nonzero(values)), len(values))
    return assembled(rows - 1, columns - 1, values, shape)


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    count = write_cells(matrix, file)
    if not count:
        file.write(b"0 0 0\n")
    return {"nnz": count}


def read_frame(options: Options) -> Frame:
    rows, width = shape = options.stated_shape()
    check_claim((32 * rows + 2000) * width, f"a {shape_text(shape)} frame")
    types = options.column_types(width)
    cells = np.full((width, rows), None)
    for part in parts(options.path):
        with in_part(options.path, part):
            _place_cells(read_text(part, options.encoding), cells, options)
    for values, kind in zip(cells, types, strict=True):
        if kind not in TEXT_TYPES:
            values[np.equal(values, np.array(None))] = "0"
    return typed(Frame([Column("STRING", values) for values in cells], rows=rows), types)


def _place_cells(text: str, cells: Any, options: Options) -> None:
    # SystemDS quotes nothing, so in its files a quote never reaches over a line end.
    plain = '[^"]*' if options.ours else r'[^"\r\n]*'
    pattern = re.compile(_FRAME_CELL.format(quoted=f'"({plain}(?:""{plain})*)"'))
    width, rows = cells.shape
    position = 0
    while position < len(text):
        found, fault = pattern.match(text, position), None
        row, column = (int(found[1]), int(found[2])) if found and found[1] else (-1, 0)
        if not found:
            fault = 'should be "row column value"'
        elif row < 0 or row == column == 0:
            pass  # A blank line, or one of SystemDS's notes on a column.
        elif not (0 < row <= rows and 0 < column <= width):
            fault = f"is for row {row}, column {column}, which a {shape_text((rows, width))} frame does not have"
        elif cells[column - 1, row - 1] is not None:
            fault = f"gives row {row}, column {column} for a second time"
        else:
            cells[column - 1, row - 1] = (
                (found[4] or "").strip(" \t") if found[3] is None else found[3].replace('""', '"')
            )
        if fault or not found:
            raise DMLError(f"line {len(text[: position + 1].splitlines())} {fault}")
        position = found.end()


def write_frame(frame: Frame, file: IO[bytes], options: Options) -> dict[str, Any]:
    import pyarrow.compute as pc

    from dmlite.formats import printing

    for start, rows in slices(frame):
        numbers = printing.integers(np.arange(start + 1, start + rows.shape[0] + 1))
        for position, column in enumerate(rows.columns):
            texts = printing.fields(column, r'[\r\n]|^[ \t"]|[ \t]$|^$')
            texts = texts if column.is_text else pc.coalesce(texts, printing.word(_MISSING_NUMBER))
            file.write(
                printing.lines(printing.joined([numbers, printing.word(str(position + 1)), texts], " ").drop_null())
            )
    return {}
