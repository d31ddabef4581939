"""Solving linear systems and factorising matrices.

These use NumPy's LAPACK, which releases the GIL, so that parallel trials overlap. SciPy's has its own pool of threads.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from dmlite.errors import DMLError
from dmlite.natives.numerics.checks import check_finite, check_square
from dmlite.natives.registry import native
from dmlite.runtime.reuse import remembered
from dmlite.runtime.values import Dense, double_text, shape_text

T = TypeVar("T")

# From this many cells, a factorisation takes far longer than looking for an earlier one.
_COSTLY_CELLS = 1 << 14
# If the terms of A %*% x are this much larger than their sum, rounding has left about two digits of it.
_MAX_CANCELLATION = 1e14
# Relative to the largest cell: a difference that can only be rounding, and one that a user would not mean.
_ROUNDING = 1e-13
_NEGLIGIBLE = 1e-8


def _once(factorise: Callable[[Dense], T], A: Dense) -> T:
    return remembered(factorise, A) if A.size >= _COSTLY_CELLS else factorise(A)


def _is_symmetric(A: Dense, tolerance: float) -> bool:
    """Each pair of cells is judged on the scale of its own row and column, so that units do not matter."""
    if (A == A.T).all():
        return True
    size = np.abs(A)
    scale = np.sqrt(size.diagonal())
    return not (np.abs(A - A.T) > tolerance * np.maximum(size, scale[:, None] * scale)).any()


def _singular(builtin: str, A: Dense) -> DMLError:
    empty = np.flatnonzero(~A.any(axis=0))
    cause = f"its column {empty[0] + 1} is all zero" if empty.size else "a column depends on the others"
    return DMLError(
        f"{builtin} was given a singular {shape_text(A.shape)} matrix: {cause}; "
        "remove such columns, or regularise the matrix"
    )


def _is_noise(A: Dense, x: Dense, b: Dense) -> bool:
    """Whether x owes its size to a pivot that would be 0 without rounding. The scale of A's rows does not matter."""
    size = np.abs(A)
    scale = size.max(axis=1, keepdims=True)
    terms, wanted = size @ np.abs(x) / scale, np.abs(b) / scale
    return bool((terms.max(axis=0) > _MAX_CANCELLATION * wanted.max(axis=0)).any())


def _squares(A: Dense) -> float:
    cells = A.ravel("K")
    return cells.dot(cells)


def _may_be_noise(A: Dense, x: Dense, squares_of_b: float) -> bool:
    return _squares(A) * _squares(x) > 1e-4 * _MAX_CANCELLATION**2 * squares_of_b


@native("solve")
def solve(A: Dense, b: Dense) -> Dense:
    """The x for which A %*% x is b, with a column for each of b's. A singular A is an error.

    If A has more rows than columns, x is the least-squares fit.
    """
    rows, columns = A.shape
    if b.shape[0] != rows:
        raise DMLError(
            f"solve needs a row of b for each row of A, but A is {rows}x{columns} and b {shape_text(b.shape)}"
        )
    if rows != columns:
        return _least_squares(A, b)
    try:
        x = np.linalg.solve(A, b)
    except LinAlgError:
        raise _singular("solve", A) from None
    if _may_be_noise(A, x, _squares(b)) and _is_noise(A, x, b):
        raise _singular("solve", A)
    return x


def _least_squares(A: Dense, b: Dense) -> Dense:
    rows, columns = A.shape
    if rows < columns:
        raise DMLError(f"solve needs at least as many equations as unknowns, but A is {rows}x{columns}")
    # With columns of one size, the rank does not depend on their units.
    scale = np.abs(A).max(axis=0)
    if not np.isfinite(scale).all():
        return np.full((columns, b.shape[1]), np.nan)
    if not scale.all():
        raise _singular("solve", A)
    if not b.size:
        return np.zeros((columns, 0))
    x, _, rank, _ = np.linalg.lstsq(A / scale, b)
    if rank < columns:
        raise _singular("solve", A)
    return x / scale[:, None]


@native("inv", "inverse")
def inverse(A: Dense) -> Dense:
    """The inverse of a square matrix. A singular one is an error."""
    check_square(A, "'A' of inv")
    return _once(_inverse, A)


def _inverse(A: Dense) -> Dense:
    try:
        result = np.linalg.inv(A)
    except LinAlgError:
        raise _singular("inv", A) from None
    if _may_be_noise(A, result, len(A)) and _is_noise(A, result, np.eye(len(A))):
        raise _singular("inv", A)
    return result


@native("det")
def determinant(A: Dense) -> float:
    """The determinant of a square matrix."""
    check_square(A, "'A' of det")
    return _once(_determinant, A)


def _determinant(A: Dense) -> float:
    result = float(np.linalg.det(A))
    # NumPy goes through logarithms, which would leave a matrix of whole numbers without a whole determinant.
    return float(round(result)) if abs(result) < 2.0**53 and (np.rint(A) == A).all() else result


@native("cholesky")
def cholesky(A: Dense) -> Dense:
    """The lower triangular L for which L %*% t(L) is A. A must be symmetric and positive definite."""
    check_square(A, "'A' of cholesky")
    return _once(_cholesky, A)


def _cholesky(A: Dense) -> Dense:
    if not _is_symmetric(A, _NEGLIGIBLE):
        raise DMLError("'A' of cholesky must be symmetric, but it differs from t(A)")
    try:
        return np.linalg.cholesky(A)
    except LinAlgError:
        check_finite(A, "'A' of cholesky")
        raise DMLError("'A' of cholesky must be positive definite, but it has an eigenvalue of 0 or less") from None


def _leading_signs(vectors: Dense) -> Dense:
    """The sign of each column's largest cell, or of the first of those that only rounding tells apart."""
    if not vectors.size:
        return np.ones(vectors.shape[1])
    size = np.abs(vectors)
    leading = (size >= (1 - _NEGLIGIBLE) * size.max(axis=0)).argmax(axis=0)
    return np.copysign(1.0, vectors[leading, np.arange(vectors.shape[1])])


@native("eigen")
def eigen(A: Dense) -> tuple[Dense, Dense]:
    """The eigenvalues, rising, as a column, and the eigenvectors as the columns of a matrix.

    Each vector has length 1, and its largest cell is positive. Complex eigenvalues are an error.
    """
    check_square(A, "'A' of eigen")
    return _once(_eigen, A)


def _eigen(A: Dense) -> tuple[Dense, Dense]:
    check_finite(A, "'A' of eigen")
    values, vectors = np.linalg.eigh(A) if _is_symmetric(A, _ROUNDING * len(A)) else _real_eigen(A)
    return values[:, None], vectors * _leading_signs(vectors) + 0.0


def _real_eigen(A: Dense) -> tuple[Dense, Dense]:
    values, vectors = np.linalg.eig(A)
    if np.iscomplexobj(values):
        worst = values[np.abs(values.imag).argmax()]
        # Rounding can split a repeated eigenvalue into a complex pair, by the square root of its own size.
        if abs(worst.imag) > 10 * _NEGLIGIBLE * np.abs(A).max():
            number = f"{double_text(float(worst.real))} + {double_text(abs(float(worst.imag)))}i"
            raise DMLError(
                f"'A' of eigen is not symmetric and has the complex eigenvalue {number}, which DML cannot hold"
            )
        # The real and imaginary parts of such a pair's vectors span the same plane as they do.
        vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
        values, vectors = values.real, vectors / np.linalg.norm(vectors, axis=0)
    order = np.argsort(values, kind="stable")
    return values[order], vectors[:, order]


@native("svd")
def svd(A: Dense) -> tuple[Dense, Dense, Dense]:
    """U, S and V for which U %*% S %*% t(V) is A.

    S is square and diagonal, with the singular values falling, and as small as A's shorter side. The largest cell in
    each column of V is positive.
    """
    return _once(_svd, A)


def _svd(A: Dense) -> tuple[Dense, Dense, Dense]:
    check_finite(A, "'A' of svd")
    left, values, right = np.linalg.svd(A, full_matrices=False)
    signs = _leading_signs(right.T)
    left *= signs
    return left, np.diag(values), right.T * signs + 0.0


@native("qr")
def qr(A: Dense) -> tuple[Dense, Dense]:
    """H and the upper triangular R, both shaped like A, for which Q %*% R is A.

    Q is the product, in order, of I - 2 * v %*% t(v) / sum(v ^ 2) for the columns v of H, up to A's shorter side.
    """
    return _once(_qr, A)


def _qr(A: Dense) -> tuple[Dense, Dense]:
    steps = np.arange(min(A.shape))
    # A pivot's sign chooses the reflection, and DML counts 0 as negative.
    if (zeros := steps[A.diagonal() == 0]).size:
        A = A.copy()
        A[zeros, zeros] = -0.0
    packed, scales = np.linalg.qr(A, mode="raw")
    H, R = np.tril(packed.T, -1), np.triu(packed.T)
    # LAPACK leaves a column alone if it has only zeros below the diagonal. DML reflects that one too.
    skipped = steps[scales == 0]
    scales[skipped] = 2
    R[skipped] *= -1
    H[steps, steps] = 1
    H[:, : len(scales)] *= scales
    return H + 0.0, R + 0.0


@native("lu")
def lu(A: Dense) -> tuple[Dense, Dense, Dense]:
    """The permutation P, lower triangular L and upper triangular U for which P %*% A is L %*% U. A is square."""
    check_square(A, "'A' of lu")
    return _once(_lu, A)


def _lu(A: Dense) -> tuple[Dense, Dense, Dense]:
    from scipy.linalg import lu

    permutation, lower, upper = lu(A, check_finite=False)
    return permutation.T, lower, upper


@native("sqrtMatrixJava")
def square_root(A: Dense) -> Dense:
    """The symmetric R for which R %*% R is A. A must be symmetric, with no negative eigenvalue."""
    check_square(A, "'A' of sqrtMatrixJava")
    return _once(_square_root, A)


def _square_root(A: Dense) -> Dense:
    check_finite(A, "'A' of sqrtMatrixJava")
    if not _is_symmetric(A, _NEGLIGIBLE):
        raise DMLError("'A' of sqrtMatrixJava must be symmetric, but it differs from t(A)")
    values, vectors = np.linalg.eigh(A)
    if values.size and values[0] < -_ROUNDING * len(A) * values[-1]:
        lowest = double_text(float(values[0]))
        raise DMLError(f"'A' of sqrtMatrixJava has the negative eigenvalue {lowest}, so it has no real square root")
    half = vectors * values.clip(0) ** 0.25
    return half @ half.T
