"""Applying a kernel cell by cell to matrices in any form, keeping sparse results sparse."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime import limits
from dmlite.runtime.absorbing import absorbed
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form, passing
from dmlite.runtime.masked import values_at
from dmlite.runtime.matrices import dense, stored, with_values
from dmlite.runtime.pipeline import collect, collect_if_fits, defer
from dmlite.runtime.values import Shape, Sparse, is_sparse, shape_text

Kernel = Callable[..., Any]

_ROWS_PROBED_FIRST = 8


def broadcast_shape(left: Shape, right: Shape, operation: str) -> Shape:
    """The right operand may be a row, a column or one cell; and a column with a row gives every pair."""
    if right[0] in (1, left[0]) and right[1] in (1, left[1]):
        return left
    if left[1] == 1 and right[0] == 1:
        return left[0], right[1]
    hint = ""
    if left[0] in (1, right[0]) and left[1] in (1, right[1]):
        hint = "; only the right operand is repeated to fit, so put the larger one first"
    elif left == right[::-1]:
        hint = "; t(...) would make them match"
    elif left[1] == right[0] and operation == "*":
        hint = "; the matrix product is %*%"
    raise DMLError(f"{operation} cannot pair a {shape_text(left)} matrix with a {shape_text(right)} matrix{hint}")


def cellwise(kernel: Kernel, *operands: AnyMatrix | float) -> AnyMatrix:
    """`kernel(*operands)` for numbers and at least one matrix, whose shapes are known to broadcast."""
    rows = columns = 1
    all_dense = True
    for operand in operands:
        if not isinstance(operand, int | float):
            rows = rows if operand.shape[0] == 1 else operand.shape[0]
            columns = columns if operand.shape[1] == 1 else operand.shape[1]
            all_dense = all_dense and type(operand) is np.ndarray
    if all_dense and rows * columns < limits.LARGE_CELLS:
        return kernel(*operands)
    shape = (rows, columns)
    ready = [_prepared(operand, shape) for operand in operands]
    if any(map(is_sparse, ready)) and (result := _sparse_result(kernel, ready, shape)) is not None:
        return result
    if rows == 1 or (rows * columns < limits.LARGE_CELLS and not any(type(each) is Deferred for each in ready)):
        return kernel(*[each if isinstance(each, int | float) else dense(collect(each)) for each in ready])
    if (product := absorbed(kernel, ready, shape)) is not None:
        return product
    aligned = tuple(not isinstance(each, int | float) and each.shape[0] == rows for each in ready)
    return defer(Form.CELLS, kernel, tuple(ready), aligned, shape)


def _prepared(operand: AnyMatrix | float, shape: Shape) -> AnyMatrix | float:
    return dense(operand) if is_sparse(operand) and operand.shape != shape else passing(operand)  # type: ignore[union-attr]


def _sparse_result(kernel: Kernel, operands: list[Any], shape: Shape) -> AnyMatrix | None:
    """The result, if it is zero wherever the sparse operands are."""
    patterns = [each for each in operands if is_sparse(each)]
    if kernel is np.multiply:
        # As in every sparse library, a zero that is not stored absorbs NaN and Infinity.
        pattern = min(patterns, key=lambda each: each.nnz)
    elif len(patterns) == 2 and kernel in (np.add, np.subtract):
        return stored(patterns[0] + patterns[1] if kernel is np.add else patterns[0] - patterns[1])
    elif _keeps_zeros(kernel, operands, shape):
        pattern, aligned = _on_one_pattern(patterns)
        operands = [aligned.pop(0) if is_sparse(each) else each for each in operands]
    else:
        return None
    return with_values(pattern, values_at(kernel, operands, pattern))


def _keeps_zeros(kernel: Kernel, operands: list[Any], shape: Shape) -> bool:
    if kernel is np.divide and is_sparse(operands[0]) and type(operands[1]) is Deferred and operands[1].shape == shape:
        # X / (W %*% H): looking for a zero in the divisor would mean computing all of it.
        return True
    probes = []
    for position, operand in enumerate(operands):
        if type(operand) is Deferred:
            if operand.shape == shape:
                return False
            operand = operands[position] = collect_if_fits(operand)
        probes.append(np.zeros((1, 1)) if is_sparse(operand) else operand)
    if any(type(probe) is Deferred for probe in probes):
        return False
    # The first rows usually settle it, at no cost in time or memory.
    first_rows = [probe[:_ROWS_PROBED_FIRST] if type(probe) is np.ndarray else probe for probe in probes]
    return not kernel(*first_rows).any() and not kernel(*probes).any()


def _on_one_pattern(matrices: list[Sparse]) -> tuple[Sparse, list[Sparse]]:
    """The cells that any of the matrices stores, and each matrix with all of those cells stored."""
    if len(matrices) == 1:
        return matrices[0], matrices
    # Each matrix marks its cells with a bit of its own, and its values are in the order of its marks.
    marks = [with_values(matrix, np.full(matrix.nnz, 1 << bit, np.int8)) for bit, matrix in enumerate(matrices)]
    union = sum(marks[1:], marks[0])
    aligned = []
    for bit, matrix in enumerate(matrices):
        values = np.zeros(union.nnz)
        values[np.flatnonzero((union.data & (1 << bit)) != 0)] = matrix.data
        aligned.append(type(union)((values, union.indices, union.indptr), shape=union.shape))
    return union, aligned
