"""Computing a cell-wise result only at the stored cells of a sparse matrix.

That is what makes `W * (U %*% t(V) - X)` affordable when the product is far too large to form.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.deferred import Deferred, Form, Step
from dmlite.runtime.matrices import dense, row_numbers
from dmlite.runtime.pipeline import collect, rows_of
from dmlite.runtime.threads import in_parallel, split_evenly
from dmlite.runtime.values import Dense, Sparse, is_sparse

# Gives an operand's values at a run of the pattern's cells.
Reader = Callable[[slice], Any]


def values_at(kernel: Callable[..., Any], operands: Sequence[Any], pattern: Sparse) -> Dense:
    """`kernel(*operands)` at each stored cell of `pattern`."""
    mask = _Mask(pattern)
    readers = [mask.reader(operand) for operand in operands]
    result = np.empty(pattern.nnz)

    def fill(run: tuple[int, int]) -> None:
        cells = slice(*run)
        kernel(*[read(cells) for read in readers], out=result[cells])

    if pattern.nnz:
        in_parallel(fill, split_evenly(pattern.nnz, -(-pattern.nnz // limits.BLOCK_CELLS)))
    return result


class _Mask:
    def __init__(self, pattern: Sparse) -> None:
        self.pattern = pattern
        self.columns = pattern.indices

    @cached_property
    def rows(self) -> Dense:
        return row_numbers(self.pattern)

    def reader(self, operand: Any) -> Reader:
        if isinstance(operand, int | float):
            return lambda _: operand
        if type(operand) is Deferred:
            operand = operand.step
        if type(operand) is Step:
            operands = operand.operands
            if operand.value is None and operand.shape == self.pattern.shape:
                return self._step_reader(operand, operands)
            operand = collect(Deferred(operand))
        if is_sparse(operand) and operand.shape == self.pattern.shape:
            return self._sparse_values(operand).__getitem__
        matrix = dense(operand)
        if matrix.shape[0] == 1:
            return (lambda _: matrix[0, 0]) if matrix.size == 1 else lambda cells: matrix[0].take(self.columns[cells])
        rows = self.rows
        if matrix.shape[1] == 1:
            return lambda cells: matrix[:, 0][rows[cells]]
        return lambda cells: matrix[rows[cells], self.columns[cells]]

    def _step_reader(self, step: Step, operands: tuple[Any, ...]) -> Reader:
        if step.form is Form.CELLS:
            readers = [self.reader(operand) for operand in operands]
            return lambda cells: step.kernel(*[read(cells) for read in readers])
        if step.form is Form.PRODUCT:
            return self._product_reader(*operands)
        return self._block_values(step).__getitem__

    def _product_reader(self, left: Any, right: Dense) -> Reader:
        by_row = np.ascontiguousarray(dense(collect(Deferred(left)) if type(left) is Step else left))
        by_column = np.ascontiguousarray(right.T)
        rows, batch = self.rows, max(1, 2 * limits.BLOCK_CELLS // max(1, by_row.shape[1]))

        def read(cells: slice) -> Dense:
            down, across = rows[cells], self.columns[cells]
            values = np.empty(len(down))
            for start in range(0, len(down), batch):
                part = slice(start, start + batch)
                np.einsum("ij,ij->i", by_row.take(down[part], 0), by_column.take(across[part], 0), out=values[part])
            return values

        return read

    def _block_values(self, step: Step) -> Dense:
        values, starts = np.empty(self.pattern.nnz), self.pattern.indptr
        height, width = step.shape
        for start, stop in split_evenly(height, height * width // (32 * limits.BLOCK_CELLS)):
            cells = slice(starts[start], starts[stop])
            values[cells] = rows_of(step, start, stop)[self.rows[cells] - start, self.columns[cells]]
        return values

    def _sparse_values(self, matrix: Sparse) -> Dense:
        pattern = self.pattern
        if matrix is pattern or (_same(matrix.indptr, pattern.indptr) and _same(matrix.indices, pattern.indices)):
            return matrix.data
        return matrix[self.rows, self.columns] if pattern.nnz else np.empty(0)


def _same(first: Dense, second: Dense) -> bool:
    return first.__array_interface__ == second.__array_interface__ or np.array_equal(first, second)
