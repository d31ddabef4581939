"""The library's models on seeded random problems, judged by NumPy and by the conditions for a minimum."""

from pathlib import Path

import numpy as np
import pytest
from harness import output, run
from scipy.special import expit, ndtr, softmax


def fit(call, *options, **matrices):
    """The matrix that a call gives, which must print no warning."""
    lines = []
    for name, matrix in matrices.items():
        np.save(f"{name}.npy", np.asarray(matrix, float).reshape(len(matrix), -1))
        lines.append(f'{name} = read("{name}.npy")')
    outcome = run("\n".join([*lines, f'write({call}, "result.npy", format="npy")']), *options)
    assert (outcome.status, outcome.err) == (0, "")
    return np.load(Path("result.npy"))


def features(kind, rng, n=300, m=6):
    X = rng.normal(size=(n, m)) @ (np.eye(m) + 0.3 * rng.normal(size=(m, m)))
    if kind == "units":
        X *= np.logspace(-4, 5, m)
    elif kind == "far":
        X += np.logspace(0, 8, m)
    elif kind == "dependent":
        X = np.c_[X, X[:, 0], 3 * X[:, 1], np.full(n, 0.1), np.zeros(n), np.eye(3)[rng.integers(3, size=n)]]
    elif kind == "wide":
        X = rng.normal(size=(25, 40))
    return X


def spreads(X):
    return np.where(np.ptp(X, axis=0) == 0, 1, X.std(0, ddof=1))


def signal(X, rng, k=1):
    return (X - X.mean(0)) / spreads(X) @ rng.normal(size=(X.shape[1], k))


def scores(X, B):
    return X @ B[: X.shape[1]] + B[X.shape[1] :].sum(0)


def assert_stationary(X, residuals, B, penalty, tolerance=1e-6):
    """The gradient is 0, in each column's own units. With an unpenalised intercept, `penalty` is one row short."""
    if len(penalty) < len(B):
        X, penalty = X - X.mean(0), np.r_[penalty, 0]
    if len(B) > X.shape[1]:
        X = np.c_[X, np.ones(len(X))]
    gradient = X.T @ residuals + penalty[:, None] * B
    assert np.abs(gradient / np.sqrt((X**2).sum(0) + penalty + 1e-6)[:, None]).max() < tolerance * np.sqrt(len(X))


KINDS = ["plain", "units", "far", "dependent", "wide"]


@pytest.mark.parametrize("call", ["lmDS(", "lmCG(tol=1e-12, "])
@pytest.mark.parametrize("kind", KINDS)
def test_ridge_is_the_least_squares_fit_of_least_norm(call, kind):
    rng = np.random.default_rng(1)
    X = features(kind, rng)
    y = signal(X, rng) + rng.normal(size=(len(X), 1)) + (1e7 if kind == "far" else 3)
    for icpt, reg in [(0, 0), (0, 2), (1, 0), (1, 1e-7), (1, 2), (2, 0), (2, 30)][2 * (kind == "far") :]:
        B = fit(f"{call}X=X, y=y, icpt={icpt}, reg={reg}, verbose=FALSE)", X=X, y=y)
        unit = spreads(X) if icpt == 2 else np.ones(X.shape[1])
        Z = (X - X.mean(0)) * (np.ptp(X, axis=0) > 0) / unit if icpt else X
        U, s, V = np.linalg.svd(Z, full_matrices=False)
        shrunk = np.divide(s, s**2 + reg, out=np.zeros_like(s), where=s > 1e-13 * s[0])
        slopes = V.T * shrunk @ U.T @ (y - y.mean() * (icpt > 0)) / unit[:, None]
        size = spreads(X)[:, None]
        np.testing.assert_allclose(B[: len(slopes)] * size, slopes * size, atol=2e-6, err_msg=f"{icpt=} {reg=}")
        if icpt:
            assert abs((y - scores(X, B)).mean()) < 1e-6


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_logistic_regression_reaches_the_minimum(kind, k):
    rng = np.random.default_rng(2)
    X = features(kind, rng)
    for noise, icpt, reg in [(1, 1, 1), (1, 2, 0), (0, 2, 1e-4), (0, 1, 0), (1, 0, 0.1)][: 5 - (kind == "far")]:
        y = (signal(X, rng, k) + noise * rng.gumbel(size=(len(X), k))).argmax(1)
        B = fit(f"multiLogReg(X=X, Y=y, icpt={icpt}, reg={reg}, verbose=FALSE)", X=X, y=y + 1)
        residuals = softmax(np.c_[scores(X, B), np.zeros(len(X))], axis=1) - np.eye(y.max() + 1)[y]
        assert_stationary(X, residuals[:, :-1], B, reg * spreads(X) ** (2 * (icpt == 2)))


@pytest.mark.parametrize("kind", ["plain", "units", "dependent", "wide"])
def test_svm_reaches_the_minimum(kind):
    rng = np.random.default_rng(3)
    X = features(kind, rng)
    for noise, intercept, reg in [(1, "TRUE", 1), (1, "FALSE", 50), (0, "TRUE", 1e-3)]:
        y = np.sign(signal(X, rng) + noise * rng.normal(size=(len(X), 1)))
        w = fit(f"l2svm(X=X, Y=y, intercept={intercept}, reg={reg}, epsilon=1e-8)", X=X, y=y)
        assert_stationary(X, -y * np.maximum(0, 1 - y * scores(X, w)), w, np.full(len(w), reg))


@pytest.mark.parametrize(("n", "m", "k"), [(400, 500, 2), (400, 300, 3), (600, 70, 10)])
def test_logistic_regression_with_too_many_coefficients_for_newton_steps(n, m, k):
    rng = np.random.default_rng(4)
    X = rng.exponential(size=(n, m)) * (rng.random((n, m)) < 0.1) * np.logspace(-1, 1, m)
    y = signal(X, rng, k).argmax(1)
    B = fit("multiLogReg(X=X, Y=y, icpt=1, reg=0.1, verbose=FALSE)", X=X, y=y + 1)
    residuals = softmax(np.c_[scores(X, B), np.zeros(n)], axis=1) - np.eye(k)[y]
    assert_stationary(X, residuals[:, :-1], B, np.full(m, 0.1))


@pytest.mark.parametrize("icpt", [0, 1])
@pytest.mark.parametrize("vpow", [0, 1, 1.5, 2])
def test_glm_with_a_log_link_and_large_responses(vpow, icpt):
    rng = np.random.default_rng(5)
    X = np.c_[rng.normal(size=(300, 3)), np.full(300, 1 - icpt)]
    y = rng.gamma(5, 1e5 * np.exp(X[:, :1] - X[:, 1:2]))
    B = fit(f"glm(X=X, Y=y, vpow={vpow}, link=1, lpow=0, icpt={icpt}, tol=1e-9, verbose=FALSE)", X=X, y=y)
    mu = np.exp(scores(X, B))
    residuals = (mu - y) * mu ** (1 - vpow)
    assert_stationary(X, residuals / residuals.std(), B, np.zeros(4))


@pytest.mark.parametrize(("link", "chance"), [(2, expit), (3, ndtr)])
def test_chances_are_accurate_far_into_the_tails(link, chance):
    x = np.linspace(-30, 30, 601)
    M = fit(f"glmPredict(X=x, B=as.matrix(1), dfam=2, link={link})", x=x)
    np.testing.assert_allclose(M, np.c_[chance(x), chance(-x)], rtol=1e-12)


@pytest.mark.parametrize("origin", [0, 1e9])
def test_kmeans_finds_separate_clusters(origin):
    rng = np.random.default_rng(6)
    centres = 30 * rng.normal(size=(7, 3))
    members = rng.integers(7, size=2000)
    X = centres[members] + rng.normal(size=(2000, 3)) + origin
    C = fit("kmeans(X=X, k=7, runs=3, seed=1)", X=X)
    want = np.array([X[members == each].mean(0) for each in range(7)])
    np.testing.assert_allclose(C[C[:, 0].argsort()], want[want[:, 0].argsort()], rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", ["units", "far", "wide"])
def test_correlations_distances_and_components(kind):
    X = features(kind, np.random.default_rng(7), n=60)[: 15 if kind == "wide" else None]
    np.testing.assert_allclose(fit("cor(X)", X=X), np.corrcoef(X.T), atol=1e-9)
    np.testing.assert_allclose(fit("dist(X)", X=X), np.linalg.norm(X[:, None] - X, axis=2), rtol=1e-7)
    U, s, _ = np.linalg.svd((X - X.mean(0)) / spreads(X))
    np.testing.assert_allclose(np.abs(fit("pca(X=X, K=3)", X=X)), np.abs(U[:, :3] * s[:3]), atol=1e-6)


def test_auc_counts_pairs():
    rng = np.random.default_rng(8)
    y, p = rng.integers(1, 3, size=200), rng.integers(9, size=200)
    want = (np.sign(p[y == 2, None] - p[y == 1]).mean() + 1) / 2
    assert fit("as.matrix(auc(y, p))", y=y, p=p).item() == pytest.approx(want)


@pytest.mark.parametrize(
    "call",
    [
        "lm(X=X, y=y, icpt=2, verbose=FALSE)",
        "lmCG(X=X, y=y, icpt=1, verbose=FALSE)",
        "l2svm(X=X, Y=y > 2, intercept=TRUE, epsilon=1e-7)",
        "multiLogReg(X=X, Y=y, maxii=4, tol=1e-8, verbose=FALSE)",
        "kmeans(X=X, k=3, runs=2, max_iter=4, seed=1)",
    ],
)
def test_data_larger_than_memory_give_the_same_model(call):
    rng = np.random.default_rng(9)
    X = features("plain", rng, n=12_000, m=25)
    X[:, 0] += 1000
    y = 1 + (signal(X, rng, 3) / 3 + rng.gumbel(size=(len(X), 3))).argmax(1)
    np.testing.assert_allclose(fit(call, "--memory", "1000000", X=X, y=y), fit(call, X=X, y=y), rtol=1e-4, atol=1e-6)


def test_sparse_data_too_large_to_be_dense():
    source = """
        n = 200000
        X = table(seq(1, n), seq(1, n) %% 100000 + 1, n, 100000)
        y = 1 + seq(1, n) %% 2
        print(lmLoss(X, y, lm(X=X, y=y, icpt=2, verbose=FALSE)) < 1e-9)
        print(multiLogRegLoss(X, y, multiLogReg(X=X, Y=y, verbose=FALSE)) < 0.001)
        print(l2svmLoss(X, y, l2svm(X=X, Y=y, intercept=TRUE)) == 0)
    """
    assert output(source).split() == ["TRUE"] * 3
