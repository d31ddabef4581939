"""Letting a wide product absorb the cell-wise steps that follow it, as in `-2 * A %*% t(B) + a + b`.

Each step would be a pass over the large result, and costs almost nothing on the thin factors instead. A scale is taken
only if it is exact, and an offset becomes one more term of each cell's sum, so whole numbers stay whole.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form
from dmlite.runtime.pipeline import defer
from dmlite.runtime.reuse import remembered
from dmlite.runtime.values import Dense, Shape

# A variable may still want the plain product, so it must be cheap to compute again.
_MAX_INNER = 64
# How many times larger than each factor the result must be.
_THINNESS = 16
_EXACT_SCALES = frozenset(math.ldexp(sign, power) for sign in (1, -1) for power in range(-8, 9))


def absorbed(kernel: Callable[..., Any], operands: Sequence[Any], shape: Shape) -> AnyMatrix | None:
    """`kernel(*operands)` as a deferred product, if one of the operands is such a product and can absorb the other."""
    for position, operand in enumerate(operands):
        if type(operand) is Deferred and operand.step.form is Form.PRODUCT and operand.shape == shape:
            step, others = operand.step, [*operands[:position], *operands[position + 1 :]]
            # Another thread may finish the step, and then it has no operands.
            factors = step.operands
            if factors and _are_thin(factors[0], shape) and current().run.settings.optimize:
                changed = _changed(kernel, factors[0], factors[1], others, is_first=not position)
                return changed and defer(Form.PRODUCT, step.kernel, changed, step.aligned, shape)
    return None


def _are_thin(left: Any, shape: Shape) -> bool:
    is_small = type(left) is np.ndarray and left.size <= limits.UNCACHED_CELLS
    return is_small and left.shape[1] <= min(_MAX_INNER, min(shape) // _THINNESS)


def _changed(
    kernel: Callable[..., Any], left: Dense, right: Dense, others: list[Any], is_first: bool
) -> tuple[Dense, Dense] | None:
    """New factors. They are remembered, so that the trials of a search still recognise each other's work."""
    if kernel is np.negative:
        return left, remembered(np.negative, right)
    other = others[0] if len(others) == 1 else None
    if (
        type(other) is float
        and other in _EXACT_SCALES
        and (kernel is np.multiply or (kernel is np.divide and is_first))
    ):
        return left, remembered(kernel, right, other)
    if kernel in (np.add, np.subtract) and (type(other) is float or (type(other) is np.ndarray and 1 in other.shape)):
        column, row = (other, 1.0) if np.shape(other)[:1] == (len(left),) else (1.0, other)
        if kernel is np.subtract and is_first:
            row = -row
        elif kernel is np.subtract:
            right = remembered(np.negative, right)
        return remembered(_with_column, left, column), remembered(_with_row, right, row)
    return None


def _with_column(matrix: Dense, column: Dense | float) -> Dense:
    return np.concatenate([matrix, np.broadcast_to(column, (len(matrix), 1))], 1)


def _with_row(matrix: Dense, row: Dense | float) -> Dense:
    return np.concatenate([matrix, np.broadcast_to(row, (1, matrix.shape[1]))])
