"""`--stats`: where the time goes, from a thread that samples the stacks. Compiled code does nothing for it."""

from __future__ import annotations

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Generic, TypeVar

from dmlite.cli.results import aligned
from dmlite.errors import Source
from dmlite.runtime.failures import SOURCE_GLOBAL

Key = TypeVar("Key", str, int)

_INTERVAL = 0.002
_SHOWN = 10
_QUOTED_WIDTH = 70


class _Times(Generic[Key]):
    """Seconds by file and function, or by file and line: its `own`, and in `total` with what it calls."""

    def __init__(self) -> None:
        self.own: defaultdict[tuple[Source, Key], float] = defaultdict(float)
        self.total: defaultdict[tuple[Source, Key], float] = defaultdict(float)

    def add(self, stack: list[tuple[Source, Key]], seconds: float) -> None:
        self.own[stack[0]] += seconds
        for key in dict.fromkeys(stack):
            self.total[key] += seconds

    def table(self, title: str, label: Callable[[Source, Key], str]) -> list[str]:
        # The library's layers of calls would crowd out the user's code, so they rank by their own time.
        seconds = {key: self.own[key] if key[0].in_library else total for key, total in self.total.items()}
        top: list[tuple[Source, Key]] = sorted(filter(seconds.get, seconds), key=seconds.__getitem__, reverse=True)[
            :_SHOWN
        ]
        top.sort(key=self.total.__getitem__, reverse=True)
        columns: list[list[str]] = [
            ["total", *(f"{self.total[key]:.3f}" for key in top)],
            ["own", *(f"{self.own[key]:.3f}" for key in top)],
            [title, *(label(*key) for key in top)],
        ]
        return ["", *aligned(columns, (False, False, True))]


class _Sampler:
    def __init__(self) -> None:
        self.functions, self.lines = _Times[str](), _Times[int]()
        self.stopped = threading.Event()

    def sample(self) -> None:
        last = time.perf_counter()
        while not self.stopped.wait(_INTERVAL):
            stacks = list(filter(None, map(_dml_stack, sys._current_frames().values())))
            now = time.perf_counter()
            # Threads share the interval, so that the own times add up to the clock's.
            for stack in stacks:
                self.functions.add([(source, name) for source, name, _ in stack], (now - last) / len(stacks))
                self.lines.add([(source, line) for source, _, line in stack], (now - last) / len(stacks))
            last = now


def _dml_stack(frame: FrameType | None) -> list[tuple[Source, str, int]]:
    """The file, function and line of each DML call, innermost first."""
    stack = []
    while frame is not None:
        if source := frame.f_globals.get(SOURCE_GLOBAL):
            stack.append((source, frame.f_code.co_name, frame.f_lineno or frame.f_code.co_firstlineno))
        frame = frame.f_back
    return stack


def _function_label(source: Source, name: str) -> str:
    return f"{name or 'the script'} ({source.name})"


def _line_label(source: Source, line: int) -> str:
    return f"{source.name}:{line}  {source.place(line, 1).text.strip()[:_QUOTED_WIDTH]}"


@contextmanager
def sampling() -> Iterator[None]:
    """Prints the report on standard error at the end, even after an error or Ctrl-C."""
    sampler, started, on_cores = _Sampler(), time.perf_counter(), time.process_time()
    thread = threading.Thread(target=sampler.sample, name="dmlite-stats", daemon=True)
    thread.start()
    try:
        yield
    finally:
        sampler.stopped.set()
        thread.join()
        lines = [f"ran for {time.perf_counter() - started:.3f} s, using {time.process_time() - on_cores:.3f} s of CPU"]
        if sampler.lines.total:
            lines += sampler.functions.table("function", _function_label) + sampler.lines.table("line", _line_label)
        print("\n".join(lines), file=sys.stderr)
