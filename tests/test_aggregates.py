"""Every aggregate against NumPy, in each form and layout that has a path of its own."""

import numpy as np
import pytest

from dmlite.natives import aggregates, all_natives
from dmlite.runtime.cellwise import cellwise
from dmlite.runtime.context import Settings, running
from dmlite.runtime.matrices import sparse
from dmlite.runtime.pipeline import collect

SHAPES = [(1, 1), (1, 7), (9, 1), (5, 4), (301, 3), (1500, 7), (40, 600), (45_001, 3), (140_000, 1), (7, 20_000)]
FORMS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "slice": lambda X: np.hstack((X, X))[:, : X.shape[1]],
    "deferred": lambda X: cellwise(np.negative, -X),
    "sparse": sparse,
}


def variance(X, axis=None, keepdims=False):
    count = X.size if axis is None else X.shape[axis]
    return X.var(axis, ddof=int(count > 1), keepdims=keepdims)


def deviation(X, axis=None, keepdims=False):
    return np.sqrt(variance(X, axis, keepdims))


def last_greatest(X):
    marks = np.fmax.reduce(X, axis=1, keepdims=True) == X
    return np.where(marks.any(axis=1), X.shape[1] - marks[:, ::-1].argmax(axis=1), 1)[:, None]


WHOLE = {"sum": np.sum, "mean": np.mean, "prod": np.prod, "var": variance, "sd": deviation}
ALONG = {
    "Sums": np.sum,
    "Means": np.mean,
    "Mins": np.min,
    "Maxs": np.max,
    "Prods": np.prod,
    "Vars": variance,
    "Sds": deviation,
}


def call(name, X):
    return collect(all_natives()[name].function(X))


@pytest.fixture(autouse=True)
def in_a_run():
    with running(Settings(workers=2)):
        yield


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("values", [(-1.25, -0.8, 0.8, 1.25, 1, 1), (-1, 0, 0, 0, 0.5), (-1, 0, 1, np.nan)], ids=str)
def test_aggregates_agree_with_numpy(values, shape, form):
    X = np.random.default_rng(1).choice(values, shape).astype(float)

    def check(name, want):
        got = call(name, FORMS[form](X))
        assert type(got) is (np.ndarray if np.ndim(want) else float)
        assert np.shape(got) == np.shape(want)
        assert np.allclose(got, want, rtol=1e-9, atol=1e-10, equal_nan=True), name

    for name, reference in WHOLE.items():
        check(name, reference(X))
    for name, reference in ALONG.items():
        check(f"col{name}", reference(X, 0, keepdims=True))
        check(f"row{name}", reference(X, 1, keepdims=True))
    check("rowIndexMax", last_greatest(X))
    check("rowIndexMin", last_greatest(-X))
    np.testing.assert_equal(aggregates.smallest(FORMS[form](X)), X.min())
    np.testing.assert_equal(aggregates.largest(FORMS[form](X)), X.max())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(7, 3), (1001, 11), (50_001, 7)], ids=str)
def test_equal_values_have_exactly_that_mean_and_no_spread(shape, form):
    X = np.full(shape, 0.1)
    for name in ("mean", "rowMeans", "colMeans"):
        assert np.all(call(name, FORMS[form](X)) == 0.1), name
    for name in ("var", "rowVars", "colVars"):
        assert np.all(call(name, FORMS[form](X)) == 0), name


@pytest.mark.parametrize("form", FORMS)
def test_variances_survive_a_large_offset_across_blocks(form):
    X = np.random.default_rng(2).integers(0, 10, (60_000, 4)).astype(float)
    np.testing.assert_allclose(call("colVars", FORMS[form](X + 1e9)), variance(X, 0, True), rtol=1e-8)
    np.testing.assert_allclose(call("var", FORMS[form](X + 1e9)), variance(X), rtol=1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_a_zero_makes_a_product_zero_despite_overflow(form):
    X = np.full((70_000, 2), 1e200)
    X[40_000] = 0
    assert call("prod", FORMS[form](X)) == 0
    assert call("colProds", FORMS[form](X)).tolist() == [[0, 0]]


def test_results_do_not_depend_on_the_number_of_workers():
    X = np.random.default_rng(3).normal(size=(100_000, 9))
    results = []
    for workers in (1, 3):
        with running(Settings(workers=workers)):
            results.append([call(name, X) for name in ("sum", "var", "colSums", "colVars", "rowSums")])
    np.testing.assert_equal(*results)
