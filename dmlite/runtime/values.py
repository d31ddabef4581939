"""The kinds of DML value, and how Python holds them.

A scalar is exactly an `int`, `float`, `bool` or `str`, never a NumPy scalar. A matrix is a 2-D float64 `ndarray` of
any strides, a canonical float64 `csr_array`, or `Deferred` work that will give one. No operation changes its operands,
so a result may be an operand or a view of one; only indexed assignment writes, and only to what its variable owns.
"""

from __future__ import annotations

from enum import Flag
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from dmlite.errors import plural

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Scalar: TypeAlias = int | float | bool | str
Dense: TypeAlias = "np.ndarray[Any, Any]"
Sparse: TypeAlias = "csr_array"
Matrix: TypeAlias = "Dense | Sparse"
Shape: TypeAlias = tuple[int, int]
# Any DML value. It is `Deferred` only if it is too large to be worth storing.
Value: TypeAlias = Any
# Any DML value, with deferred work left undone.
Operand: TypeAlias = Any


class Kind(Flag):
    """A set of the types that a value may have."""

    NOTHING = 0
    INTEGER = 1
    DOUBLE = 2
    BOOLEAN = 4
    STRING = 8
    MATRIX = 16
    FRAME = 32
    LIST = 64
    OBJECT = 128
    NUMBER = INTEGER | DOUBLE
    SCALAR = NUMBER | BOOLEAN | STRING
    ANY = SCALAR | MATRIX | FRAME | LIST | OBJECT

    def only(self, kinds: Kind) -> bool:
        """Whether every possibility is among `kinds`."""
        return bool(self) and self in kinds

    @property
    def phrase(self) -> str:
        """The set in words, such as "a matrix or a frame"."""
        words, left = [], self
        for kind in (Kind.MATRIX, Kind.FRAME, Kind.LIST, Kind.SCALAR, Kind.NUMBER, *Kind):
            if kind in left:
                words.append(f"{'an' if kind in Kind.INTEGER | Kind.OBJECT else 'a'} {str(kind.name).lower()}")
                left &= ~kind
        return " or ".join(words)


class Opaque:
    """A Python object that DML only hands on, such as the model from a trainer written in Python."""

    kind = Kind.OBJECT

    def __init__(self, content: object) -> None:
        self.content = content


SCALAR_KINDS: dict[type, Kind] = {int: Kind.INTEGER, float: Kind.DOUBLE, bool: Kind.BOOLEAN, str: Kind.STRING}


def is_sparse(value: Value) -> bool:
    # By name, so that a script with no sparse matrix never imports SciPy.
    return type(value).__name__ == "csr_array"


def is_scalar(value: Value) -> bool:
    return type(value) in SCALAR_KINDS


def kind_of(value: Value) -> Kind:
    if type(value) is np.ndarray or is_sparse(value):
        return Kind.MATRIX
    kind = SCALAR_KINDS.get(type(value))
    return value.kind if kind is None else kind


def is_matrix(value: Value) -> bool:
    return kind_of(value) is Kind.MATRIX


def shape_text(shape: tuple[int, ...]) -> str:
    return f"{shape[0]}x{shape[1]}"


def describe(value: Value) -> str:
    """A value as an error message names it: "a 3x2 matrix", "the string 'abc'"."""
    kind = kind_of(value)
    if kind in Kind.MATRIX | Kind.FRAME:
        return f"a {shape_text(value.shape)} {str(kind.name).lower()}"
    if kind is Kind.LIST:
        return f"a list of {plural(len(value), 'entry', 'entries')}"
    if kind is Kind.OBJECT:
        return f"a Python {type(value.content).__name__}"
    if kind is Kind.STRING:
        return f"the string {value[:60] + '...' * (len(value) > 60)!r}"
    return f"the {str(kind.name).lower()} {scalar_text(value)}"


def scalar_text(value: Scalar) -> str:
    """A scalar as `print` shows it."""
    if type(value) is float:
        return double_text(value)
    if type(value) is bool:
        return "TRUE" if value else "FALSE"
    return str(value)


def double_text(number: float) -> str:
    """Java's spelling: the shortest digits, with an exponent outside 0.001 to 1e7."""
    if 1e-3 <= abs(number) < 1e7 or number == 0:
        return repr(number)
    if number - number != 0:
        return "NaN" if number != number else "Infinity" if number > 0 else "-Infinity"
    digits, exponent = np.format_float_scientific(number, trim="0").split("e")
    return f"{digits}E{int(exponent)}"
