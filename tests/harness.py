"""Running DML in tests."""

import contextlib
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

from dmlite.cli import main

ROOT = Path(__file__).resolve().parent.parent
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def command(*argv):
    """Run the dmlite command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(word) for word in argv])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status or 0, out.getvalue(), err.getvalue())


def run(source, *argv):
    """Run a script as test.dml in the working folder, which is a fresh one for each test."""
    Path("test.dml").write_text(source, "utf-8")
    return command("run", "test.dml", *argv)


def output(source, *argv):
    """What a script that must succeed prints."""
    outcome = run(source, *argv)
    assert outcome.status == 0, outcome.err
    return outcome.out


def assert_same_output(got, want, tolerance=1e-9):
    """Text must be equal, and numbers close and of the same type."""
    got_lines, want_lines = got.rstrip().splitlines(), want.rstrip().splitlines()
    for got_line, want_line in zip(got_lines, want_lines, strict=False):
        ours, theirs = NUMBER.split(got_line.rstrip()), NUMBER.split(want_line.rstrip())
        close = len(ours) == len(theirs) and all(
            _same_token(a, b, tolerance) for a, b in zip(ours, theirs, strict=True)
        )
        assert close, f"got {got_line!r}, want {want_line!r}"
    assert len(got_lines) == len(want_lines), f"got:\n{got}\nwant:\n{want}"


def _same_token(got, want, tolerance):
    if got == want:
        return True
    if not (tolerance and NUMBER.fullmatch(got) and NUMBER.fullmatch(want)) or ("." in got) != ("." in want):
        return False
    return math.isclose(float(got), float(want), rel_tol=tolerance, abs_tol=tolerance)
