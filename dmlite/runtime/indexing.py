"""Reading and writing parts of matrices, frames and lists.

A subscript is None for everything, one scalar, or a pair of scalars for a range.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from dmlite.errors import DMLError, plural
from dmlite.runtime import limits
from dmlite.runtime.casts import as_matrix
from dmlite.runtime.context import current
from dmlite.runtime.deferred import Deferred, Form, Step, note
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import dense, row_numbers, sparse, sparse_rows, stored
from dmlite.runtime.pipeline import collect, collect_if_fits, rows_of, settle
from dmlite.runtime.scalars import to_double, to_integer
from dmlite.runtime.threads import in_parallel, split_evenly
from dmlite.runtime.values import (
    Dense,
    Matrix,
    Operand,
    Sparse,
    Value,
    describe,
    is_matrix,
    is_scalar,
    is_sparse,
    shape_text,
)

Subscript = Any


def _span(subscript: Subscript, target: Value, axis: int) -> slice:
    size = target.shape[axis]
    if type(subscript) is int and 0 < subscript <= size:
        return slice(subscript - 1, subscript)
    if subscript is None:
        return slice(0, size)
    if type(subscript) is tuple:
        first, last = _position(subscript[0], target), _position(subscript[1], target)
    else:
        first = last = _position(subscript, target)
    if 0 < first <= last <= size:
        return slice(first - 1, last)
    noun = "entry" if type(target) is List and not axis else ("row", "column")[axis]
    asked = f"{noun} {first}" if first == last else f"the {noun} range {first}:{last}"
    if first < 1:
        habit = ", and a negative one neither counts from the end nor leaves anything out" * (first < 0)
        raise DMLError(f"{asked} does not exist: indices start at 1{habit}")
    if last < first:
        raise DMLError(f"{asked} runs backwards")
    raise DMLError(f"{asked} is outside {describe(target)}")


def _position(subscript: Operand, target: Value) -> int:
    if type(subscript) is int:
        return subscript
    if type(subscript) is str and type(target) is List:
        return target.position(subscript) + 1
    if isinstance(subscript, int | float):
        return to_integer(subscript)
    if is_matrix(subscript) and subscript.shape == (1, 1):
        return to_integer(float(collect(subscript)[0, 0]))
    hint = "; removeEmpty(..., select=...) picks rows by a vector" if is_matrix(subscript) else ""
    if type(subscript) is str:
        hint = "; only lists are indexed by name, so give the column's number"
    raise DMLError(f"an index must be one number, but it is {describe(subscript)}{hint}")


def region(target: Operand, rows: Subscript, columns: Subscript) -> tuple[slice, slice]:
    try:
        return _span(rows, target, 0), _span(columns, target, 1)
    except AttributeError:
        raise DMLError(f"only a matrix, a frame or a list can be indexed, and this is {describe(target)}") from None


def index(target: Operand, rows: Subscript, columns: Subscript, changes: bool = False) -> Operand:
    """target[rows, columns]. If the target `changes` in place, the result is no view of it."""
    if type(target) is List and type(rows) is int and columns is None and 0 < rows <= len(target.entries):
        return target.slice(rows - 1, rows)
    down, across = region(target, rows, columns)
    if type(target) is Deferred and type(target := collect_if_fits(target)) is Deferred:
        shape = (down.stop - down.start, across.stop - across.start)
        operands = (target, down.start, across.start, across.stop)
        return settle(note(Form.SOURCE, _streamed_part, operands, (False,) * 4, shape))
    if type(target) is ndarray:
        return target[down, across].copy() if changes else target[down, across]
    if type(target) is List:
        return target.slice(down.start, down.stop)
    if type(target) is Frame:
        return target.slice(down, across).copy() if changes else target.slice(down, across)
    part = sparse_rows(target, down.start, down.stop)
    return stored(part) if columns is None else _sparse_columns(part, across)


def _sparse_columns(matrix: Sparse, across: slice) -> Matrix:
    rows, width = matrix.shape[0], across.stop - across.start
    if rows * width > matrix.nnz or matrix.nnz < limits.SPARSE_CELLS:
        return stored(matrix[:, across])
    # Dense, they take less room than their source, and SciPy's copies of a few rows stay in the cache.
    result = np.empty((rows, width))

    def fill(run: tuple[int, int]) -> None:
        sparse_rows(matrix, *run)[:, across].toarray(out=result[slice(*run)])

    in_parallel(fill, split_evenly(rows, matrix.nnz // (2 * limits.LARGE_CELLS)))
    return result


def _streamed_part(source: Step | Dense, first_row: int, left: int, right: int, start: int, stop: int) -> Dense:
    result = np.empty((stop - start, right - left))
    # The source may be much wider than the part, so it is read in blocks of its own size.
    height = max(1, 8 * limits.BLOCK_CELLS // source.shape[1])
    for row in range(start, stop, height):
        end = min(row + height, stop)
        result[row - start : end - start] = rows_of(source, first_row + row, first_row + end)[:, left:right]
    return result


def checked_write(target: Operand, rows: Subscript, columns: Subscript, value: Operand) -> tuple[slice, slice, Value]:
    """The region and the value of an indexed assignment, once they are known to fit."""
    down, across = region(target, rows, columns)
    shape = (down.stop - down.start, across.stop - across.start)
    if type(target) is List:
        count = len(value) if type(value) is List else 1
        if count != shape[0]:
            hint = "; list(...) around it makes it one entry" if shape[0] == 1 else ""
            raise DMLError(f"cannot put {describe(value)} in the place of {plural(shape[0], 'entry', 'entries')}{hint}")
        return down, across, settle(value)
    if type(target) is not Frame:
        if isinstance(value, int | float | str):
            value = to_double(value)
        elif type(value) is Frame or (type(value) is List and len(value) == 1):
            value = as_matrix(value)
    if ((1, 1) if is_scalar(value) else getattr(value, "shape", None)) != shape or type(value) is List:
        hint = f"; matrix(value, {shape[0]}, {shape[1]}) repeats a number" if is_scalar(value) else ""
        raise DMLError(f"cannot assign {describe(value)} to a {shape_text(shape)} part of {describe(target)}{hint}")
    return down, across, collect(value, "indexed assignment")


def write(target: Operand, owned: bool, down: slice, across: slice, value: Value) -> Value:
    """The target after a checked write. It is changed in place only if `owned`, and the result is always owned."""
    if type(target) is List:
        target = target if owned else target.copy()
        target.entries[down] = value.entries if type(value) is List else [value]
        return target
    if type(target) is Frame:
        target = target if owned else target.copy()
        target.assign(down, across, value)
        return target
    if is_sparse(target):
        # Each write to CSR storage moves all of it, so a matrix that is being filled in goes dense if it can.
        if 8 * target.shape[0] * target.shape[1] > min(current().run.memory // 16, 1 << 29):
            return _sparse_write(target, down, across, np.array(value, ndmin=2) if is_scalar(value) else value)
        target = target.toarray()
    elif not owned or not target.flags.writeable:
        target = np.array(collect(target, "indexed assignment"), order="C")
    target[down, across] = value if type(value) is float else dense(value)
    return target


def _sparse_write(target: Sparse, down: slice, across: slice, value: Matrix) -> Sparse:
    old, new = sparse_rows(target, down.start, down.stop), sparse(value)
    kept = (old.indices < across.start) | (old.indices >= across.stop)
    rows = np.concatenate([row_numbers(old)[kept], row_numbers(new)])
    columns = np.concatenate([old.indices[kept], new.indices + across.start])
    band = type(target)((np.concatenate([old.data[kept], new.data]), (rows, columns)), shape=old.shape)
    starts = target.indptr.astype(np.int64)
    first, last = starts[down.start], starts[down.stop]
    starts[down.stop + 1 :] += band.nnz - old.nnz
    starts[down.start : down.stop + 1] = first + band.indptr
    data = np.concatenate([target.data[:first], band.data, target.data[last:]])
    indices = np.concatenate([target.indices[:first], band.indices, target.indices[last:]])
    return sparse(type(target)((data, indices, starts), shape=target.shape))


def assign(target: Operand, owned: bool, rows: Subscript, columns: Subscript, value: Operand) -> Value:
    """target[rows, columns] = value"""
    if type(target) is List and type(value) is not List and columns is None and type(rows) is str:
        target = target if owned else target.copy()
        target.entries[target.position(rows)] = settle(value)
        return target
    return write(target, owned, *checked_write(target, rows, columns, value))
