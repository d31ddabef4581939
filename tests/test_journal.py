"""The search journal: resuming, refusing, and surviving crashes."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, output, run
from scipy.sparse import csr_array

from dmlite.errors import DMLError
from dmlite.formats import journal
from dmlite.formats.fingerprints import digest
from dmlite.runtime.context import Settings, running

FROZEN = ROOT / "tests" / "journals"
JOURNAL = Path("j")
SEARCH = """
noisy = function(Matrix[Double] X, Matrix[Double] y, Double a, Double scale = 1) return (Matrix[Double] m) {
  m = scale * rand(rows=1, cols=1)
}
announced = function(Matrix[Double] X, Matrix[Double] y, Matrix[Double] m) return (Double loss) {
  print("scored")
  loss = sum(m)
}
X = seq(1, 10)
[B, opt, trials] = gridSearch(X=X, y=X, train="noisy", predict="announced", params=list("a"),
  paramValues=list(seq(1, $n)), trainArgs=list(scale=2), verbose=FALSE, journal="j")
print(sum(B) + " " + as.scalar(opt) + " " + sum(as.matrix(trials[, 2])))
"""
# Trials never end from some value of a on. That value is in a file, so it is no part of the search's code.
HELD = SEARCH.replace("  m = scale", '  while (a >= as.scalar(read("hold.csv"))) {}\n  m = scale')


def search(count, *options, source=SEARCH):
    """How many trials ran, and the result."""
    *scored, result = output(source, f"n={count}", *options).splitlines()
    return len(scored), result


def start(*argv):
    code = "import sys; from dmlite.cli import main; sys.exit(main())"
    words = [sys.executable, "-c", code, "run", "started.dml", *map(str, argv)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def stop_half_way(how, *options):
    """Stop a search of 20 trials once it has recorded 10. Gives its exit status and standard error."""
    Path("hold.csv").write_text("11\n")
    Path("started.dml").write_text(HELD)
    with start("n=20", *options) as process:
        try:
            deadline = time.monotonic() + 60
            while not JOURNAL.exists() or JOURNAL.read_text().count("\n") < 11:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.02)
            process.send_signal(how)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    Path("hold.csv").write_text("99\n")
    return process.returncode, err


def test_a_rerun_without_a_seed_gives_the_same_result_and_more_values_extend_it():
    scored, result = search(5)
    assert scored == 5
    assert search(5) == (0, result)
    assert search(8)[0] == 3
    assert search(5) == (0, result)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_killed_search_resumes_on_other_workers(monkeypatch):
    assert stop_half_way(signal.SIGKILL, "--seed", 3, "--workers", 1)[0] == -signal.SIGKILL
    monkeypatch.setenv("DMLITE_PARFOR", "processes")
    scored, result = search(20, "--seed", 3, "--workers", 2, source=HELD)
    assert scored == 10
    assert len(JOURNAL.read_text().splitlines()) == 21
    monkeypatch.delenv("DMLITE_PARFOR")
    JOURNAL.unlink()
    assert search(20, "--seed", 3, source=HELD) == (20, result)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_shows_the_best_so_far():
    status, err = stop_half_way(signal.SIGINT, "--workers", 1)
    trials = [json.loads(line) for line in JOURNAL.read_text().splitlines()[1:]]
    best = min(trials, key=lambda trial: trial["loss"])
    assert status == 130
    assert f"the best so far is a={best['setting']['a']}, with the loss {best['loss']:.6g}" in err


def test_two_runs_at_once_leave_a_whole_journal():
    Path("started.dml").write_text(SEARCH.replace('print("scored")', ""))
    processes = [start("n=1500", "--workers", 1) for _ in range(2)]
    first, second = (process.communicate() for process in processes)
    assert first == second
    entries = [json.loads(line) for line in JOURNAL.read_text().splitlines() if line]
    assert len({entry["setting"]["a"] for entry in entries if "setting" in entry}) == 1500


def test_a_journal_cut_anywhere_resumes():
    expected = search(3, "--seed", 1)[1]
    whole = JOURNAL.read_bytes()
    header = whole.index(b"\n")
    for length in (1, 30, header, header + 20, len(whole) - 1):
        JOURNAL.write_bytes(whole[:length])
        kept = max(0, whole[: length + 1].count(b"\n") - 1)
        assert search(3, "--seed", 1) == (3 - kept, expected)
        assert search(3, "--seed", 1) == (0, expected)


def test_failed_trials_are_tried_again():
    source = SEARCH.replace("  m = scale", '  if (a == 2) scale = sum(read("late.csv"))\n  m = scale')
    assert search(3, source=source)[0] == 2
    Path("late.csv").write_text("1\n")
    assert search(3, source=source)[0] == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("X = seq(1, 10)", "X = seq(10, 1)", "other data;"),
        ("loss = sum(m)", "loss = -sum(m)", "other code;"),
        ("verbose=FALSE", "verbose=FALSE, cv=TRUE", "other folds;"),
        ("scale=2", "scale=3", "other arguments;"),
    ],
)
def test_another_searchs_journal_is_refused_and_kept(old, new, cause):
    search(2)
    before = JOURNAL.read_bytes()
    assert cause in run(SEARCH.replace(old, new), "n=3").err
    assert JOURNAL.read_bytes() == before


def test_another_seed_is_refused_but_layout_and_searched_entries_do_not_count():
    search(2, "--seed", 1)
    assert "the seed 1, not 2" in run(SEARCH, "n=2", "--seed", 2).err
    assert search(2, source="# a comment\n" + SEARCH.replace("scale=2", "a=7, scale=2.0"))[0] == 0


def test_a_trial_is_run_again_if_a_function_that_it_names_changes():
    source = """
    one = function(Double x) return (Double r) { r = 1 }
    two = function(Double x) return (Double r) { r = 2 }
    fit = function(Matrix[Double] X, Matrix[Double] y, String f) return (Matrix[Double] m) { m = eval(f, 0) }
    loss = function(Matrix[Double] X, Matrix[Double] y, Matrix[Double] m) return (Double l) { print("-"); l = sum(m) }
    print(sum(gridSearch(X=seq(1, 4), y=seq(1, 4), train="fit", predict="loss", params=list("f"),
      paramValues=list(list("one", "two", "none")), verbose=FALSE, journal="j")))
    """
    assert search(0, source=source) == (2, "1.0")
    assert search(0, source=source.replace("r = 2", "r = 0")) == (1, "0.0")


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "\n1\n", '{"format": "csv"}\n', "1"])
def test_another_kind_of_file_is_never_written_to(text):
    JOURNAL.write_text(text)
    assert "'j' exists and is not a journal" in run(SEARCH, "n=2").err
    assert JOURNAL.read_text() == text


def test_a_later_version_is_refused():
    search(1)
    JOURNAL.write_text(JOURNAL.read_text().replace('"version": 1', '"version": 2'))
    assert "needs a later release" in run(SEARCH, "n=1").err


def test_damage_gives_an_error_or_numbers():
    """DMLITE_FUZZ_SECONDS makes it go on for that long."""
    whole, chance = (FROZEN / "version1.journal").read_bytes(), random.Random(1)
    subject = json.loads(whole.splitlines()[0])["subject"]
    pieces = [b"", b"\n", b"\0", b"\xff", b"[" * 5000, b"null", b"{}", b'"', b"9" * 5000, b"true", b"[]"]
    until, tried, opened = time.monotonic() + float(os.environ.get("DMLITE_FUZZ_SECONDS", 0)), 0, 0
    while tried < 500 or time.monotonic() < until:
        tried += 1
        at = chance.randrange(len(whole))
        JOURNAL.write_bytes(whole[:at] + chance.choice(pieces) + whole[at + chance.randrange(12) :])
        try:
            _, trials = journal.resume("j", subject, None, 0)
        except DMLError:
            continue
        opened += 1
        assert all(type(number) is float for scores in trials.values() for number in scores)
    assert 0 < opened < tried


def test_the_version_1_journal_opens_whole():
    """The two files are never regenerated: users' journals were written as this one was."""
    shutil.copy(FROZEN / "version1.journal", JOURNAL)
    out = output((FROZEN / "version1.dml").read_text())
    assert out.splitlines() == ["4 trials; the best is 0.1 2 TRUE mean, with 27.04"]
    assert JOURNAL.read_bytes() == (FROZEN / "version1.journal").read_bytes()


def test_a_matrixs_fingerprint_does_not_depend_on_its_storage():
    matrix = np.random.default_rng(1).random((700, 300)).round()
    matrix[3, 4] = np.nan
    unusual = np.where(matrix == 0, -0.0, matrix)
    unusual[3, 4] = -np.nan
    with running(Settings()):
        forms = [matrix, np.asfortranarray(matrix), np.repeat(matrix, 2, 1)[:, ::2], csr_array(matrix), unusual]
        assert len(set(map(digest, forms))) == 1
        assert digest(matrix[::-1]) != digest(matrix)
    source = "print(fingerprint(rand(rows=9000, cols=50, seed=1)))"
    assert output(source, "--memory", 1_000_000) == output(source)
