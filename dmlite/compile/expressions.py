"""Expressions as Python that is right for every value they can have."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, Protocol

from dmlite.check.facts import Binding, Facts
from dmlite.check.loader import Variants
from dmlite.check.modules import Definition
from dmlite.compile import python as py
from dmlite.compile.holding import Holding
from dmlite.natives.registry import Native
from dmlite.optimize.rewrites import shortcut
from dmlite.runtime import casts, indexing
from dmlite.runtime.calls import Scope, invoke
from dmlite.runtime.deferred import passing
from dmlite.runtime.failures import VARIABLE_PREFIX
from dmlite.runtime.lists import List
from dmlite.runtime.operators import BINARY, UNARY
from dmlite.runtime.products import product
from dmlite.runtime.values import Kind, Scalar, Value
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression

PYTHON_ARITHMETIC: dict[str, type[ast.operator]] = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div}
PYTHON_LOGIC: dict[str, type[ast.operator]] = {"&": ast.BitAnd, "|": ast.BitOr}
PYTHON_COMPARISONS: dict[str, type[ast.cmpop]] = {
    "==": ast.Eq,
    "!=": ast.NotEq,
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
}
# Python's compiler recurses on the C stack, so longer runs of operators are cut into pieces.
LONGEST_RUN = 64
# Whole numbers below this are the same as integers and as doubles.
EXACT = 2**52


class Linker(Scope, Protocol):
    """What one file's code needs from the program around it."""

    globals: py.Globals
    arguments: Mapping[str, Scalar]
    optimize: bool

    def link(self, definition: Definition, wanted: tuple[int, ...]) -> ast.expr:
        """The Python function that computes the `wanted` results, and gives None for the others."""


def as_double(number: ast.expr) -> ast.expr:
    """For a number that meets a double: Python is quicker when both operands have one type."""
    if isinstance(number, ast.Constant) and type(number.value) is int and abs(number.value) < EXACT:
        return ast.Constant(float(number.value))
    return number


def _is_set(variables: dict[str, Any], name: Value) -> bool:
    return VARIABLE_PREFIX + casts.declared(name, Kind.STRING, "the argument of exists") in variables


def _bracket_list(*entries: Value) -> List:
    return List(list(entries))


def _call_variant(scope: Scope, name: str, positional: tuple[Value, ...], named: dict[str, Value]) -> tuple[Value, ...]:
    return invoke(
        scope.function(f".builtinNS::{name}", (*positional, *named.values())[0]), positional, list(named.items())
    )


class Expressions:
    """Compiles the expressions of one function. `updated` are its variables that may change in place."""

    def __init__(self, linker: Linker, facts: Facts, updated: Collection[str], kept: Collection[str]) -> None:
        self.linker = linker
        self.globals = linker.globals
        self.facts = facts
        self.updated = updated
        self.kept = kept
        # For variables that die in the current statement, the mentions still to be compiled.
        self.dying: Counter[str] = Counter()
        self._temporaries = 0
        self.holding = Holding(self.globals, facts, self.temporary, linker.optimize)

    def temporary(self) -> str:
        self._temporaries += 1
        return f"t{self._temporaries}"

    def value(self, node: Expression) -> ast.expr:
        if self.holding.holds(node):
            return py.at(node, self.holding.value(node, partial(self._value, node)))
        return self.computed(node)

    def computed(self, node: Expression) -> ast.expr:
        """The value, computed anew each time that it is reached."""
        return py.at(node, self._value(node))

    def condition(self, node: Expression) -> ast.expr:
        value = self.value(node)
        if self.facts.kind(node).only(Kind.NUMBER | Kind.BOOLEAN):
            return value
        return py.at(node, self.globals.call(casts.condition, value))

    def _value(self, node: Expression) -> ast.expr:
        if (
            self.linker.optimize
            and isinstance(node, nodes.Binary | nodes.Call)
            and (found := shortcut(node, self.facts))
        ):
            return self.globals.call(found.function, *map(self.value, found.operands))
        match node:
            case nodes.Literal():
                return ast.Constant(node.value)
            case nodes.Variable():
                return self._variable(node)
            case nodes.Binary():
                return self._operators(node)
            case nodes.Call():
                call, is_tuple = self.call(node, (0,))
                return py.item(call, 0) if is_tuple else call
            case nodes.Index():
                changes = [py.is_none(py.owned(node.target.name), negated=True)] * (node.target.name in self.updated)
                return self.globals.call(indexing.index, self.value(node.target), *self.subscripts(node), *changes)
            case nodes.Unary():
                kind = self.facts.kind(node.operand)
                if kind.only(Kind.NUMBER) or (node.operator == "!" and kind is Kind.BOOLEAN):
                    return ast.UnaryOp(ast.USub() if node.operator == "-" else ast.Not(), self.value(node.operand))
                return self.globals.call(UNARY[node.operator], self.value(node.operand))
            case nodes.ScriptArgument():
                given = self.linker.arguments.get(node.name)
                return self.value(node.default) if given is None and node.default else ast.Constant(given)
            case nodes.Exists():
                return self.globals.call(_is_set, self.globals.call(locals), self.value(node.name))
            case nodes.Brackets():
                return self.globals.call(_bracket_list, *map(self.value, node.entries))

    def _variable(self, node: nodes.Variable) -> ast.expr:
        name = py.variable(node.name)
        if node.name in self.dying:
            self.dying[node.name] -= 1
            if not self.dying[node.name] and self.facts.kind(node) & Kind.MATRIX:
                # The last reader takes the value away, so the matrix is freed, or never formed, once it is done.
                left = self.globals.call(passing, py.load(name)) if node.name in self.kept else py.none()
                return py.item(py.pack([py.load(name), ast.NamedExpr(py.store(name), left)]), 0)
        return py.load(name)

    def subscripts(self, node: nodes.Index) -> list[ast.expr]:
        return [self._subscript(node.rows), self._subscript(node.columns)]

    def _subscript(self, span: nodes.Span | None) -> ast.expr:
        if span is None:
            return py.none()
        return py.pack([self.value(span.first), self.value(span.last)]) if span.last else self.value(span.first)

    def _operators(self, node: nodes.Binary) -> ast.expr:
        run = [node]
        while (
            isinstance(left := run[-1].left, nodes.Binary) and left.operator != "%*%" and not self.holding.holds(left)
        ):
            run.append(left)
        result, pieces = self.value(run[-1].left), []
        for count, step in enumerate(reversed(run), 1):
            result = py.at(step, self._binary(step, result, self.value(step.right)))
            if count % LONGEST_RUN == 0:
                pieces.append(ast.NamedExpr(py.store(so_far := self.temporary()), result))
                result = py.load(so_far)
        return py.item(py.pack([*pieces, result]), -1) if pieces else result

    def _binary(self, node: nodes.Binary, left: ast.expr, right: ast.expr) -> ast.expr:
        operator = node.operator
        kinds = self.facts.kind(node.left), self.facts.kind(node.right)
        both = kinds[0] | kinds[1]
        if Kind.DOUBLE in kinds and both in Kind.NUMBER:
            left, right = as_double(left), as_double(right)
        if operator in PYTHON_COMPARISONS and (both in Kind.NUMBER or both is Kind.STRING):
            return ast.Compare(left, [PYTHON_COMPARISONS[operator]()], [right])
        if operator in PYTHON_LOGIC and both is Kind.BOOLEAN:
            return ast.BinOp(left, PYTHON_LOGIC[operator](), right)
        plain = operator in ("+", "-") or (operator == "*" and Kind.DOUBLE in kinds)
        divides = operator == "/" and isinstance(right, ast.Constant) and right.value
        if (both in Kind.NUMBER and (plain or divides)) or (both is Kind.STRING and operator == "+"):
            return ast.BinOp(left, PYTHON_ARITHMETIC[operator](), right)
        return self.globals.call(product if operator == "%*%" else BINARY[operator], left, right)

    def call(self, node: nodes.Call, wanted: tuple[int, ...]) -> tuple[ast.expr, bool]:
        """The call, and whether it gives a tuple of results rather than the one."""
        binding = self.facts.bindings[node]
        callee = binding.callee
        if isinstance(callee, Variants):
            positional = py.pack([self.value(each) for each in binding.rest])
            named = ast.Dict(
                [ast.Constant(name) for name, _ in binding.named], [self.value(v) for _, v in binding.named]
            )
            return py.at(
                node, self.globals.call(partial(_call_variant, self.linker, node.name), positional, named)
            ), True
        if isinstance(callee, Native):
            result = self.native_call(callee.function, callee, binding)
        else:
            function = (
                self.linker.link(callee, wanted) if isinstance(callee, Definition) else self.globals.refer(callee.call)
            )
            result = ast.Call(function, [self.value(each) if each else py.none() for each in binding.arguments], [])
        return py.at(node, result), len(binding.results) > 1

    def native_call(self, function: Any, native: Native, binding: Binding, *first: ast.expr) -> ast.expr:
        positional, keywords, fixed = list(first), [], iter(binding.arguments)
        for parameter in native.python_parameters:
            if parameter.annotation == "Scope":
                positional.append(self.globals.refer(self.linker, "scope"))
            elif parameter.kind is parameter.VAR_POSITIONAL:
                positional += [self._converted(native, parameter, each) for each in binding.rest]
            elif parameter.kind is parameter.VAR_KEYWORD:
                values = [self._converted(native, parameter, each) for _, each in binding.named]
                keywords.append(ast.keyword(None, ast.Dict([ast.Constant(name) for name, _ in binding.named], values)))
            else:
                given = next(fixed)
                value = self._converted(native, parameter, given) if given else self._default(parameter.default)
                if parameter.kind is parameter.KEYWORD_ONLY:
                    keywords.append(ast.keyword(parameter.name, value))
                else:
                    positional.append(value)
        return ast.Call(self.globals.refer(function), positional, keywords)

    def _default(self, default: object) -> ast.expr:
        return ast.Constant(default) if isinstance(default, int | float | str | None) else self.globals.refer(default)

    def _converted(self, native: Native, parameter: Any, node: Expression) -> ast.expr:
        accepts = native.accepts(parameter)
        if self.facts.kind(node) in accepts.unchanged:
            return self.value(node)
        return py.at(
            node, ast.Call(self.globals.refer(accepts.convert, f"as_{parameter.name}"), [self.value(node)], [])
        )
