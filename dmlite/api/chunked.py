"""Dask arrays to and from matrices that are too large for memory."""

from __future__ import annotations

import math
import os
import sys
import threading
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np

from dmlite.api.incoming import Incoming
from dmlite.api.outgoing import Outgoing
from dmlite.errors import DMLError
from dmlite.formats.streaming import rows_between
from dmlite.runtime import limits
from dmlite.runtime.context import Settings, current, running
from dmlite.runtime.deferred import Deferred, Form, Step, note
from dmlite.runtime.failures import located
from dmlite.runtime.matrices import check_shape, dense
from dmlite.runtime.pipeline import fits_memory, rows_of
from dmlite.runtime.values import Dense, Kind, Value, is_sparse

_MOST_CHUNK_BYTES = 1 << 27


def _chunk_rows(width: int) -> int:
    """How many rows each worker may hold, so that together they take a small part of the budget."""
    run = current().run
    return max(1, min(_MOST_CHUNK_BYTES, run.memory // (8 * run.workers)) // (8 * max(1, width)))


def from_dask(array: Any, kind: Kind, convert: Callable[[Any, Kind], Value]) -> Value:
    """`convert` of the computed array if it fits in memory, and otherwise a matrix that reads it as needed."""
    if array.ndim > 2:
        raise DMLError(f"a matrix has two dimensions, and this array has the shape {array.shape}")
    if math.isnan(array.size):
        array = _computing(array.copy().compute_chunk_sizes)
    table = array[:, None] if array.ndim == 1 else array
    if array.ndim == 0 or fits_memory(table.shape):
        return convert(_computing(array.compute), kind)
    if array.dtype.kind not in "biuf":
        raise DMLError(f"a Dask array that is too large for memory must hold real numbers, not {array.dtype}")
    check_shape(table.shape)
    return note(Form.SOURCE, _DaskRows(table, _chunk_rows(table.shape[1])), (), (), table.shape)


def _computing(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Exception as error:
        raise DMLError(f"computing the Dask array raised {type(error).__name__}: {error}") from error


class _DaskRows:
    """Reads ranges of rows. Each thread keeps its current band: a row of chunks, or a part of one that is too tall."""

    def __init__(self, array: Any, most_rows: int) -> None:
        self._array, self._most_rows = array, most_rows
        self._starts = [0, *accumulate(array.chunks[0])]
        self._held = threading.local()
        # The pipeline is already on every core, so a band is computed in its thread unless a cluster holds the data.
        remote = "distributed" in sys.modules and sys.modules["distributed"].futures_of(array)
        self._scheduler = None if remote else "synchronous"

    def __reduce__(self) -> tuple[Any, ...]:
        return _DaskRows, (self._array, self._most_rows)

    def __call__(self, start: int, stop: int) -> Dense:
        return rows_between(start, stop, self._array.shape[1], self._band_with)

    def _band_with(self, row: int) -> tuple[int, Dense]:
        held = self._held.__dict__
        if "band" not in held or not 0 <= row - held["band"][0] < len(held["band"][1]):
            held.clear()
            held["band"] = self._read(row)
        return held["band"]

    def _read(self, row: int) -> tuple[int, Dense]:
        number = bisect_right(self._starts, row) - 1
        chunks, offset = self._array.blocks[number], row - self._starts[number]
        offset -= offset % self._most_rows
        computed = _computing(partial(chunks[offset : offset + self._most_rows].compute, scheduler=self._scheduler))
        return self._starts[number] + offset, dense(Incoming().convert(computed, Kind.MATRIX, "the Dask array"))


def to_dask(matrix: Deferred, outgoing: Outgoing) -> Any:
    """A Dask array that does the deferred work, one block of rows at a time, after this call has ended."""
    steps: dict[int, Any] = {}
    step = _detached(matrix.step, outgoing, steps)
    widest = max(each.shape[1] for each in steps.values() if type(each) is Step)
    read = partial(_rows, step, Settings(workers=1, memory=current().run.memory), widest)
    (rows, width), name = matrix.shape, f"dmlite-{os.urandom(16).hex()}"
    height = _chunk_rows(width)
    spans = [(start, min(start + height, rows)) for start in range(0, rows, height)]
    graph = {(name, number, 0): (read, *span) for number, span in enumerate(spans)}
    chunks = (tuple(stop - start for start, stop in spans), (width,))
    return da.Array(graph, name, chunks, meta=np.empty((0, 0)))


def _detached(operand: Any, outgoing: Outgoing, done: dict[int, Any]) -> Any:
    """The operand with arrays of its own, so that changing an input or another result does not change it."""
    if id(operand) not in done:
        result = operand
        if type(operand) is Step and operand.value is None:
            operands = tuple(_detached(each, outgoing, done) for each in operand.operands)
            result = Step(operand.form, operand.kernel, operands, operand.aligned, operand.shape)
        elif type(operand) is Step:
            result = _detached(operand.value, outgoing, done)
        elif type(operand) is tuple:
            result = tuple(_detached(each, outgoing, done) for each in operand)
        elif type(operand) is np.ndarray:
            copies = outgoing.is_input(operand) and fits_memory((operand.size, 1))
            result = operand.copy(order="K") if copies else outgoing.dense(operand)
        elif is_sparse(operand):
            result = operand.copy()
        done[id(operand)] = result
    return done[id(operand)]


def _rows(step: Step, settings: Settings, widest: int, start: int, stop: int) -> Dense:
    result = np.empty((stop - start, step.shape[1]))
    height = max(1, 8 * limits.BLOCK_CELLS // widest)
    try:
        with running(settings):
            for row in range(start, stop, height):
                end = min(row + height, stop)
                result[row - start : end - start] = rows_of(step, row, end)
    except Exception as error:
        raise (failure := located(error)) from failure.__cause__
    return result
