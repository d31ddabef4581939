"""Which values may be changed in place.

Beside each variable that is updated, compiled code keeps the value that the variable alone holds, or None. Only then
does an update write in place; otherwise it copies first. Slices of an owned value are copies, so sharing can begin
only when a statement uses the whole value, and `still_owned` looks at what that statement assigned. Deferred work and
remembered results hold a matrix out of sight, so they freeze it instead.
"""

from __future__ import annotations

from numpy import ndarray

from dmlite.runtime.deferred import Deferred
from dmlite.runtime.lists import List
from dmlite.runtime.values import Operand, is_scalar, is_sparse


def after_update(value: Operand) -> Operand:
    """What a variable owns once it has been updated."""
    return None if type(value) is Deferred or is_sparse(value) else value


def if_fresh(value: Operand) -> Operand:
    """What a variable owns after taking the result of an operation that gives none of its operands back."""
    return value if type(value) is ndarray and value.base is None else None


def still_owned(owned: Operand, assigned: Operand) -> Operand:
    if owned is None or is_scalar(assigned):
        return owned
    if type(owned) is List:
        return owned if type(assigned) is not List else None
    has_own_memory = type(assigned) is ndarray and assigned is not owned and assigned.base is None
    return owned if type(owned) is ndarray and (has_own_memory or type(assigned) is Deferred) else None
