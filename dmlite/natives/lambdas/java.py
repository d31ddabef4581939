"""Java's values and operators.

A String is a `str`, an array a `tuple`, and null is None. Java's int and long are both an `int` of 64 bits.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from dmlite.errors import DMLError
from dmlite.runtime import scalars
from dmlite.runtime.columns import cell_text

MAX_STRING = 1 << 27


class Char(int):
    """A number in arithmetic, and a letter beside a String."""


TYPE_NAMES: dict[type, str] = {
    str: "String",
    Char: "char",
    int: "int",
    float: "double",
    bool: "boolean",
    tuple: "array",
    type(None): "null",
}
NUMBERS = (int, float, Char)


def text(value: Any) -> str:
    if type(value) is tuple:
        raise DMLError('an array is not text; pick an element, as in x.split(",")[0], or use String.join')
    return "null" if value is None else chr(value) if type(value) is Char else cell_text(value)


def check_length(length: int) -> None:
    if length > MAX_STRING:
        raise DMLError(f"a string of {length} characters is past the limit of {MAX_STRING}")


def wrapped(number: int, bits: int = 64) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def truncated(number: float, bits: int = 64) -> int:
    """A cast to int or long."""
    if not isinstance(number, float):
        return wrapped(number, bits)
    half = 1 << bits - 1
    return 0 if number != number else int(max(-half, min(half - 1, number)))


def hash_code(value: Any) -> int:
    """Java's hash of a String, double or whole number."""
    if type(value) is str:
        result = 0
        for (unit,) in struct.iter_unpack(">H", value.encode("utf-16-be", "surrogatepass")):
            result = (31 * result + unit) & 0xFFFFFFFF
        return wrapped(result, 32)
    if type(value) is not float and -(2**31) <= value < 2**31:
        return int(value)
    bits = int.from_bytes(struct.pack(">d", value)) if type(value) is float else value
    return wrapped(bits ^ bits >> 32, 32)


def truth(value: Any) -> bool:
    if type(value) is not bool:
        raise DMLError(f"a condition must be a boolean, not {TYPE_NAMES[type(value)]}")
    return value


def element(array: Any, index: Any) -> Any:
    if type(array) is not tuple or type(index) not in (int, Char):
        raise _undefined("[]", array, index)
    if not 0 <= index < len(array):
        raise DMLError(f"index {index} is outside an array of length {len(array)}")
    return array[index]


def cast(target: str, value: Any) -> Any:
    if target == "String" and (value is None or type(value) is str):
        return value
    if target == "String" or type(value) not in NUMBERS:
        raise _undefined(f"({target})", value)
    if target in ("double", "float"):
        return float(value)
    return Char(truncated(value, 32) & 0xFFFF) if target == "char" else truncated(value, 32 if target == "int" else 64)


def unary(symbol: str, value: Any) -> Any:
    return not truth(value) if symbol == "!" else binary("*", -1 if symbol == "-" else 1, value)


def binary(symbol: str, left: Any, right: Any) -> Any:
    types = {type(left), type(right)}
    if symbol == "+" and str in types:
        left, right = text(left), text(right)
        check_length(len(left) + len(right))
        return left + right
    numeric = types.issubset(NUMBERS)
    if symbol in ("==", "!=") and (numeric or len(types - {type(None)}) <= 1):
        return (left == right) == (symbol == "==")
    if symbol in _BITWISE and (types == {bool} or (numeric and float not in types)):
        return _BITWISE[symbol](left, right)
    if symbol not in _ARITHMETIC or not numeric:
        raise _undefined(symbol, left, right)
    result = _ARITHMETIC[symbol](*[(float if float in types else int)(each) for each in (left, right)])
    return wrapped(result) if type(result) is int else result


def _divide(left: float, right: float) -> float:
    return scalars.quotient(left, right) if type(left) is int else scalars.divide(left, right)


def _remainder(left: float, right: float) -> float:
    if type(left) is int:
        return scalars.remainder(left, right)
    return math.fmod(left, right) if right and math.isfinite(left) else math.nan


def _undefined(symbol: str, *values: Any) -> DMLError:
    return DMLError(f"{symbol} does not apply to {' and '.join(TYPE_NAMES[type(value)] for value in values)}")


_BITWISE: dict[str, Callable[[Any, Any], Any]] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": _remainder,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
