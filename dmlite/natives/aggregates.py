"""Sums, means, extremes and spreads: of a whole matrix, of each row and of each column."""

from __future__ import annotations

import math

import numpy as np

from dmlite.natives.numerics import reductions
from dmlite.natives.numerics.checks import check_is, check_square, check_weights
from dmlite.natives.numerics.reductions import MAXIMUM, MINIMUM, PRODUCT, SUM
from dmlite.natives.registry import Known, native
from dmlite.runtime.casts import as_matrix
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.limits import LARGE_CELLS
from dmlite.runtime.matrices import dense
from dmlite.runtime.pipeline import by_row, collect
from dmlite.runtime.values import Dense, Matrix

_add = np.add.reduce


def _cells(X: AnyMatrix | float) -> AnyMatrix:
    return as_matrix(X) if isinstance(X, int | float) else X


def _one_column(X: Known) -> tuple[int | None, int]:
    return X.rows, 1


def _one_row(X: Known) -> tuple[int, int | None]:
    return 1, X.columns


def smallest(X: AnyMatrix) -> float:
    """The least cell: NaN if there is a NaN, and Infinity if there are no cells."""
    return MINIMUM.total(X)


def largest(X: AnyMatrix) -> float:
    """The greatest cell: NaN if there is a NaN, and -Infinity if there are no cells."""
    return MAXIMUM.total(X)


@native("sum")
def total(X: AnyMatrix | float) -> float:
    """The sum of all cells."""
    if type(X) is np.ndarray and X.size < LARGE_CELLS:
        return float(_add(X, None))
    return SUM.total(_cells(X))


@native("prod")
def product(X: AnyMatrix | float) -> float:
    """The product of all cells."""
    X = _cells(X)
    result = PRODUCT.total(X)
    return 0.0 if math.isnan(result) and PRODUCT.total(reductions.signs(X)) == 0 else result


@native("mean", "avg")
def mean(X: AnyMatrix | float, weights: Dense | None = None) -> float:
    """The mean of all cells. A weight says how many times its cell counts."""
    X = _cells(X)
    if weights is None:
        return reductions.mean(X)
    check_is(weights, X.shape, "'weights' of mean", "the shape of X")
    check_weights(weights, "mean")
    return reductions.weighted_mean(dense(collect(X, "a weighted mean")), weights)


@native("var")
def variance(X: AnyMatrix | float) -> float:
    """The variance of all cells, dividing by one less than their count. That of one value is 0."""
    return reductions.variance(_cells(X))


@native("sd")
def deviation(X: AnyMatrix | float) -> float:
    """The standard deviation of all cells: the square root of `var`."""
    return math.sqrt(variance(X))


@native("trace", "tr")
def trace(X: Matrix) -> float:
    """The sum of a square matrix's diagonal."""
    check_square(X, "'X' of trace")
    return float(_add(X.diagonal()))


@native("rowSums", shape=_one_column)
def row_sums(X: AnyMatrix) -> AnyMatrix:
    """The sum of each row, as a column."""
    return SUM.along(X, 1)


@native("colSums", shape=_one_row)
def column_sums(X: AnyMatrix) -> Dense:
    """The sum of each column, as a row."""
    return SUM.along(X, 0)


@native("rowMeans", shape=_one_column)
def row_means(X: AnyMatrix) -> AnyMatrix:
    """The mean of each row, as a column."""
    return reductions.means(X, 1)


@native("colMeans", shape=_one_row)
def column_means(X: AnyMatrix) -> Dense:
    """The mean of each column, as a row."""
    return reductions.means(X, 0)


@native("rowMins", shape=_one_column)
def row_minima(X: AnyMatrix) -> AnyMatrix:
    """The least value of each row, as a column. A row with NaN gives NaN."""
    return MINIMUM.along(X, 1)


@native("colMins", shape=_one_row)
def column_minima(X: AnyMatrix) -> Dense:
    """The least value of each column, as a row. A column with NaN gives NaN."""
    return MINIMUM.along(X, 0)


@native("rowMaxs", shape=_one_column)
def row_maxima(X: AnyMatrix) -> AnyMatrix:
    """The greatest value of each row, as a column. A row with NaN gives NaN."""
    return MAXIMUM.along(X, 1)


@native("colMaxs", shape=_one_row)
def column_maxima(X: AnyMatrix) -> Dense:
    """The greatest value of each column, as a row. A column with NaN gives NaN."""
    return MAXIMUM.along(X, 0)


@native("rowProds", shape=_one_column)
def row_products(X: AnyMatrix) -> Dense:
    """The product of each row, as a column."""
    return reductions.products(X, 1)


@native("colProds", shape=_one_row)
def column_products(X: AnyMatrix) -> Dense:
    """The product of each column, as a row."""
    return reductions.products(X, 0)


@native("rowVars", shape=_one_column)
def row_variances(X: AnyMatrix) -> AnyMatrix:
    """The variance of each row, as a column. It divides by one less than the number of columns."""
    return reductions.variances(X, 1)


@native("colVars", shape=_one_row)
def column_variances(X: AnyMatrix) -> Dense:
    """The variance of each column, as a row. It divides by one less than the number of rows."""
    return reductions.variances(X, 0)


@native("rowSds", shape=_one_column)
def row_deviations(X: AnyMatrix) -> AnyMatrix:
    """The standard deviation of each row, as a column: the square root of `rowVars`."""
    return by_row(np.sqrt, (reductions.variances(X, 1),), 1)


@native("colSds", shape=_one_row)
def column_deviations(X: AnyMatrix) -> Dense:
    """The standard deviation of each column, as a row: the square root of `colVars`."""
    return np.sqrt(reductions.variances(X, 0))


@native("rowIndexMax", shape=_one_column)
def row_index_max(X: AnyMatrix) -> AnyMatrix:
    """The number of the column that holds each row's greatest value. The last of equals wins, and NaN is skipped."""
    return reductions.last_best(X, np.fmax)


@native("rowIndexMin", shape=_one_column)
def row_index_min(X: AnyMatrix) -> AnyMatrix:
    """The number of the column that holds each row's least value. The last of equals wins, and NaN is skipped."""
    return reductions.last_best(X, np.fmin)
