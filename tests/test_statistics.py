"""Order statistics against a sorted copy, weights against repeated values, and distributions against SciPy's."""

import math

import numpy as np
import pytest

from dmlite.natives import aggregates, distributions, statistics
from dmlite.runtime.context import Settings, running


@pytest.fixture(autouse=True)
def in_a_run():
    with running(Settings()):
        yield


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 6, 7, 500, 501])
def test_order_statistics_agree_with_sorting(count):
    random = np.random.default_rng(count)
    X = random.integers(-count, count, (count, 1)).astype(float)
    ordered = np.sort(X[:, 0])
    assert statistics.median(X) == np.median(X)
    assert statistics.inter_quartile_mean(X) == pytest.approx(ordered.repeat(4)[count : 3 * count].mean())
    for size in (0, 1, 3, 10):
        shares = random.uniform(size=(size, 1))
        assert statistics.quantile(X, shares).tolist() == [[ordered[math.ceil(p * count) - 1]] for p in shares.flat]


@pytest.mark.parametrize("seed", range(20))
def test_a_weight_counts_repeats(seed):
    random = np.random.default_rng(seed)
    X, Y = random.normal(size=(2, 2 + seed, 1))
    counts = np.r_[2, 0, random.integers(0, 4, seed)]
    X[1] = np.nan
    weights, repeated = counts[:, None].astype(float), X.repeat(counts, axis=0)
    for function in (statistics.median, statistics.inter_quartile_mean, aggregates.mean):
        assert function(X, weights) == pytest.approx(function(repeated))
    for function, arguments in (
        (statistics.quantile, (0.0, 0.25, 0.6, 1.0, random.uniform(size=(5, 1)))),
        (statistics.inter_quantile, (0.0, 0.2, 0.5)),
        (statistics.moment, (1, 2, 3, 4, 7)),
    ):
        for argument in arguments:
            np.testing.assert_allclose(function(X, weights, argument), function(repeated, argument), atol=1e-12)
    want = np.cov(repeated[:, 0], Y.repeat(counts))[0, 1]
    assert statistics.covariance(X, Y, weights) == pytest.approx(want)


@pytest.mark.parametrize("position", range(6))
def test_nan_is_passed_on_wherever_it_is(position):
    X = np.arange(6.0)[:, None]
    X[position] = np.nan
    for weights in (None, np.ones((6, 1))):
        assert math.isnan(statistics.inter_quartile_mean(X, weights))
        for p in (0.0, 0.5, 1.0, np.array([[0.1]]), np.full((5, 1), 0.1)):
            assert np.isnan(statistics.quantile(X, weights, p)).all()


@pytest.mark.parametrize(
    ("dist", "parameters", "name", "arguments"),
    [
        ("normal", {"mean": 1.0, "sd": 2.0}, "norm", (1, 2)),
        ("exp", {"rate": 4.0}, "expon", (0, 0.25)),
        ("chisq", {"df": 2.5}, "chi2", (2.5,)),
        ("f", {"df1": 3.0, "df2": 7.5}, "f", (3, 7.5)),
        ("t", {"df": 4.5}, "t", (4.5,)),
    ],
)
def test_distributions_agree_with_scipy_to_the_far_tails(dist, parameters, name, arguments):
    from scipy import stats

    reference = getattr(stats, name)(*arguments)
    for x in (-math.inf, -30.0, -1.0, 0.0, 1e-9, 0.7, 60.0, math.inf, math.nan):
        got = [distributions.cdf(x, dist, lower_tail=tail, **parameters) for tail in (True, False)]
        np.testing.assert_allclose(got, [reference.cdf(x), reference.sf(x)], rtol=1e-11)
    for p in (0.0, 1e-12, 0.3, 0.999, 1.0, math.nan):
        np.testing.assert_allclose(distributions.icdf(p, dist, **parameters), reference.ppf(p), rtol=1e-9)
