"""Running deferred steps over blocks of rows: in the cache, on all cores, and without holding whole matrices.

The blocks and the order in which their results combine depend only on the shapes, never on the number of workers.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime import limits
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form, Step, note, passing
from dmlite.runtime.matrices import check_dense, sparse_rows
from dmlite.runtime.reuse import remembered
from dmlite.runtime.threads import in_parallel, split_evenly
from dmlite.runtime.values import Dense, Operand, Shape, is_sparse, shape_text

# A loop that never looks at its result would otherwise build a graph, and hold its operands, without end.
_MAX_WEIGHT = 48
_MAX_HELD_MATRICES = 6
_MAX_STRIPES = 32
# NumPy works along short rows slowly, so narrower blocks are laid out by column.
_NARROW = 48


def fits_memory(shape: Shape) -> bool:
    return 8 * shape[0] * shape[1] <= current().run.memory // 2


def defer(
    form: Form, kernel: Callable[..., Any], operands: tuple[Operand, ...], aligned: tuple[bool, ...], shape: Shape
) -> AnyMatrix:
    """Note a step, and compute it now only if the graph behind it has grown too large."""
    whole = tuple(operand if cut else collect(operand) for operand, cut in zip(operands, aligned, strict=True))
    result = note(form, kernel, whole, aligned, shape)
    step = result.step
    if step.weight > _MAX_WEIGHT or not current().run.settings.optimize or _holds_too_much(step):
        return settle(result)
    return result


def _holds_too_much(step: Step) -> bool:
    if step.weight < _MAX_HELD_MATRICES:
        return False
    cells = step.shape[0] * step.shape[1]
    return sum(type(each) is np.ndarray and each.size >= cells for each in _in_order([step])) > _MAX_HELD_MATRICES


def settle(value: Operand) -> Operand:
    """The value with its deferred work done, unless the result would not fit in memory or is not worth storing."""
    if type(value) is not Deferred or (value.step.stays and value.step.value is None):
        return value
    return collect_if_fits(value)


def collect_if_fits(value: Operand) -> Operand:
    if type(value) is Deferred and (value.step.value is not None or fits_memory(value.shape)):
        return collect(value)
    return value


def collect(value: Operand, needed_by: str = "this operation") -> Operand:
    """The value with its deferred work done."""
    if type(value) is not Deferred:
        return value
    step = value.step
    if step.value is None:
        size, run = 8 * step.shape[0] * step.shape[1], current().run
        if size > run.memory:
            raise DMLError(
                f"{needed_by} needs all of a {shape_text(step.shape)} matrix at once: that is "
                f"{limits.size_text(size)}, and the memory budget is {limits.size_text(run.memory)} (see --memory)"
            )
        check_dense(step.shape)
        step.finish(_computed(step) if run.loop is None else remembered(_computed, step))
    return step.value


def _computed(step: Step) -> Dense:
    plan = _Plan([step], keep=step)
    plan.run(None, None)
    assert step.value is not None
    return step.value


def by_row(kernel: Callable[..., Dense], matrices: Sequence[AnyMatrix], width: int, *constants: Any) -> AnyMatrix:
    """`kernel(*matrices, *constants)`, where each row of the result needs only that row of the dense matrices."""
    rows = matrices[0].shape[0]
    if all(type(matrix) is np.ndarray and matrix.size < limits.LARGE_CELLS for matrix in matrices):
        return kernel(*matrices, *constants)
    aligned = (True,) * len(matrices) + (False,) * len(constants)
    return defer(Form.ROWS, kernel, (*matrices, *constants), aligned, (rows, width))


def over_rows(partial: Callable[..., Any], combine: Callable[[Any, Any], Any], *matrices: AnyMatrix) -> Any:
    """Reduce dense matrices of equal height: `partial(*blocks)` for each block of rows, then `combine` in order.

    Both functions are pure and module-level, and a partial result is no view of its blocks, which are reused.
    """
    for matrix in matrices:
        if type(matrix) is not np.ndarray or matrix.size >= limits.LARGE_CELLS:
            return remembered(_reduced, partial, combine, *matrices)
    return partial(*matrices)


def _reduced(partial: Callable[..., Any], combine: Callable[[Any, Any], Any], *matrices: AnyMatrix) -> Any:
    return _Plan([_target(matrix) for matrix in matrices]).run(partial, combine)


def blocks(matrix: AnyMatrix) -> Iterator[Dense]:
    """The matrix as dense blocks of rows, in order. Each is valid only until the next is taken."""
    plan = _Plan([_target(matrix)], keep_wanted=False)
    for start in range(0, plan.rows, plan.block_rows):
        yield plan.block(start, min(start + plan.block_rows, plan.rows))[0]


def rows_of(matrix: AnyMatrix | Step, start: int, stop: int) -> Dense:
    """Some rows of a matrix, computing no others."""
    plan = _Plan([_target(matrix)], keep_wanted=False)
    plan.block_rows = stop - start
    return plan.block(start, stop)[0]


def _target(matrix: AnyMatrix) -> Any:
    matrix = passing(matrix)
    return matrix.step if type(matrix) is Deferred else matrix


class _Task(NamedTuple):
    """A step as it stood when the plan was made; another thread may finish the step itself meanwhile."""

    step: Step
    operands: tuple[Any, ...]


def _in_order(targets: Sequence[Any]) -> Iterator[Any]:
    """The matrices and tasks behind the targets, once each, with every operand before its use."""
    seen: set[int] = set()
    pending = [(target, False) for target in reversed(targets)]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            if type(node) is not Step:
                yield node
                continue
            operands = node.operands
            if node.value is not None:
                yield _Task(node, ())
                continue
            pending.append((_Task(node, operands), True))
            pending += [(each, False) for each, cut in zip(operands[::-1], node.aligned[::-1], strict=True) if cut]


class _Instruction(NamedTuple):
    kernel: Callable[..., Any]
    form: Form
    inputs: list[int]
    output: int
    buffer: int | None
    kept: Dense | None


class _Plan:
    """A graph of steps as a straight line of instructions on numbered slots, each of which holds a block."""

    def __init__(self, targets: Sequence[Any], keep: Step | None = None, keep_wanted: bool = True) -> None:
        self.rows: int = targets[0].shape[0]
        self._constants: list[Any] = []
        self._sources: list[tuple[int, Any]] = []
        self._instructions: list[_Instruction] = []
        self._buffers: list[tuple[int, bool]] = []
        self._kept: list[tuple[Step, Dense]] = []
        self._scratch = threading.local()

        nodes = list(_in_order(targets))
        last_use: dict[int, Any] = {id(each): node for node in nodes if type(node) is _Task for each in node.operands}
        last_use.update((id(target), None) for target in targets)
        slots: dict[int, int] = {}
        by_column: dict[int, bool] = {}
        buffer_of: dict[int, int] = {}
        spare: list[int] = []
        widest_source = widest_step = 1
        for node in nodes:
            step: Any = node.step if type(node) is _Task else node
            slot = slots[id(step)] = self._slot()
            width = step.shape[1]
            if type(node) is not _Task or (not node.operands and step.value is not None):
                matrix: Any = step.value if type(node) is _Task else node
                self._sources.append((slot, matrix))
                by_column[slot] = not is_sparse(matrix) and matrix.strides[0] < matrix.strides[1]
                widest_source = max(widest_source, width)
                continue
            widest_step = max(widest_step, width)
            pairs = list(zip(node.operands, step.aligned, strict=True))
            inputs = [slots[id(each)] if cut else self._slot(each) for each, cut in pairs]
            wide_inputs = [slots[id(each)] for each, cut in pairs if cut and each.shape[1] > 1]
            follows_inputs = step.form is Form.CELLS and wide_inputs
            by_column[slot] = all(by_column[each] for each in wide_inputs) if follows_inputs else width < _NARROW
            kept = buffer = None
            if step is keep or (keep_wanted and step.wanted and fits_memory(step.shape)):
                by_column[slot] &= step.form in (Form.CELLS, Form.PRODUCT)
                kept = np.empty(step.shape, order="F" if by_column[slot] else "C")
                self._kept.append((step, kept))
            elif step.form in (Form.CELLS, Form.PRODUCT):
                buffer = buffer_of[id(step)] = self._buffer((width, by_column[slot]), spare)
            self._instructions.append(_Instruction(step.kernel, step.form, inputs, slot, buffer, kept))
            done = {id(each) for each in node.operands if last_use[id(each)] is node}
            spare += [buffer_of[each] for each in done if each in buffer_of]
        self._targets = [slots[id(target)] for target in targets]
        # A source is only read, so its block may be larger than the ones that are written and read again.
        self.block_rows = max(1, min(limits.BLOCK_CELLS // widest_step, 2 * limits.BLOCK_CELLS // widest_source))
        # BLAS repacks the right factor for every block, which only enough rows repay.
        products = [
            node.operands[1]
            for node in nodes
            if type(node) is _Task and node.step.form is Form.PRODUCT and node.operands
        ]
        if any(right.size > limits.BLOCK_CELLS for right in products):
            repaying = min(8 * max(map(len, products)), 256, 64 * limits.BLOCK_CELLS // widest_step)
            self.block_rows = max(self.block_rows, repaying // 4)

    def _slot(self, constant: Any = None) -> int:
        self._constants.append(constant)
        return len(self._constants) - 1

    def _buffer(self, layout: tuple[int, bool], spare: list[int]) -> int:
        for buffer in reversed(spare):
            if self._buffers[buffer] == layout:
                spare.remove(buffer)
                return buffer
        self._buffers.append(layout)
        return len(self._buffers) - 1

    def block(self, start: int, stop: int) -> list[Dense]:
        """The targets' rows from `start` to `stop`."""
        scratch = self._scratch.__dict__
        if "buffers" not in scratch:
            height = min(self.block_rows, self.rows)
            scratch["buffers"] = [np.empty((height, w), order="F" if f else "C") for w, f in self._buffers]
        buffers = scratch["buffers"]
        if buffers and stop - start < len(buffers[0]):
            buffers = [buffer[: stop - start] for buffer in buffers]
        slots = self._constants.copy()
        for slot, matrix in self._sources:
            dense = type(matrix) is np.ndarray
            slots[slot] = matrix[start:stop] if dense else sparse_rows(matrix, start, stop).toarray()
        for kernel, form, inputs, output, buffer, kept in self._instructions:
            operands = [slots[each] for each in inputs]
            if buffer is not None:
                kernel(*operands, out=(result := buffers[buffer]))
            elif form is Form.SOURCE or form is Form.ROWS:
                result = kernel(*operands, start, stop) if form is Form.SOURCE else kernel(*operands)
                if kept is not None:
                    kept[start:stop] = result
            else:
                assert kept is not None
                kernel(*operands, out=(result := kept[start:stop]))
            slots[output] = result
        return [slots[target] for target in self._targets]

    def run(self, partial: Callable[..., Any] | None, combine: Callable[[Any, Any], Any] | None) -> Any:
        def run_stripe(stripe: tuple[int, int]) -> Any:
            total = None
            for number in range(*stripe):
                start = number * self.block_rows
                targets = self.block(start, min(start + self.block_rows, self.rows))
                if partial is not None and combine is not None:
                    total = partial(*targets) if total is None else combine(total, partial(*targets))
            return total

        totals = in_parallel(run_stripe, split_evenly(max(1, -(-self.rows // self.block_rows)), _MAX_STRIPES))
        for step, value in self._kept:
            step.finish(value)
        return None if combine is None else reduce(combine, totals)
