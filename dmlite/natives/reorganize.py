"""Moving, selecting, replacing and finding cells."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives._rows import take
from dmlite.natives.construct import same_shape
from dmlite.natives.registry import native
from dmlite.runtime import limits
from dmlite.runtime.casts import declared
from dmlite.runtime.cellwise import cellwise
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form, note
from dmlite.runtime.frames import Frame
from dmlite.runtime.matrices import canonical, dense, row_numbers, stored, zeros
from dmlite.runtime.pipeline import blocks, by_row, collect, over_rows, rows_of, settle
from dmlite.runtime.reuse import remembered
from dmlite.runtime.values import Dense, Kind, Matrix, Scalar, Sparse, describe, is_sparse


def _like_target(kinds: Sequence[Kind]) -> Kind:
    """Named arguments come in any order, but only the target can be a frame."""
    if not any(Kind.FRAME in kind for kind in kinds):
        return Kind.MATRIX
    return Kind.FRAME if Kind.FRAME in kinds else Kind.MATRIX | Kind.FRAME


@native("rev", shape=same_shape)
def rev(X: Matrix) -> Matrix:
    """The rows in reverse order."""
    return X[::-1].copy("K") if isinstance(X, np.ndarray) else stored(canonical(X[::-1]))


@native("roll", shape=same_shape)
def roll(X: Matrix, shift: int) -> Matrix:
    """The rows moved down by `shift`, with the last ones coming round to the top."""
    rows = X.shape[0]
    cut = -shift % max(rows, 1)
    if isinstance(X, np.ndarray):
        return np.concatenate((X[cut:], X[:cut]))
    return take(X, np.roll(np.arange(rows), -cut), 0)


@native("removeEmpty", kind=_like_target)
def remove_empty(
    target: AnyMatrix | Frame, margin: str, select: Dense | None = None, empty_return: bool = True
) -> AnyMatrix | Frame:
    """The "rows" or "cols" that are not all zero or, given the vector `select`, those where it is not zero.

    If none is left the result is one row or column of zeros, unless empty.return=FALSE.
    """
    if margin not in ("rows", "cols"):
        raise DMLError(f"""'margin' of removeEmpty must be "rows" or "cols", but it is {describe(margin)}""")
    axis = int(margin == "cols")
    target = settle(target)
    if select is not None:
        kept = _selected(select, target, axis)
    else:
        kept = target.non_empty(axis) if type(target) is Frame else _non_empty(target, axis)
    if type(target) is Frame:
        return target.take(np.flatnonzero(kept), axis)
    rows, cols = target.shape
    count = int(np.count_nonzero(kept))
    if not count:
        return zeros((rows, int(empty_return)) if axis else (int(empty_return), cols))
    if count == len(kept):
        return target
    if type(target) is Deferred and axis:
        return settle(by_row(np.take, [target], count, np.flatnonzero(kept), 1))
    run = current().run
    # A search would hold a copy of a large matrix for each fold, where reading its rows in place costs little more.
    is_large_fold = run.loop is not None and not axis and count * cols >= limits.UNCACHED_CELLS // 2
    if type(target) is Deferred or (is_large_fold and type(target) is np.ndarray and run.settings.optimize):
        selected = note(Form.SOURCE, _rows_at, (target, _Selection(kept)), (False, False), (count, cols))
        selected.step.stays = is_large_fold
        return settle(selected)
    if rows * cols < limits.LARGE_CELLS and type(target) is np.ndarray:
        return target.compress(kept, axis)
    if run.loop is None:
        return take(target, np.flatnonzero(kept), axis)
    return remembered(_compressed, target, _Selection(kept), axis, is_fold=not axis)


def _selected(select: Dense, target: AnyMatrix | Frame, axis: int) -> Dense:
    length = target.shape[axis]
    kept = select.ravel() != 0
    if len(kept) != length and (len(kept) < length or kept[length:].any()):
        raise DMLError(
            f"'select' of removeEmpty needs one value for each {'column' if axis else 'row'} of {describe(target)}, "
            f"but it is {describe(select)}"
        )
    return kept[:length]


def _non_empty(matrix: AnyMatrix, axis: int) -> Dense:
    if is_sparse(matrix):
        found = np.zeros(matrix.shape[axis], bool)
        found[(matrix.indices if axis else row_numbers(matrix))[matrix.data != 0]] = True
        return found
    if axis:
        return over_rows(_any_in_columns, np.logical_or, matrix)
    return collect(by_row(_any_in_rows, [matrix], 1), "removeEmpty")[:, 0].astype(bool, copy=False)


def _any_in_columns(block: Dense) -> Any:
    return (block != 0).any(0)


def _any_in_rows(block: Dense) -> Any:
    # NumPy reduces short rows slowly, unless they are laid out by column.
    return np.not_equal(block, 0, order="F" if block.shape[1] < 16 else "K").any(1, keepdims=True)


class _Selection:
    """Chosen positions. Each trial of a search chooses its fold's rows anew, so equal choices are equal."""

    def __init__(self, kept: Dense) -> None:
        self._bits = np.packbits(kept).tobytes()

    def __hash__(self) -> int:
        return hash(self._bits)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Selection and self._bits == other._bits

    @cached_property
    def positions(self) -> Dense:
        return np.flatnonzero(np.unpackbits(np.frombuffer(self._bits, np.uint8)).view(bool))


def _compressed(matrix: Matrix, selection: _Selection, axis: int) -> Matrix:
    return take(matrix, selection.positions, axis)


def _rows_at(matrix: AnyMatrix, selection: _Selection, start: int, stop: int) -> Dense:
    wanted = selection.positions[start:stop]
    if len(wanted) and wanted[-1] - wanted[0] == len(wanted) - 1:
        first, end = int(wanted[0]), int(wanted[-1]) + 1
        return matrix[first:end] if type(matrix) is np.ndarray else rows_of(matrix, first, end)
    if type(matrix) is np.ndarray:
        return matrix[wanted]
    # The rows may lie too far apart to compute all those between.
    reach = max(1, limits.LARGE_CELLS // matrix.shape[1])
    pieces = [np.empty((0, matrix.shape[1]))]
    while len(wanted):
        near, wanted = np.split(wanted, [np.searchsorted(wanted, wanted[0] + reach)])
        pieces.append(rows_of(matrix, int(near[0]), int(near[-1]) + 1)[near - near[0]])
    return np.concatenate(pieces)


@native("replace", kind=_like_target, shape=same_shape)
def replace(target: AnyMatrix | Frame, pattern: Scalar, replacement: Scalar) -> AnyMatrix | Frame:
    """The target with `replacement` in each cell that equals `pattern`, which may be NaN."""
    if type(target) is Frame:
        return target.replace(pattern, replacement)
    pattern, replacement = _number(pattern, "'pattern' of replace"), _number(replacement, "'replacement' of replace")
    return cellwise(_replaced, target, pattern, replacement)


def _number(value: Scalar, what: str) -> float:
    return declared(value, Kind.DOUBLE, what) if isinstance(value, str) else float(value)


def _matches(cells: Dense, pattern: float) -> Dense:
    return cells == pattern if pattern == pattern else np.isnan(cells)


def _replaced(cells: Dense, pattern: float, replacement: float, out: Dense | None = None) -> Dense:
    found = _matches(cells, pattern)
    if out is None:
        return np.where(found, replacement, cells)
    np.copyto(out, cells)
    np.copyto(out, replacement, where=found)
    return out


@native("contains")
def contains(target: AnyMatrix, pattern: Matrix | float) -> bool:
    """Whether a cell equals the number `pattern`, or a row equals the row `pattern`. NaN matches NaN."""
    if isinstance(pattern, float):
        if not is_sparse(target):
            return any(_matches(block, pattern).any() for block in _blocks(target))
        has_gaps = target.nnz < target.shape[0] * target.shape[1]
        return bool((pattern == 0 and has_gaps) or _matches(target.data, pattern).any())
    if pattern.shape != (1, target.shape[1]):
        raise DMLError(
            f"'pattern' of contains must be a number or a row as wide as {describe(target)}, "
            f"but it is {describe(pattern)}"
        )
    row = dense(pattern)[0]
    if is_sparse(target):
        return _sparse_has_row(target, row)
    return any(_same(block, row).all(1).any() for block in _blocks(target))


def _blocks(matrix: AnyMatrix) -> Iterable[Dense]:
    # A deferred matrix that a variable holds is computed once, not again for its next use.
    matrix = settle(matrix)
    return [matrix] if type(matrix) is np.ndarray and matrix.size < limits.LARGE_CELLS else blocks(matrix)


def _same(left: Dense, right: Dense) -> Any:
    return (left == right) | ((left != left) & (right != right))


def _sparse_has_row(matrix: Sparse, row: Dense) -> bool:
    # Only a row with no wrong cell and every non-zero of the pattern reaches the full score.
    scores = np.where(_same(matrix.data, row[matrix.indices]), matrix.data != 0, -1.0)
    return bool((np.bincount(row_numbers(matrix), scores, matrix.shape[0]) == np.count_nonzero(row)).any())
