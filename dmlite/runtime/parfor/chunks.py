"""Running some of a loop's iterations and reporting what they did. Every back end uses this one function."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from operator import add
from typing import Any, NamedTuple

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime import indexing
from dmlite.runtime.context import CURRENT, Context, Message, Run, Settings
from dmlite.runtime.failures import located
from dmlite.runtime.frames import Frame
from dmlite.runtime.host import deep_recursion
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import zeros
from dmlite.runtime.operators import BINARY
from dmlite.runtime.ownership import after_update
from dmlite.runtime.parfor.cancelling import Cancellation
from dmlite.runtime.values import Operand, Value, is_matrix

# How long a chunk should last on this machine.
CHUNK_SECONDS = 0.05


class Body:
    """A compiled parfor.

    `function(iterations, shared, owned, writes)` gives the results' values and then what each owns. The shared values
    begin with the results: first those written by index, for each of which `reread` says whether the body reads it
    too, then the `summed` ones. `draws` says whether it may make random numbers. It pickles as its `address`: a
    function and arguments that compile it again from DML source.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        reread: tuple[bool, ...],
        summed: int,
        serial: bool,
        draws: bool,
        address: Any,
    ) -> None:
        self.function = function
        self.reread = reread
        self.summed = summed
        self.serial = serial
        self.draws = draws
        self.address = address

    def __reduce__(self) -> Any:
        return self.address


class Job(NamedTuple):
    """All that a chunk needs besides its iterations. `stream` names the loop's random numbers."""

    body: Body
    shared: tuple[Value, ...]
    stream: object
    settings: Settings


class Outcome(NamedTuple):
    """What a chunk did: its writes to each updated result, its part of each sum, and its messages to the driver."""

    writes: list[list[tuple[slice, slice, Value]]]
    sums: tuple[Value, ...]
    ordered: list[Message]
    urgent: list[Message]
    error: DMLError | None
    seconds: float

    @staticmethod
    def failed(error: DMLError) -> Outcome:
        return Outcome([], (), [], [], error, 0.0)

    @staticmethod
    def joined(parts: Iterator[Outcome]) -> Outcome:
        """Consecutive chunks as one. None is taken after the first that failed."""
        whole = next(parts)
        while whole.error is None and (part := next(parts, None)):
            whole = Outcome(
                list(map(add, whole.writes, part.writes)),
                tuple(map(BINARY["+"], whole.sums, part.sums)),
                whole.ordered + part.ordered,
                whole.urgent + part.urgent,
                part.error,
                whole.seconds + part.seconds,
            )
        return whole


class _Writes:
    """Stands in for `indexing.assign` on one result. A private copy is kept only if the body reads it."""

    def __init__(self, reread: bool) -> None:
        self._reread = reread
        self.log: list[tuple[slice, slice, Value]] = []

    def __call__(self, target: Value, owned: bool, rows: Any, columns: Any, value: Operand) -> Value:
        down, across, value = indexing.checked_write(target, rows, columns, value)
        # The iteration may go on to change the value in place.
        self.log.append((down, across, value.copy() if isinstance(value, np.ndarray | Frame | List) else value))
        return indexing.write(target, owned, down, across, value) if self._reread else target

    def owned(self, value: Value) -> Value:
        return after_update(value) if self._reread else None


def with_streams(context: Context, stream: object, iterations: Iterable[int]) -> Iterator[int]:
    """The iterations, each with random numbers of its own, whichever worker runs it."""
    for iteration in iterations:
        context.stream, context.drawn = (stream, iteration), 0
        yield iteration


def run_chunk(job: Job, run: Run, iterations: range, cancellation: Cancellation, remote: bool) -> Outcome:
    started, body = time.perf_counter(), job.body
    context = Context(run, job.stream)
    context.ordered, context.urgent = [], [] if remote else None
    writes = [_Writes(reread) for reread in body.reread]
    summed = slice(len(writes), len(writes) + body.summed)
    shared = list(job.shared)
    shared[summed] = [zeros(total.shape) if total is not None and is_matrix(total) else 0 for total in shared[summed]]
    counter = with_streams(context, job.stream, iterations) if body.draws else iterations
    sums, error = (), None
    token = CURRENT.set(context)
    try:
        with deep_recursion, np.errstate(all="ignore"):
            sums = cancellation.run(body.function, counter, shared, (None,) * summed.stop, writes)[summed]
    except Exception as failure:
        error = located(failure)
    finally:
        CURRENT.reset(token)
    logs = [each.log for each in writes]
    return Outcome(logs, sums, context.ordered, context.urgent or [], error, time.perf_counter() - started)


class _Elsewhere:
    """The loop, as a worker in another process sees it."""

    def hide_progress(self) -> None:
        pass


def worker_run(job: Job) -> Run:
    """A run for a worker in another process, which keeps it for as long as it serves this job."""
    run = Run(job.settings)
    run.loop, run.cores_taken = _Elsewhere(), True
    return run
