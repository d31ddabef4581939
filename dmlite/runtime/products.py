"""Matrix products."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

import numpy as np
from numpy import ndarray

from dmlite.errors import DMLError
from dmlite.runtime import limits
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form, passing
from dmlite.runtime.grams import gram_from_parts
from dmlite.runtime.matrices import check_dense, dense, sparse_rows, stored, transpose
from dmlite.runtime.pipeline import by_row, collect, defer, fits_memory, over_rows, settle
from dmlite.runtime.reuse import remembered
from dmlite.runtime.threads import free_cores, in_parallel
from dmlite.runtime.values import Dense, Matrix, Operand, Shape, Sparse, describe, is_matrix, is_sparse, shape_text

# Up to this inner size a product costs little more than writing its result, so it is worth fusing.
_CHEAP_INNER = 256
_WIDEST_STREAMED = 4096
_SHARED_NON_ZEROS = 1 << 17


def product_shape(left: Shape, right: Shape) -> Shape:
    if left[1] != right[0]:
        hint = "; t(...) on one of them would make them fit" if left[0] == right[0] or left[1] == right[1] else ""
        raise DMLError(
            f"%*% cannot multiply a {shape_text(left)} matrix by a {shape_text(right)} matrix: "
            f"the first needs as many columns as the second has rows{hint}"
        )
    return left[0], right[1]


def check_matrices(*operands: Operand) -> None:
    for operand in operands:
        if not is_matrix(operand):
            hint = "; * multiplies by a number" if isinstance(operand, int | float) else ""
            raise DMLError(f"%*% needs two matrices, but was given {describe(operand)}{hint}")


def product(left: Operand, right: Operand) -> AnyMatrix:
    """left %*% right"""
    if type(left) is ndarray and type(right) is ndarray:
        (rows, inner), (other, columns) = left.shape, right.shape
        if inner == other and rows * (inner + columns) + right.size < limits.LARGE_CELLS:
            return left.dot(right)
    check_matrices(left, right)
    shape = product_shape(left.shape, right.shape)
    left, right = passing(left), collect(right, "%*%")
    if is_sparse(left):
        return _sparse_by_sparse(left, right) if is_sparse(right) else _sparse_by_dense(left, right)
    if is_sparse(right):
        if not fits_memory(left.shape) and type(left) is Deferred:
            return by_row(_dense_by_sparse, [left], shape[1], right)
        return _dense_by_sparse(collect(left), right)
    if _streams(left, right, shape):
        return defer(Form.PRODUCT, _dense_by_dense, (left, right), (True, False), shape)
    check_dense(shape)
    left = collect(left)
    # A tall matrix by a vector is the step of an iteration, and never comes again.
    repeats = shape[1] > 1 or shape[0] < left.shape[1]
    return remembered(_dense_by_dense, left, right) if repeats else _dense_by_dense(left, right)


def _streams(left: AnyMatrix, right: Dense, shape: Shape) -> bool:
    if shape[0] < 2 or not right.size:
        return False
    if not fits_memory(shape) or (type(left) is Deferred and not fits_memory(left.shape)):
        return True
    inner = left.shape[1]
    if inner > _CHEAP_INNER and (right.size > 2 * limits.BLOCK_CELLS or inner > _WIDEST_STREAMED):
        return False
    if type(left) is Deferred or shape[0] * shape[1] >= limits.LARGE_CELLS:
        return True
    return left.size >= limits.UNCACHED_CELLS and left.strides[1] == 8


def _dense_by_dense(left: Dense, right: Dense, out: Dense | None = None) -> Dense:
    # `dot` always lets other threads run, but it copies strided operands and needs a plain `out`.
    if left.flags.forc and right.flags.forc and (out is None or out.flags.c_contiguous):
        return np.dot(left, right, out)
    return np.matmul(left, right, out=out)


def _row_runs(matrix: Sparse) -> list[tuple[int, int]]:
    """Runs of rows with equal work, one for each free core."""
    parts = min(free_cores(), 1 + matrix.nnz // _SHARED_NON_ZEROS)
    inner = np.searchsorted(matrix.indptr, (np.arange(1, parts) * (matrix.nnz // parts)).astype(matrix.indptr.dtype))
    return list(pairwise([0, *inner.tolist(), matrix.shape[0]]))


def _sparse_by_dense(left: Sparse, right: Dense) -> Dense:
    check_dense((left.shape[0], right.shape[1]))
    right, runs = np.ascontiguousarray(right), _row_runs(left)
    if len(runs) == 1:
        return left @ right
    return np.concatenate(in_parallel(lambda run: sparse_rows(left, *run) @ right, runs))


def _sparse_by_sparse(left: Sparse, right: Sparse) -> Matrix:
    from scipy.sparse import vstack

    parts = in_parallel(lambda run: _in_order(sparse_rows(left, *run) @ right), _row_runs(left))
    return stored(parts[0] if len(parts) == 1 else vstack(parts, format="csr"))


def _in_order(fresh: Sparse) -> Sparse:
    fresh.sort_indices()
    return fresh


def _dense_by_sparse(left: Dense, right: Sparse) -> Dense:
    return _transposed_sparse_by_dense(right, left.T).T


def _transposed_sparse_by_dense(left: Sparse, right: Dense) -> Dense:
    shape = left.shape[1], right.shape[1]
    check_dense(shape)
    right = np.ascontiguousarray(right)
    # Each run makes a whole result, which pays only if that is small beside the work.
    if shape[0] > left.nnz // 8 or len(runs := _row_runs(left)) == 1:
        return left.T @ right
    parts = in_parallel(lambda run: sparse_rows(left, *run).T @ right[run[0] : run[1]], runs)
    return sum(parts[1:], parts[0])


def cross_product(left: Operand, right: Operand) -> AnyMatrix:
    """t(left) %*% right, without forming the transpose."""
    if type(left) is ndarray and type(right) is ndarray:
        (rows, first), (other, second) = left.shape, right.shape
        if rows == other and rows * (first + second) + first * second < limits.LARGE_CELLS:
            return left.T.dot(right)
    check_matrices(left, right)
    shape = product_shape(left.shape[::-1], right.shape)
    left, right = passing(left), passing(right)
    if type(left) is Deferred or type(right) is Deferred:
        in_cache = shape[0] * shape[1] <= limits.BLOCK_CELLS and not is_sparse(left) and not is_sparse(right)
        if not in_cache:
            left, right = settle(left), settle(right)
        if type(left) is Deferred or type(right) is Deferred:
            check_dense(shape)
            return over_rows(_dense_cross_product, np.add, left, right)
    if not is_sparse(left) and not is_sparse(right) and left.shape[0] <= min(_CHEAP_INNER, shape[0]):
        return product(left.T, right)
    return remembered(_cross_product, left, right)


def _dense_cross_product(left: Dense, right: Dense) -> Dense:
    return _dense_by_dense(left.T, right)


def _cross_product(left: Matrix, right: Matrix) -> Matrix:
    if is_sparse(left) and is_sparse(right):
        flipped = transpose(left)
        return _sparse_by_sparse(flipped, right) if is_sparse(flipped) else _dense_by_sparse(flipped, right)
    if is_sparse(left):
        return _transposed_sparse_by_dense(left, dense(right))
    if is_sparse(right):
        return _dense_by_sparse(left.T, right)
    check_dense((left.shape[1], right.shape[1]))
    gram = gram_from_parts(left, partial(remembered, _cross_product)) if left is right else None
    return _dense_cross_product(left, right) if gram is None else gram
