"""One parfor on a cluster: sending it to each worker once, and running again what a lost worker had not finished."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dmlite.errors import DMLError
from dmlite.runtime.context import Run
from dmlite.runtime.failures import located
from dmlite.runtime.parfor.chunks import Job, Outcome
from dmlite.runtime.parfor.cluster import serving
from dmlite.runtime.parfor.cluster.connection import Connection, Lost, NoWorkers, Worker
from dmlite.runtime.parfor.cluster.packing import LARGE_BYTES, pack
from dmlite.runtime.threads import split_evenly

# A task's round trip takes some milliseconds, and the driver and the scheduler handle one task at a time.
LEAST_CHUNK_SECONDS = 0.5
CHUNK_SECONDS_A_LANE = 0.005
# A lost chunk runs again in this many pieces, so that a few losses find the iteration that causes them.
_PIECES = 16
_LOSSES_TO_BLAME = 3


class _Unsent(Lost):
    """The worker was lost before it had the job."""


class ClusterWorkers:
    """A lane for each thread of the cluster, and so at most one task in flight for each."""

    def __init__(self, run: Run, job: Job) -> None:
        self._connection = run.resource(Connection)
        self._job = job
        self._packed = b""
        self._large: dict[int, Any] = {}
        self._leases: dict[Worker, Any] = {}
        # Dask's copies of large payloads, which workers fetch from each other. The job's own is under None.
        self._scattered: dict[int | None, Any] = {}
        self._packing, self._scattering = threading.Lock(), threading.Lock()
        self._closed = False
        self._blame = ""

    @property
    def lanes(self) -> int:
        return max(1, self._connection.threads)

    @property
    def chunk_seconds(self) -> float:
        return max(LEAST_CHUNK_SECONDS, CHUNK_SECONDS_A_LANE * self.lanes)

    def prepare(self, lane: int) -> None:
        with self._packing:
            self._connection.open()
            if not self._packed:
                self._packed, self._large = pack(self._job, self._connection.catalogue)

    def run(self, lane: int, iterations: range) -> Outcome:
        return self._outcome(iterations, 0)

    def _outcome(self, iterations: range, losses: int) -> Outcome:
        last_chance = losses + 1 >= _LOSSES_TO_BLAME
        try:
            # Only an iteration that has a worker to itself can be blamed for its end.
            return self._attempt(iterations, alone=last_chance and len(iterations) == 1)
        except NoWorkers as error:
            lost = f"a worker was lost while it ran {_named(iterations)}, and now " if losses else ""
            # An earlier iteration's error is reported first, but it may only be the victim of a later one.
            return Outcome.failed(DMLError(self._blame or lost + error.cause))
        except Lost as loss:
            if last_chance and (len(iterations) == 1 or isinstance(loss, _Unsent)):
                doing = "received the data" if isinstance(loss, _Unsent) else f"ran {_named(iterations)}"
                cause = f"{losses + 1} workers in turn were lost while they {doing} of this parfor"
                self._blame = f"{cause}; did they run out of memory? Their logs may say"
                return Outcome.failed(DMLError(self._blame))
        except Exception as error:
            return Outcome.failed(located(error))
        pieces = split_evenly(len(iterations), _PIECES)
        return Outcome.joined(self._outcome(iterations[start:stop], losses + 1) for start, stop in pieces)

    def _attempt(self, iterations: range, alone: bool) -> Outcome:
        self._check_open()
        with self._connection.free_worker(alone) as worker:
            try:
                name = self._install(worker)
            except Lost:
                raise _Unsent from None
            self._check_open()
            packed = self._connection.call(worker, serving.serve, name, iterations)
            if packed is None:
                self._check_open()
                # It was started again at the same address.
                self._connection.forget(worker)
                raise Lost
        return pickle.loads(packed)

    def _check_open(self) -> None:
        if self._closed:
            # The loop may have ended while something was on its way.
            self._release()
            raise DMLError("the parfor has ended")

    def _install(self, worker: Worker) -> str:
        """The name under which the worker holds the job."""
        connection = self._connection
        with worker.receiving:
            if (lease := self._leases.get(worker)) is None:
                self._check_open()
                connection.check_version(worker)
                connection.release_values(worker, connection.catalogue.living())
                names = {}
                for number, value in self._large.items():
                    if (held := worker.values.get(number)) is None:
                        payload = self._scatter(worker, number, partial(pickle.dumps, value, pickle.HIGHEST_PROTOCOL))
                        held = worker.values[number] = connection.lease(worker, pickle.loads, payload)
                    names[number] = held.key
                small = len(self._packed) < LARGE_BYTES
                payload = self._packed if small else self._scatter(worker, None, lambda: self._packed)
                lease = connection.lease(worker, serving.ServedJob, payload, names, connection.topic)
                self._leases[worker] = lease
            return lease.key

    def _scatter(self, worker: Worker, number: int | None, payload: Callable[[], bytes]) -> Any:
        """The payload leaves the driver once, and again only if every worker that had it is lost."""
        with self._scattering:
            self._check_open()
            future = self._scattered.get(number)
            if future is None or future.status != "finished":
                try:
                    future = self._connection.client.scatter(payload(), [worker.address], hash=False, timeout=1)
                except (OSError, KeyError):
                    raise Lost from None
                self._scattered[number] = future
            return future

    def close(self, abandoned: bool) -> None:
        self._closed = True
        # A worker stops the job's chunks when it drops the lease.
        self._release()
        if abandoned:
            self._connection.wait_until_idle()

    def _release(self) -> None:
        for futures in (self._leases, self._scattered):
            with suppress(KeyError):
                while True:
                    futures.popitem()[1].release()


def _named(iterations: range) -> str:
    return f"iteration {iterations[0]}" if len(iterations) == 1 else f"iterations {iterations[0]} to {iterations[-1]}"
