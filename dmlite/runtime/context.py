"""What a running script can reach besides its variables: settings, output, random seeds and shared resources."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.host import deep_recursion, single_threaded_blas

T = TypeVar("T")
# Something for the driver to do on a worker's behalf: a module-level function, so that it pickles, and its arguments.
Message: TypeAlias = tuple[Callable[..., None], tuple[Any, ...]]


class Settings(NamedTuple):
    """How to run. `cluster` is a scheduler's address or a dask.distributed client.

    `backend` is "threads" or "processes" to send every parfor there at once, instead of choosing by measurement.
    """

    workers: int | None = None
    memory: int | None = None
    seed: int | None = None
    optimize: bool = True
    cluster: Any = None
    backend: str | None = None


class Run:
    """One top-level call. Its threads share it, and all that it holds is released when the call ends."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers = settings.workers or _CORES
        self.memory = settings.memory or limits.machine_memory() // 2
        # The parfor that is running, if any. Loops inside it run inline.
        self.loop: Any = None
        # Whether that parfor occupies the cores, so that operations should keep to their own thread.
        self.cores_taken = False
        # The time so far in which single operations have used all the cores.
        self.seconds_shared = 0.0
        # A few words for the progress display, such as the best loss so far.
        self.status = ""
        # What to tell a user who stops the run with Ctrl-C.
        self.interrupted = ""
        # Whether the host has handed in Python callables, which keeps parfor on threads.
        self.calls_python = False
        self._resources: dict[Callable[[Run], Any], Any] = {}
        self._cleanup: ExitStack | None = None
        self._lock = threading.RLock()

    def resource(self, make: Callable[[Run], T]) -> T:
        """The run's one `make(run)`, made on first use. If it has a `close`, that is called when the run ends."""
        if make not in self._resources:
            with self._lock:
                if make not in self._resources:
                    made = self._resources[make] = make(self)
                    if hasattr(made, "close"):
                        self._cleanup = self._cleanup or ExitStack()
                        self._cleanup.callback(made.close)
        return self._resources[make]

    def existing(self, make: Callable[[Run], T]) -> T | None:
        return self._resources.get(make)

    def close(self) -> None:
        if self._cleanup is not None:
            self._cleanup.close()
        self._resources.clear()


class Context:
    """One thread's part in a run."""

    __slots__ = ("drawn", "ordered", "run", "stream", "urgent")

    def __init__(self, run: Run, stream: object) -> None:
        self.run = run
        # Unseeded random calls are seeded from the stream's name and the count of earlier ones.
        self.stream = stream
        self.drawn = 0
        # In a chunk of parfor iterations, the messages that wait for the driver.
        self.ordered: list[Message] | None = None
        self.urgent: list[Message] | None = None

    def next_seed(self) -> int:
        """A seed from 0 to 2^63 for one unseeded random call."""
        from hashlib import blake2b

        self.drawn += 1
        return int.from_bytes(blake2b(repr((self.stream, self.drawn)).encode(), digest_size=8).digest()) >> 1

    def in_order(self, action: Callable[..., None], *arguments: Any) -> None:
        """Have the driver do this, after what earlier iterations asked of it."""
        if self.ordered is None:
            action(*arguments)
        else:
            self.ordered.append((action, arguments))

    def at_once(self, action: Callable[..., None], *arguments: Any) -> None:
        """Have the driver's process do this without waiting for earlier iterations. Any thread may be the one."""
        if self.urgent is None:
            action(*arguments)
        else:
            self.urgent.append((action, arguments))


_CORES = limits.usable_cores()
CURRENT: ContextVar[Context] = ContextVar("dmlite")
current = CURRENT.get


@contextmanager
def running(settings: Settings) -> Iterator[Run]:
    """The extent of a top-level call. Nothing that it changes in the host outlives it."""
    run = Run(settings)
    token = CURRENT.set(Context(run, os.urandom(16) if settings.seed is None else settings.seed))
    try:
        with (
            deep_recursion,
            np.errstate(all="ignore"),
            single_threaded_blas if settings.workers == 1 else nullcontext(),
        ):
            yield run
    finally:
        try:
            run.close()
        finally:
            CURRENT.reset(token)


def print_line(text: str) -> None:
    current().in_order(_write, "stdout", text)


def warn(text: str) -> None:
    current().in_order(_write, "stderr", f"warning: {text}")


def _write(stream: str, text: str) -> None:
    loop = current().run.loop
    if loop is not None:
        loop.hide_progress()
    getattr(sys, stream).write(text + "\n")
