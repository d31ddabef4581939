"""A Dask worker's side of a parfor.

What stays on a worker belongs to a `Lease`, which the driver submits as an actor. Dask neither moves nor spills an
actor, and drops it once the driver has released it or has gone. That frees the memory and stops a job's chunks.
"""

from __future__ import annotations

import pickle
import threading
import uuid
import weakref
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from dmlite.errors import DMLError
from dmlite.runtime.context import Run
from dmlite.runtime.failures import located
from dmlite.runtime.host import deep_recursion, single_threaded_blas
from dmlite.runtime.parfor.cancelling import Cancellation, Cancelled
from dmlite.runtime.parfor.chunks import Job, Outcome, run_chunk, worker_run
from dmlite.runtime.parfor.cluster.packing import unpack
from dmlite.runtime.parfor.driver import ASK

_HELD: dict[str, Any] = {}
_QUESTIONS: dict[str, tuple[bytes, SimpleQueue[bytes]]] = {}


class Lease:
    """Holds `make(*arguments)` under a name, for as long as it lives itself."""

    def __init__(self, name: str, make: Callable[..., Any], *arguments: Any) -> None:
        _HELD[name] = make(*arguments)
        weakref.finalize(self, _drop, name)


def _drop(name: str) -> None:
    if isinstance(held := _HELD.pop(name, None), ServedJob):
        held.close()


def serve(name: str, iterations: range) -> bytes | None:
    """The pickled outcome of a chunk, or None if this worker no longer has the job."""
    try:
        return cloudpickle.dumps(_HELD[name].run(iterations)) if name in _HELD else None
    except Cancelled:
        return None


class ServedJob:
    """A job and its run, which all the worker's threads share. `large` gives the names of its values' leases."""

    def __init__(self, packed: bytes, large: dict[int, str], topic: str) -> None:
        # SciPy brings a BLAS of its own, which can be held to one thread only once it is loaded.
        import scipy.linalg  # noqa: F401
        from distributed import get_worker

        self._worker, self._topic = get_worker(), topic
        self._packed, self._large = packed, {number: _HELD[name] for number, name in large.items()}
        self._opened: tuple[Job, Run] | None = None
        self._opening, self._cancellation = threading.Lock(), Cancellation()

    def run(self, iterations: range) -> Outcome:
        token = ASK.set(self._ask)
        try:
            with single_threaded_blas:
                return run_chunk(*self._open(), iterations, self._cancellation, remote=True)
        except Exception as error:
            return Outcome.failed(located(error))
        finally:
            ASK.reset(token)

    def _open(self) -> tuple[Job, Run]:
        with self._opening, deep_recursion:
            if self._opened is None:
                job = unpack(self._packed, self._large)
                memory = job.settings.memory or (self._worker.memory_manager.memory_limit or 0) // 2
                job = job._replace(settings=job.settings._replace(memory=memory or None))
                self._opened = job, worker_run(job)
            return self._opened

    def _ask(self, action: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        # The scheduler keeps a log of events, so the event only tells the driver to fetch the question.
        name, answers = uuid.uuid4().hex, SimpleQueue[bytes]()
        try:
            _QUESTIONS[name] = cloudpickle.dumps((action, arguments)), answers
            self._worker.log_event(self._topic, [self._worker.address, name])
            result = pickle.loads(_awaited(answers))
        finally:
            _QUESTIONS.pop(name, None)
        if isinstance(result, DMLError):
            raise result
        return result

    def close(self) -> None:
        self._cancellation.cancel()
        if self._opened is not None:
            self._opened[1].close()


def _awaited(answers: SimpleQueue[bytes]) -> bytes:
    # A thread can be cancelled only between waits.
    while True:
        try:
            return answers.get(timeout=0.1)
        except Empty:
            continue


def question(name: str) -> bytes:
    return _QUESTIONS[name][0]


def answer(name: str, packed: bytes) -> None:
    _QUESTIONS[name][1].put(packed)
