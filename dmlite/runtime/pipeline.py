"""Deferring row-wise work, and getting its results: in the cache, on all cores, without holding whole matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime import limits
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form, Step, note, passing
from dmlite.runtime.matrices import check_dense
from dmlite.runtime.plans import Plan, in_order
from dmlite.runtime.reuse import remembered
from dmlite.runtime.values import Dense, Operand, Shape, shape_text

# A loop that never looks at its result would otherwise build a graph, and hold its operands, without end.
_MAX_WEIGHT = 48
_MAX_HELD_MATRICES = 6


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
    held = (vertex.matrix for vertex in in_order([step]) if type(vertex.matrix) is np.ndarray)
    return sum(matrix.size >= cells for matrix in held) > _MAX_HELD_MATRICES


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
    Plan([step], keeps=lambda each: each is step or _worth_keeping(each)).run(_nothing, _nothing)
    assert step.value is not None
    return step.value


def _nothing(*_: object) -> None:
    pass


def _worth_keeping(step: Step) -> bool:
    return step.wanted and fits_memory(step.shape)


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
    return Plan([_target(matrix) for matrix in matrices], _worth_keeping).run(partial, combine)


def blocks(matrix: AnyMatrix) -> Iterator[Dense]:
    """The matrix as dense blocks of rows, in order. Each is valid only until the next is taken."""
    return (targets[0] for targets in Plan([_target(matrix)]).blocks())


def rows_of(matrix: AnyMatrix | Step, start: int, stop: int) -> Dense:
    """Some rows of a matrix, computing no others."""
    return Plan([_target(matrix)]).block(start, stop)[0]


def _target(matrix: AnyMatrix) -> Any:
    matrix = passing(matrix)
    return matrix.step if type(matrix) is Deferred else matrix
