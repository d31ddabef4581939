"""Stopping iterations half way, by raising an exception in their threads.

Such an exception can fall between any two instructions, where it would leave a lock held or a count wrong. So it is
confined to the loop's own code, and never reaches the bookkeeping around that.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from traceback import walk_stack
from typing import Any


class Cancelled(BaseException):
    """Ends a chunk whose loop has been abandoned."""


class Cancellation:
    """The threads that are running one job's iterations."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads: set[int] = set()
        self._cancelled = False

    def run(self, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with self._lock:
                if self._cancelled:
                    raise Cancelled
                self._threads.add(threading.get_ident())
            return work(*arguments)
        finally:
            with self._lock:
                # Python raises a pending exception on entering a function, so none can follow this call.
                self._leave()

    def _leave(self) -> None:
        self._threads.discard(threading.get_ident())

    def cancel(self) -> None:
        import ctypes

        with self._lock:
            self._cancelled = True
            while self._threads:
                thread = self._threads.pop()
                # A module that is left half imported would stay broken for the host.
                while _is_importing(thread):
                    time.sleep(0.005)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Cancelled))


def _is_importing(thread: int) -> bool:
    frames = walk_stack(sys._current_frames()[thread])
    return any(frame.f_code.co_filename == "<frozen importlib._bootstrap>" for frame, _ in frames)
