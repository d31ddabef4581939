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
    for library, _ in before:
        library.set_num_threads(1)

    def undo() -> None:
        for library, threads in before:
            library.set_num_threads(threads)

    return undo


deep_recursion = Borrowed(_raise_recursion_limit)
single_threaded_blas = Borrowed(_limit_blas)
