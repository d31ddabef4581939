"""Reductions of a matrix in any form: at once if it is small, else in blocks of rows or over its stored cells.

Axis 0 gives a row, with a value for each column, and axis 1 gives a column.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dmlite.natives.numerics import dense_folds, sparse_folds
from dmlite.runtime import limits
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.matrices import check_dense, sparse_rows, with_values
from dmlite.runtime.pipeline import by_row, collect, over_rows
from dmlite.runtime.reuse import reused
from dmlite.runtime.values import Dense, Sparse, is_sparse

# Past these widths a block has so few rows that the whole matrix is reduced sooner in one call.
_WIDEST_BY_ROW = 1 << 14
_WIDEST_BY_COLUMN = 1 << 9
# More than the relative rounding error of any mean of equal values.
_ROUNDING = 1e-11


def _is_done_whole(X: AnyMatrix) -> bool:
    return type(X) is np.ndarray and (
        X.size < limits.LARGE_CELLS
        or X.shape[1] > (_WIDEST_BY_COLUMN if dense_folds.is_by_column(X) else _WIDEST_BY_ROW)
    )


def _over_rows(partial: Callable[[Dense], Any], combine: Callable[[Any, Any], Any], X: AnyMatrix) -> Any:
    return partial(X) if _is_done_whole(X) else over_rows(partial, combine, X)


def _by_row(kernel: Callable[..., Dense], X: AnyMatrix, *constants: Any) -> AnyMatrix:
    return kernel(X, *constants) if _is_done_whole(X) else by_row(kernel, (X,), 1, *constants)


def _without_cells(X: AnyMatrix, axis: int, value: float = 0.0) -> Dense:
    shape = (X.shape[0], 1) if axis else (1, X.shape[1])
    check_dense(shape)
    return np.full(shape, value, np.float64)


class Fold:
    """An associative operation, and what it gives for no values."""

    def __init__(self, operation: np.ufunc, neutral: float) -> None:
        self.operation = operation
        self.neutral = neutral

    def total(self, X: AnyMatrix) -> float:
        if _is_done_whole(X):
            return self._block_total(X)
        if not is_sparse(X):
            return over_rows(self._block_total, self._combine_totals, X)
        total = self._block_total(X.data)
        return total if X.nnz == X.shape[0] * X.shape[1] else self._combine_totals(total, 0.0)

    def along(self, X: AnyMatrix, axis: int) -> AnyMatrix:
        if not X.shape[axis]:
            return _without_cells(X, axis, self.operation.identity or 0.0)
        if _is_done_whole(X):
            return dense_folds.fold(X, self.operation, axis)
        if is_sparse(X):
            return reused(sparse_folds.fold, X, self.operation, axis)
        if axis:
            return by_row(dense_folds.fold, (X,), 1, self.operation, 1)
        return over_rows(self._block_row, self.operation, X)

    def _block_total(self, block: Dense) -> float:
        return float(self.operation.reduce(block, None)) if block.size else self.neutral

    def _combine_totals(self, left: float, right: float) -> float:
        return float(self.operation(left, right))

    def _block_row(self, block: Dense) -> Dense:
        return dense_folds.fold(block, self.operation, 0)


SUM = Fold(np.add, 0.0)
PRODUCT = Fold(np.multiply, 1.0)
MINIMUM = Fold(np.minimum, math.inf)
MAXIMUM = Fold(np.maximum, -math.inf)


def _signs(values: Dense) -> Dense:
    return np.where(np.isfinite(values), np.sign(values), values)


def signs(X: AnyMatrix) -> AnyMatrix:
    """The sign of each finite cell. Their product is 0 whenever the cells' is, and cannot overflow on the way."""
    return with_values(X, _signs(X.data)) if is_sparse(X) else by_row(_signs, (X,), X.shape[1])


def products(X: AnyMatrix, axis: int) -> Dense:
    result = collect(PRODUCT.along(X, axis))
    if np.isnan(result).any():
        return np.where(collect(PRODUCT.along(signs(X), axis)) == 0, 0.0, result)
    return result


# The mean of equal values must be that value exactly: scripts subtract it, and then test for a spread of 0. A sum
# divided by a count may be off by a rounding error, so a mean that close to the first value gets a second look.


def mean(X: AnyMatrix) -> float:
    count = X.shape[0] * X.shape[1]
    if not count:
        return math.nan
    if is_sparse(X):
        total, first = SUM.total(X), float(X.data[0]) if X.nnz else 0.0
    else:
        total, first = _over_rows(_total_and_first, _add_and_keep_first, X)
    result = total / count
    if 0 < abs(result - first) < _ROUNDING * abs(first) and MINIMUM.total(X) == MAXIMUM.total(X):
        return first
    return result


def weighted_mean(values: Dense, weights: Dense) -> float:
    """A value with no weight is not there, even if it is NaN."""
    if not weights.all():
        values, weights = values[weights != 0], weights[weights != 0]
    if not values.size:
        return math.nan
    origin = first if math.isfinite(first := values.item(0)) else 0.0
    return origin + float(np.vdot(values - origin, weights) / weights.sum())


def means(X: AnyMatrix, axis: int) -> AnyMatrix:
    if not X.shape[axis]:
        return _without_cells(X, axis)
    if is_sparse(X):
        first = X[:, :1] if axis else sparse_rows(X, 0, 1)
        return _exact_means(SUM.along(X, axis), first.toarray(), X, axis, _extremes)
    if axis:
        return _by_row(_row_means, X)
    sums, first = _over_rows(_sums_and_first, _add_and_keep_first, X)
    return _exact_means(sums, first, X, 0, _extremes)


def _row_means(block: Dense) -> Dense:
    return _exact_means(dense_folds.fold(block, np.add, 1), block[:, :1], block, 1, _block_extremes)


def _exact_means(sums: Dense, first: Dense, X: AnyMatrix, axis: int, extremes: Callable[..., Any]) -> Dense:
    result = sums / X.shape[axis]
    # The reciprocal of the relative gap, which is infinite where there is no gap.
    nearness = np.abs(first / (result - first))
    near = nearness > 1 / _ROUNDING
    if np.count_nonzero(near) and nearness[near].min() < np.inf:
        np.copyto(result, first, where=np.equal(*extremes(X, axis)))
    return result


def _extremes(X: AnyMatrix, axis: int) -> tuple[Dense, Dense]:
    return MINIMUM.along(X, axis), MAXIMUM.along(X, axis)


def _block_extremes(block: Dense, axis: int) -> tuple[Dense, Dense]:
    return dense_folds.fold(block, np.minimum, axis), dense_folds.fold(block, np.maximum, axis)


def _total_and_first(block: Dense) -> tuple[float, float]:
    return float(np.add.reduce(block, None)), block.item(0)


def _sums_and_first(block: Dense) -> tuple[Dense, Dense]:
    return dense_folds.fold(block, np.add, 0), block[:1].copy()


def _add_and_keep_first(left: tuple[Any, Any], right: tuple[Any, Any]) -> tuple[Any, Any]:
    return left[0] + right[0], left[1]


def variance(X: AnyMatrix) -> float:
    count = X.shape[0] * X.shape[1]
    if not count:
        return math.nan
    if not is_sparse(X):
        spread = _over_rows(dense_folds.overall_spread, dense_folds.merge_spreads, X)
    elif X.nnz:
        spread = dense_folds.merge_spreads(dense_folds.overall_spread(X.data), (count - X.nnz, 0.0, 0.0))
    else:
        return 0.0
    return spread[2] / max(1, count - 1)


def variances(X: AnyMatrix, axis: int) -> AnyMatrix:
    if not X.shape[axis]:
        return _without_cells(X, axis)
    if is_sparse(X):
        return reused(_sparse_variances, X, axis)
    if axis:
        return _by_row(_row_variances, X)
    return _over_rows(_column_spread, dense_folds.merge_spreads, X)[2] / max(1, X.shape[0] - 1)


def _sparse_variances(X: Sparse, axis: int) -> Dense:
    return sparse_folds.squared_distances(X, means(X, axis), axis) / max(1, X.shape[axis] - 1)


def _row_variances(block: Dense) -> Dense:
    return dense_folds.spread(block, 1)[2] / max(1, block.shape[1] - 1)


def _column_spread(block: Dense) -> dense_folds.Spread:
    return dense_folds.spread(block, 0)


def last_best(X: AnyMatrix, best_of: np.ufunc) -> AnyMatrix:
    if not X.shape[1]:
        return _without_cells(X, 1)
    return sparse_folds.last_best(X, best_of) if is_sparse(X) else _by_row(dense_folds.last_best, X, best_of)
