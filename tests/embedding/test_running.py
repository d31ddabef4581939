"""run, load and lib, and being a good guest."""

import gc
import inspect
import os
import pickle
import pydoc
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from processes import python
from threadpoolctl import threadpool_info

import dmlite
from dmlite import DMLError

FUNCTIONS = """
# Scale a number.
m_scale = function(Double x, Double lambda = 2, Integer from) return (Double y) { y = x * lambda + from }
both = function(Integer n) return (Integer a, String b) { a = n; b = "n=" + n }
greet = function() { print("hello " + ifdef($who, "you")) }
checked = function(Double x) return (Double x) {
  if (x < 0)
    stop("negative")
}
m_what = function(Matrix[Double] x) return (String s) { s = "matrix" }
f_what = function(Frame[Unknown] x) return (String s) { s = "frame" }
print("never " + $missing)
"""


def test_run_source_or_a_file(capsys):
    assert dmlite.run("b = a + 1; print(b)", inputs={"a": 1}) == {"a": 1, "b": 2}
    assert capsys.readouterr().out == "2\n"
    Path("s.dml").write_text('k = $k * 2; text = $text; other = "x"')
    assert dmlite.run(Path("s.dml"), args={"k": 3, "text": "007"}, outputs=["text", "k"]) == {"text": "007", "k": 6}
    assert dmlite.run("x = $2", args=[1, 2.5]) == {"x": 2.5}


def test_seed_and_lib():
    draws = [dmlite.run("x = sum(rand(rows=2, cols=2))", seed=seed)["x"] for seed in (1, 1, 2, None, None)]
    assert draws[0] == draws[1] and len(set(draws)) == 4
    assert dmlite.lib(seed=1).rand(rows=2, cols=2).sum() == pytest.approx(draws[0])
    Path("mine").mkdir()
    Path("mine/twice.dml").write_text("m_twice = function(Double x) return (Double y) { y = 2 * x }")
    assert dmlite.run("y = twice(2)", lib="mine")["y"] == dmlite.lib(lib=["mine"]).twice(2) == 4


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("s.dml", {}, r"pass pathlib.Path\('s.dml'\)"),
        (Path("none.dml"), {}, "cannot read none.dml"),
        (3, {}, "a script is DML source"),
        ("beta = 1", {"outputs": ["betta"]}, "did you mean 'beta'"),
        ("if (FALSE) x = 1", {"outputs": ["x"]}, "'x' has no value"),
        ("", {"inputs": {"my table": 1}}, "not a DML name"),
        ("", {"inputs": [1]}, "inputs must be a dict"),
        ("", {"args": {"X": np.eye(2)}}, "other values go in inputs"),
        ("", {"functions": {"f": 1}}, "must be callable"),
        ("", {"workers": -1}, "workers must be"),
        ("", {"seed": 0.5}, "seed must be"),
        ("", {"memory": "lots"}, "memory must be"),
        ("", {"client": 3}, "client must be"),
        ("", {"lib": "nowhere"}, "lib must name folders"),
    ],
)
def test_wrong_use_is_a_dml_error(script, options, message):
    with pytest.raises(DMLError, match=message):
        dmlite.run(script, **options)


@pytest.mark.parametrize("line", ["x = (", "x = nope + nada", 'stop("no")', "x = X[9, 9]"])
def test_errors_have_a_place_and_pickle(line):
    Path("s.dml").write_text(f"a = 1\n{line}")
    with pytest.raises(DMLError) as caught:
        dmlite.run(Path("s.dml"), {"X": np.eye(2)})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.file, copy.line, str(copy)) == ("s.dml", 2, str(caught.value))


def test_loaded_functions(capsys):
    module = dmlite.load(FUNCTIONS, args={"who": "Ann"})
    assert module.scale(1, 3, 4) == module.m_scale(1, lambda_=3, from_=4) == 7
    assert module.scale(1, None, 0) == module.scale(**{"x": 1, "from": 0}) == 2
    assert module.both(2) == (2, "n=2")
    assert module.greet() is None and capsys.readouterr() == ("hello Ann\n", "")
    assert (module.what(np.eye(2)), module.what(x=pd.DataFrame({"a": [1]}))) == ("matrix", "frame")
    assert {"scale", "m_scale", "both"} <= set(dir(module))
    assert str(inspect.signature(module.scale)) == "(x: Double, lambda_: Double = 2, *, from_: Integer) -> Double y"
    assert "Scale a number." in module.scale.__doc__
    assert pickle.loads(pickle.dumps(module)).both(1) == (1, "n=1")


def test_a_module_works_after_errors():
    module = dmlite.load(FUNCTIONS)
    with pytest.raises(DMLError, match="negative") as caught:
        module.checked(-1)
    assert caught.value.line == 8
    with pytest.raises(DMLError, match="has no parameter 'm'"):
        module.both(m=1)
    with pytest.raises(DMLError, match="did you mean 'both'"):
        module.bothh()
    assert module.checked(1) == 1 and not hasattr(module, "lm")
    with pytest.raises(DMLError, match="no variable 'z'"):
        dmlite.load("f = function() { print(z) }")


def test_the_library():
    lib, X = dmlite.lib, np.array([[3.0, 1], [1, 2], [2, 7]])
    assert_allclose(lib.lm(X, X @ [1, 2], reg=0, verbose=False), [[1], [2]])
    assert lib.order(target=X, by=1, index_return=True).ravel().tolist() == [2, 3, 1]
    assert lib.as_scalar(X[:1, :1]) == getattr(lib, "as.scalar")([3]) == 3
    assert lib.cbind(X, [1, 2, 3], X).shape == (3, 5)
    assert lib.list(a=1, b="x") == {"a": 1, "b": "x"}
    assert lib.eval(lambda a, b: a - b, b=1, a=3).item() == 2
    values, _ = lib.eigen(X.T @ X)
    assert_allclose(values.ravel(), np.linalg.eigvalsh(X.T @ X))
    with pytest.raises(DMLError, match="must be a matrix"):
        lib.rowSums("text")
    with pytest.raises(DMLError, match="did you mean 'gridSearch'"):
        lib.gridsearch()


def test_the_library_does_not_keep_a_users_file():
    for value in (1, 2):
        Path("f.dml").write_text(f"f = function() return (Integer x) {{ x = {value} }}")
        assert dmlite.lib.eval("f.dml::f").item() == value


def test_every_builtin_has_a_signature_and_help():
    assert {"gridSearch", "tune", "rowSums", "as_matrix"} <= set(dir(dmlite.lib))
    own = {file.stem for file in dmlite.resources.BUILTINS.glob("*.dml")} | set(dmlite.natives.all_natives())
    for name in own:
        function = getattr(dmlite.lib, name)
        assert isinstance(inspect.signature(function), inspect.Signature) and "(" in function.__doc__
    shown = pydoc.plain(pydoc.render_doc(dmlite.lib.gridSearch))
    assert "gridSearch(X: Matrix, y: Matrix, train: String" in shown and "cv: Boolean = FALSE" in shown
    assert dmlite.lib.gridSearch.__doc__.splitlines()[-1].strip() in shown


def host_state():
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    blas = [each["num_threads"] for each in threadpool_info()]
    drawn = np.random.get_state()[1].tobytes()
    return handlers, sys.getrecursionlimit(), dict(os.environ), np.geterr(), blas, os.getcwd(), drawn


@pytest.mark.parametrize("backend", ["threads", "processes"])
def test_the_host_is_left_as_it_was(backend, monkeypatch):
    import scipy.linalg  # noqa: F401

    monkeypatch.setenv("DMLITE_PARFOR", backend)
    script = """
    X = rand(rows=2000, cols=100); R = matrix(0, 4, 1)
    parfor (i in 1:4) { R[i, 1] = sum(X / 0); if (i == $fails) stop("no") }
    s = sum(exp(X))
    """
    with np.errstate(all="raise"):
        before = host_state()
        assert np.isinf(dmlite.run(script, args={"fails": 0}, workers=2)["R"]).all()
        assert host_state() == before
        with pytest.raises(DMLError):
            dmlite.run(script, args={"fails": 3}, workers=2)
        assert host_state() == before


def test_a_module_keeps_nothing_of_a_call():
    module = dmlite.load("f = function(Matrix[Double] X, String g) return (Matrix[Double] Y) { Y = eval(g, X) + 1 }")
    X, g = np.ones((1000, 200)), lambda X: X
    watched = [weakref.ref(each) for each in (X, g, module.f(X, g))]
    del X, g
    gc.collect()
    assert [each() for each in watched] == [None] * 3


def test_calls_from_threads_are_independent():
    script = """
    f = function(Integer k, String g) return (Double total, Double drawn) {
      R = matrix(0, 5, 1)
      parfor (i in 1:5) R[i, 1] = eval(g, i)
      if (k == 3) stop("three")
      total = sum(R); drawn = sum(rand(rows=3, cols=1))
    }"""
    f, limit, together = dmlite.load(script, seed=1).f, sys.getrecursionlimit(), threading.Barrier(4)

    def work(k):
        together.wait()
        try:
            return [f(k, lambda i: i * k) for _ in range(20)]
        except DMLError as error:
            return error.cause

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    drawn = f(0, lambda i: 0)[1]
    assert results == [*([(15 * k, drawn)] * 20 for k in range(3)), "three"]
    assert sys.getrecursionlimit() == limit


def test_processes_need_no_main_guard():
    source = """
import os
os.environ["DMLITE_PARFOR"] = "processes"
print("started")
import dmlite
script = "R = matrix(0, 4, 1); parfor (i in 1:4) R[i, 1] = pid()"
print(os.getpid() in dmlite.run(script, functions={"pid": lambda: os.getpid()}, workers=2)["R"])
"""
    assert python(source) == "started\nFalse\n"


def test_imports_are_lazy():
    source = """
import sys, dmlite
print("numpy" in sys.modules)
dmlite.run("y = sum(x)", {"x": [1, 2]}), dmlite.lib.t([1])
print([name for name in ("scipy", "pandas", "pyarrow", "dask", "IPython") if name in sys.modules])
"""
    assert python(source) == "False\n[]\n"
