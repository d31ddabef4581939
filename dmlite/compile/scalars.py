"""A quick form for arithmetic on numbers and single cells.

It uses Python's own operators, which raise where DML gives Infinity or an error, and reads cells without checking
what holds them. Such expressions have no effects, so if anything is raised the general form simply runs instead.
"""

from __future__ import annotations

import ast
import math

from dmlite.compile import python as py
from dmlite.compile.expressions import (
    EXACT,
    LONGEST_RUN,
    PYTHON_ARITHMETIC,
    PYTHON_COMPARISONS,
    PYTHON_LOGIC,
    Expressions,
    as_double,
)
from dmlite.natives import all_natives
from dmlite.runtime import scalars
from dmlite.runtime.values import Kind
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression

_NUMERIC = Kind.NUMBER | Kind.BOOLEAN
# Stands in for an index below 1, which Python would count from the end.
_NOWHERE = 2**62
_PICKS = {"min": (ast.Lt, ast.GtE), "max": (ast.Gt, ast.LtE)}


class _Declined(Exception):
    pass


def _give_up() -> float:
    raise ArithmeticError


class QuickForm:
    """Tries one statement. `gains` says whether the result is any quicker than the general form."""

    def __init__(self, general: Expressions) -> None:
        self._general = general
        self._globals = general.globals
        self._facts = general.facts
        self._size = 0
        self.gains = False

    def number(self, node: Expression) -> ast.expr | None:
        if not self._facts.kind(node).only(_NUMERIC):
            return None
        try:
            value = self._value(node)
        except _Declined:
            return None
        return value if self.gains else None

    def cell_write(self, target: nodes.Index, value: Expression) -> ast.stmt | None:
        try:
            if target.columns is None and not self._facts.kind(value).only(_NUMERIC):
                return None
            cell, array = self._value(value), py.load(py.owned(target.target.name))
            return ast.Assign([ast.Subscript(array, py.pack(self._position(target)), ast.Store())], cell)
        except _Declined:
            return None

    def _value(self, node: Expression) -> ast.expr:
        """A number. A matrix stands for its only cell."""
        holding = self._general.holding
        if holding.holds(node) and self._facts.kind(node).only(_NUMERIC):
            return holding.value(node, lambda: self._computed(node))
        return self._computed(node)

    def _computed(self, node: Expression) -> ast.expr:
        kind = self._facts.kind(node)
        self._size += 1
        if self._size > 2 * LONGEST_RUN or not (kind is Kind.MATRIX or kind.only(_NUMERIC)):
            raise _Declined
        match node:
            case nodes.Literal() | nodes.Variable() | nodes.ScriptArgument(default=None) if kind is not Kind.MATRIX:
                return self._general.value(node)
            case nodes.Index():
                self.gains = True
                matrix = py.load(py.variable(node.target.name))
                return ast.Call(ast.Attribute(matrix, "item", ast.Load()), self._position(node), [])
            case nodes.Unary(operator="!"):
                return ast.UnaryOp(ast.Not(), self._value(node.operand))
            case nodes.Unary():
                return ast.UnaryOp(ast.USub(), self._operand(node.operand))
            case nodes.Binary() if node.operator != "%*%":
                return self._binary(node)
            case nodes.Call():
                return self._call(node)
        raise _Declined

    def _operand(self, node: Expression, beside: Expression | None = None) -> ast.expr:
        """A number that is no bool."""
        value, kind = self._value(node), self._facts.kind(node)
        if beside and self._is_double(beside):
            value = as_double(value)
        arithmetic = isinstance(node, nodes.Binary) and node.operator in PYTHON_ARITHMETIC
        if kind.only(Kind.NUMBER) or arithmetic or isinstance(node, nodes.Index):
            return value
        if kind not in (Kind.BOOLEAN, Kind.MATRIX):
            raise _Declined
        return self._globals.call(float, value)

    def _is_double(self, node: Expression) -> bool:
        return self._facts.kind(node) in (Kind.DOUBLE, Kind.MATRIX)

    def _truth(self, node: Expression) -> ast.expr:
        value = self._value(node)
        return value if self._facts.kind(node) is Kind.BOOLEAN else ast.Compare(value, [ast.NotEq()], [ast.Constant(0)])

    def _binary(self, node: nodes.Binary) -> ast.expr:
        operator = node.operator
        if operator in PYTHON_LOGIC:
            return ast.BinOp(self._truth(node.left), PYTHON_LOGIC[operator](), self._truth(node.right))
        left, right = self._operand(node.left, node.right), self._operand(node.right, node.left)
        if operator in PYTHON_COMPARISONS:
            return ast.Compare(left, [PYTHON_COMPARISONS[operator]()], [right])
        doubles = self._is_double(node)
        if operator in ("+", "-") or (operator == "*" and doubles):
            return ast.BinOp(left, PYTHON_ARITHMETIC[operator](), right)
        self.gains = True
        if operator == "/":
            return ast.BinOp(left, ast.Div(), right)
        if operator == "^":
            return self._globals.call(math.pow, left, right)
        if operator == "*":
            test, result = self._between(
                -scalars.INTEGER_LIMIT, ast.BinOp(left, ast.Mult(), right), scalars.INTEGER_LIMIT
            )
            return ast.IfExp(test, result, self._globals.call(_give_up))
        return self._division(operator, left, right, doubles)

    def _between(self, low: float, value: ast.expr, high: float) -> tuple[ast.expr, ast.expr]:
        """The test `low < value < high`, and an expression for the value afterwards."""
        first, again = self._twice(value)
        return ast.Compare(ast.Constant(low), [ast.Lt(), ast.Lt()], [first, ast.Constant(high)]), again

    def _twice(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        if isinstance(value, ast.Name | ast.Constant):
            return value, value
        name = self._general.temporary()
        return ast.NamedExpr(py.store(name), value), py.load(name)

    def _division(self, operator: str, left: ast.expr, right: ast.expr, doubles: bool) -> ast.expr:
        exact = scalars.remainder if operator == "%%" else scalars.quotient
        divisor = right.value if isinstance(right, ast.Constant) else None
        if not isinstance(divisor, int | float) or divisor < 1 or divisor % 1 or (doubles and operator == "%/%"):
            return self._globals.call(exact, left, right)
        # For a positive dividend Python agrees with DML, unless that lies just below a multiple of the divisor.
        test, dividend = self._between(0.0, left, float(EXACT)) if doubles else self._between(-1, left, EXACT)
        first, result = self._twice(ast.BinOp(dividend, ast.Mod() if operator == "%%" else ast.FloorDiv(), right))
        if operator == "%/%":
            whole = ast.Compare(self._globals.call(type, first), [ast.Is()], [self._globals.refer(int)])
        else:
            whole = ast.Compare(first, [ast.LtE()], [ast.Constant(divisor - 1)])
        return ast.IfExp(ast.BoolOp(ast.And(), [test, whole]), result, self._globals.call(exact, dividend, right))

    def _call(self, node: nodes.Call) -> ast.expr:
        native = self._facts.native(node)
        if native is None:
            raise _Declined
        arguments = self._facts.bindings[node].given
        if native.shape_only and isinstance(arguments[0], nodes.Variable):
            return self._general.value(node)
        self.gains = True
        if native is all_natives()["as.scalar"]:
            cell = self._operand(arguments[0]) if self._facts.kind(arguments[0]) is Kind.MATRIX else None
            return cell or self._value(arguments[0])
        if native.on_numbers is None:
            raise _Declined
        try:
            native.on_numbers(*[0.5] * len(arguments))
        except TypeError:
            raise _Declined from None
        if native is all_natives()["ifelse"]:
            # A choice hands its arguments on as they are; all else computes with them.
            test, yes, no = values = [self._value(each) for each in arguments]
            if all(isinstance(each, ast.Constant | ast.Name) for each in (yes, no)):
                return ast.IfExp(test, yes, no)
            return self._globals.call(native.on_numbers, *values)
        operands = [self._operand(each) for each in arguments]
        alike = all(map(self._is_double, arguments)) or all(
            self._facts.kind(each) is Kind.INTEGER for each in arguments
        )
        if native.name in _PICKS and alike:
            return self._pick(*_PICKS[native.name], *operands)
        return self._globals.call(native.on_numbers, *operands)

    def _pick(self, wins: type[ast.cmpop], loses: type[ast.cmpop], left: ast.expr, right: ast.expr) -> ast.expr:
        """One of two numbers, without a call. NaN neither wins nor loses."""
        (left, left_again), (right, right_again) = self._twice(left), self._twice(right)
        otherwise = ast.IfExp(ast.Compare(left_again, [loses()], [right_again]), right_again, ast.Constant(math.nan))
        return ast.IfExp(ast.Compare(left, [wins()], [right]), left_again, otherwise)

    def _position(self, node: nodes.Index) -> list[ast.expr]:
        """The row and column, from 0, of a single cell."""
        spans = [span for span in (node.rows, node.columns) if span]
        if self._facts.kind(node.target) is not Kind.MATRIX or not node.rows or any(span.last for span in spans):
            raise _Declined
        position = [self._offset(span.first) for span in spans]
        if node.columns is None:
            # v[i] is one cell only if v is a column.
            columns = py.item(ast.Attribute(py.load(py.variable(node.target.name)), "shape", ast.Load()), 1)
            one = ast.Compare(columns, [ast.Eq()], [ast.Constant(1)])
            position.append(ast.IfExp(one, ast.Constant(0), ast.Constant(_NOWHERE)))
        return position

    def _offset(self, node: Expression) -> ast.expr:
        value = self._operand(node)
        if self._facts.kind(node) is not Kind.INTEGER:
            value = self._globals.call(scalars.to_integer, value)
        match value:
            case ast.Constant(int(position)):
                return ast.Constant(position - 1 if position > 0 else _NOWHERE)
            case ast.BinOp(rest, ast.Add(), ast.Constant(1)):
                first, again = self._twice(rest)
                return ast.IfExp(ast.Compare(first, [ast.GtE()], [ast.Constant(0)]), again, ast.Constant(_NOWHERE))
        first, again = self._twice(value)
        before = ast.BinOp(again, ast.Sub(), ast.Constant(1))
        return ast.IfExp(ast.Compare(first, [ast.Gt()], [ast.Constant(0)]), before, ast.Constant(_NOWHERE))
