"""Factorisations multiply back to their input, and singular systems are told from badly scaled ones."""

import numpy as np
import pytest

from dmlite.errors import DMLError
from dmlite.natives import linear_algebra
from dmlite.runtime.context import Settings, running


@pytest.fixture(autouse=True)
def in_a_run():
    with running(Settings()):
        yield


def assert_close(got, want):
    np.testing.assert_allclose(got, want, atol=1e-9, strict=True)


@pytest.mark.parametrize("shape", [(0, 0), (0, 2), (2, 0), (1, 1), (1, 4), (4, 1), (5, 5), (7, 3), (3, 7), (140, 130)])
@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_qr_and_svd_multiply_back(shape, density):
    random = np.random.default_rng(1)
    A = random.normal(size=shape) * (random.uniform(size=shape) < density)
    U, S, V = linear_algebra.svd(A)
    assert_close(U @ S @ V.T, A)
    H, R = linear_algebra.qr(A)
    assert H.shape == shape
    assert not np.tril(R, -1).any()
    for v in H.T[: min(shape)][::-1]:
        R = R - np.outer(2 * v / (v @ v), v @ R)
    assert_close(R, A)


@pytest.mark.parametrize("size", [0, 1, 2, 9, 130])
def test_square_factorisations_multiply_back(size):
    A = np.random.default_rng(size).normal(size=(size, size))
    positive = A @ A.T + np.eye(size)
    P, L, U = linear_algebra.lu(A)
    assert_close(P @ A, L @ U)
    assert_close(linear_algebra.inverse(A) @ A, np.eye(size))
    assert_close(A @ linear_algebra.solve(A, positive), positive)
    L = linear_algebra.cholesky(positive)
    assert_close(L @ L.T, positive)
    R = linear_algebra.square_root(positive)
    assert_close(R @ R, positive)
    for matrix in (positive, positive * np.linspace(1, 2, size)):
        values, vectors = linear_algebra.eigen(matrix)
        assert (np.diff(values[:, 0]) >= 0).all()
        assert_close(matrix @ vectors, vectors * values.T)


@pytest.mark.parametrize("seed", range(30))
def test_a_system_without_a_solution_is_refused(seed):
    random = np.random.default_rng(seed)
    size = int(random.choice([3, 5, 12, 40, 150]))
    A = random.normal(size=(size, size - 1)) @ random.normal(size=(size - 1, size))
    unreachable = np.linalg.svd(A)[0][:, -1:]
    with pytest.raises(DMLError, match="singular"):
        linear_algebra.solve(A, unreachable)
    with pytest.raises(DMLError, match="singular"):
        linear_algebra.inverse(A)


@pytest.mark.parametrize("seed", range(10))
def test_units_do_not_make_a_system_singular(seed):
    random = np.random.default_rng(seed)
    A, x = random.normal(size=(6, 6)) + 6 * np.eye(6), random.uniform(1, 2, size=(6, 1))
    units = 10.0 ** random.integers(-12, 12, (6, 1))
    assert_close(linear_algebra.solve(A * units, A @ x * units), x)
    assert_close(linear_algebra.solve(A * units.T, A @ x) * units, x)
    assert_close(linear_algebra.inverse(A * units * units.T) * units * units.T, np.linalg.inv(A))
    tall = np.vstack((A, A + 1))
    assert_close(linear_algebra.solve(tall * units.T, tall @ x) * units, x)
