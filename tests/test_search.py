"""Searches across back ends and large data, and the Sobol sequence."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from harness import assert_same_output, output, run

import dmlite
from dmlite.natives.generators.sobol import points
from dmlite.runtime import reuse

NOISY = """
noisy = function(Matrix[Double] X, Matrix[Double] y, Double a, Double b) return (Matrix[Double] m) {
  if (a == 3) stop("three")
  m = rand(rows=1, cols=1)
}
itself = function(Matrix[Double] X, Matrix[Double] y, Matrix[Double] m) return (Double loss) {
  loss = sum(m + rand(rows=1, cols=1))
}
X = seq(1, 10)
"""


def noisy_search(params='"a", "b"', values="seq(1, 6), 1"):
    return f"""{NOISY}
    [B, opt, trials] = gridSearch(X=X, y=X, train="noisy", predict="itself", params=list({params}),
      paramValues=list({values}), cv=TRUE, verbose=FALSE)
    print(sum(B))
    for (i in 1:nrow(trials))
      print(as.scalar(trials[i, 3]) + " " + as.scalar(trials[i, 4]) + " " + as.scalar(trials[i, 6]))
    """


@pytest.mark.parametrize("backend", ["threads", "processes"])
def test_a_seed_gives_one_result_on_every_back_end(backend, monkeypatch):
    serial = run(noisy_search(), "--seed", 5, "--workers", 1)
    assert "warning: a trial failed with a=3.0, b=1.0: three (at test.dml:3)" in serial.err
    monkeypatch.setenv("DMLITE_PARFOR", backend)
    assert run(noisy_search(), "--seed", 5, "--workers", 2) == serial


def test_a_trials_random_numbers_do_not_depend_on_its_place():
    lines = output(noisy_search(), "--seed", 5).splitlines()
    reordered = output(noisy_search('"b", "a"', "1, seq(6, 1)"), "--seed", 5).splitlines()
    assert reordered == [lines[0], *lines[:0:-1]]
    assert output(noisy_search(), "--seed", 6).splitlines()[1] != lines[1]


RIDGE = """
ridge = function(Matrix[Double] X, Matrix[Double] y, Double reg) return (Matrix[Double] B) {
  B = solve(t(X) %*% X + diag(matrix(reg, ncol(X), 1)), t(X) %*% y)
}
X = rand(rows=$rows, cols=40, seed=1)
y = X %*% seq(1, 40) + rand(rows=$rows, cols=1, seed=2)
[B, best, trials] = tune(X=X, y=y, train="ridge", predict="lmLoss", space=list(reg=logUniform(1, 100)),
  budget=$budget, cvk=$k, verbose=FALSE)
print(sum(B) + " " + sum(as.matrix(trials[, 2])))
"""


@pytest.mark.parametrize("rows", [8000, 40000, 90000])
def test_more_trials_repeat_no_work_on_a_folds_training_rows(rows, monkeypatch):
    computed, recall = [], reuse.Memory.recall

    def counting(memory, key, anchors, compute, is_fold):
        def counted():
            result = compute()
            computed.append(getattr(result, "shape", None))
            return result

        return recall(memory, key, anchors, counted, is_fold)

    monkeypatch.setattr(reuse.Memory, "recall", counting)
    output(RIDGE, f"rows={rows}", "budget=8", "k=3", "--workers", 1)
    # Once for each fold, and once for the winner.
    assert computed.count((40, 40)) == 4
    assert computed.count((40, 1)) == 4


def test_data_larger_than_memory_give_the_same_result():
    arguments = ("rows=20000", "budget=2", "k=3")
    assert_same_output(output(RIDGE, *arguments, "--memory", 3_000_000), output(RIDGE, *arguments))


def test_leave_one_out_holds_few_copies_of_the_data():
    tracemalloc.start()
    try:
        output(RIDGE, "rows=600", "budget=1", "k=600")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 600 * 600 * 40 * 8 / 4


def test_a_small_search_imports_no_heavy_library(tmp_path):
    script = tmp_path / "small.dml"
    script.write_text(f"""{RIDGE}
    B = gridSearch(X=X, y=y, train="lm", predict="lmLoss", params=list("reg"), paramValues=list(seq(1, 3)), cv=TRUE)
    print(sum(sobol(8, 3)))
    """)
    code = f"""
import sys
from dmlite.cli import main
assert not main(["run", {str(script)!r}, "rows=100", "budget=3", "k=3", "--workers", "1"])
assert not {{"scipy", "pandas", "pyarrow"}} & set(sys.modules)
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("dimensions", [1, 2, 13, 14])
def test_sobol_points_are_scipys(dimensions):
    from scipy.stats import qmc

    for seed, count in enumerate([1, 10, 1000, 2**15]):
        expected = qmc.Sobol(dimensions, rng=seed).random(2**15)[:count]
        assert np.array_equal(points(count, dimensions, seed), expected)


def test_a_python_trainers_model_passes_through_untouched():
    class Level:
        def __init__(self, value):
            self.value = value

    def train(X, y, level):
        if level == 3:
            raise ValueError("three")
        return Level(level)

    def loss(X, y, model):
        return abs(model.value - 3.2)

    data = np.arange(10.0)
    space = {"level": [1, 3, 4, 6]}
    model, _, trials = dmlite.lib.tune(data, data, train, loss, space, method="grid", journal="j", verbose=False)
    assert type(model) is Level
    assert repr(model.value) == "4"
    assert [status == "ok" for status in trials["status"]] == [True, False, True, True]
    assert "three" in trials["status"][1]
