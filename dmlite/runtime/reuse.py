"""Remembering costly pure results, so that trials and loops compute them once.

Large operands are recognised by where they lie in memory, small ones by their content, and deferred ones by their
steps. Operands are frozen, and an entry goes when one of them does, so a key never outlives what it stands for.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.context import Run, current
from dmlite.runtime.deferred import Deferred, Step
from dmlite.runtime.matrices import bytes_of, freeze
from dmlite.runtime.values import Operand, is_sparse

T = TypeVar("T")

_MAX_ENTRIES = 1024
_KEYED_BY_CONTENT_CELLS = 1 << 12
# A result this small is kept at once; a larger one only when a parfor asks for it a second time.
_SMALL_BYTES = 1 << 19
# How much may be kept on the mere chance that it is asked for again.
_UNPROVEN_BYTES = 1 << 24
# Folds are nearly always asked for again, so a parfor keeps this many on trust.
_FOLDS_ON_TRUST = 40
_SHARE_OF_MEMORY = 0.25


class _Entry:
    __slots__ = ("anchors", "asked", "lock", "size", "value")

    def __init__(self) -> None:
        self.anchors: list[Any] = []
        self.lock = threading.RLock()
        self.asked = 0
        self.size = 0
        self.value: Any = None


class Memory:
    """A run's remembered results, least recently used first."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._entries: dict[Hashable, _Entry] = {}
        self._lock = threading.Lock()
        self._unproven = self._trusted = 0

    def recall(self, key: Hashable, anchors: list[Any], compute: Callable[[], T], is_fold: bool) -> T:
        entry = self._entry(key, anchors)
        # A second thread waits here for the first one's result.
        with entry.lock:
            entry.asked += 1
            if (known := entry.value) is not None:
                return known
            result = compute()
            results: Any = result if type(result) is tuple else (result,)
            parts = [part for part in results if type(part) is np.ndarray or is_sparse(part)]
            size = sum(bytes_of(part) for part in parts)
            if size <= _SMALL_BYTES or self._keeps_large(size, entry.asked > 1, is_fold):
                for part in parts:
                    if type(part) is np.ndarray:
                        freeze(part)
                entry.value, entry.size = result, size
                self._unproven += size if entry.asked == 1 and size <= _SMALL_BYTES else 0
                if self._unproven > _UNPROVEN_BYTES:
                    self._forget_unproven()
            return result

    def _entry(self, key: Hashable, anchors: list[Any]) -> _Entry:
        entries = self._entries
        with self._lock:
            entry = entries.pop(key, None)
            if entry is None:
                entry = _Entry()
                entry.anchors = [weakref.ref(anchor, lambda _: entries.pop(key, None)) for anchor in anchors]
                if len(entries) >= _MAX_ENTRIES:
                    for oldest in list(entries)[: _MAX_ENTRIES // 4]:
                        entries.pop(oldest, None)
            entries[key] = entry
        return entry

    def _keeps_large(self, size: int, repeated: bool, is_fold: bool) -> bool:
        if self._run.loop is None or not (repeated or (is_fold and self._trusted < _FOLDS_ON_TRUST)):
            return False
        self._trusted += not repeated
        # Trials come round in a cycle, so evicting the oldest entry would evict the next one needed.
        return size + sum(entry.size for entry in list(self._entries.values())) <= _SHARE_OF_MEMORY * self._run.memory

    def _forget_unproven(self) -> None:
        # The keys stay, so a result that is asked for again is kept then.
        self._unproven = 0
        for entry in list(self._entries.values()):
            if entry.asked == 1 and entry.size <= _SMALL_BYTES:
                entry.value, entry.size = None, 0

    def forget_large(self) -> None:
        self._trusted = 0
        for key, entry in list(self._entries.items()):
            if entry.size > _SMALL_BYTES:
                self._entries.pop(key, None)

    def close(self) -> None:
        self._entries.clear()


def reused(compute: Callable[..., T], *operands: Operand) -> T:
    """`compute(*operands)`, remembered if a matrix among them is large. `compute` is a pure module-level function."""
    for operand in operands:
        shape = getattr(operand, "shape", None)
        if shape and shape[0] * shape[1] >= limits.LARGE_CELLS:
            return remembered(compute, *operands)
    return compute(*operands)


def remembered(compute: Callable[..., T], *operands: Operand, is_fold: bool = False) -> T:
    """As `reused`, for work that is known to be costly. `is_fold` says that it only selects or stacks rows."""
    run = current().run
    if not run.settings.optimize:
        return compute(*operands)
    anchors: list[Any] = []
    key = (compute, *[_key(operand, anchors) for operand in operands])
    return run.resource(Memory).recall(key, anchors, lambda: compute(*operands), is_fold)


def _key(operand: Any, anchors: list[Any]) -> Hashable:
    if type(operand) is Deferred:
        operand = operand.step
    if type(operand) is Step:
        operands = operand.operands
        if operand.value is None:
            return (operand.kernel, operand.shape, *[_key(each, anchors) for each in operands])
        operand = operand.value
    if type(operand) is np.ndarray:
        if operand.size <= _KEYED_BY_CONTENT_CELLS:
            return operand.shape, operand.dtype, operand.tobytes()
        anchors.append(freeze(operand))
        return operand.__array_interface__["data"][0], operand.shape, operand.strides, operand.dtype
    if is_sparse(operand):
        anchors.append(operand)
        return "sparse", id(operand)
    # 1, 1.0 and TRUE are equal to Python, as are the two zeros.
    return repr(operand).encode() if isinstance(operand, int | float) else operand
