"""Timing whole processes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DMLITE = [str(Path(sys.executable).with_name("dmlite")), "run"]
# These would choose slower BLAS kernels, or compile Python's modules again on every run.
_SLOWING = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _SLOWING}


class Timed(NamedTuple):
    seconds: float
    megabytes: int
    numbers: list[float]

    def __str__(self):
        return f"{self.seconds:7.2f} s {self.megabytes:5} MB"


def once(command, folder=None):
    """The numbers are those printed alone on a line; there are none if the command fails."""
    with tempfile.TemporaryFile("w+") as out:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=out, stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        numbers = [float(text) for text in re.findall(r"^-?\d[\d.eE+-]*$", out.read(), re.MULTILINE)]
    return Timed(seconds, usage.ru_maxrss // 1024, [] if child.returncode else numbers)


def best(command, runs=2, folder=None):
    return min(once(command, folder) for _ in range(runs))


def script(source, *arguments, runs=2):
    """Time `dmlite run` on this text."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "timed.dml").write_text(source)
        timed = best([*DMLITE, "timed.dml", *map(str, arguments)], runs, folder)
    assert timed.numbers, f"this printed no number:\n{source}"
    return timed
