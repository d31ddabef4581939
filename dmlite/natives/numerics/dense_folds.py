"""Reducing one dense block along an axis, in the way that is quickest for its layout.

None of this uses BLAS, whose rounding depends on where a row lies: equal rows, or columns, must give equal results.
Every result is a new array.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dmlite.runtime.values import Dense

# Below this many cells, choosing a method costs more than it saves.
_TINY = 1 << 9
# NumPy pays for each run of adjacent cells, so it is slow along or across rows shorter than this.
_SHORT_ROW = 48
_LONG_ROW = 512

# How many values there are, their mean, and the sum of their squared distances from it.
Spread = tuple[int, Any, Any]


def is_by_column(block: Dense) -> bool:
    return block.strides[0] < block.strides[1]


def fold(block: Dense, operation: np.ufunc, axis: int) -> Dense:
    """Combine the rows into one (axis 0), or the columns (axis 1)."""
    if block.size < _TINY:
        return operation.reduce(block, axis, keepdims=True)
    if is_by_column(block):
        return fold(block.T, operation, 1 - axis).T
    rows, width = block.shape
    if axis == 1 and operation is np.add and width > 1:
        return np.einsum("ij->i", block)[:, None] if width < _LONG_ROW else block.sum(1, keepdims=True)
    if 1 < width < _SHORT_ROW < rows:
        if axis == 1:
            return operation.reduce(np.asfortranarray(block), 1, keepdims=True)
        if block.flags.c_contiguous and block.size >= 8 * _LONG_ROW:
            return _fold_short_rows(block, operation)
    return operation.reduce(block, axis, keepdims=True)


def _fold_short_rows(block: Dense, operation: np.ufunc) -> Dense:
    """Combine the rows, with several of them read as one long row."""
    rows, width = block.shape
    joined = _LONG_ROW // width
    whole = rows - rows % joined
    partial = operation.reduce(block[:whole].reshape(-1, joined * width), 0).reshape(joined, width)
    left_over = partial[: rows - whole]
    operation(left_over, block[whole:], out=left_over)
    return operation.reduce(partial, 0, keepdims=True)


def _with_long_runs(block: Dense) -> Dense:
    return np.asfortranarray(block) if block.shape[1] < _SHORT_ROW < block.shape[0] else block


def spread(block: Dense, axis: int) -> Spread:
    """Distances are taken from the first value, then from the mean, so that equal values have exactly no spread."""
    count = block.shape[axis]
    first = block[:, :1] if axis else block[:1]
    distances = np.subtract(block, first, order="F" if block.shape[1] < _SHORT_ROW < block.shape[0] else "K")
    offset = fold(distances, np.add, axis) / count
    distances -= offset
    squares = np.einsum("ij,ij->i" if axis else "ij,ij->j", distances, distances)
    return count, first + offset, squares.reshape(offset.shape)


def overall_spread(block: Dense) -> Spread:
    first = block.item(0)
    distances = (block - first).ravel("K")
    offset = float(np.add.reduce(distances)) / block.size
    distances -= offset
    return block.size, first + offset, float(distances.dot(distances))


def merge_spreads(left: Spread, right: Spread) -> Spread:
    """The pairwise update of Chan, Golub and LeVeque, which subtracts no large sums."""
    count = left[0] + right[0]
    gap, share = right[1] - left[1], right[0] / count
    return count, left[1] + gap * share, left[2] + right[2] + gap * gap * (left[0] * share)


def last_best(block: Dense, best_of: np.ufunc) -> Dense:
    """The last column, from 1, at which each row has its best value. A row of NaN gives 1."""
    block = _with_long_runs(block)
    width = block.shape[1]
    columns = np.arange(1, width + 1, dtype=np.min_scalar_type(width))
    marks = (block == best_of.reduce(block, 1, keepdims=True)) * columns
    return np.maximum.reduce(marks, 1, keepdims=True, initial=1).astype(np.float64)
