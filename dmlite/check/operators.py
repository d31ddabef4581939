"""What an operator gives, from what is known of its operands."""

from __future__ import annotations

from functools import cache

from dmlite.errors import DMLError
from dmlite.natives.registry import Known
from dmlite.runtime.cellwise import broadcast_shape
from dmlite.runtime.operators import ARITHMETIC, BINARY, COMPARISONS
from dmlite.runtime.products import product_shape
from dmlite.runtime.values import Kind, Shape, shape_text

_NUMERIC = Kind.NUMBER | Kind.BOOLEAN


def join(first: Known, second: Known) -> Known:
    """What holds of a value that may be either."""
    if first is second or not second.kind:
        return first
    if not first.kind:
        return second
    same = [a if a == b and type(a) is type(b) else None for a, b in zip(first[1:], second[1:], strict=True)]
    return Known(first.kind | second.kind, *same)  # type: ignore[arg-type]


def shape_of(known: Known) -> Shape | None:
    if known.kind is not Kind.MATRIX or known.rows is None or known.columns is None:
        return None
    return known.rows, known.columns


@cache
def binary_kind(operator: str, left: Kind, right: Kind) -> Kind:
    result = Kind.NOTHING
    for first in left:
        for second in right:
            result |= _single_kind(operator, first, second)
    return result


def _single_kind(operator: str, left: Kind, right: Kind) -> Kind:
    both = left | right
    if operator == "%*%":
        return both if both is Kind.MATRIX else Kind.NOTHING
    if left is Kind.FRAME:
        return left if operator in COMPARISONS else Kind.NOTHING
    if Kind.MATRIX in both:
        return Kind.MATRIX if both in Kind.MATRIX | _NUMERIC else Kind.NOTHING
    if both not in Kind.SCALAR:
        return Kind.NOTHING
    if Kind.STRING in both:
        return Kind.STRING if operator == "+" else Kind.BOOLEAN if operator in COMPARISONS else Kind.NOTHING
    if operator not in ARITHMETIC:
        return Kind.BOOLEAN
    return Kind.INTEGER if both is Kind.INTEGER and operator not in ("/", "^") else Kind.DOUBLE


def unary_kind(operator: str, operand: Kind) -> Kind:
    if operator == "!":
        return operand & Kind.MATRIX | (Kind.BOOLEAN if operand & _NUMERIC else Kind.NOTHING)
    return operand & (Kind.MATRIX | Kind.NUMBER) | (Kind.DOUBLE if operand & Kind.BOOLEAN else Kind.NOTHING)


def binary_result(operator: str, left: Known, right: Known) -> Known:
    """Raises a DMLError if the operands cannot be combined."""
    kind = binary_kind(operator, left.kind, right.kind)
    if not kind and left.kind and right.kind:
        joins = operator == "+" and Kind.STRING in (left.kind, right.kind)
        hint = "; toString(...) gives its text" if joins else "; * multiplies by a number" if operator == "%*%" else ""
        raise DMLError(f"{operator} cannot combine {left.kind.phrase} with {right.kind.phrase}{hint}")
    if kind is Kind.MATRIX:
        return Known(kind, *_matrix_shape(operator, left, right))
    if kind.only(Kind.NUMBER) and left.constant is not None and right.constant is not None and operator in "+-*/":
        return Known(kind, constant=BINARY[operator](left.constant, right.constant))
    return Known(kind)


def _matrix_shape(operator: str, left: Known, right: Known) -> tuple[int | None, int | None]:
    first, second = shape_of(left), shape_of(right)
    if operator == "%*%":
        return product_shape(first, second) if first and second else (left.rows, right.columns)
    if first and second:
        if broadcast_shape(first, second, operator) != first:
            raise DMLError(
                f"{operator} of a {shape_text(first)} column and a {shape_text(second)} row would pair every cell "
                f'with every other; use t(...) to match them up, or outer(..., "{operator}") if that is meant'
            )
        return first
    if left.kind.only(Kind.SCALAR) or right.kind.only(Kind.SCALAR):
        return (right.rows, right.columns) if left.kind.only(Kind.SCALAR) else (left.rows, left.columns)
    return (left.rows, left.columns if left.columns != 1 else None) if left.kind is Kind.MATRIX else (None, None)
