"""Joining matrices, frames, strings and lists."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives._rows import in_stripes
from dmlite.natives.registry import native
from dmlite.runtime import limits
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Deferred, Form, note
from dmlite.runtime.frames import Frame
from dmlite.runtime.grams import note_join
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import canonical, check_shape, dense, prefers_sparse, sparse
from dmlite.runtime.pipeline import collect, fits_memory, rows_of, settle
from dmlite.runtime.reuse import remembered
from dmlite.runtime.values import (
    Dense,
    Kind,
    Matrix,
    Shape,
    Value,
    describe,
    is_matrix,
    is_scalar,
    is_sparse,
    scalar_text,
)

# Small parts are recognised by their content, so remembering many of them would keep a copy of all.
_MAX_REMEMBERED_PARTS = 8


def _result_kind(kinds: Sequence[Kind]) -> Kind:
    first = kinds[0] if kinds else Kind.ANY
    kind = first & (Kind.MATRIX | Kind.FRAME | Kind.STRING)
    if Kind.LIST in first:
        kind |= Kind.LIST if len(kinds) == 2 else Kind.MATRIX | Kind.FRAME
    return kind or Kind.ANY


@native("rbind", kind=_result_kind)
def rbind(first: Value, *rest: Value) -> Value:
    """Matrices or frames one below another. Given one list it joins the entries; rbind(list, x) appends x."""
    return _bound("rbind", (first, *rest), 0)


@native("cbind", kind=_result_kind)
def cbind(first: Value, *rest: Value) -> Value:
    """Matrices or frames side by side. Given one list it joins the entries; cbind(list, x) appends x."""
    return _bound("cbind", (first, *rest), 1)


def _append_in_place(owned: bool, target: Value, *rest: Value) -> Value:
    if owned and type(target) is List and len(rest) == 1:
        target.push(rest[0])
        return target
    return _bound("append", (target, *rest), 1, shared=False)


@native("append", kind=_result_kind, in_place=_append_in_place)
def append(target: Value, *rest: Value) -> Value:
    """A list with one more entry, strings as lines of one string, or matrices or frames side by side.

    A list of one entry is appended as that entry, with its name.
    """
    return _bound("append", (target, *rest), 1)


def _bound(builtin: str, parts: Sequence[Value], axis: int, shared: bool = True) -> Value:
    """`shared` allows a result that other calls get too."""
    first = parts[0]
    if type(first) is List and len(parts) == 2:
        longer = first.copy()
        longer.push(parts[1])
        return longer
    if type(first) is str and all(map(is_scalar, parts)):
        return "\n".join(map(scalar_text, parts))
    for part in parts:
        if type(part) is not np.ndarray:
            parts = _entries(parts) if type(first) is List else parts
            if not parts:
                return np.zeros((0, 0))
            _check_kinds(builtin, parts)
            break
    shape = _joined_shape(builtin, parts, axis)
    if type(parts[0]) is Frame:
        return Frame.bind(list(parts), axis)
    if 0 < shape[0] * shape[1] < limits.LARGE_CELLS:
        return np.concatenate([part if type(part) is np.ndarray else dense(collect(part)) for part in parts], axis)
    check_shape(shape)
    if not any(type(part) is Deferred for part in parts) and (fits_memory(shape) or _is_sparse(parts, shape)):
        shared = shared and len(parts) <= _MAX_REMEMBERED_PARTS and current().run.loop is not None
        whole = remembered(_joined, shape, axis, *parts, is_fold=not axis) if shared else _joined(shape, axis, *parts)
        note_join(whole, parts, axis)
        return whole
    aligned = (axis == 1,) * len(parts)
    if axis:
        return settle(note(Form.ROWS, _side_by_side, tuple(parts), aligned, shape))
    return settle(note(Form.SOURCE, _stacked_rows, (_first_rows(parts), *parts), (False, *aligned), shape))


def _entries(parts: Sequence[Value]) -> list[Value]:
    return [settle(entry) for part in parts for entry in (part.entries if type(part) is List else [part])]


def _check_kinds(builtin: str, parts: Sequence[Value]) -> None:
    frames = type(parts[0]) is Frame
    for number, part in enumerate(parts, 1):
        if type(part) is not Frame if frames else not is_matrix(part):
            raise DMLError(
                f"{builtin} joins either matrices or frames, but part {number} is {describe(part)}; "
                f"as.{'frame' if frames else 'matrix'}(...) converts it"
            )


def _joined_shape(builtin: str, parts: Sequence[Value], axis: int) -> Shape:
    length, common = 0, parts[0].shape[1 - axis]
    for part in parts:
        shape = part.shape
        if shape[1 - axis] != common:
            raise DMLError(
                f"{builtin} needs the same number of {'rows' if axis else 'columns'} in every part, "
                f"but was given {describe(parts[0])} and {describe(part)}"
            )
        length += shape[axis]
    return (common, length) if axis else (length, common)


def _is_sparse(parts: Sequence[Any], shape: Shape) -> bool:
    if not any(map(is_sparse, parts)):
        return False
    return prefers_sparse(shape, sum(part.nnz if is_sparse(part) else int(np.count_nonzero(part)) for part in parts))


def _joined(shape: Shape, axis: int, *parts: Any) -> Matrix:
    if _is_sparse(parts, shape):
        from scipy.sparse import hstack, vstack

        return sparse(canonical((hstack if axis else vstack)([sparse(part) for part in parts], format="csr")))
    if axis and all(type(part) is np.ndarray and part.flags.f_contiguous for part in parts):
        # Columns that each lie in one piece are copied whole.
        return _joined((shape[1], shape[0]), 0, *[part.T for part in parts]).T
    result = np.empty(shape)
    first_rows = _first_rows(parts)

    def copy(start: int, stop: int) -> None:
        pieces = [_rows(part, start, stop) for part in parts] if axis else _pieces(first_rows, parts, start, stop)
        np.concatenate(pieces, axis, out=result[start:stop])

    if result.size:
        in_stripes(copy, shape)
    return result


def _first_rows(parts: Sequence[AnyMatrix]) -> tuple[int, ...]:
    return (0, *accumulate(part.shape[0] for part in parts))


def _rows(part: AnyMatrix, start: int, stop: int) -> Dense:
    return part[start:stop] if type(part) is np.ndarray else rows_of(part, start, stop)


def _pieces(first_rows: Sequence[int], parts: Sequence[AnyMatrix], start: int, stop: int) -> list[Dense]:
    """What each part gives to these rows of the parts' stack."""
    return [
        _rows(parts[k], max(start - first_rows[k], 0), min(stop, first_rows[k + 1]) - first_rows[k])
        for k in range(bisect_right(first_rows, start) - 1, bisect_left(first_rows, stop))
    ]


def _stacked_rows(first_rows: Sequence[int], *parts_and_range: Any) -> Dense:
    *parts, start, stop = parts_and_range
    pieces = _pieces(first_rows, parts, start, stop)
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _side_by_side(*blocks: Dense) -> Dense:
    return np.concatenate(blocks, 1)
