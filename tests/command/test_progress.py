"""The progress line and Ctrl-C, as a user meets them on a terminal."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from harness import output, run
from processes import DMLITE

from dmlite.runtime.parfor import progress

termios = pytest.importorskip("termios")

PATIENCE = 60
# Iterations take a fixed time by the clock, however fast the machine is.
WAIT = "wait = function(Double seconds) { end = time() + seconds * 1e9; while (time() < end) {} }\n"


class Terminal:
    """dmlite running a script, with a pseudo-terminal for its output."""

    def __init__(self, source, *argv, columns=80, stdout=None):
        Path("test.dml").write_text(WAIT + source)
        self._screen, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        command = [*DMLITE, "run", "test.dml", *argv]
        self._process = subprocess.Popen(command, stdout=stdout or theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)
        self.sent = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._screen)

    def _read(self):
        assert select.select([self._screen], [], [], PATIENCE)[0], self.sent
        with contextlib.suppress(OSError):
            if data := os.read(self._screen, 65536):
                self.sent += data.decode()
                return True
        return False

    def wait_for(self, pattern):
        while not re.search(pattern, self.sent):
            assert self._read(), self.sent

    def press_ctrl_c(self):
        """Gives the exit status. As a terminal does, it signals the workers too."""
        os.killpg(self._process.pid, signal.SIGINT)
        while self._read():
            pass
        return self._process.wait(PATIENCE)

    def lines(self):
        """What is left on the screen."""
        return [line.rpartition("\r")[2].replace("\x1b[K", "") for line in self.sent.split("\r\n")]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_long_loop_shows_progress_that_leaves_no_trace(workers):
    with Terminal('parfor (i in 1:1000) { wait(0.1); print("line " + i) }', "--workers", workers) as terminal:
        terminal.wait_for(r"(?s)\[#* +\] \d+/1000  \d+ (min \d+ )?s left.*line.*left")
        assert terminal.press_ctrl_c() == 130
    printed = [line for line in terminal.lines() if line and "interrupted" not in line.lower()]
    assert printed == [f"line {number + 1}" for number in range(len(printed))]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_ctrl_c_shows_the_best_trial_and_leaves_a_journal_to_resume_from(workers):
    search = """
        fit = function(Matrix[Double] X, Matrix[Double] y, Double a) return (Double m) {
          wait(sum(read("pause.csv")))
          m = a
        }
        miss = function(Matrix[Double] X, Matrix[Double] y, Double m) return (Double loss) { loss = abs(m - 2) + 7 }
        [m, best, trials] = tune(X=seq(1, 4), y=seq(1, 4), train="fit", predict="miss", space=list(a=seq(1, 300)),
          method="grid", cvk=2, journal="journal")"""
    Path("pause.csv").write_text("0.05")
    with Terminal(search, "--workers", workers) as terminal:
        terminal.wait_for(r"/300 .* left  best loss 7\b")
        assert terminal.press_ctrl_c() == 130
    assert terminal.lines()[1:] == ["the best so far is a=2.0, with the loss 7", ""]

    _, *recorded = map(json.loads, Path("journal").read_text().splitlines())
    Path("pause.csv").write_text("0")
    assert f", {len(recorded)} from the journal" in output(WAIT + search)


def test_the_line_fits_a_narrow_terminal_when_output_goes_elsewhere():
    with Terminal("parfor (i in 1:1000) wait(0.1)", columns=30, stdout=subprocess.DEVNULL) as terminal:
        terminal.wait_for("left")
    assert max(map(len, re.findall(r"\r(.*?)\x1b", terminal.sent))) < 30


def test_there_is_none_without_a_terminal(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    assert run(WAIT + "parfor (i in 1:4) wait(0.05)") == (0, "", "")
