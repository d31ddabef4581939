"""A matrix from the cells that a file lists."""

from __future__ import annotations

import numpy as np

from dmlite.errors import DMLError
from dmlite.formats.options import Options
from dmlite.formats.storage import check_claim
from dmlite.runtime.matrices import check_shape, from_cells
from dmlite.runtime.values import Dense, Matrix, Shape, shape_text


def check_claimed_shape(shape: Shape) -> None:
    """Even an empty sparse matrix takes memory for each row."""
    check_shape(shape)
    check_claim(16 * shape[0], f"a {shape_text(shape)} matrix")


def assembled(rows: Dense, columns: Dense, values: Dense, shape: Shape) -> Matrix:
    """Positions count from 0. A cell given twice is refused: some programs add, and others keep the last."""
    if not (kept := values != 0).all():
        rows, columns, values = rows[kept], columns[kept], values[kept]
    rows, columns = rows.astype(np.int64, copy=False), columns.astype(np.int64, copy=False)
    places = rows * shape[1] + columns
    if not (places[1:] > places[:-1]).all():
        places.sort()
        if (repeated := places[1:] == places[:-1]).any():
            row, column = divmod(int(places[repeated.argmax()]), shape[1])
            raise DMLError(f"row {row + 1}, column {column + 1} is given more than once")
    return from_cells(rows, columns, values, shape)


def check_count(options: Options, *counts: int) -> None:
    """In these formats only the count of non-zeros shows that the end of the data, or a part, is lost."""
    if options.nnz not in (None, *counts) and options.author is not None:
        raise DMLError(
            f"it has {counts[0]} non-zeros, but its .mtd file says nnz={options.nnz}; "
            "if nothing is missing from the data, correct or remove that entry"
        )
