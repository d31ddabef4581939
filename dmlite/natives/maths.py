"""Functions that work cell by cell, on a scalar as on a matrix."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from dmlite.errors import DMLError, suggestion
from dmlite.natives._naming import about
from dmlite.natives.aggregates import largest, smallest
from dmlite.natives.registry import native
from dmlite.runtime.casts import declared
from dmlite.runtime.cellwise import Kernel, cellwise
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.kernels import Indicator
from dmlite.runtime.lists import List
from dmlite.runtime.operators import BINARY, COMPARISONS, Operation, binary, unary
from dmlite.runtime.values import Dense, Kind, Operand, Scalar, describe, is_matrix, is_scalar, shape_text


def _like_operands(scalar: Kind) -> Callable[[Sequence[Kind]], Kind]:
    """The rule that a result is a matrix if any operand is, and otherwise this kind of scalar."""

    def rule(kinds: Sequence[Kind]) -> Kind:
        matrix = Kind.MATRIX if any(kind & Kind.MATRIX for kind in kinds) else Kind.NOTHING
        return matrix if Kind.MATRIX in kinds else matrix | scalar

    return rule


def _register(
    names: str, summary: str, kernel: Kernel, quick: Callable[[Any], Any], scalar: Kind = Kind.DOUBLE
) -> None:
    def on_number(number: float) -> Scalar:
        try:
            return quick(number)
        except (ValueError, OverflowError):
            # Python raises where IEEE arithmetic gives NaN or Infinity.
            return kernel(np.array([number], np.float64)).item()

    apply = unary(names.split()[0], kernel, on_number)

    def function(x: Operand) -> AnyMatrix | Scalar:
        return apply(x)

    function.__doc__ = summary
    function.__name__ = names.split()[0].replace(".", "_")
    shape = lambda x: (x.rows, x.columns)  # noqa: E731
    native(*names.split(), kind=_like_operands(scalar), shape=shape, on_numbers=quick)(function)


def _round(cells: Dense, out: Dense | None = None) -> Dense:
    # floor(x + 0.5) would be wrong just below a half, and for odd numbers past 2^52.
    below = np.floor(cells, out=out)
    below += cells - below >= 0.5
    return below


def _round_number(number: float) -> float:
    below = math.floor(number)
    return float(below + (number - below >= 0.5))


def _sign(number: float) -> float:
    return 1.0 if number > 0 else -1.0 if number < 0 else float(number)


_register("abs", "The absolute value.", np.abs, math.fabs)
_register("sqrt", "The square root.", np.sqrt, math.sqrt)
_register("exp", "e to this power.", np.exp, math.exp)
_register("sin", "The sine, of radians.", np.sin, math.sin)
_register("cos", "The cosine, of radians.", np.cos, math.cos)
_register("tan", "The tangent, of radians.", np.tan, math.tan)
_register("asin", "The inverse sine, in radians.", np.arcsin, math.asin)
_register("acos", "The inverse cosine, in radians.", np.arccos, math.acos)
_register("atan", "The inverse tangent, in radians.", np.arctan, math.atan)
_register("sinh", "The hyperbolic sine.", np.sinh, math.sinh)
_register("cosh", "The hyperbolic cosine.", np.cosh, math.cosh)
_register("tanh", "The hyperbolic tangent.", np.tanh, math.tanh)
_register("sign", "-1, 0 or 1.", np.sign, _sign)
_register("floor", "The nearest whole number that is no greater.", np.floor, lambda x: float(math.floor(x)))
_register(
    "ceil ceiling", "The nearest whole number that is no less.", np.ceil, lambda x: math.copysign(math.ceil(x), x)
)
_register("round", "The nearest whole number. Halves go up, so -2.5 gives -2.", _round, _round_number)
_register("is.nan isNaN is.na isNA", "Whether it is NaN.", Indicator(np.isnan), math.isnan, Kind.BOOLEAN)
_register("is.infinite isInf", "Whether it is infinite.", Indicator(np.isinf), math.isinf, Kind.BOOLEAN)

_natural_log = unary("log", np.log, lambda x: math.log(x) if x > 0 else -math.inf if x == 0 else math.nan)


@native("log", kind=_like_operands(Kind.DOUBLE), on_numbers=math.log)
def log(x: AnyMatrix | float, base: AnyMatrix | float | None = None) -> AnyMatrix | float:
    """The logarithm, natural unless a base is given."""
    if base is None:
        return _natural_log(x)
    try:
        return BINARY["/"](_natural_log(x), _natural_log(base))
    except DMLError as error:
        raise about("'base' of log", error) from None


def _lesser(first: float, second: float) -> float:
    result = first if first < second or first != first else second
    return result if type(first) is type(second) else float(result)


def _greater(first: float, second: float) -> float:
    result = first if first > second or first != first else second
    return result if type(first) is type(second) else float(result)


_MINIMUM, _MAXIMUM = binary("min", np.minimum, _lesser), binary("max", np.maximum, _greater)


def _extreme_kind(kinds: Sequence[Kind]) -> Kind:
    if any(kind & Kind.LIST for kind in kinds):
        return Kind.MATRIX | Kind.NUMBER
    whole = Kind.INTEGER if all(kind & Kind.INTEGER for kind in kinds) else Kind.NOTHING
    scalar = whole if all(kind is Kind.INTEGER for kind in kinds) else whole | Kind.DOUBLE
    return scalar if len(kinds) == 1 else _like_operands(scalar)(kinds)


def _extreme(pairwise: Operation, overall: Callable[[AnyMatrix], float], x: Operand, others: Sequence[Any]) -> Operand:
    if type(x) is List and x.entries:
        x, others = x.entries[0], (*x.entries[1:], *others)
    elif not others and is_matrix(x):
        return overall(x)
    return reduce(pairwise, others or (x,), x)


@native("min", "pmin", kind=_extreme_kind, on_numbers=_lesser)
def minimum(x: Operand, *others: Operand) -> AnyMatrix | int | float:
    """The least cell of one matrix, or the least of several values, cell by cell. NaN is passed on."""
    return _extreme(_MINIMUM, smallest, x, others)


@native("max", "pmax", kind=_extreme_kind, on_numbers=_greater)
def maximum(x: Operand, *others: Operand) -> AnyMatrix | int | float:
    """The greatest cell of one matrix, or the greatest of several values, cell by cell. NaN is passed on."""
    return _extreme(_MAXIMUM, largest, x, others)


def _choose(test: Any, yes: Any, no: Any, out: Dense | None = None) -> Dense:
    chosen = np.where(test != 0, yes, no)
    if out is None:
        return chosen
    np.copyto(out, chosen)
    return out


def _choice_kind(kinds: Sequence[Kind]) -> Kind:
    test, yes, no = kinds
    return Kind.MATRIX if Kind.MATRIX in kinds else yes | no | (test & Kind.MATRIX)


@native("ifelse", kind=_choice_kind, on_numbers=lambda test, yes, no: yes if test else no)
def ifelse(test: AnyMatrix | Scalar, yes: Operand, no: Operand) -> Operand:
    """`yes` where the test is not zero, otherwise `no`. Any of the three may be a scalar."""
    operands: list[Operand] = [test, yes, no]
    shapes = [each.shape for each in operands if is_matrix(each)]
    if is_scalar(test):
        holds = declared(test, Kind.BOOLEAN, "'test' of ifelse") if type(test) is str else test
        chosen = yes if holds else no
        if not shapes or is_matrix(chosen):
            return chosen
    for operand in operands:
        if not (is_matrix(operand) or isinstance(operand, int | float)):
            raise DMLError(f"ifelse cannot put {describe(operand)} into a matrix")
    largest_shape = max(shapes, key=math.prod)
    if any(size not in (1, most) for shape in shapes for size, most in zip(shape, largest_shape, strict=True)):
        raise DMLError(f"ifelse needs matrices of one shape, but they are {' and '.join(map(shape_text, shapes))}")
    return cellwise(_choose, *[float(each) if is_scalar(each) else each for each in operands])


def _as_int32(cells: Any) -> Any:
    """As Java casts: NaN is 0, and what is out of range stops at the ends."""
    cells = np.asarray(cells)
    if not (cells.min(initial=0) >= -(2**31) and cells.max(initial=0) < 2**31):
        cells = np.clip(np.nan_to_num(cells), -(2**31), 2**31 - 1)
    return cells.astype(np.int32)


def _bits(ufunc: np.ufunc, left: Any, right: Any, out: Dense | None = None) -> Dense:
    first, second = _as_int32(left), _as_int32(right)
    if ufunc in (np.left_shift, np.right_shift):
        second = second & 31
    return np.add(ufunc(first, second), 0.0, out=out)


def _register_pair(name: str, summary: str, kernel: Kernel, scalar: Kind) -> Operation:
    cast = bool if scalar is Kind.BOOLEAN else int
    apply = binary(name, kernel, lambda left, right: cast(kernel(np.float64(left), np.float64(right))))

    def function(x: Operand, y: Operand) -> AnyMatrix | Scalar:
        return apply(x, y)

    function.__doc__, function.__name__ = summary, name
    native(name, kind=_like_operands(scalar))(function)
    return apply


_BY_SYMBOL = {
    **BINARY,
    "&&": BINARY["&"],
    "||": BINARY["|"],
    "log": log,
    "min": _MINIMUM,
    "max": _MAXIMUM,
    "xor": _register_pair(
        "xor", "Whether exactly one of the two is not zero.", Indicator(np.logical_xor), Kind.BOOLEAN
    ),
    **{
        name: _register_pair(name, f"{summary}, on 32-bit integers.", partial(_bits, ufunc), Kind.INTEGER)
        for name, summary, ufunc in (
            ("bitwAnd", "Bitwise and", np.bitwise_and),
            ("bitwOr", "Bitwise or", np.bitwise_or),
            ("bitwXor", "Bitwise exclusive or", np.bitwise_xor),
            ("bitwShiftL", "x shifted left by y bits", np.left_shift),
            ("bitwShiftR", "x shifted right by y bits", np.right_shift),
        )
    },
}


def _operation(builtin: str, symbol: str, known: Sequence[str]) -> Operation:
    if symbol not in known:
        hint = suggestion(symbol, known) or f"; it knows {' '.join(known)}"
        raise DMLError(f"{builtin} has no operator '{symbol}'{hint}")
    return _BY_SYMBOL[symbol]


@native("outer")
def outer(x: Dense, y: Dense, op: str) -> AnyMatrix:
    """An operator, such as "*" or "<", applied to every pair from the column x and the row y.

    Matrices of one shape are combined cell by cell.
    """
    if (x.shape[1] != 1 or y.shape[0] != 1) and x.shape != y.shape:
        raise DMLError(f"outer needs a column and a row, but was given {describe(x)} and {describe(y)}")
    return _operation("outer", op, list(_BY_SYMBOL))(x, y)


@native("ppred")
def ppred(x: AnyMatrix | float, y: AnyMatrix | float, op: str) -> AnyMatrix | bool:
    """A comparison given as a string: ppred(x, y, "<") is x < y."""
    compare = _operation("ppred", op, COMPARISONS)
    try:
        return compare(x, y)
    except DMLError as error:
        raise about("'x' and 'y' of ppred", error) from None
