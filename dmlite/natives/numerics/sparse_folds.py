"""Reducing a sparse matrix along an axis, counting the zeros that it does not store."""

from __future__ import annotations

import numpy as np

from dmlite.runtime.matrices import check_dense, row_numbers
from dmlite.runtime.values import Dense, Sparse


def fold(matrix: Sparse, operation: np.ufunc, axis: int) -> Dense:
    """Combine the rows into one (axis 0), or the columns (axis 1)."""
    shape = (matrix.shape[0], 1) if axis else (1, matrix.shape[1])
    check_dense(shape)
    if operation is np.add and matrix.shape[axis] <= matrix.nnz + matrix.shape[0]:
        return ((matrix if axis else matrix.T) @ np.ones(matrix.shape[axis])).reshape(shape)
    result = _fold_stored(matrix, matrix.data, operation, axis)
    operation(result, 0.0, out=result, where=_stored_counts(matrix, axis) < matrix.shape[axis])
    return result.reshape(shape)


def _stored_counts(matrix: Sparse, axis: int) -> Dense:
    return np.diff(matrix.indptr) if axis else np.bincount(matrix.indices, minlength=matrix.shape[1])


def _fold_stored(matrix: Sparse, values: Dense, operation: np.ufunc, axis: int) -> Dense:
    """Combine values that stand for the stored cells. A row with none gives 0, and a column the neutral value."""
    if axis:
        result = np.zeros(matrix.shape[0])
        filled = np.flatnonzero(np.diff(matrix.indptr))
        result[filled] = operation.reduceat(values, matrix.indptr[filled])
        return result
    neutral = -np.inf if operation is np.maximum else np.inf if operation is np.minimum else operation.identity
    result = np.full(matrix.shape[1], neutral, np.float64)
    operation.at(result, matrix.indices, values)
    return result


def squared_distances(matrix: Sparse, means: Dense, axis: int) -> Dense:
    """For each column (axis 0) or row (axis 1), the sum of its cells' squared distances from its mean."""
    counts, centres = _stored_counts(matrix, axis), means.ravel()
    distances = matrix.data - (np.repeat(centres, counts) if axis else centres[matrix.indices])
    distances *= distances
    total = _fold_stored(matrix, distances, np.add, axis) + (matrix.shape[axis] - counts) * centres**2
    return total.reshape(means.shape)


def last_best(matrix: Sparse, best_of: np.ufunc) -> Dense:
    """The last column, from 1, at which each row has its best value. A row of NaN gives 1."""
    best, rows, width = fold(matrix, best_of, 1).ravel(), row_numbers(matrix), matrix.shape[1]
    last_stored = _fold_stored(matrix, (matrix.data == best[rows]) * (matrix.indices + 1.0), np.maximum, 1)
    # A row's last unstored zero comes just before the unbroken run of stored cells that ends the row.
    cells_to_end = matrix.indptr[1:][rows] - np.arange(matrix.nnz)
    last_unstored = width - np.bincount(rows[matrix.indices + cells_to_end == width], minlength=len(best))
    return np.maximum(last_stored, np.where(best == 0, last_unstored, 0)).clip(1)[:, None]
