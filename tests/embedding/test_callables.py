"""Python functions as trainers, losses and functions of a script."""

import functools
import math
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import ROOT
from numpy.testing import assert_allclose
from processes import Cluster
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeRegressor

import dmlite
from dmlite import DMLError, lib

TABLE = pd.read_csv(ROOT / "scripts/data/diabetes.csv")
X, y = TABLE.iloc[:, :-1], TABLE.iloc[:, -1]


def ridge(X, y, alpha):
    return Ridge(alpha).fit(X, y.ravel())


def error_of(X, y, model):
    return np.mean((model.predict(X) - y.ravel()) ** 2)


def reference(estimator, grid):
    return GridSearchCV(estimator, grid, cv=KFold(5), scoring="neg_mean_squared_error").fit(X.to_numpy(), y)


def test_grid_search_equals_scikit_learns():
    alphas = [0.01, 0.1, 1, 10, 100]
    expected = reference(Ridge(), {"alpha": alphas})
    B, opt, trials = lib.gridSearch(
        X, y, "lm", "lmLoss", params=["reg"], paramValues=[alphas], trainArgs={"icpt": 1}, cv=True, verbose=False
    )
    assert_allclose(trials["loss"], -expected.cv_results_["mean_test_score"], rtol=1e-9)
    assert opt["reg"].item() == expected.best_params_["alpha"]
    assert_allclose(B.ravel(), [*expected.best_estimator_.coef_, expected.best_estimator_.intercept_], rtol=1e-7)


@pytest.mark.parametrize("backend", ["", "threads", "processes"])
def test_a_search_over_an_estimator(backend, monkeypatch):
    monkeypatch.setenv("DMLITE_PARFOR", backend)

    def tree(X, y, **settings):
        return DecisionTreeRegressor(**settings).fit(X, y.ravel())

    def loss(X, y, model):
        return np.mean((model.predict(X) - y.ravel()) ** 2)

    grid = {"max_depth": [1, 2, 3], "max_features": [0.5, 1], "splitter": ["best", "random"]}
    script = """[model, best, trials] = tune(X, y, "tree", loss, grid, method="grid", trainArgs=list(random_state=0),
                                             folds=createFolds(y, 5), verbose=FALSE)"""
    inputs = {"X": X.to_numpy(), "y": y, "loss": loss, "grid": grid}
    result = dmlite.run(script, inputs, functions={"tree": tree}, workers=2)
    expected = reference(DecisionTreeRegressor(random_state=0), grid)
    assert_allclose(result["trials"]["loss"], -expected.cv_results_["mean_test_score"])
    assert result["model"].get_params() == expected.best_estimator_.get_params()
    assert result["loss"] is loss


def test_tune_with_callables_and_ranges(capsys):
    model, best, trials = lib.tune(X, y, ridge, error_of, {"alpha": lib.logUniform(1e-3, 1e3)}, budget=6)
    assert isinstance(model, Ridge) and model.alpha == best["alpha"].item() == trials["alpha"][trials["loss"].idxmin()]
    assert "ridge" in capsys.readouterr().out


def test_dml_functions_are_callables_too():
    def search(train, predict):
        return lib.gridSearch(X, y, train, predict, params="reg", paramValues=[[1, 9]], verbose=False)[2]["loss"]

    own = dmlite.load("fit = function(Matrix[Double] X, Matrix[Double] y, Double reg) return (Matrix[Double] B) {"
                      "B = lm(X=X, y=y, reg=reg, verbose=FALSE) }")  # fmt: skip
    assert_allclose(search(lib.lm, lib.lmLoss), search("lm", "lmLoss"))
    assert_allclose(search(own.fit, "lmLoss"), search("lm", "lmLoss"))
    assert dmlite.run("[a, b] = f(diag(matrix(2, 2, 1)))", functions={"f": lib.eigen})["a"].tolist() == [[2], [2]]


def test_forms_of_callable():
    class Adder:
        def __call__(self, a, b=10, *, c=100):
            return a + b + c

    def halves(n: int) -> tuple[int, str]:
        return n // 2, type(n).__name__

    def later(n: "int") -> "tuple[int, list[int, int]]":
        return n, [n]

    functions = {
        "add": Adder(),
        "halves": halves,
        "later": later,
        "root": math.sqrt,
        "most": max,
        "cube": functools.partial(pow, exp=3),
        "named": lambda **named: str(named),
    }
    script = """
    a = add(1, c=2); [b, c] = halves(5.0); [d, column] = later(1.0); e = root(4); f = most(1, 3, 2)
    g = as.scalar(eval("cube", 2)); h = named(k=1)
    """
    result = dmlite.run(script, functions=functions, outputs=[*"abcdefgh"])
    assert list(result.values()) == [13, 2, "int", 1, 2, 3, 8, "{'k': 1}"]


def test_any_object_is_handed_on_as_it_is():
    for model in (object(), lambda: 1, np.zeros((2, 2, 2)), {1: 2}, None, Ridge(), pd.Timestamp(0), 1j, 2**70):
        functions = {"make": lambda model=model: model, "is_it": lambda given, model=model: given is model}
        assert dmlite.run("ok = is_it(make())", functions=functions)["ok"]


def test_an_exception_is_the_cause():
    def loss(X, y, model):
        raise KeyError("lost")

    with pytest.raises(DMLError, match="loss raised KeyError: 'lost'") as caught:
        dmlite.run("R = matrix(0, 3, 1)\nparfor (i in 1:3)\n  R[i, 1] = loss(1, 2, 3)", functions={"loss": loss})
    assert isinstance(caught.value.__cause__, KeyError) and caught.value.line == 3
    with pytest.raises(DMLError, match="loss raised KeyError") as caught:
        lib.tune(X, y, "lm", loss, {"reg": [1, 2]}, verbose=False)
    assert isinstance(caught.value.__cause__, KeyError)


def test_ctrl_c_is_not_an_error():
    def train(X, y, alpha):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lib(workers=1).tune(X, y, train, error_of, {"alpha": [1, 2]}, verbose=False)


@pytest.mark.parametrize("backend", ["", "threads"])
def test_callables_run_under_the_hosts_error_state(backend, monkeypatch):
    monkeypatch.setenv("DMLITE_PARFOR", backend)
    script = "R = matrix(0, 2, 1); parfor (i in 1:2) R[i, 1] = f(matrix(1, 2, 1) / 0)"
    with np.errstate(divide="raise"):
        assert dmlite.run(script, functions={"f": lambda X: np.geterr()["divide"] == "raise"})["R"].all()


def test_arrays_are_safe_in_both_directions():
    kept, buffer = [], np.zeros((2, 1))

    def keep(A):
        kept.append(A)
        buffer[:] += 1
        return buffer

    script = "A = matrix(1, 2, 2); A[1, 1] = 2; B = keep(A); A[1, 1] = 3; C = keep(A); C[1, 1] = 0"
    result = dmlite.run(script, functions={"keep": keep})
    result["A"][:] = 0
    assert [each[0, 0] for each in kept] == [2, 3] and not kept[0].flags.writeable
    assert result["B"].tolist() == [[1], [1]] and buffer.tolist() == [[2], [2]] and buffer.flags.writeable
    with pytest.raises(DMLError, match="read-only"):
        dmlite.run("f(matrix(1, 2, 2))", functions={"f": lambda A: A.fill(0)})


def test_each_call_has_its_own_callables():
    apply = dmlite.load(
        "apply = function(String f, String g) return (Matrix[Double] y) { y = eval(f, 1) + eval(g, 1) }"
    ).apply
    assert [apply(lambda a, k=k: k, lambda b: 10).item() for k in range(3)] == [10, 11, 12]
    assert apply(lambda *xs: 5, lambda z: apply(abs, abs)).item() == 7


def test_a_journal_knows_a_callable_by_its_code():
    trained = []

    def search(scale):
        def train(X, y, alpha):
            trained.append(alpha)
            return ridge(X, y, alpha * scale)

        return lib.tune(X, y, train, error_of, {"alpha": [1, 2]}, method="grid", journal=Path("j"), verbose=False)

    search(1), search(1)
    assert len(trained) == 2 * 5 + 1 + 1
    with pytest.raises(DMLError, match="journal"):
        search(2)


@pytest.fixture
def client(tmp_path):
    from distributed import Client

    with Cluster(tmp_path) as cluster, Client(cluster.address, set_as_default=False) as client:
        cluster.add_worker()
        client.wait_for_workers(1, timeout=60)
        yield client


def test_callables_on_a_cluster(client):
    script = """f = function(String g) return (Matrix[Double] R) {
        R = matrix(0, 3, 1); parfor (i in 1:3) R[i, 1] = eval(g, i) }"""
    f, state = dmlite.load(script, client=client).f, {}

    def scaled(i):
        return i * state["scale"]

    assert os.getpid() not in f(lambda i: os.getpid())
    for state["scale"] in (1, 10):
        assert f(scaled).sum() == 6 * state["scale"]
    with pytest.raises(DMLError, match="raised ZeroDivisionError") as caught:
        f(lambda i: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    lock = threading.Lock()
    with pytest.raises(DMLError, match="pickle"):
        f(lambda i: lock.locked())


def test_an_exception_that_cannot_be_pickled_leaves_the_error_its_stack(client):
    def install_tblib():
        # Dask does this after any task fails. From then on an exception is pickled with its cause.
        from tblib import pickling_support

        pickling_support.install(DMLError)

    def fail(i):
        raise ValueError("held", threading.Lock())

    script = """g = function(String h, Integer i) return (Matrix[Double] y) { y = eval(h, i) }
        f = function(String h) { parfor (i in 1:3) print(sum(g(h, i))) }"""
    client.run(install_tblib)
    with pytest.raises(DMLError, match="fail raised ValueError") as caught:
        dmlite.load(script, client=client).f(fail)
    assert [place.function for place in caught.value.stack] == ["g", "parfor", "f"]


def test_none_is_a_choice_and_a_fixed_argument():
    def tree(X, y, max_depth, max_features):
        assert max_features is None
        return DecisionTreeRegressor(max_depth=max_depth, random_state=0).fit(X, y.ravel())

    fixed, depths = {"max_features": None}, [2, None, 4]
    model, _, _ = lib.gridSearch(
        X, y, tree, error_of, params=["max_depth"], paramValues=[depths], trainArgs=fixed, verbose=False
    )
    assert model.max_depth is None

    expected = -reference(DecisionTreeRegressor(random_state=0), {"max_depth": depths}).cv_results_["mean_test_score"]
    for _ in range(2):
        _, _, trials = lib.tune(
            X, y, tree, error_of, {"max_depth": depths}, "grid", trainArgs=fixed, folds=lib.createFolds(y), journal="j"
        )
        assert_allclose(trials["loss"], expected)
        assert list(trials["max_depth"]) == ["2", None, "4"]


def test_the_name_of_a_given_function_stays_a_string():
    assert dmlite.run('name = "f"', functions={"f": abs}) == {"name": "f"}
