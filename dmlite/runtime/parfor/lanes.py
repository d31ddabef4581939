"""The shared-out part of a parfor.

Each worker is a lane: a Dask task that claims one chunk after another and runs it, here or in another process. Chunks
are sized from the measured pace, so that results arrive steadily and all lanes end together. The calling thread is a
lane too, and alone applies the outcomes, in loop order.
"""

from __future__ import annotations

import ctypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Protocol

import dask.threaded

from dmlite.runtime import indexing
from dmlite.runtime.context import CURRENT, Context, Run, current
from dmlite.runtime.failures import located
from dmlite.runtime.host import single_threaded_blas
from dmlite.runtime.operators import BINARY
from dmlite.runtime.ownership import after_update
from dmlite.runtime.parfor.chunks import Job, Outcome, run_chunk
from dmlite.runtime.parfor.strategy import data_bytes, processes_pay
from dmlite.runtime.values import Value

_CHUNK_SECONDS = 0.05
# A thread that is on a core for less of its time than this is waiting for the GIL.
_BUSY_SHARE = 0.7
_JUDGE_AFTER = 0.15
_CANCEL_PATIENCE = 0.5


class Remote(Protocol):
    """Workers in other processes, serving one job."""

    lanes: int

    def prepare(self, lane: int) -> None:
        """Wait until this lane's worker has the job."""

    def run(self, lane: int, iterations: range) -> Outcome: ...

    def close(self, abandoned: bool) -> None:
        """Release the job. If it was `abandoned`, stop what is still running."""


class _Cancelled(BaseException):
    pass


def _interrupt(thread: int, exception: type[BaseException] | None) -> None:
    """Raise the exception in another thread, or withdraw it. Nothing else stops an iteration half way."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), exception and ctypes.py_object(exception))


class Lanes:
    """Runs `iterations[first:]`."""

    def __init__(self, run: Run, job: Job, iterations: range, first: int, backend: str, pace: float | None) -> None:
        self._run, self._job, self._iterations, self._pace = run, job, iterations, pace
        self._claimed = self._applied = first
        self.done = max(0, first - 1)
        self._outcomes: dict[int, tuple[int, Outcome]] = {}
        self._changed = threading.Condition()
        self._local_threads: set[int] = set()
        self._takes_part = backend != "cluster" and not run.settings.backend
        self._remote = None if backend == "threads" else self._open_remote(backend)
        self._count = self._remote.lanes if self._remote else run.workers - self._takes_part
        self._cleanup = ExitStack()

    def _open_remote(self, backend: str) -> Remote:
        if backend == "cluster":
            from dmlite.runtime.parfor.cluster import ClusterWorkers

            return ClusterWorkers(self._run, self._job)
        from dmlite.runtime.parfor.processes import ProcessWorkers

        return ProcessWorkers(self._run, self._job, self._run.workers - self._takes_part)

    def start(self) -> None:
        self._run.cores_taken = True
        self._cleanup.enter_context(single_threaded_blas)
        threading.Thread(target=self._run_lanes, name="dmlite-lanes", daemon=True).start()

    def _run_lanes(self) -> None:
        graph = {f"lane-{lane}": (partial(self._lane, lane),) for lane in range(self._count)}
        with ThreadPoolExecutor(self._count, "dmlite-lane") as pool:
            dask.threaded.get(graph, list(graph), pool=pool)

    def _lane(self, lane: int) -> None:
        CURRENT.set(Context(self._run, None))
        chunk = None
        try:
            if self._remote is None:
                self._work_locally()
            if (remote := self._remote) is not None and self._claimed < len(self._iterations):
                remote.prepare(lane)
                while chunk := self._claim():
                    self._deliver(chunk, remote.run(lane, self._iterations[chunk.start : chunk.stop]))
        except _Cancelled:
            pass
        except Exception as error:
            if chunk := chunk or self._claim():
                self._deliver(chunk, Outcome([], (), [], [], located(error), 0.0))

    def _work_locally(self) -> None:
        thread = threading.get_ident()
        try:
            with self._changed:
                self._local_threads.add(thread)
            started, on_core = time.perf_counter(), time.thread_time()
            while self._remote is None and self._run_one():
                elapsed = time.perf_counter() - started
                if elapsed > _JUDGE_AFTER and self._takes_part:
                    if time.thread_time() - on_core < _BUSY_SHARE * elapsed:
                        self._move_to_processes()
                    started, on_core = time.perf_counter(), time.thread_time()
        finally:
            with self._changed:
                self._local_threads.discard(thread)
                _interrupt(thread, None)
                self._changed.notify_all()

    def _move_to_processes(self) -> None:
        size = data_bytes(self._job.shared, set())
        with self._changed:
            # The pace is that of threads which take turns, so each iteration costs about a share of it.
            left = (self._pace or 0) * (len(self._iterations) - self._claimed) / self._run.workers
            if self._remote is None and processes_pay(left, self._job, self._run, size):
                self._remote = self._open_remote("processes")

    def _run_one(self) -> bool:
        if chunk := self._claim():
            self._deliver(
                chunk, run_chunk(self._job, self._run, self._iterations[chunk.start : chunk.stop], remote=False)
            )
        return bool(chunk)

    def _claim(self) -> range:
        """The positions of the next iterations to run; none once all are taken."""
        with self._changed:
            left = len(self._iterations) - self._claimed
            in_time = int(_CHUNK_SECONDS / self._pace) if self._pace else 1
            first = self._claimed
            self._claimed += min(left, max(1, min(in_time, left // (2 * (self._count + self._takes_part)))))
            return range(first, self._claimed)

    def _deliver(self, chunk: range, outcome: Outcome) -> None:
        try:
            for action, arguments in outcome.urgent:
                action(*arguments)
        except Exception as error:
            outcome = outcome._replace(error=located(error))
        with self._changed:
            self._outcomes[chunk.start] = (chunk.stop, outcome)
            self.done += len(chunk)
            # Iterations may grow dearer, so the estimate falls only by steps.
            self._pace = max(outcome.seconds / len(chunk), (self._pace or _CHUNK_SECONDS) / 4, 1e-9)
            if outcome.error is not None:
                self._claimed = len(self._iterations)
            self._changed.notify_all()

    def finish(self, results: tuple[Value, ...]) -> tuple[Value, ...]:
        """Work until all is claimed, and merge every outcome into the results and what they own."""
        merged = list(results)
        self.done += self._applied > 0
        while self._applied < len(self._iterations):
            with self._changed:
                if self._applied not in self._outcomes and not (
                    self._takes_part and self._claimed < len(self._iterations)
                ):
                    self._changed.wait(0.1)
                ready = self._outcomes.pop(self._applied, None)
            if ready is not None:
                self._apply(ready[1], merged)
                self._applied = ready[0]
            elif self._takes_part:
                self._run_one()
        return tuple(merged)

    def _apply(self, outcome: Outcome, merged: list[Value]) -> None:
        for action, arguments in outcome.ordered:
            current().in_order(action, *arguments)
        if outcome.error is not None:
            raise outcome.error
        owned = len(merged) // 2
        for result, log in enumerate(outcome.writes):
            for down, across, value in log:
                merged[result] = indexing.write(merged[result], merged[owned + result] is not None, down, across, value)
                merged[owned + result] = after_update(merged[result])
        for result, part in enumerate(outcome.sums, len(outcome.writes)):
            merged[result], merged[owned + result] = BINARY["+"](merged[result], part), None

    def close(self) -> None:
        abandoned = self._applied < len(self._iterations)
        with self._cleanup, self._changed:
            self._claimed = len(self._iterations)
            for thread in self._local_threads if abandoned else ():
                _interrupt(thread, _Cancelled)
            self._changed.wait_for(lambda: not self._local_threads, _CANCEL_PATIENCE)
            self._run.cores_taken = False
        if self._remote is not None:
            self._remote.close(abandoned)
