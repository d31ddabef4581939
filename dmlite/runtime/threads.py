"""Sharing one operation among the cores."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import Any, TypeVar

from dmlite.runtime.context import Run, current
from dmlite.runtime.host import single_threaded_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHARING: ContextVar[bool] = ContextVar("sharing", default=False)


class _Pool:
    """A plain pool: an operation may last under a millisecond, which is what Dask takes to start one."""

    def __init__(self, run: Run) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.executor = ThreadPoolExecutor(max(1, run.workers - 1), "dmlite-rows")

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)


def free_cores() -> int:
    run = current().run
    return 1 if run.cores_taken or _SHARING.get() else run.workers


def split_evenly(count: int, parts: int) -> list[tuple[int, int]]:
    """At most `parts` runs (start, stop) that cover range(count)."""
    parts = max(1, min(parts, count))
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]` on the free cores. It pays if `work` releases the GIL."""
    helpers = min(free_cores(), len(items)) - 1
    if helpers < 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]

    def drain() -> None:
        _SHARING.set(True)
        try:
            while True:
                try:
                    position, item = waiting.pop()
                except IndexError:
                    return
                results[position] = work(item)
        finally:
            waiting.clear()

    run, started = current().run, time.perf_counter()
    executor = run.resource(_Pool).executor
    with single_threaded_blas:
        futures = [executor.submit(copy_context().run, drain) for _ in range(helpers)]
        copy_context().run(drain)
        for future in futures:
            future.result()
    run.seconds_shared += time.perf_counter() - started
    return results
