"""t(X) %*% X of a joined matrix, from the remembered ones of its parts.

The training rows of a fold are the other folds stacked, and a stepwise search adds one column at a time. Each result
is a sum of the same products as the direct one, with nothing subtracted, so it is as accurate.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dmlite.runtime import limits
from dmlite.runtime.context import Run, current
from dmlite.runtime.matrices import freeze
from dmlite.runtime.values import Dense, Matrix


class _Join(NamedTuple):
    """The references are weak, so that a matrix grown in a loop does not hold its earlier selves."""

    whole: weakref.ref[Dense]
    axis: int
    parts: list[weakref.ref[Dense]]


def _joins(_: Run) -> dict[int, _Join]:
    return {}


def note_join(whole: Matrix, parts: Sequence[Any], axis: int) -> None:
    """Record that `whole` is the parts joined along this axis."""
    run = current().run
    # Side by side, only the first part is of use: the others are read from the whole.
    parts = parts[:1] if axis else parts
    useful = all(type(part) is np.ndarray and part.size >= limits.LARGE_CELLS // 8 for part in (whole, *parts))
    if useful and run.settings.optimize and parts[0].shape[1] > max(1, whole.shape[1] // 2):
        for matrix in (whole, *parts):
            freeze(matrix)
        joins, key = run.resource(_joins), id(whole)
        joins[key] = _Join(weakref.ref(whole, lambda _: joins.pop(key, None)), axis, list(map(weakref.ref, parts)))


def gram_from_parts(whole: Dense, cross_product: Callable[[Dense, Dense], Dense]) -> Dense | None:
    """t(whole) %*% whole, if it was joined from parts that still exist. `cross_product` remembers its results."""
    join = (current().run.existing(_joins) or {}).get(id(whole))
    parts = [part for reference in join.parts if (part := reference()) is not None] if join else []
    if join is None or len(parts) < len(join.parts):
        return None
    grams = [cross_product(part, part) for part in parts]
    if join.axis == 0:
        return sum(grams[1:], grams[0])
    known = len(grams[0])
    result = np.empty((whole.shape[1],) * 2)
    result[:, known:] = whole.T @ np.ascontiguousarray(whole[:, known:])
    result[known:, :known] = result[:known, known:].T
    result[:known, :known] = grams[0]
    corner = result[known:, known:]
    corner[...] = np.triu(corner) + np.triu(corner, 1).T
    return result
