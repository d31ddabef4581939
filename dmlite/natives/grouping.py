"""Counting pairs, and aggregating by group."""

from __future__ import annotations

from typing import Any

import numpy as np

from dmlite.errors import DMLError, suggestion
from dmlite.natives._naming import about, naming
from dmlite.natives._sort import run_starts, sort_in_place
from dmlite.natives.registry import native
from dmlite.runtime import limits
from dmlite.runtime.casts import declared
from dmlite.runtime.matrices import (
    canonical,
    check_dense,
    check_room,
    check_shape,
    from_cells,
    prefers_sparse,
    row_numbers,
    sparse,
    transpose,
    zeros,
)
from dmlite.runtime.reuse import reused
from dmlite.runtime.scalars import NUDGE
from dmlite.runtime.values import Dense, Kind, Matrix, Shape, Sparse, describe, double_text

_AGGREGATES = ("count", "sum", "mean", "variance", "centralmoment", "min", "max")
# Even a sparse table counts the cells of each row, and stores where each ends.
_BYTES_FOR_A_ROW = 12
# Most aggregates hold counts, totals and a mask beside their result.
_WORKING_COPIES = 4


@native("table", "ctable")
def table(
    A: Dense,
    B: Dense | float,
    weights: Dense | float | None = None,
    odim1: int | None = None,
    odim2: int | None = None,
    outputEmptyBlocks: bool = True,
    rows: int | None = None,
    cols: int | None = None,
) -> Matrix:
    """The matrix whose cell (i, j) counts the places where A is i and B is j, or adds up their weights.

    table(A, B, rows, cols) and table(A, B, weights, rows, cols) fix its shape, and drop the pairs beyond it.
    Fractions are cut off, and a pair or weight with NaN is skipped. `outputEmptyBlocks` has no effect.
    """
    rows, cols = odim1 if rows is None else rows, odim2 if cols is None else cols
    if type(weights) is float and (rows is None) != (cols is None):
        # With four arguments, the third is the number of rows.
        weights, rows, cols = None, declared(weights, Kind.INTEGER, "'rows' of table"), rows if cols is None else cols
    for name, other in (("B", B), ("weights", weights)):
        if isinstance(other, np.ndarray) and other.shape != A.shape and not _is_turned(other, A):
            hint = "; a shape needs both rows and columns" if name == "weights" and other.size == 1 else ""
            raise DMLError(f"'{name}' of table must be shaped like {describe(A)}, but it is {describe(other)}{hint}")
    return reused(_table, A, B, 1.0 if weights is None else weights, _given(rows), _given(cols))


def _is_turned(vector: Matrix, other: Matrix) -> bool:
    """Whether one is a row and the other a column of the same length."""
    return 1 in vector.shape and vector.shape == other.shape[::-1]


def _given(size: int | None) -> int | None:
    return None if size is None or size < 0 else size


def _table(A: Dense, B: Any, weights: Any, rows: int | None, cols: int | None) -> Matrix:
    row = A.ravel()
    column = B.ravel() if isinstance(B, np.ndarray) else np.full(len(row), B)
    weights = weights.ravel() if isinstance(weights, np.ndarray) else weights
    if not len(row):
        return zeros((rows or 0, cols or 0))
    last_row, last_column = row.max(), column.max()
    if last_row != last_row or last_column != last_column or np.isnan(weights).any():
        if rows is None and np.array_equal(row, np.arange(1, len(row) + 1)):
            # One-hot encoding keeps a row for every value.
            rows = len(row)
        return _table_of(~(np.isnan(row) | np.isnan(column) | np.isnan(weights)), row, column, weights, rows, cols)
    _check_numbers(row, "'A' of table")
    _check_numbers(column, "'B' of table")
    shape = (
        _whole(last_row, "'A' of table") if rows is None else rows,
        _whole(last_column, "'B' of table") if cols is None else cols,
    )
    try:
        check_shape(shape)
    except DMLError as error:
        raise about("the result of table", error) from None
    if shape[0] >= limits.LARGE_CELLS:
        check_room(_BYTES_FOR_A_ROW * shape[0], "a table of {} rows", shape[0])
    if last_row + NUDGE >= shape[0] + 1 or last_column + NUDGE >= shape[1] + 1:
        inside = (row + NUDGE < shape[0] + 1) & (column + NUDGE < shape[1] + 1)
        return _table_of(inside, row, column, weights, *shape)
    if shape[1] == 1 and type(weights) is float and weights == 1:
        check_dense(shape)
        return np.bincount(_from_zero(row), minlength=shape[0])[:, None].astype(np.float64)
    row, column = _from_zero(row), _from_zero(column)
    if isinstance(weights, np.ndarray):
        return from_cells(row, column, weights, shape)
    if weights and prefers_sparse(shape, len(row)):
        return _sparse_counts(row, column, weights, shape)
    return from_cells(row, column, np.full(len(row), weights), shape)


def _table_of(kept: Dense, row: Dense, column: Dense, weights: Any, rows: int | None, cols: int | None) -> Matrix:
    return _table(row[kept], column[kept], weights[kept] if isinstance(weights, np.ndarray) else weights, rows, cols)


def _check_numbers(numbers: Dense, what: str) -> None:
    least = float(numbers.min(initial=1))
    if not least + NUDGE >= 1:
        raise DMLError(f"{what} must hold numbers from 1 up, but it holds {double_text(least)}")


def _whole(greatest: float, what: str) -> int:
    if greatest > limits.MAX_SIDE:
        raise DMLError(f"{what} holds {double_text(float(greatest))}, which is past the limit of {limits.MAX_SIDE}")
    return int(greatest + NUDGE)


def _from_zero(numbers: Dense) -> Dense:
    positions = np.add(numbers, NUDGE, out=np.empty(len(numbers), np.intp), casting="unsafe")
    positions -= 1
    return positions


def _sparse_counts(row: Dense, column: Dense, weight: float, shape: Shape) -> Sparse:
    """With one weight for all, sorting the pairs as integers is much quicker than scattering them. Overwrites both."""
    from scipy.sparse import csr_array

    pairs = row
    pairs <<= 32
    pairs |= column
    if (pairs[1:] > pairs[:-1]).all():
        values = np.full(len(pairs), weight)
    else:
        sort_in_place(pairs)
        starts = np.flatnonzero(run_starts(pairs))
        values = np.full(len(starts), float(len(pairs) - starts[-1]))
        np.subtract(starts[1:], starts[:-1], out=values[:-1])
        values *= weight
        pairs = pairs.take(starts, out=column[: len(starts)], mode="clip")
    columns = pairs.astype(np.int32)
    pairs >>= 32
    row_ends = np.zeros(shape[0] + 1, np.int32 if len(pairs) <= limits.MAX_SIDE else np.int64)
    np.cumsum(np.bincount(pairs, minlength=shape[0]), out=row_ends[1:])
    result = canonical(csr_array((values, columns, row_ends), shape=shape))
    return sparse(result)


@native("aggregate")
def aggregate(
    target: Matrix,
    groups: Dense,
    fn: str,
    weights: Dense | None = None,
    ngroups: int | None = None,
    order: int | None = None,
) -> Dense:
    """Row g summarises each column over the rows whose entry in `groups` is g. Groups past `ngroups` are dropped.

    `fn` is "count", "sum", "mean", "variance", "min", "max", or "centralmoment" with an `order` of 2, 3 or 4.
    Weights count repeats. A group with no rows gives 0, or NaN as a central moment.
    """
    if fn not in _AGGREGATES:
        hint = suggestion(fn, _AGGREGATES)
        raise DMLError(f"'fn' of aggregate must be one of {', '.join(_AGGREGATES)}, but it is {describe(fn)}{hint}")
    if fn == "centralmoment" and order not in (2, 3, 4):
        raise DMLError("'order' of aggregate must be 2, 3 or 4 for a central moment")
    if target.shape[0] == 1 and _is_turned(target, groups):
        target = transpose(target)
    for name, column in (("groups", groups), ("weights", weights)):
        if column is not None and column.shape != (target.shape[0], 1):
            raise DMLError(
                f"'{name}' of aggregate must be a column as long as {describe(target)}, but it is {describe(column)}"
            )
    numbers = np.ascontiguousarray(groups[:, 0])
    _check_numbers(numbers, "'groups' of aggregate")
    greatest, count = numbers.max(initial=0), _given(ngroups)
    if count is None:
        count = _whole(greatest, "'groups' of aggregate")
    if count * max(1, target.shape[1]) >= limits.LARGE_CELLS:
        with naming("the result of aggregate"):
            check_dense((count, target.shape[1]))
            copies = 1 if fn == "sum" else _WORKING_COPIES
            check_room(8 * copies * count * max(1, target.shape[1]), "the {} of {} groups", fn, count)
    if greatest > count:
        # The dropped rows go to one more group.
        numbers = np.minimum(numbers, count + 1)
    grouped = _Grouped(target, _from_zero(numbers), count + 1, None if weights is None else weights[:, 0])
    return grouped.summary(fn, order or 2)[:count]


class _Grouped:
    """The stored cells of a matrix, each with the slot of the result that it goes to."""

    def __init__(self, matrix: Matrix, group: Dense, groups: int, weights: Dense | None) -> None:
        width = matrix.shape[1]
        self._shape = (groups, width)
        self._group, self._row_weights = group, weights
        self._is_sparse = not isinstance(matrix, np.ndarray)
        if isinstance(matrix, np.ndarray):
            self._slots = group if width == 1 else (group[:, None] * width + np.arange(width)).ravel()
            self._values = matrix.ravel()
            self._weights = None if weights is None else weights.repeat(width)
        else:
            rows = row_numbers(matrix)
            self._slots = group[rows] * width + matrix.indices
            self._values = matrix.data
            self._weights = None if weights is None else weights[rows]

    def summary(self, fn: str, order: int) -> Dense:
        if fn == "sum":
            return self._total(self._values)
        counts = np.bincount(self._group, self._row_weights, self._shape[0]).astype(np.float64)[:, None]
        if fn == "count":
            return counts.repeat(self._shape[1], 1)
        if fn in ("min", "max"):
            return np.where(counts != 0, self._extreme(np.minimum if fn == "min" else np.maximum), 0.0)
        means = np.where(counts != 0, self._total(self._values) / counts, 0.0)
        if fn == "mean":
            return means
        power = 2 if fn == "variance" else order
        deviations = self._total((self._values - means.ravel()[self._slots]) ** power)
        if self._is_sparse:
            gaps = counts - self._total(np.ones(len(self._slots)))
            deviations += np.where(self._has_gaps(), gaps * (-means) ** power, 0.0)
        if fn == "variance":
            return np.where((counts != 0) & (counts != 1), deviations / (counts - 1), 0.0)
        return deviations / counts

    def _total(self, values: Dense) -> Dense:
        weighted = values if self._weights is None else values * self._weights
        totals = np.bincount(self._slots, weighted, self._shape[0] * self._shape[1])
        return totals.astype(np.float64, copy=False).reshape(self._shape)

    def _has_gaps(self) -> Dense:
        """Which slots have a row that counts and stores no cell."""
        slots, group = self._slots, self._group
        if self._weights is not None:
            slots, group = slots[self._weights != 0], group[self._row_weights != 0]
        stored = np.bincount(slots, minlength=self._shape[0] * self._shape[1]).reshape(self._shape)
        return stored < np.bincount(group, minlength=self._shape[0])[:, None]

    def _extreme(self, choose: np.ufunc) -> Dense:
        result = np.full(self._shape, np.inf if choose is np.minimum else -np.inf)
        if self._is_sparse:
            result[self._has_gaps()] = 0
        counted = slice(None) if self._weights is None else self._weights != 0
        choose.at(result.ravel(), self._slots[counted], self._values[counted])
        return result
