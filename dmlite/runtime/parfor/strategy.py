"""Choosing, from how a loop has run so far, whether to share it out and on what."""

from __future__ import annotations

import sys

from dmlite.runtime.context import Run
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import bytes_of
from dmlite.runtime.parfor.chunks import Job
from dmlite.runtime.values import Opaque, Value, is_sparse

# The least remaining time, in seconds, that repays each start.
_THREADS_PAY = 0.03
_IMPORTING_DASK_PAYS = 0.3
_PROCESSES_PAY = 0.7
_BYTES_SENT_A_SECOND = 2e8
# How much of the gain of sharing out iterations is had already by sharing out their operations.
_SHARED_EFFICIENCY = 0.85
# Operations on less data than this are too short for threads to overlap them.
_THREADED_BYTES = 1 << 18
# The first iteration compiles functions and fills caches, so its time says little unless it is long.
_LONG_ITERATION = 0.1


class Observations:
    """What the watcher has seen of the calling thread."""

    def __init__(self) -> None:
        self.pace: float | None = None
        # The share of its time in which single operations already use all the cores.
        self.shared = 0.0
        self.data_bytes: float | None = None
        self._looks = self._late_looks = 0
        self._mark: tuple[float, int, float] | None = None

    def add(self, elapsed: float, begun: int, late: bool, seconds_shared: float) -> None:
        self._looks += 1
        self._late_looks += late
        if self._mark is None and begun > 1:
            self._mark = (elapsed, begun, seconds_shared)
        elif self._mark is not None and begun > self._mark[1]:
            self.pace = (elapsed - self._mark[0]) / (begun - self._mark[1])
            self.shared = min(1.0, (seconds_shared - self._mark[2]) / (elapsed - self._mark[0]))
        elif elapsed > _LONG_ITERATION * max(begun, 1):
            self.pace = elapsed / max(begun, 1)

    @property
    def holds_gil(self) -> bool:
        return self._late_looks > 0.75 * self._looks


def data_bytes(value: Value, seen: set[int]) -> float:
    """How much must be sent to another process. Infinity for what should stay in this one."""
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, List | tuple):
        return sum(data_bytes(entry, seen) for entry in (value.entries if isinstance(value, List) else value))
    if isinstance(value, Frame):
        return 16 * value.shape[0] * value.shape[1]
    if isinstance(value, Opaque):
        return float("inf")
    return bytes_of(value) if hasattr(value, "nbytes") or is_sparse(value) else 8


def processes_pay(seconds_left: float, job: Job, run: Run, size: float) -> bool:
    return _can_leave(job, run, size) and seconds_left > _PROCESSES_PAY + size / _BYTES_SENT_A_SECOND


def _can_leave(job: Job, run: Run, size: float) -> bool:
    # A Python callable may count on the state of its own process.
    return not run.calls_python and size * run.workers < run.memory / 2


def choose_backend(seen: Observations, remaining: int, job: Job, run: Run) -> str | None:
    """ "threads", "processes", or None to stay inline for now."""
    if seen.pace is None:
        return None
    seconds_left = seen.pace * remaining * (1 - _SHARED_EFFICIENCY * seen.shared)
    if seconds_left < (_THREADS_PAY if "dask.threaded" in sys.modules else _IMPORTING_DASK_PAYS):
        return None
    if seen.data_bytes is None:
        seen.data_bytes = data_bytes(job.shared, set())
    if not seen.holds_gil and (seen.data_bytes >= _THREADED_BYTES or not _can_leave(job, run, seen.data_bytes)):
        return "threads"
    return "processes" if processes_pay(seconds_left, job, run, seen.data_bytes) else None
