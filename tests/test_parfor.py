"""parfor gives the same output on every back end, and chooses one by itself."""

import os
import sys
import threading

import pytest
from harness import ROOT, assert_same_output, output, run

import dmlite
from dmlite.runtime.parfor import lanes, strategy

BACKENDS = ["threads", "processes"]
EVERYTHING = """
source("helpers.dml") as helpers
R = matrix(-1, 12, 3); total = matrix(1, 1, 2); F = frame("-", rows=12, cols=1); l = list(0, 0, 0)
S = table(seq(1, 12), seq(1, 12), 2000, 2000)
parfor (i in 1:12) {
  print("iteration " + i)
  R[i, 1:2] = rand(rows=1, cols=2)
  parfor (j in 3:3) R[i, j] = R[i, 1] + helpers::twice(i) + as.scalar(S[i, i])
  total += eval("helpers::twice", i)
  F[i, 1] = "row " + i
}
parfor (i in 1:3) l[i] = sample(100, i)
print(toString(R, decimal=9)); print(toString(total)); print(toString(F)); print(toString(rbind(l)))
print(toString(rand(rows=1, cols=2), decimal=9))
"""


@pytest.fixture(autouse=True)
def helpers(scratch_folder):
    with open("helpers.dml", "w") as file:
        file.write('twice = function(Double x) return (Double y) {\n  if (x == 13) stop("unlucky")\n  y = 2 * x\n}')


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_seed_gives_one_output(backend, monkeypatch):
    serial = output(EVERYTHING, "--seed", 5, "--workers", 1)
    assert serial != output(EVERYTHING, "--seed", 6, "--workers", 1)
    monkeypatch.setenv("DMLITE_PARFOR", backend)
    assert output(EVERYTHING, "--seed", 5, "--workers", 3) == serial


@pytest.mark.parametrize("backend", BACKENDS)
def test_first_failure_in_loop_order_is_reported_with_its_stack(backend, monkeypatch):
    script = """source("helpers.dml") as helpers
    R = matrix(0, 30, 1)
    parfor (i in 11:40) {
      print(i)
      R[i, 1] = helpers::twice(i)
    }"""
    monkeypatch.setenv("DMLITE_PARFOR", backend)
    status, out, err = run(script, "--workers", 2)
    assert (status, out) == (1, "11\n12\n13\n")
    assert err.startswith("helpers.dml:2:16: error: unlucky")
    assert "in parfor at test.dml:5" in err
    assert "in the script at test.dml:3" in err


@pytest.mark.parametrize("case", sorted((ROOT / "tests/conformance/parfor").glob("*.out")), ids=lambda case: case.stem)
def test_conformance_cases_on_threads(case, monkeypatch):
    monkeypatch.setenv("DMLITE_PARFOR", "threads")
    assert_same_output(output(case.with_suffix(".dml").read_text(), "--workers", 3), case.read_text())


@pytest.mark.parametrize(("data", "backend"), [("1", "processes"), ("rand(rows=400, cols=400, seed=1)", "threads")])
def test_a_running_loop_is_shared_out(data, backend, monkeypatch):
    monkeypatch.setattr(strategy, "_THREADS_PAY", 0)
    monkeypatch.setattr(strategy, "_PROCESSES_PAY", 0)
    monkeypatch.setattr(strategy, "_LONG_ITERATION", 0)
    monkeypatch.setattr(strategy.Observations, "holds_gil", False)
    chosen, start = [], lanes.Lanes.__init__
    monkeypatch.setattr(lanes.Lanes, "__init__", lambda *args: (chosen.append(args[5]), start(*args))[1])
    script = f"""X = {data}; R = matrix(0, 40, 1); total = matrix(0, 1, 1)
    parfor (i in 1:40) {{
      started = time(); while (time() - started < 5e6) {{ }}
      R[i, 1] = i + 0 * sum(X); total += i
    }}
    print(sum(R * seq(1, 40)) + " " + sum(total))"""
    assert output(script, "--workers", 2) == "22140.0 820.0\n"
    assert chosen == [backend]


def test_a_failure_cancels_the_other_iterations_and_leaves_nothing_behind(monkeypatch):
    monkeypatch.setenv("DMLITE_PARFOR", "threads")
    module = dmlite.load(
        """f = function(Integer spin) return (Matrix[Double] R) {
          R = matrix(0, 9, 1)
          parfor (i in 1:9) { if (i == 1) stop("no"); for (k in 1:spin) R[i, 1] = k }
        }""",
        workers=4,
    )
    before = sys.getrecursionlimit(), sys.getswitchinterval()
    # The lengths vary so that the cancellation finds the other threads at every stage of a chunk.
    for spin in [*range(1, 300), 10**15]:
        with pytest.raises(dmlite.DMLError, match="no"):
            module.f(spin)
    assert (sys.getrecursionlimit(), sys.getswitchinterval()) == before


def test_no_thread_or_process_outlives_the_run(monkeypatch):
    import multiprocessing

    before = set(threading.enumerate())
    monkeypatch.setenv("DMLITE_PARFOR", "processes")
    output(EVERYTHING, "--workers", 2)
    assert not multiprocessing.active_children()
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
        assert not thread.is_alive(), (thread.name, os.getpid())
