"""Sizes, casts and the transpose."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.natives._naming import about
from dmlite.natives.registry import native
from dmlite.runtime import casts, matrices
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.reuse import remembered
from dmlite.runtime.scalars import to_boolean, to_double, to_integer
from dmlite.runtime.values import Kind, Matrix, Operand, Scalar, Value, is_sparse


@native("nrow", shape_only=True)
def nrow(x: AnyMatrix | Frame | List) -> int:
    """The number of rows, or of a list's entries."""
    return x.shape[0]


@native("ncol", shape_only=True)
def ncol(x: AnyMatrix | Frame | List) -> int:
    """The number of columns. A list has one."""
    return x.shape[1]


@native("length", shape_only=True)
def length(x: AnyMatrix | Frame | List) -> int:
    """The number of cells, or of a list's entries."""
    return x.shape[0] * x.shape[1]


@native("t", shape=lambda x: (x.columns, x.rows))
def transpose(x: Matrix) -> Matrix:
    """The transpose."""
    return remembered(matrices.transpose, x) if is_sparse(x) else x.T


@native("as.scalar", "castAsScalar", kind=lambda kinds: Kind.DOUBLE if kinds[0] is Kind.MATRIX else Kind.SCALAR)
def as_scalar(x: Operand) -> Scalar:
    """The one value in a 1x1 matrix or frame, or in a list of one entry."""
    try:
        return casts.as_scalar(x)
    except DMLError as error:
        raise about("'x' of as.scalar", error) from None


@native("as.matrix")
def as_matrix(x: Value) -> AnyMatrix:
    """A scalar as a 1x1 matrix, a frame's numbers, the matrix in a list of one, or several scalars as a column."""
    try:
        return casts.as_matrix(x)
    except DMLError as error:
        raise about("'x' of as.matrix", error) from None


@native("as.integer", on_numbers=to_integer)
def as_integer(x: Operand) -> int:
    """A scalar as an integer, dropping any fraction."""
    try:
        return to_integer(casts.as_scalar(x))
    except DMLError as error:
        raise about("'x' of as.integer", error) from None


@native("as.double", on_numbers=float)
def as_double(x: Operand) -> float:
    """A scalar as a double."""
    try:
        return to_double(casts.as_scalar(x))
    except DMLError as error:
        raise about("'x' of as.double", error) from None


@native("as.logical", "as.boolean", on_numbers=bool)
def as_logical(x: Operand) -> bool:
    """Whether a number is not zero, or a string spells TRUE."""
    try:
        return to_boolean(casts.as_scalar(x))
    except DMLError as error:
        raise about("'x' of as.logical", error) from None
