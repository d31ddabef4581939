"""Conversions between kinds of value: the explicit ones, and those that a declared type applies."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dmlite.errors import ArgumentError, DMLError
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.pipeline import collect, settle
from dmlite.runtime.scalars import INTEGER_LIMIT, to_boolean, to_double, to_integer
from dmlite.runtime.values import SCALAR_KINDS, Kind, Operand, Scalar, Value, describe, is_matrix, kind_of, scalar_text

SCALAR_CASTS: dict[Kind, Callable[[Scalar], Any]] = {
    Kind.INTEGER: to_integer,
    Kind.DOUBLE: to_double,
    Kind.BOOLEAN: to_boolean,
    Kind.STRING: scalar_text,
}


def refuse(value: Operand, kind: Kind, what: str) -> ArgumentError:
    hint = ""
    if kind.only(Kind.SCALAR) and getattr(value, "shape", None) == (1, 1):
        hint = "; as.scalar(...) gives its one value"
    elif kind is Kind.MATRIX and kind_of(value) is not Kind.OBJECT and type(value) is not str:
        hint = "; as.matrix(...) converts it"
    return ArgumentError(f"{what} must be {kind.phrase}, but it is {describe(value)}{hint}")


def declared(value: Operand, kind: Kind, what: str) -> Operand:
    """The value as a parameter or result of this type holds it. `what` names that in an error."""
    found = kind_of(value)
    if found in kind:
        return value
    if kind is Kind.INTEGER and found is Kind.DOUBLE and math.isinf(value):
        # Scripts say "no limit" that way.
        return INTEGER_LIMIT - 1 if value > 0 else 1 - INTEGER_LIMIT
    if found in Kind.SCALAR and kind in SCALAR_CASTS:
        try:
            return SCALAR_CASTS[kind](value)
        except DMLError:
            pass
    raise refuse(value, kind, what)


def declared_result(value: Operand, kind: Kind, what: str) -> Operand:
    """As `declared`, but a fraction in an Integer result is kept: SystemDS's own scripts return distances that way."""
    if kind is Kind.INTEGER and type(value) is float and value % 1 != 0:
        return value
    try:
        return declared(value, kind, what)
    except ArgumentError as error:
        raise DMLError(error.cause) from None


def condition(value: Operand) -> bool:
    if type(value) is bool:
        return value
    if type(value) in SCALAR_KINDS:
        return to_boolean(value)
    raise DMLError(refuse(value, Kind.BOOLEAN, "a condition").cause)


def as_scalar(value: Operand) -> Scalar:
    if type(value) is np.ndarray and value.size == 1:
        return value.item()
    if type(value) in SCALAR_KINDS:
        return value
    if getattr(value, "shape", None) != (1, 1):
        raise DMLError(f"exactly one value is needed, but this is {describe(value)}")
    if type(value) is List:
        return as_scalar(value.entries[0])
    return value.cell(0, 0) if type(value) is Frame else float(collect(value)[0, 0])


def as_matrix(value: Value) -> AnyMatrix:
    if type(value) is np.ndarray:
        return value
    if type(value) in SCALAR_KINDS:
        return np.array(to_double(value), ndmin=2)
    if type(value) is Frame:
        return value.to_matrix()
    if type(value) is List:
        if len(value) == 1:
            return as_matrix(value.entries[0])
        return np.array([to_double(as_scalar(entry)) for entry in value.entries]).reshape(-1, 1)
    if is_matrix(value):
        return settle(value)
    raise DMLError(f"{describe(value)} cannot be a matrix")
