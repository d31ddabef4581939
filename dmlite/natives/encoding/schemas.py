"""Which types of column suit which values, and cleaning a frame by a schema."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dmlite.runtime.columns import FLOAT_TYPES, TEXT_TYPES, Column, number_in
from dmlite.runtime.frames import Frame
from dmlite.runtime.scalars import INTEGER_LIMIT
from dmlite.runtime.values import Dense, Scalar


def narrowest_type(column: Column) -> str:
    """FP32 needs only keep each number's digits, as it does those of 0.1."""
    distinct = column.factorize()[1]
    cells = [cell for cell in distinct.cells() if cell is not None and not _is_blank(cell)]
    if not cells:
        return column.type
    for candidate in ("BOOLEAN", "INT32", "INT64", "FP32", "FP64", "CHARACTER"):
        if all(_suits(cell, candidate) and (candidate != "FP32" or _keeps_digits(cell)) for cell in cells):
            return candidate
    return "STRING"


def misfits(column: Column, wanted: str) -> Dense:
    """The rows whose value is not of this type. Missing values fit any."""
    return column.map(lambda cell: not _suits(cell, wanted), "BOOLEAN").values


def swap_misfits(frame: Frame, schema: Sequence[str]) -> Frame:
    """Exchange each value that is not of its column's type with the nearest in its row, such that both then fit."""
    columns = frame.columns
    for here in range(len(columns)):
        rows = np.flatnonzero(misfits(columns[here], schema[here]))
        for there in sorted(range(len(columns)), key=lambda other: abs(other - here))[1:] if len(rows) else ():
            ours, theirs = columns[here].take(rows), columns[there].take(rows)
            fit = ~(misfits(ours, schema[there]) | misfits(theirs, schema[here]) | theirs.missing())
            if fit.any():
                columns[here] = columns[here].copy().put(rows[fit], theirs.take(np.flatnonzero(fit)))
                columns[there] = columns[there].copy().put(rows[fit], ours.take(np.flatnonzero(fit)))
                rows = rows[~fit]
    return frame.with_columns(columns)


def _is_blank(cell: Scalar) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _number(cell: Scalar) -> float | None:
    return number_in(cell) if isinstance(cell, str) else cell


def _suits(cell: Scalar, wanted: str) -> bool:
    if wanted in TEXT_TYPES:
        return wanted == "STRING" or len(str(cell)) <= 1
    number = _number(cell)
    if number is None:
        return False
    if wanted in FLOAT_TYPES or number != number:
        return True
    limit = 2**31 if wanted == "INT32" else INTEGER_LIMIT
    return number in (0, 1) if wanted == "BOOLEAN" else -limit <= number < limit and number % 1 == 0


def _keeps_digits(cell: Scalar) -> bool:
    number = _number(cell)
    return number != number or float(str(np.float32(number))) == number or float(np.float32(number)) == number
