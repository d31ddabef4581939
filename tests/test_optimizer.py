"""Each optimisation takes effect, and gives the values of a plain run."""

import tracemalloc
from functools import wraps

import numpy as np
import pytest
from harness import assert_same_output, output, run

from dmlite.compile.program import Program, Recipe
from dmlite.errors import Source
from dmlite.natives import all_natives
from dmlite.runtime import products
from dmlite.runtime.context import Settings, running
from dmlite.runtime.pipeline import collect
from dmlite.runtime.values import Kind

DATA = "X = rand(rows=6000, cols=40, seed=1); y = rand(rows=6000, cols=1, seed=2); R = matrix(0, 6, 1)\n"


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a script without the optimiser and then with it. Gives the shapes of the second run's dense products."""

    def check(script, *argv):
        with monkeypatch.context() as patch:
            patch.setenv("DMLITE_NO_OPTIMIZE", "1")
            plain = output(script)
        shapes, multiply = [], products._dense_cross_product
        monkeypatch.setattr(products, "_dense_cross_product", lambda a, b: (shapes.append(a.shape), multiply(a, b))[1])
        assert_same_output(output(script, *argv), plain)
        return shapes

    return check


@pytest.mark.parametrize("backend", ["", "threads"])
def test_trials_share_a_product(both_ways, backend, monkeypatch):
    monkeypatch.setenv("DMLITE_PARFOR", backend)
    script = """fit = function(Matrix[Double] X, Double reg) return (Double s) { s = sum(t(X) %*% X + reg) }
    parfor (i in 1:6) R[i, 1] = eval("fit", X[1:5000, ], i)
    print(sum(R))"""
    assert both_ways(DATA + script, "--workers", 2) == [(5000, 40)]


def test_a_changed_matrix_is_not_mistaken_for_its_earlier_self(both_ways):
    script = "for (i in 1:3) { X[i, 1] = 100 * i; print(sum(t(X) %*% X) + sum(colSums(X))) }"
    assert len(both_ways(DATA + script)) == 3


def test_deferred_work_sees_the_matrix_as_it_was(both_ways):
    both_ways(DATA + "X[1, 1] = 1; Y = t(t(X)) * 2; X[1, 1] = 1000; Z = Y + X; X[2, 2] = -50; print(sum(Y) + sum(Z^2))")


def test_folds_share_the_products_of_their_parts(both_ways):
    script = """folds = list(X[1:2000, ], X[2001:4000, ], X[4001:6000, ])
    for (k in 1:3) { [rest, held] = remove(folds, k); T = rbind(rest); print(sum((t(T) %*% T)^2)) }"""
    assert both_ways(DATA + script) == [(2000, 40)] * 3


def test_a_wider_matrix_shares_the_product_of_the_narrower(both_ways):
    script = "for (j in 1:3) { W = cbind(X, y^j, y + j); print(sum((t(W) %*% W) * seq(1, 42))) }"
    assert both_ways(DATA + script) == [(6000, 40)]


@pytest.mark.parametrize(
    ("expression", "shortcut"),
    [
        ("sum(X %*% t(X) %*% y)", "chain_"),
        ("sum(t(X) %*% y)", "cross_product_"),
        ("sum(X[1:300, ] %*% t(X))", "product_sum_"),
        ("trace(X[1:300, ] %*% t(X[301:600, ]))", "product_trace_"),
        ("sum(diag(X[1:300, ] %*% t(X[301:600, ])) * seq(1, 300))", "product_diagonal_"),
        ("sum(diag(X[1:3, ] %*% t(X[1, ])))", "product_diagonal_"),
    ],
)
def test_rewrite(both_ways, expression, shortcut):
    script = f"{DATA}X = X[1:1000, ]; y = y[1:1000, ]; print({expression})"
    explained = run(script, "--explain")
    assert shortcut in explained.out + explained.err
    both_ways(script)


@pytest.mark.parametrize(
    ("loop", "times"),
    [
        ("for (i in 1:4) s = s + sum(exp(A) * i)", 1),
        ("while (s < sum(exp(A))) s = s + 1", 1),
        ("parfor (i in 1:4) R[i, 1] = sum(t(exp(A)) %*% (A + i))", 1),
        ("for (i in 1:3) for (j in 1:4) s = s + sum(exp(A * i) + j)", 3),
        ("for (i in 1:3) for (j in 1:4) s = s + sum(exp(A) * i + j)", 1),
        ("for (i in 1:4) { B = exp(A); B[1, 1] = B[1, 1] + i; s = s + sum(B) }", 1),
        ("for (i in 1:4) { B = exp(A) * 2; B[1, 1] = B[1, 1] + i; s = s + sum(B) }", 1),
        ("for (i in 1:4) { s = s + sum(exp(A)); A[1, 1] = i }", 4),
        ("for (i in 1:4) s = s + sum(exp(rand(rows=2, cols=2)))", 4),
        ("for (i in 1:4) if (i > 4) s = sum(exp(A) %*% R[1:i, ])", 0),
    ],
)
def test_invariants_are_computed_once(loop, times, monkeypatch):
    script = f"A = matrix(seq(1, 4), 2, 2); R = matrix(0, 4, 1); s = 0; {loop}; print(s + sum(R))"
    with monkeypatch.context() as patch:
        patch.setenv("DMLITE_NO_OPTIMIZE", "1")
        plain = output(script, "--seed", 1)
    calls, native = [], all_natives()["exp"]
    exp = native.function
    monkeypatch.setattr(native, "function", wraps(exp)(lambda x: (calls.append(x), exp(x))[1]))
    assert_same_output(output(script, "--seed", 1, "--workers", 1), plain)
    assert len(calls) == times


@pytest.mark.parametrize(
    ("expression", "steps"),
    [
        ("-2 * A %*% t(B) + a + b", 1),
        ("3 - (-(A %*% t(B)) / 4 - b - a)", 1),
        ("(A %*% t(B) + a / 0) * 0.5 - log(b - 1)", 1),
        ("A %*% t(B) / 3", 2),
        ("2 / (A %*% t(B))", 2),
        ("A %*% t(B) - outer(a, b, '*')", 3),
    ],
)
def test_a_wide_product_absorbs_exact_scales_and_offsets(expression, steps):
    draw = np.random.default_rng(1)
    shapes = {"A": (400, 3), "B": (500, 3), "a": (400, 1), "b": (1, 500)}
    inputs = {name: draw.integers(0, 4, shape) + 0.0 for name, shape in shapes.items()}
    results = []
    for optimize in (True, False):
        recipe = Recipe(Source("test.dml", f"D = {expression}"), inputs=dict.fromkeys(inputs, Kind.MATRIX), kept=("D",))
        with running(Settings(optimize=optimize)):
            D = Program(recipe).run(inputs)["D"]
            assert not optimize or D.step.weight == steps
            results.append(collect(D))
    np.testing.assert_allclose(*results, rtol=1e-14 * ("log" in expression))


def test_an_ignored_result_is_not_computed():
    script = """f = function(Matrix[Double] A) return (Matrix[Double] costly, Double cheap) {
      costly = inv(A); cheap = sum(A)
    }
    [unused, s] = f(matrix(1, 2, 2)); print(s)"""
    assert output(script) == "4.0\n"
    assert run(script + "; print(unused)").status == 1


def peak_megabytes(script):
    output("print(1)")
    tracemalloc.start()
    try:
        output(script)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_a_row_pipeline_forms_no_temporaries():
    script = "x = seq(1, 2e6); a = log(x) + 1; b = sqrt(a) * x; print(sum(a / b - exp(-b)))"
    assert peak_megabytes(script) < 16 + 8


def test_updates_in_a_loop_do_not_copy():
    script = "A = matrix(0, 2000, 1000); for (i in 2:50) { row = A[i - 1, ]; A[i, ] = row + i; A[i, 1] = nrow(A) }"
    assert peak_megabytes(script) < 16 + 8
