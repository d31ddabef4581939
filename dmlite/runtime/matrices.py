"""Dense and sparse storage, and the choice between them."""

from __future__ import annotations

from typing import Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime import limits
from dmlite.runtime.values import Dense, Matrix, Shape, Sparse, is_sparse, shape_text


def check_shape(shape: Shape) -> None:
    """Refuse a shape that not even a sparse matrix can have."""
    if min(shape) < 0:
        raise DMLError(f"a matrix cannot be {shape_text(shape)}")
    if max(shape) > limits.MAX_SIDE:
        raise DMLError(f"a {shape_text(shape)} matrix is past the limit of {limits.MAX_SIDE} rows or columns")


def check_dense(shape: Shape) -> None:
    """Refuse, before allocating it, a dense matrix that the machine cannot hold."""
    check_shape(shape)
    check_room(8 * shape[0] * shape[1], "a dense {}x{} matrix", *shape)


def check_room(size: float, what: str, *details: object) -> None:
    """Refuse work that would take more bytes than the machine has. Only then is `what` filled in with the details."""
    if size > limits.machine_memory():
        total = limits.size_text(limits.machine_memory())
        raise DMLError(f"{what.format(*details)} needs {limits.size_text(size)}, and this machine has {total}")


def prefers_sparse(shape: Shape, non_zeros: float) -> bool:
    cells = shape[0] * shape[1]
    return cells >= limits.SPARSE_CELLS and shape[1] > 1 and non_zeros < limits.SPARSE_DENSITY * cells


def dense(matrix: Matrix) -> Dense:
    if isinstance(matrix, np.ndarray):
        return matrix
    check_dense(matrix.shape)
    return matrix.toarray()


def sparse(matrix: Any) -> Sparse:
    """Any array or SciPy matrix as canonical CSR: sorted, without duplicates, with 32-bit indices if they fit."""
    from scipy.sparse import csr_array

    result = matrix if is_sparse(matrix) and matrix.dtype == np.float64 else csr_array(matrix, dtype=np.float64)
    if not result.has_canonical_format:
        result = result.copy()
        result.sum_duplicates()
    if result.indices.dtype != np.int32 and max(result.nnz, *result.shape) <= limits.MAX_SIDE:
        parts = (result.data, result.indices.astype(np.int32), result.indptr.astype(np.int32))
        result = csr_array(parts, shape=result.shape)
    return result


def stored(matrix: Any) -> Matrix:
    """The result of a SciPy operation in the storage that suits it. Dense stays dense."""
    if isinstance(matrix, np.ndarray):
        return matrix
    return sparse(matrix) if prefers_sparse(matrix.shape, matrix.nnz) else dense(matrix.astype(np.float64, copy=False))


def zeros(shape: Shape) -> Matrix:
    check_shape(shape)
    # Zeros are usually about to be filled in, and untouched pages cost nothing, so only huge ones start sparse.
    if shape[0] * shape[1] < 16 * limits.SPARSE_CELLS or shape[1] == 1:
        check_dense(shape)
        return np.zeros(shape)
    from scipy.sparse import csr_array

    check_room(4 * shape[0], "a sparse {}x{} matrix", *shape)
    return csr_array(shape, dtype=np.float64)


def from_cells(rows: Dense, columns: Dense, values: Dense, shape: Shape) -> Matrix:
    """The matrix with `values` at these positions, counted from 0. Values at one position add up."""
    check_shape(shape)
    if not prefers_sparse(shape, len(values)):
        check_dense(shape)
        positions = rows.astype(np.intp) * shape[1] + columns
        return np.bincount(positions, values, shape[0] * shape[1]).astype(np.float64, copy=False).reshape(shape)
    from scipy.sparse import csr_array

    check_room(4 * shape[0] + 12 * len(values), "a sparse {}x{} matrix", *shape)
    result = csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape, dtype=np.float64)
    result.eliminate_zeros()
    return result


def with_values(pattern: Sparse, values: Dense) -> Sparse:
    """A matrix with other values in the stored cells of `pattern`."""
    columns, starts = pattern.indices, pattern.indptr
    if not values.all():
        # This is quicker than SciPy's eliminate_zeros, which branches on every cell.
        kept = np.flatnonzero(values != 0)
        values, columns, starts = values.take(kept), columns.take(kept), kept.searchsorted(starts).astype(starts.dtype)
    return canonical(type(pattern)((values, columns, starts), shape=pattern.shape))


def canonical(matrix: Sparse) -> Sparse:
    """For a matrix whose rows are known to be sorted and free of duplicates, which spares SciPy a pass to find out."""
    matrix.has_canonical_format = True
    return matrix


def row_numbers(matrix: Sparse) -> Dense:
    """The row, from 0, of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def sparse_rows(matrix: Sparse, start: int, stop: int) -> Sparse:
    """A run of rows that shares its cells with the matrix."""
    first, last = matrix.indptr[start], matrix.indptr[stop]
    # SciPy's constructor would copy a short view of a long array.
    rows = type(matrix)((stop - start, matrix.shape[1]), dtype=np.float64)
    rows.data, rows.indices = matrix.data[first:last], matrix.indices[first:last]
    rows.indptr = matrix.indptr[start : stop + 1] - first
    return canonical(rows)


def transpose(matrix: Matrix) -> Matrix:
    return matrix.T if isinstance(matrix, np.ndarray) else stored(canonical(matrix.T.tocsr()))


def freeze(matrix: Dense) -> Dense:
    """Make indexed assignment copy this matrix instead of writing to it. Gives the array that owns its memory."""
    owner = matrix.base if isinstance(matrix.base, np.ndarray) else matrix
    owner.setflags(write=False)
    return owner


def borrowed(array: Dense) -> Dense:
    """A read-only view of the host program's array, through which `freeze` cannot reach the array itself."""
    return np.lib.stride_tricks.as_strided(array, writeable=False)


def bytes_of(matrix: Matrix) -> int:
    return matrix.nbytes if isinstance(matrix, np.ndarray) else 12 * matrix.nnz + matrix.indptr.nbytes
