"""A run's hold on a cluster: the client, the workers that are there now, and which of their threads are free.

Every task is pinned to one worker, so that data and remembered results are where they are needed. Dask would wait for
ever on behalf of a task whose worker has gone, so a thread watches who is there and cancels such tasks.
"""

from __future__ import annotations

import pickle
import pkgutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle

from dmlite import __version__
from dmlite.errors import DMLError
from dmlite.runtime.context import CURRENT, Context, Run
from dmlite.runtime.failures import located
from dmlite.runtime.parfor.cluster import serving
from dmlite.runtime.parfor.cluster.packing import Catalogue

CONNECT_SECONDS = 5.0
FIRST_WORKER_SECONDS = 5.0
# Long enough for a nanny to start its worker again.
NEXT_WORKER_SECONDS = 30.0
_LOOK_EVERY = 0.25
_CANCEL_PATIENCE = 1.0


class Lost(Exception):
    """A task will give no result, because its worker or its data has gone."""


class NoWorkers(DMLError):
    pass


class Worker:
    def __init__(self, address: str, threads: int) -> None:
        self.address, self.threads = address, threads
        self.busy = 0
        # Whether one chunk has the worker to itself, or is waiting to.
        self.reserved = False
        self.gone = False
        self.checked = False
        # Held while something is being sent to it.
        self.receiving = threading.Lock()
        # The leases on large values, by their numbers.
        self.values: dict[int, Any] = {}
        self.pending: set[Any] = set()


class Connection:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.topic = f"dmlite-{uuid.uuid4().hex}"
        self.catalogue = Catalogue()
        self.client: Any = None
        self.threads = 0
        self._workers: dict[str, Worker] = {}
        self._changed = threading.Condition()
        self._opening = threading.Lock()
        self._closed = threading.Event()
        self._failure = ""
        self._give_up_at = 0.0

    # ---- The client

    def open(self) -> None:
        with self._opening:
            if self.client is None and not self._failure:
                client = _client_for(self._run.settings.cluster)
                client.subscribe_topic(self.topic, self._on_question)
                self._give_up_at = time.monotonic() + FIRST_WORKER_SECONDS
                with self._changed:
                    self.client, late = client, self._closed.is_set()
                if late:
                    self._leave()
                else:
                    self._look()
                    threading.Thread(target=self._watch, name="dmlite-cluster", daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._failure = "the run has ended"
            connected = self.client is not None
        if connected:
            self._leave()

    def _leave(self) -> None:
        self._update({})
        if self.client is not self._run.settings.cluster:
            self.client.close(timeout=CONNECT_SECONDS)
        elif self.client.status == "running":
            self.client.unsubscribe_topic(self.topic)

    # ---- Who is there

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_EVERY) and not self._failure:
            self._look()

    def _look(self) -> None:
        try:
            present = self.client.nthreads()
        except Exception:
            self._fail()
        else:
            self._update(present)

    def _fail(self) -> None:
        self._failure = self._failure or "the connection to the Dask scheduler was lost"
        self._update({})

    def _update(self, present: dict[str, int]) -> None:
        with self._changed:
            present = {} if self._failure else present
            gone = [worker for address, worker in self._workers.items() if address not in present]
            for address in present.keys() - self._workers.keys():
                self._workers[address] = Worker(address, present[address])
            if present:
                self._give_up_at = time.monotonic() + NEXT_WORKER_SECONDS
            self.threads = sum(present.values())
        for worker in gone:
            self.forget(worker)
        with self._changed:
            self._changed.notify_all()

    def forget(self, worker: Worker) -> None:
        """Give the worker up. If its address is there at the next look, it starts afresh."""
        with self._changed:
            worker.gone = True
            if self._workers.get(worker.address) is worker:
                del self._workers[worker.address]
            pending = list(worker.pending)
        if pending and self.client.status == "running":
            self.client.cancel(pending)
        self.release_values(worker, set())

    def release_values(self, worker: Worker, kept: set[int]) -> None:
        for number in set(worker.values) - kept:
            if (lease := worker.values.pop(number, None)) is not None:
                lease.release()

    def wait_until_idle(self) -> None:
        """Give stopped chunks a moment to end, since Dask complains if one is cancelled while it reports."""
        with self._changed:
            self._changed.wait_for(lambda: not any(each.busy for each in self._workers.values()), _CANCEL_PATIENCE)

    @contextmanager
    def free_worker(self, alone: bool) -> Iterator[Worker]:
        """A thread of the least busy worker, or the whole worker if the chunk must run `alone`."""
        with self._changed:
            while not (free := [w for w in self._workers.values() if not w.reserved and (alone or w.busy < w.threads)]):
                if self._failure:
                    raise DMLError(self._failure)
                if not self._workers and time.monotonic() > self._give_up_at:
                    address = self.client.scheduler.address
                    raise NoWorkers(f"the cluster has no workers; start one with: dask worker {address}")
                self._changed.wait(_LOOK_EVERY)
            worker = min(free, key=lambda each: (each.busy / each.threads, -len(each.values)))
            worker.busy += 1
            worker.reserved = alone
            self._changed.wait_for(lambda: not alone or worker.busy == 1)
        try:
            yield worker
        finally:
            with self._changed:
                worker.busy -= 1
                worker.reserved &= not alone
                self._changed.notify_all()

    # ---- Tasks

    def call(self, worker: Worker, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._task(worker, function, *arguments) as future:
            return future.result()

    def lease(self, worker: Worker, make: Callable[..., Any], *arguments: Any) -> Any:
        """Have the worker hold `make(*arguments)`, under the key of the future that this gives."""
        name, done = f"dmlite-lease-{uuid.uuid4().hex}", threading.Event()
        with self._task(worker, serving.Lease, name, make, *arguments, key=name, actor=True) as future:
            future.add_done_callback(lambda _: done.set())
            done.wait()
            if future.status != "finished":
                raise future.exception() if future.status == "error" else Lost
            return future

    @contextmanager
    def _task(self, worker: Worker, *call: Any, **options: Any) -> Iterator[Any]:
        from distributed import KilledWorker

        future = None
        try:
            future = self.client.submit(*call, workers=[worker.address], pure=False, **options)
            with self._changed:
                worker.pending.add(future)
                if worker.gone:
                    raise Lost
            yield future
        except Exception as error:
            if self.client.status != "running":
                self._fail()
            if self._failure:
                raise DMLError(self._failure) from None
            if isinstance(error, KilledWorker):
                self.forget(worker)
            if worker.gone or isinstance(error, CancelledError):
                raise Lost from None
            raise
        finally:
            with self._changed:
                worker.pending.discard(future)

    def check_version(self, worker: Worker) -> None:
        if worker.checked:
            return
        try:
            # The task uses only the standard library, so any worker can run it.
            found = f"dmlite {self.call(worker, pkgutil.resolve_name, 'dmlite:__version__')}"
        except ImportError:
            found = "no dmlite"
        if found != f"dmlite {__version__}":
            raise DMLError(
                f"the worker at {worker.address} has {found}, and this is dmlite {__version__}; "
                f"on every worker, run: pip install 'dmlite[cluster]=={__version__}'"
            )
        worker.checked = True

    # ---- What workers ask of the driver

    def _on_question(self, event: tuple[float, list[str]]) -> None:
        threading.Thread(target=self._answer, args=event[1], name="dmlite-answer", daemon=True).start()

    def _answer(self, address: str, name: str) -> None:
        CURRENT.set(Context(self._run, None))
        # The worker may be lost, or its chunk cancelled, at any moment. Nobody waits for the answer then.
        with suppress(OSError, KeyError, RuntimeError, CancelledError):
            asked = self.client.run(serving.question, name, workers=[address])[address]
            try:
                action, arguments = pickle.loads(asked)
                result = cloudpickle.dumps(action(*arguments))
            except Exception as error:
                result = cloudpickle.dumps(located(error))
            self.client.run(serving.answer, name, result, workers=[address])


def _client_for(cluster: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise DMLError("running on a cluster needs dask.distributed: pip install 'dmlite[cluster]'") from None

    if isinstance(cluster, str):
        try:
            return Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False, name="dmlite")
        except Exception as error:
            reason = error.__cause__ or error
            cause = "nothing answers there; is `dask scheduler` running?" if _is_silence(reason) else reason
            raise DMLError(f"cannot reach the Dask scheduler at {cluster}: {cause}") from None
    if not isinstance(cluster, Client):
        raise DMLError(f"a cluster is given as an address or a dask.distributed Client, not a {type(cluster).__name__}")
    if cluster.status != "running":
        raise DMLError(f"the Dask client is {cluster.status}; dmlite needs one that is running")
    return cluster


def _is_silence(error: BaseException) -> bool:
    return isinstance(error, TimeoutError) or "ConnectionRefusedError" in str(error)
