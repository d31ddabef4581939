"""Worker processes on this machine, for loops whose bodies hold the GIL.

They are loky's, which need no `__main__` guard. Each lane has a process of its own, so a job is sent to it only once.
"""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time
from functools import cached_property
from typing import Any

from dmlite.errors import DMLError
from dmlite.runtime.context import Run
from dmlite.runtime.parfor.cancelling import Cancellation
from dmlite.runtime.parfor.chunks import CHUNK_SECONDS, Job, Outcome, run_chunk, worker_run

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")


class _Pool:
    """A run's processes, which serve all its loops and are stopped when it ends."""

    def __init__(self, _: Run) -> None:
        self._executors: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, lane: int, *call: Any) -> Any:
        from loky import ProcessPoolExecutor

        with self._lock:
            if self._closed:
                raise DMLError("the run has ended")
            if lane not in self._executors:
                self._executors[lane] = ProcessPoolExecutor(
                    1, initializer=_start, initargs=(os.getpid(),), env=_ONE_THREAD
                )
            return self._executors[lane].submit(*call)

    def kill(self) -> None:
        with self._lock:
            while self._executors:
                self._executors.popitem()[1].shutdown(kill_workers=True)

    def close(self) -> None:
        self._closed = True
        self.kill()


class ProcessWorkers:
    chunk_seconds = CHUNK_SECONDS

    def __init__(self, run: Run, job: Job, lanes: int) -> None:
        self.lanes = lanes
        self._pool = run.resource(_Pool)
        self._job = job

    @cached_property
    def _packed(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(self._job)

    def _call(self, lane: int, *call: Any) -> Any:
        from concurrent.futures import BrokenExecutor

        try:
            return self._pool.submit(lane, *call).result()
        except BrokenExecutor:
            raise DMLError("a parfor worker's process ended abruptly; did it run out of memory?") from None

    def prepare(self, lane: int) -> None:
        self._call(lane, _accept, self._packed, os.getcwd())

    def run(self, lane: int, iterations: range) -> Outcome:
        return self._call(lane, _serve, iterations)

    def close(self, abandoned: bool) -> None:
        if abandoned:
            self._pool.kill()


# ---- In the worker

_serving: list[tuple[Job, Run]] = []


def _start(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and it is the driver's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _accept(packed: bytes, folder: str) -> None:
    os.chdir(folder)
    while _serving:
        _serving.pop()[1].close()
    job = pickle.loads(packed)
    _serving.append((job, worker_run(job)))


def _serve(iterations: range) -> Outcome:
    job, run = _serving[0]
    return run_chunk(job, run, iterations, Cancellation(), remote=True)
