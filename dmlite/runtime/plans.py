"""A graph of deferred steps as a straight line of instructions, run on one block of rows after another.

The blocks and the order in which their results combine depend only on the shapes, never on the number of workers.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.deferred import Form, Step
from dmlite.runtime.matrices import sparse_rows
from dmlite.runtime.threads import in_parallel, split_evenly
from dmlite.runtime.values import Dense, is_sparse

_MAX_STRIPES = 32
# NumPy works along short rows slowly, so narrower blocks are laid out by column.
_NARROW = 48
_WRITES_TO_BUFFER = (Form.CELLS, Form.PRODUCT)


class Vertex(NamedTuple):
    """A matrix or step as it stood when it was visited; another thread may finish the step meanwhile."""

    subject: Any
    # Its value, if that is already there to be read.
    matrix: Any
    operands: tuple[Any, ...]

    @property
    def aligned(self) -> list[Any]:
        return [each for each, cut in zip(self.operands, self.subject.aligned, strict=True) if cut]


def in_order(targets: Sequence[Any]) -> Iterator[Vertex]:
    """The matrices and steps behind the targets, once each, with every operand before its use."""
    seen: set[int] = set()
    pending = list(reversed(targets))
    while pending:
        subject = pending.pop()
        if type(subject) is Vertex:
            yield subject
        elif id(subject) not in seen:
            seen.add(id(subject))
            operands, matrix = (subject.operands, subject.value) if type(subject) is Step else ((), subject)
            if matrix is not None:
                yield Vertex(subject, matrix, ())
            else:
                pending.append(vertex := Vertex(subject, None, operands))
                pending += reversed(vertex.aligned)


def _block_rows(vertices: list[Vertex]) -> int:
    widest_read = max((each.subject.shape[1] for each in vertices if each.matrix is not None), default=1)
    steps = [each for each in vertices if each.matrix is None]
    widest_written = max((each.subject.shape[1] for each in steps), default=1) or 1
    # What is only read may take more of the cache than what is written and then read again.
    rows = max(1, min(limits.BLOCK_CELLS // widest_written, 2 * limits.BLOCK_CELLS // (widest_read or 1)))
    # BLAS repacks a product's right factor for every block, which only enough rows repay if it is large.
    for step in steps:
        if step.subject.form is Form.PRODUCT and step.operands[1].size > limits.BLOCK_CELLS:
            rows = max(rows, min(2 * len(step.operands[1]), 64, 16 * limits.BLOCK_CELLS // widest_written))
    return rows


class _Instruction(NamedTuple):
    """Fills the slot `output`, by way of a scratch `buffer` or the rows of a matrix that is `kept`."""

    kernel: Callable[..., Any]
    form: Form
    inputs: list[int]
    output: int
    buffer: int | None
    kept: Dense | None


class Plan:
    """Each numbered slot holds a block or a constant. `keeps` says which steps' whole results to store on the way."""

    def __init__(self, targets: Sequence[Any], keeps: Callable[[Step], bool] = lambda _: False) -> None:
        self._constants: list[Any] = []
        self._sources: list[tuple[int, Any]] = []
        self._instructions: list[_Instruction] = []
        self._layouts: list[tuple[int, bool]] = []
        self._kept: list[tuple[Step, Dense]] = []
        self._scratch = threading.local()
        # By the identity of each matrix or step.
        self._slots: dict[int, int] = {}
        self._by_column: dict[int, bool] = {}

        vertices = list(in_order(targets))
        last_use: dict[int, Vertex | None] = {id(each): vertex for vertex in vertices for each in vertex.operands}
        last_use.update((id(target), None) for target in targets)
        buffers: dict[int, int | None] = {}
        spare: list[int] = []
        for vertex in vertices:
            if vertex.matrix is not None:
                self._add_source(vertex)
                continue
            buffers[id(vertex.subject)] = self._add_step(vertex, keeps(vertex.subject), spare)
            finished = {buffers.get(id(each)) for each in vertex.operands if last_use[id(each)] is vertex}
            spare += [buffer for buffer in finished if buffer is not None]
        self._targets = [self._slots[id(target)] for target in targets]
        self.rows: int = targets[0].shape[0]
        self.block_rows = _block_rows(vertices)

    def _new_slot(self, constant: Any = None) -> int:
        self._constants.append(constant)
        return len(self._constants) - 1

    def _add_source(self, vertex: Vertex) -> None:
        matrix = vertex.matrix
        slot = self._slots[id(vertex.subject)] = self._new_slot()
        self._by_column[id(vertex.subject)] = not is_sparse(matrix) and matrix.strides[0] < matrix.strides[1]
        self._sources.append((slot, matrix))

    def _add_step(self, vertex: Vertex, keep: bool, spare: list[int]) -> int | None:
        """Gives the buffer that the step takes, if any."""
        step: Step = vertex.subject
        pairs = zip(vertex.operands, step.aligned, strict=True)
        inputs = [self._slots[id(each)] if cut else self._new_slot(each) for each, cut in pairs]
        slot = self._slots[id(step)] = self._new_slot()
        by_column = self._by_column[id(step)] = self._suits_columns(vertex)
        kept = buffer = None
        if keep:
            kept = np.empty(step.shape, order="F" if by_column else "C")
            self._kept.append((step, kept))
        elif step.form in _WRITES_TO_BUFFER:
            buffer = self._buffer((step.shape[1], by_column), spare)
        self._instructions.append(_Instruction(step.kernel, step.form, inputs, slot, buffer, kept))
        return buffer

    def _suits_columns(self, vertex: Vertex) -> bool:
        step = vertex.subject
        wide = [self._by_column[id(each)] for each in vertex.aligned if each.shape[1] > 1]
        if step.form is Form.CELLS and wide:
            return all(wide)
        return step.form in _WRITES_TO_BUFFER and step.shape[1] < _NARROW

    def _buffer(self, layout: tuple[int, bool], spare: list[int]) -> int:
        for buffer in reversed(spare):
            if self._layouts[buffer] == layout:
                spare.remove(buffer)
                return buffer
        self._layouts.append(layout)
        return len(self._layouts) - 1

    def _buffers(self, rows: int) -> list[Dense]:
        """This thread's scratch blocks."""
        buffers = getattr(self._scratch, "buffers", None)
        if buffers is None or (buffers and len(buffers[0]) < rows):
            buffers = [np.empty((rows, width), order="F" if by_column else "C") for width, by_column in self._layouts]
            self._scratch.buffers = buffers
        return [buffer[:rows] for buffer in buffers] if buffers and len(buffers[0]) > rows else buffers

    def block(self, start: int, stop: int) -> list[Dense]:
        """The targets' rows from `start` to `stop`."""
        buffers, slots = self._buffers(stop - start), self._constants.copy()
        for slot, matrix in self._sources:
            dense = type(matrix) is np.ndarray
            slots[slot] = matrix[start:stop] if dense else sparse_rows(matrix, start, stop).toarray()
        for kernel, form, inputs, output, buffer, kept in self._instructions:
            operands = [slots[each] for each in inputs]
            if buffer is not None:
                kernel(*operands, out=(result := buffers[buffer]))
            elif kept is not None and form in _WRITES_TO_BUFFER:
                kernel(*operands, out=(result := kept[start:stop]))
            else:
                result = kernel(*operands, start, stop) if form is Form.SOURCE else kernel(*operands)
                if kept is not None:
                    kept[start:stop] = result
            slots[output] = result
        return [slots[target] for target in self._targets]

    def blocks(self, numbers: range | None = None) -> Iterator[list[Dense]]:
        """The targets' blocks in order: all of them, or those with these numbers."""
        for number in range(-(-self.rows // self.block_rows)) if numbers is None else numbers:
            yield self.block(number * self.block_rows, min((number + 1) * self.block_rows, self.rows))

    def run(self, partial: Callable[..., Any], combine: Callable[[Any, Any], Any]) -> Any:
        """Combine `partial(*blocks)` over all blocks, on the free cores, and finish the steps that are kept."""

        def run_stripe(stripe: tuple[int, int]) -> Any:
            return reduce(combine, (partial(*targets) for targets in self.blocks(range(*stripe))))

        totals = in_parallel(run_stripe, split_evenly(max(1, -(-self.rows // self.block_rows)), _MAX_STRIPES))
        for step, value in self._kept:
            step.finish(value)
        return reduce(combine, totals)
