"""Making matrices: from a value, text, a range, or the cells of another."""

from __future__ import annotations

import math

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import about, naming
from dmlite.natives.registry import Known, native
from dmlite.runtime import limits
from dmlite.runtime.casts import as_matrix
from dmlite.runtime.deferred import AnyMatrix, Form, note
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import check_dense, check_shape, from_cells, prefers_sparse, row_numbers, zeros
from dmlite.runtime.pipeline import collect, fits_memory
from dmlite.runtime.scalars import to_double
from dmlite.runtime.values import Dense, Matrix, Scalar, Shape, describe, double_text, shape_text

_DATA, _SIZES = "'data' of matrix", "'rows' and 'cols' of matrix"


def stated_shape(rows: Known, cols: Known, *_: Known) -> tuple[int | None, int | None]:
    """The shape that two arguments spell out, as far as they are constants."""
    height, width = (size if type(size) is int and size >= 0 else None for size in (rows.constant, cols.constant))
    return height, width


def same_shape(first: Known, *_: Known) -> tuple[int | None, int | None]:
    return first.rows, first.columns


@native("matrix", shape=lambda data, *sizes: stated_shape(*sizes))
def matrix(data: Matrix | List | Scalar, rows: int, cols: int, byrow: bool = True) -> AnyMatrix:
    """A matrix filled with a number, read row by row from a string of numbers, or holding another matrix's cells.

    With byrow=FALSE the other matrix is both read and filled by column.
    """
    if isinstance(data, (float, int)):
        return filled(data, (rows, cols), _SIZES)
    if rows < 0 or cols < 0 or not rows * cols:
        with naming(_SIZES):
            check_shape((rows, cols))
    if isinstance(data, str):
        # A number taken from a frame's text column fills the matrix as any other does.
        if len(data.split()) == 1 and "," not in data:
            with naming(_DATA):
                number = to_double(data)
            return matrix(number, rows, cols)
        return _parsed(data, (rows, cols))
    try:
        cells: Matrix = collect(as_matrix(data)) if isinstance(data, List) else data
    except DMLError as error:
        raise about(_DATA, error) from None
    if cells.shape[0] * cells.shape[1] != rows * cols:
        raise DMLError(f"matrix cannot reshape {describe(data)} to {rows}x{cols}: the numbers of cells differ")
    if isinstance(cells, np.ndarray):
        return cells.reshape(rows, cols) if byrow else cells.reshape((rows, cols), order="F")
    row, column = row_numbers(cells).astype(np.int64), cells.indices.astype(np.int64)
    if byrow:
        row, column = np.divmod(row * cells.shape[1] + column, cols)
    else:
        column, row = np.divmod(column * cells.shape[0] + row, rows)
    return from_cells(row, column, cells.data, (rows, cols))


def filled(value: float, shape: Shape, what: str) -> AnyMatrix:
    """`what` names the arguments that gave the shape."""
    rows, cols = shape
    if rows <= 0 or not 0 < rows * cols < limits.LARGE_CELLS:
        try:
            if value == 0:
                return zeros(shape)
            check_shape(shape)
        except DMLError as error:
            raise about(what, error) from None
        if not fits_memory(shape):
            return note(Form.SOURCE, _filled_rows, (value, cols), (False, False), shape)
    return _filled_rows(value, cols, 0, rows) if value else np.zeros(shape)


def _filled_rows(value: float, cols: int, start: int, stop: int) -> Dense:
    result = np.empty((stop - start, cols))
    result.fill(value)
    return result


def _parsed(text: str, shape: Shape) -> Dense:
    words = text.split()
    if len(words) != shape[0] * shape[1]:
        hint = "; separate them with spaces" if "," in text else ""
        raise DMLError(
            f"a {shape_text(shape)} matrix needs {plural(shape[0] * shape[1], 'number')}, "
            f"but the string 'data' has {len(words)}{hint}"
        )
    try:
        return np.array(words, dtype=np.float64).reshape(shape)
    except ValueError:
        # This way is slower, but names the word at fault.
        with naming(_DATA):
            return np.array([to_double(word) for word in words]).reshape(shape)


def _seq_shape(first: Known, last: Known, step: Known) -> tuple[int | None, int]:
    if type(first.constant) is int and type(last.constant) is int and not step.kind:
        return abs(last.constant - first.constant) + 1, 1
    return None, 1


@native("seq", shape=_seq_shape)
def seq(from_: float, to: float, incr: float = 1.0) -> AnyMatrix:
    """The column from, from + incr, ... as far as `to`. A step of 1 turns into -1 when counting down."""
    if incr == 1 and from_ > to:
        incr = -1.0
    steps = (to - from_) / incr if incr and math.isfinite(incr) else math.nan
    if not 0 <= steps < limits.MAX_SIDE:
        fault = f"is past the limit of {limits.MAX_SIDE} rows" if steps > 0 else "never reaches its end"
        raise DMLError(f"seq from {double_text(from_)} to {double_text(to)} in steps of {double_text(incr)} {fault}")
    if from_ % 1 or incr % 1:
        # Rounding must not lose the end: (0.3 - 0) / 0.1 is just under 3.
        steps += min(1e-3, 4 * math.ulp(max(abs(from_), abs(to))) / abs(incr))
    rows = int(steps) + 1
    if rows < limits.LARGE_CELLS or fits_memory((rows, 1)):
        return _seq_rows(from_, to, incr, 0, rows)
    return note(Form.SOURCE, _seq_rows, (from_, to, incr), (False,) * 3, (rows, 1))


def _seq_rows(first: float, last: float, step: float, start: int, stop: int) -> Dense:
    if step == 1 and not first % 1 and abs(first) < 2.0**52:
        return np.arange(first + start, first + stop)[:, None]
    values = np.arange(start, stop, dtype=np.float64)
    values *= step
    values += first
    if stop > start and (values[-1] - last) * step > 0:
        values[-1] = last
    return values[:, None]


@native("diag")
def diag(X: Matrix) -> Matrix:
    """The diagonal matrix of a column, or the diagonal of a square matrix as a column."""
    rows, cols = X.shape
    if cols != 1:
        if rows != cols:
            hint = "; t(...) makes a column of a row" if rows == 1 else ""
            raise DMLError(f"diag needs a column or a square matrix, but 'X' is {describe(X)}{hint}")
        return X.diagonal().copy()[:, None]
    values = (X if isinstance(X, np.ndarray) else X.toarray())[:, 0]
    if prefers_sparse((rows, rows), rows):
        positions = np.flatnonzero(values)
        return from_cells(positions, positions, values[positions], (rows, rows))
    result = np.zeros((rows, rows))
    result.ravel()[:: rows + 1] = values
    return result


@native("lower.tri", shape=same_shape)
def lower_tri(target: Matrix, diag: bool = False, values: bool = False) -> Matrix:
    """Ones below the diagonal and zeros elsewhere. `diag` includes the diagonal; `values` keeps the target's cells."""
    return _triangle(target, np.greater_equal if diag else np.greater, values)


@native("upper.tri", shape=same_shape)
def upper_tri(target: Matrix, diag: bool = False, values: bool = False) -> Matrix:
    """Ones above the diagonal and zeros elsewhere. `diag` includes the diagonal; `values` keeps the target's cells."""
    return _triangle(target, np.less_equal if diag else np.less, values)


def _triangle(target: Matrix, compare_row_with_column: np.ufunc, values: bool) -> Matrix:
    if values and not isinstance(target, np.ndarray):
        row = row_numbers(target)
        kept = compare_row_with_column(row, target.indices)
        return from_cells(row[kept], target.indices[kept], target.data[kept], target.shape)
    check_dense(target.shape)
    rows, cols = target.shape
    kept = compare_row_with_column(np.arange(rows, dtype=np.int32)[:, None], np.arange(cols, dtype=np.int32))
    return np.where(kept, target, 0.0) if values else kept.astype(np.float64)
