"""The driver's side of a parfor.

The calling thread runs iterations in place, as a for loop would, while a watcher looks in now and then. So a short
loop costs nothing extra, and a long one is shared out even while its first iteration is still running.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from operator import length_hint
from typing import TYPE_CHECKING, Any

from dmlite.runtime.context import Run, current
from dmlite.runtime.deferred import Deferred
from dmlite.runtime.parfor.chunks import Body, Job, with_streams
from dmlite.runtime.parfor.progress import Progress
from dmlite.runtime.parfor.strategy import Observations, choose_backend
from dmlite.runtime.pipeline import settle
from dmlite.runtime.reuse import Memory
from dmlite.runtime.values import Value

if TYPE_CHECKING:
    from dmlite.runtime.parfor.lanes import Lanes

_LOOK_EVERY = 0.01


def run_parfor(
    body: Body, iterations: range, shared: tuple[Value, ...], owned: tuple[Value, ...], writes: tuple[Any, ...]
) -> tuple[Value, ...]:
    """Run the loop. Gives what `body.function` gives."""
    context = current()
    run, stream, drawn = context.run, context.stream, context.drawn
    head: Iterator[int] = iter(iterations)
    counter = with_streams(context, (stream, drawn), head) if body.draws else head
    try:
        if run.loop is not None or len(iterations) < 2:
            return body.function(counter, shared, owned, writes)
        if Deferred in map(type, shared):
            shared = tuple(map(settle, shared))
        if True in body.reread:
            # Workers must find the cells as they were before the loop.
            owned = (None,) * len(owned)
        loop = Loop(run, Job(body, shared, (stream, drawn), run.settings), iterations, head)
        try:
            loop.begin()
            return loop.finish(body.function(counter, shared, owned, writes))
        finally:
            loop.end()
    finally:
        context.stream, context.drawn = stream, drawn + body.draws


class Loop:
    """One outermost parfor while it runs. The calling thread takes its iterations from `head`."""

    __slots__ = (
        "_head",
        "_iterations",
        "_job",
        "_lanes",
        "_open",
        "_progress",
        "_run",
        "_seen",
        "_started",
        "_watcher",
    )

    def __init__(self, run: Run, job: Job, iterations: range, head: Iterator[int]) -> None:
        self._run, self._job, self._iterations, self._head = run, job, iterations, head
        self._lanes: Lanes | None = None
        self._seen: Observations | None = None
        self._progress: Progress | None = None
        self._open = not job.body.serial
        self._started = time.perf_counter()
        self._watcher = run.resource(_Watcher)

    def begin(self) -> None:
        settings = self._run.settings
        self._run.loop = self
        if self._open and (settings.backend or settings.cluster is not None):
            with self._watcher.lock:
                self._share(settings.backend or "cluster", None)

    def look_in(self, late: bool) -> None:
        """Called by the watcher, holding its lock. `late` says that it had to wait for the GIL."""
        total, elapsed = len(self._iterations), time.perf_counter() - self._started
        begun = total - length_hint(self._head)
        if self._open and self._lanes is None and self._run.workers > 1 and begun < total:
            self._seen = seen = self._seen or Observations()
            seen.add(elapsed, begun, late, self._run.seconds_shared)
            if backend := choose_backend(seen, total - begun, self._job, self._run):
                self._share(backend, seen.pace)
        if self._watcher.shows_progress:
            self._progress = self._progress or Progress(total)
            self._progress.show(self._lanes.done if self._lanes else max(0, begun - 1), elapsed, self._run.status)

    def _share(self, backend: str, pace: float | None) -> None:
        from dmlite.runtime.parfor.lanes import Lanes

        # This drains the iterator in one step of the interpreter, so the calling thread cannot take from it meanwhile.
        last = deque(enumerate(self._head, 1), maxlen=1)
        if last:
            self._lanes = Lanes(
                self._run, self._job, self._iterations, len(self._iterations) - last[0][0], backend, pace
            )
            self._lanes.start()

    def finish(self, results: tuple[Value, ...]) -> tuple[Value, ...]:
        """Add what the other workers did to the results of the calling thread's own iterations."""
        with self._watcher.lock:
            self._open = False
        return results if self._lanes is None else self._lanes.finish(results)

    def end(self) -> None:
        run = self._run
        with self._watcher.lock:
            run.loop, run.status = None, ""
        if self._lanes is not None:
            self._lanes.close()
        if self._progress is not None:
            self._progress.hide()
        if memory := run.existing(Memory):
            memory.forget_large()

    def hide_progress(self) -> None:
        if self._progress is not None:
            self._progress.hide()


class _Watcher:
    """A run's thread that looks in on its current loop."""

    def __init__(self, run: Run) -> None:
        self.lock = threading.Lock()
        self.shows_progress = sys.stderr is not None and sys.stderr.isatty()
        self._run = run
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="dmlite-parfor", daemon=True)
        if run.workers > 1 or self.shows_progress:
            self._thread.start()

    def _watch(self) -> None:
        while True:
            slept = time.perf_counter()
            if self._closed.wait(_LOOK_EVERY):
                return
            late = time.perf_counter() - slept > _LOOK_EVERY + 0.8 * sys.getswitchinterval()
            with self.lock:
                if (loop := self._run.loop) is not None:
                    loop.look_in(late)

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()
