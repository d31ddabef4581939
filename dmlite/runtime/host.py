"""Process-wide settings that dmlite borrows from its host and gives back."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from dmlite.runtime import limits


class Borrowed:
    """A setting that holds while any thread is inside a `with` block on it. `change` returns how to undo itself."""

    def __init__(self, change: Callable[[], Callable[[], None]]) -> None:
        self._change = change
        self._holders = 0
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._undo = self._change()
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._undo()


def _raise_recursion_limit() -> Callable[[], None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, limits.MAX_PYTHON_FRAMES))
    return lambda: sys.setrecursionlimit(before)


@lru_cache(maxsize=1)
def _blas_libraries(scipy_loaded: bool) -> Any:
    """Finding the libraries takes milliseconds, so it is repeated only once SciPy has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _limit_blas() -> Callable[[], None]:
    before = [(library, library.num_threads) for library in _blas_libraries("scipy.linalg" in sys.modules)]
    _set_blas_threads([(library, 1) for library, _ in before])
    return lambda: _set_blas_threads(before)


def _set_blas_threads(counts: list[tuple[Any, int]]) -> None:
    for library, threads in counts:
        library.set_num_threads(threads)
        # threadpoolctl ignores every thread but the first that asks, until that one lets go.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


def _shorten_turns() -> Callable[[], None]:
    before = sys.getswitchinterval()
    sys.setswitchinterval(min(before, 1e-4))
    return lambda: sys.setswitchinterval(before)


# A thread that only passes messages would otherwise wait 5 ms for the GIL after every read and write.
short_turns = Borrowed(_shorten_turns)
deep_recursion = Borrowed(_raise_recursion_limit)
single_threaded_blas = Borrowed(_limit_blas)
