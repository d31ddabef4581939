"""The values that a for or parfor loop counts through."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.runtime.casts import as_scalar
from dmlite.runtime.scalars import to_integer
from dmlite.runtime.values import Operand, describe, is_matrix


def _whole(bound: Operand) -> int:
    if isinstance(bound, int | float) or (is_matrix(bound) and bound.shape == (1, 1)):
        return to_integer(as_scalar(bound))
    raise DMLError(f"a loop's bounds and step must be numbers, but one is {describe(bound)}")


def counting(start: Operand, stop: Operand, step: Operand = None) -> range:
    first = start if type(start) is int else _whole(start)
    last = stop if type(stop) is int else _whole(stop)
    stride = (1 if first <= last else -1) if step is None else _whole(step)
    if not stride:
        raise DMLError(f"a loop counts in whole numbers, so its step cannot be {describe(step)}")
    return range(first, last + (1 if stride > 0 else -1), stride)
