"""Conversions and arithmetic of scalars, where DML's rules are not Python's."""

from __future__ import annotations

import math
import re

from dmlite.errors import DMLError
from dmlite.runtime.values import Scalar, describe

# Added before truncating, so that a result one rounding error short of a whole number counts as that number.
NUDGE = 2.0**-53
INTEGER_LIMIT = 2**63

INTEGER_TEXT = re.compile(r"[-+]?[0-9]{1,19}")
DOUBLE_TEXT = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|Infinity|NaN)")


def to_double(value: Scalar) -> float:
    if isinstance(value, str) and not DOUBLE_TEXT.fullmatch(value.strip()):
        raise DMLError(f"{describe(value)} is not a number")
    return float(value)


def to_integer(value: Scalar) -> int:
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str) and INTEGER_TEXT.fullmatch(value.strip()):
        return int(value)
    number = to_double(value)
    if not abs(number) <= INTEGER_LIMIT:
        raise DMLError(f"{describe(value)} cannot be an integer")
    return int(number + NUDGE if number > 0 else number - NUDGE)


def to_boolean(value: Scalar) -> bool:
    if not isinstance(value, str):
        return value != 0
    if value.strip().lower() not in ("true", "false"):
        raise DMLError(f"{describe(value)} is neither TRUE nor FALSE")
    return value.strip().lower() == "true"


def from_text(text: str) -> Scalar:
    """A script's argument, with the type that its spelling gives it."""
    if text in ("TRUE", "FALSE"):
        return text == "TRUE"
    if INTEGER_TEXT.fullmatch(text) and abs(int(text)) < INTEGER_LIMIT:
        return int(text)
    return float(text) if DOUBLE_TEXT.fullmatch(text) else text


def multiply(left: float, right: float) -> float:
    product = left * right
    if type(product) is int and not -INTEGER_LIMIT <= product < INTEGER_LIMIT:
        raise DMLError(f"{left} * {right} is too large for a 64-bit integer; make one of them a double")
    return product


def divide(left: float, right: float) -> float:
    if right:
        return left / right
    return math.copysign(math.inf, left) * math.copysign(1.0, right) if left and left == left else math.nan


def quotient(left: float, right: float) -> float:
    if type(left) is int and type(right) is int:
        if not right:
            raise DMLError(f"the integer {left} cannot be divided by the integer 0")
        return left // right if (left < 0) == (right < 0) else -(-left // right)
    exact = divide(left, right)
    return float(to_integer(exact)) if abs(exact) < 2.0**53 else exact


def remainder(left: float, right: float) -> float:
    return left - quotient(left, right) * right


def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (ValueError, OverflowError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf
