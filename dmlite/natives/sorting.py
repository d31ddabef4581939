"""Sorting rows, and finding distinct values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives._rows import take
from dmlite.natives._sort import run_starts, sort_in_place, stable_order
from dmlite.natives.registry import native
from dmlite.runtime.matrices import dense, from_cells, row_numbers, transpose
from dmlite.runtime.reuse import reused
from dmlite.runtime.scalars import NUDGE
from dmlite.runtime.values import Dense, Kind, Matrix, Sparse, describe, double_text


@native("order")
def order(target: Matrix, by: Dense | float = 1.0, decreasing: bool = False, index_return: bool = False) -> Matrix:
    """The rows sorted by column `by`, or by a vector of columns in turn. Ties keep their order; NaN is greatest.

    With index.return=TRUE the result is the column of row numbers that sorts them.
    """
    columns = by.ravel().tolist() if isinstance(by, np.ndarray) else [by]
    if not columns:
        raise DMLError(f"'by' of order must name a column, but it is {describe(by)}")
    for column in columns:
        if not 1 <= column + NUDGE < target.shape[1] + 1:
            number = double_text(column).removesuffix(".0")
            raise DMLError(f"'by' of order must name a column of {describe(target)}, but there is no column {number}")
    return reused(_ordered, target, tuple(int(column + NUDGE) - 1 for column in columns), decreasing, index_return)


def _ordered(target: Matrix, columns: Sequence[int], decreasing: bool, index_return: bool) -> Matrix:
    if target.shape[1] == 1 and not index_return:
        values = _sorted(dense(target))
        return (values[::-1].copy() if decreasing else values)[:, None]
    positions = stable_order(_column(target, columns[-1]), decreasing)
    for column in columns[-2::-1]:
        positions = positions[stable_order(_column(target, column)[positions], decreasing)]
    return (positions + 1.0)[:, None] if index_return else take(target, positions, 0)


def _column(matrix: Matrix, column: int) -> Dense:
    return dense(matrix[:, column : column + 1])[:, 0]


def _sorted(cells: Dense) -> Dense:
    values = cells.flatten("K")
    sort_in_place(values)
    return values


@native("unique")
def unique(data: Matrix, dir: str = "rc") -> Matrix:
    """The distinct values in rising order, as a column.

    With dir="r" each row holds its own distinct values, followed by zeros; dir="c" does the same for columns.
    """
    _check_direction(dir, "unique")
    if dir == "rc":
        return _distinct(data)[:, None]
    lines = data if dir == "r" else transpose(data)
    rows, values = _distinct_by_row(lines)
    counts = np.bincount(rows, minlength=lines.shape[0])
    ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    result = from_cells(rows, ranks, values, (lines.shape[0], int(counts.max(initial=0))))
    return result if dir == "r" else transpose(result)


def _count_kind(kinds: Sequence[Kind]) -> Kind:
    return Kind.INTEGER if len(kinds) == 1 else Kind.INTEGER | Kind.MATRIX


@native("countDistinct", kind=_count_kind)
def count_distinct(data: Matrix, dir: str = "rc") -> int | Matrix:
    """The number of distinct values: in all, in each row (dir="r") or in each column (dir="c")."""
    _check_direction(dir, "countDistinct")
    if dir == "rc":
        return len(_distinct(data))
    return row_count_distinct(data) if dir == "r" else col_count_distinct(data)


@native("rowCountDistinct")
def row_count_distinct(data: Matrix) -> Dense:
    """The number of distinct values in each row, as a column."""
    if isinstance(data, np.ndarray):
        return run_starts(np.sort(data)).sum(1, np.float64, keepdims=True)
    return np.bincount(_distinct_by_row(data)[0], minlength=data.shape[0]).astype(np.float64)[:, None]


@native("colCountDistinct")
def col_count_distinct(data: Matrix) -> Dense:
    """The number of distinct values in each column, as a row."""
    return row_count_distinct(transpose(data)).T


@native("countDistinctApprox", kind=_count_kind)
def count_distinct_approx(data: Matrix, dir: str = "rc", type: str = "KMV") -> int | Matrix:
    """As countDistinct. The count is exact, whichever sketch `type` names."""
    return count_distinct(data, dir)


@native("rowCountDistinctApprox")
def row_count_distinct_approx(data: Matrix, type: str = "KMV") -> Dense:
    """As rowCountDistinct. The counts are exact, whichever sketch `type` names."""
    return row_count_distinct(data)


@native("colCountDistinctApprox")
def col_count_distinct_approx(data: Matrix, type: str = "KMV") -> Dense:
    """As colCountDistinct. The counts are exact, whichever sketch `type` names."""
    return col_count_distinct(data)


def _check_direction(direction: str, builtin: str) -> None:
    if direction not in ("rc", "r", "c"):
        raise DMLError(f"""'dir' of {builtin} must be "rc", "r" or "c", but it is {describe(direction)}""")


def _distinct(matrix: Matrix) -> Dense:
    if isinstance(matrix, np.ndarray):
        values = _sorted(matrix)
    else:
        has_gaps = matrix.nnz < matrix.shape[0] * matrix.shape[1]
        values = _sorted(np.append(matrix.data, [0.0] * has_gaps))
    # Adding zero turns -0 into 0.
    return values[run_starts(values)] + 0.0


def _distinct_by_row(matrix: Matrix) -> tuple[Dense, Dense]:
    """The row and the value of each row's distinct values, in rising order."""
    if isinstance(matrix, np.ndarray):
        values = np.sort(matrix)
        starts = run_starts(values)
        return starts.nonzero()[0], values[starts]
    rows, values = _cells_and_one_zero(matrix)
    positions = stable_order(values, False)
    positions = positions[stable_order(rows[positions].astype(np.float64), False)]
    rows, values = rows[positions], values[positions]
    starts = run_starts(rows) | run_starts(values)
    return rows[starts], values[starts]


def _cells_and_one_zero(matrix: Sparse) -> tuple[Dense, Dense]:
    """The stored cells' rows and values, and a zero for each row that has a gap."""
    with_gaps = np.flatnonzero(np.diff(matrix.indptr) < matrix.shape[1])
    return np.append(row_numbers(matrix), with_gaps), np.append(matrix.data, np.zeros(len(with_gaps)))
