"""DML's operators, for operands whose kinds are known only when they run."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from dmlite.errors import DMLError
from dmlite.runtime import kernels, limits, scalars
from dmlite.runtime.cellwise import Kernel, broadcast_shape, cellwise
from dmlite.runtime.frames import Frame
from dmlite.runtime.kernels import Indicator
from dmlite.runtime.values import Operand, describe, is_matrix, is_scalar, scalar_text

Operation = Callable[[Operand, Operand], Operand]

ARITHMETIC = ("+", "-", "*", "/", "^", "%%", "%/%")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def binary(symbol: str, kernel: Kernel, on_numbers: Callable[[Any, Any], Any]) -> Operation:
    """An operation that is `on_numbers` for two scalars and `kernel`, cell by cell, if either is a matrix."""

    def apply(left: Operand, right: Operand) -> Operand:
        # Small matrices and plain numbers come first, since there the dispatch is most of the cost.
        left_type, right_type = type(left), type(right)
        if left_type is ndarray:
            if left.size < limits.LARGE_CELLS:
                if right_type is float or (right_type is ndarray and left.shape == right.shape):
                    return kernel(left, right)
                if right_type is int:
                    return kernel(left, float(right))
                if right_type is ndarray and broadcast_shape(left.shape, right.shape, symbol) == left.shape:
                    return kernel(left, right)
        elif left_type is float or left_type is int:
            if right_type is float or right_type is int:
                return on_numbers(left, right)
            if right_type is ndarray and right.size < limits.LARGE_CELLS:
                return kernel(float(left), right)
        return _mixed(symbol, kernel, on_numbers, left, right)

    apply.__name__ = getattr(on_numbers, "__name__", "operation").strip("_")
    return apply


def _mixed(symbol: str, kernel: Kernel, on_numbers: Callable[[Any, Any], Any], left: Any, right: Any) -> Operand:
    if is_scalar(left) and is_scalar(right):
        if type(left) is not str and type(right) is not str:
            return on_numbers(float(left), float(right))
        if symbol == "+" or symbol in COMPARISONS:
            return on_numbers(scalar_text(left), scalar_text(right))
    elif symbol in COMPARISONS and type(left) is Frame:
        return left.compare(symbol, right)
    elif all(is_matrix(each) or isinstance(each, int | float) for each in (left, right)):
        if not is_scalar(left) and not is_scalar(right):
            broadcast_shape(left.shape, right.shape, symbol)
        return cellwise(kernel, *[float(each) if is_scalar(each) else each for each in (left, right)])
    raise DMLError(f"{symbol} cannot combine {describe(left)} with {describe(right)}{_hint(symbol, left, right)}")


def _hint(symbol: str, *operands: Operand) -> str:
    if str in map(type, operands):
        joins = symbol == "+" and not all(map(is_scalar, operands))
        return "; toString(...) gives its text" if joins else "; as.double(...) reads a number from a string"
    return "; as.scalar(...) or as.matrix(...) gives the value in it"


def _both(left: float, right: float) -> bool:
    return left != 0 and right != 0


def _either(left: float, right: float) -> bool:
    return left != 0 or right != 0


BINARY: dict[str, Operation] = {
    symbol: binary(symbol, kernel, on_numbers)
    for symbol, kernel, on_numbers in (
        ("+", np.add, operator.add),
        ("-", np.subtract, operator.sub),
        ("*", np.multiply, scalars.multiply),
        ("/", np.divide, scalars.divide),
        ("^", kernels.power, scalars.power),
        ("%%", kernels.remainder, scalars.remainder),
        ("%/%", kernels.quotient, scalars.quotient),
        ("==", Indicator(np.equal), operator.eq),
        ("!=", Indicator(np.not_equal), operator.ne),
        ("<", Indicator(np.less), operator.lt),
        ("<=", Indicator(np.less_equal), operator.le),
        (">", Indicator(np.greater), operator.gt),
        (">=", Indicator(np.greater_equal), operator.ge),
        ("&", Indicator(np.logical_and), _both),
        ("|", Indicator(np.logical_or), _either),
    )
}


def unary(name: str, kernel: Kernel, on_number: Callable[[Any], Any]) -> Callable[[Operand], Operand]:
    """An operation that is `on_number` for a scalar and `kernel`, cell by cell, for a matrix."""

    def apply(operand: Operand) -> Operand:
        if type(operand) is ndarray and operand.size < limits.LARGE_CELLS:
            return kernel(operand)
        if isinstance(operand, int | float):
            return on_number(float(operand) if type(operand) is bool else operand)
        if is_matrix(operand):
            return cellwise(kernel, operand)
        raise DMLError(f"{name} needs a number or a matrix, but was given {describe(operand)}{_hint(name, operand)}")

    apply.__name__ = getattr(on_number, "__name__", "operation").strip("_")
    return apply


UNARY = {"-": unary("-", np.negative, operator.neg), "!": unary("!", Indicator(np.logical_not), operator.not_)}
