"""Copying rows in a given order, for the natives that select and sort."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.matrices import canonical, stored
from dmlite.runtime.threads import in_parallel, split_evenly
from dmlite.runtime.values import Dense, Matrix, Shape


def in_stripes(work: Callable[[int, int], object], shape: Shape) -> None:
    """`work(start, stop)` on all cores, for runs of rows that stay in the cache."""
    stripes = split_evenly(shape[0], shape[0] * shape[1] // limits.LARGE_CELLS)
    in_parallel(lambda stripe: work(*stripe), stripes)


def take(matrix: Matrix, positions: Dense, axis: int) -> Matrix:
    """The rows (axis 0) or columns at these positions, counted from 0."""
    if not isinstance(matrix, np.ndarray):
        return stored(matrix[:, positions] if axis else canonical(matrix[positions]))
    if matrix.size < limits.LARGE_CELLS:
        return matrix.take(positions, axis)
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
        return take(matrix.T, positions, 1 - axis).T
    shape = (matrix.shape[0], len(positions)) if axis else (len(positions), matrix.shape[1])
    result = np.empty(shape)

    def gather(start: int, stop: int) -> None:
        # NumPy buffers `out` unless told to clip, and first copies the whole of a matrix that has gaps.
        if axis:
            matrix[start:stop].take(positions, 1, result[start:stop], "clip")
        elif matrix.flags.c_contiguous:
            matrix.take(positions[start:stop], 0, result[start:stop], "clip")
        elif shape[1] == 1:
            result[start:stop, 0] = matrix[:, 0][positions[start:stop]]
        else:
            result[start:stop] = matrix[positions[start:stop]]

    in_stripes(gather, shape)
    return result
