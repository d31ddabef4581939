"""Running totals."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.construct import same_shape
from dmlite.natives.registry import native
from dmlite.runtime import limits
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.pipeline import by_row
from dmlite.runtime.values import Dense, describe

# From this width, one call for each row costs less than NumPy's walk down each column.
_WIDE = 256
# From this length, a recurrence repays the import of LAPACK.
_LONG = 1 << 15


@native("cumsum", shape=same_shape)
def cumsum(X: Dense) -> Dense:
    """The running sum down each column."""
    return _running(np.add, X)


@native("cumprod", shape=same_shape)
def cumprod(X: Dense) -> Dense:
    """The running product down each column."""
    return _running(np.multiply, X)


@native("cummin", shape=same_shape)
def cummin(X: Dense) -> Dense:
    """The least value so far down each column. NaN is passed on."""
    return _running(np.minimum, X)


@native("cummax", shape=same_shape)
def cummax(X: Dense) -> Dense:
    """The greatest value so far down each column. NaN is passed on."""
    return _running(np.maximum, X)


def _running(combine: np.ufunc, matrix: Dense) -> Dense:
    rows, cols = matrix.shape
    if matrix.size < limits.LARGE_CELLS or cols == 1 or matrix.strides[0] < matrix.strides[1]:
        return combine.accumulate(matrix, 0)
    result = np.empty((rows, cols))
    if cols >= _WIDE:
        result[0] = matrix[0]
        for row in range(1, rows):
            combine(result[row - 1], matrix[row], out=result[row])
        return result
    # A block of rows stays in the cache while its columns are walked one by one.
    height = limits.BLOCK_CELLS // cols
    for start in range(0, rows, height):
        block = matrix[start : start + height].copy()
        if start:
            combine(result[start - 1], block[0], out=block[0])
        combine.accumulate(block, 0, out=result[start : start + height])
    return result


@native("rowcumsum", shape=same_shape)
def rowcumsum(X: AnyMatrix) -> AnyMatrix:
    """The running sum along each row."""
    return by_row(np.add.accumulate, [X], X.shape[1], 1)


@native("cumsumprod")
def cumsumprod(X: Dense) -> Dense:
    """For the two columns x and w, the column z[i] = x[i] + w[i] * z[i - 1], starting from z[0] = 0."""
    if X.shape[1] != 2:
        raise DMLError(f"'X' of cumsumprod must have two columns, but it is {describe(X)}")
    # LAPACK skips a product with zero, which would lose a NaN.
    if len(X) < _LONG or not np.isfinite(X).all():
        steps = zip(X[:, 0].tolist(), X[:, 1].tolist(), strict=True)
        return np.array(list(accumulate(steps, lambda z, step: step[0] + step[1] * z, initial=0.0)))[1:, None]
    from scipy.linalg.lapack import dtbtrs

    # The recurrence is a triangular system with ones on the diagonal and -w below it.
    band = np.ones((2, len(X)), order="F")
    band[1, :-1] = -X[1:, 1]
    return dtbtrs(band, X[:, :1], uplo="L", diag="U")[0]
