"""The shared-out part of a parfor.

Each worker is a lane: a Dask task that claims one chunk after another and runs it, here or in another process. Chunks
are sized from the measured pace, so that results arrive steadily and all lanes end together. The calling thread is a
lane too, and alone applies the outcomes, in loop order.
"""

from __future__ import annotations

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Protocol

from dmlite.runtime import indexing
from dmlite.runtime.context import CURRENT, Context, Run, current
from dmlite.runtime.failures import located
from dmlite.runtime.host import short_turns, single_threaded_blas
from dmlite.runtime.operators import BINARY
from dmlite.runtime.ownership import after_update
from dmlite.runtime.parfor.cancelling import Cancellation, Cancelled
from dmlite.runtime.parfor.chunks import CHUNK_SECONDS, Job, Outcome, run_chunk
from dmlite.runtime.parfor.strategy import data_bytes, processes_pay
from dmlite.runtime.values import Value

# A thread that is on a core for less of its time than this is waiting for the GIL.
_BUSY_SHARE = 0.7
_JUDGE_AFTER = 0.15
_CANCEL_PATIENCE = 0.5
# A body that calls only pure natives has this long to finish here before a cluster is troubled with it.
_HEAD_START = 0.05


class Remote(Protocol):
    """Workers in other processes, serving one job."""

    @property
    def lanes(self) -> int:
        """How many chunks they can run at once. It may grow."""

    @property
    def chunk_seconds(self) -> float: ...

    def prepare(self, lane: int) -> None:
        """Wait until this lane can take a chunk."""

    def run(self, lane: int, iterations: range) -> Outcome: ...

    def close(self, abandoned: bool) -> None:
        """Release the job. If it was `abandoned`, stop what is still running."""


class Lanes:
    """Runs `iterations[first:]`."""

    def __init__(self, run: Run, job: Job, iterations: range, first: int, backend: str, pace: float | None) -> None:
        self._run, self._job, self._iterations, self._pace = run, job, iterations, pace
        self._claimed = self._applied = first
        self.done = max(0, first - 1)
        self._outcomes: dict[int, tuple[int, Outcome]] = {}
        self._changed = threading.Condition()
        self._local_lanes = 0
        self._cancellation = Cancellation()
        self._head_start = backend == "cluster" and not job.body.draws
        self._takes_part = self._head_start or (backend != "cluster" and not run.settings.backend)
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
        self._cleanup.enter_context(short_turns)
        self._cleanup.enter_context(single_threaded_blas)
        self._start_lanes(range(self._count))

    def _start_lanes(self, lanes: range) -> None:
        threading.Thread(target=self._run_lanes, args=(lanes,), name="dmlite-lanes", daemon=True).start()

    def _run_lanes(self, lanes: range) -> None:
        if self._head_start:
            with self._changed:
                if self._changed.wait_for(lambda: self._claimed == len(self._iterations), _HEAD_START):
                    return
                self._head_start = self._takes_part = False
        import dask.threaded

        graph = {f"lane-{lane}": (partial(self._lane, lane),) for lane in lanes}
        with ThreadPoolExecutor(len(lanes), "dmlite-lane") as pool:
            dask.threaded.get(graph, list(graph), pool=pool)

    def _grow(self) -> None:
        """Add lanes for the workers that have joined."""
        with self._changed:
            left = len(self._iterations) - self._claimed
            if left and self._remote is not None and (lanes := self._remote.lanes) > self._count:
                added, self._count = range(self._count, lanes), lanes
                self._start_lanes(added)

    def _lane(self, lane: int) -> None:
        CURRENT.set(Context(self._run, None))
        chunk = None
        try:
            if self._remote is None:
                self._work_locally()
            if (remote := self._remote) is not None and self._claimed < len(self._iterations):
                remote.prepare(lane)
                self._grow()
                while chunk := self._claim():
                    self._deliver(chunk, remote.run(lane, self._iterations[chunk.start : chunk.stop]))
        except Cancelled:
            pass
        except Exception as error:
            if chunk := chunk or self._claim():
                self._deliver(chunk, Outcome.failed(located(error)))

    def _work_locally(self) -> None:
        with self._changed:
            self._local_lanes += 1
        try:
            started, on_core = time.perf_counter(), time.thread_time()
            while self._remote is None and self._run_one():
                elapsed = time.perf_counter() - started
                if elapsed > _JUDGE_AFTER and self._takes_part:
                    if time.thread_time() - on_core < _BUSY_SHARE * elapsed:
                        self._move_to_processes()
                    started, on_core = time.perf_counter(), time.thread_time()
        finally:
            with self._changed:
                self._local_lanes -= 1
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
            iterations = self._iterations[chunk.start : chunk.stop]
            self._deliver(chunk, run_chunk(self._job, self._run, iterations, self._cancellation, remote=False))
        return bool(chunk)

    def _claim(self) -> range:
        """The positions of the next iterations to run; none once all are taken."""
        with self._changed:
            left = len(self._iterations) - self._claimed
            seconds = CHUNK_SECONDS if self._remote is None or self._takes_part else self._remote.chunk_seconds
            in_time = int(seconds / self._pace) if self._pace else 1
            # Chunks shrink towards the end, but not so far that sending one costs more than running it.
            share = max(left // (2 * (self._count + self._takes_part)), in_time // 20)
            first = self._claimed
            self._claimed += min(left, max(1, min(in_time, share)))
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
            self._pace = max(outcome.seconds / len(chunk), (self._pace or CHUNK_SECONDS) / 4, 1e-9)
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
            else:
                self._grow()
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
            if abandoned:
                self._cancellation.cancel()
            self._changed.wait_for(lambda: not self._local_lanes, _CANCEL_PATIENCE)
            self._run.cores_taken = False
        if self._remote is not None:
            self._remote.close(abandoned)
