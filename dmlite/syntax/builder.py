"""A method for each rule of the grammar, which makes its node as soon as the parser has reduced it."""

from __future__ import annotations

import math
import re
from copy import deepcopy
from typing import Any

from lark import Token

from dmlite.errors import suggestion
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Argument, Call, Expression, Literal, Node, Statement, Variable

_MAX_DEPTH = 700
_CONSTANTS: dict[str, float | bool] = {"TRUE": True, "FALSE": False, "pi": math.pi, "NaN": math.nan, "Inf": math.inf}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", '"': '"', "'": "'", "\\": "\\"}
_LOOP_OPTIONS = "check par mode opt taskpartitioner tasksize datapartitioner resultmerge log profile".split()  # noqa: SIM905


class Malformed(Exception):
    """Text that fits the grammar but not the language."""

    def __init__(self, cause: str, node: Node) -> None:
        self.cause, self.node = cause, node


class _StrayDot(Node):
    pass


def _at(marker: Token | Node) -> tuple[int, int]:
    return marker.line or 1, marker.column or 1


def _sole_string(call: Call) -> str:
    value = call.arguments[0].value if len(call.arguments) == 1 else None
    if not (isinstance(value, Literal) and isinstance(value.value, str)):
        raise Malformed(f"{call.name} takes one path, written as a string in quotes", call)
    return value.value


def _is_setwd(statement: Any) -> bool:
    call = statement.value if isinstance(statement, nodes.Assignment) and not statement.targets else None
    return isinstance(call, Call) and call.name == "setwd" and not call.namespace


def _check_depth(roots: list[Node]) -> None:
    pending = [(root, 0.0) for root in roots]
    while pending:
        node, depth = pending.pop()
        if depth > _MAX_DEPTH:
            raise Malformed(f"this is nested more than {_MAX_DEPTH} deep, or has over {10 * _MAX_DEPTH} terms", node)
        # A run of operators is compiled piece by piece, and an argument is no level of its own.
        slight = node.left if isinstance(node, nodes.Binary) else node.value if isinstance(node, Argument) else None
        pending += [(child, depth + (0.1 if child is slight else 1)) for child in nodes.children(node)]


class Builder:
    def start(self, items: list[Any]) -> nodes.Script:
        script, folder = nodes.Script([], [], [], []), ""
        for item in items:
            if _is_setwd(item):
                folder = _sole_string(item.value)
            elif isinstance(item, nodes.Import):
                item.folder = folder
                script.imports.append(item)
            elif isinstance(item, nodes.Function):
                script.functions.append(item)
            else:
                (script.skipped if isinstance(item, _StrayDot) else script.body).append(item)
        _check_depth([*script.functions, *script.body])
        # Any statement list may hold stray dots and imports, so they are gathered from all of them.
        for node in nodes.walk(*script.functions, *script.body):
            for field in vars(node).values():
                if type(field) is list and any(isinstance(each, _StrayDot | nodes.Import) for each in field):
                    script.skipped += [each for each in field if isinstance(each, _StrayDot)]
                    script.imports += [each for each in field if isinstance(each, nodes.Import)]
                    field[:] = [each for each in field if not isinstance(each, _StrayDot | nodes.Import)]
        return script

    def function(self, items: list[Any]) -> nodes.Function:
        name, parameters, results, body = items
        if not isinstance(name, Variable):
            raise Malformed("a function needs a plain name", name)
        if name.name in ("exists", "ifdef"):
            raise Malformed(f"{name.name} is part of the language, so a function needs another name", name)
        return nodes.Function(*_at(name), name.name, parameters, results or [], body)

    def parameter(self, items: list[Any]) -> nodes.Declaration:
        type_name, element, name, default = items
        return nodes.Declaration(*_at(type_name), str(type_name), element and str(element), str(name), default)

    def statements(self, items: list[Any]) -> list[Any]:
        return items

    parameters = options = block = statements

    def braced(self, items: list[list[Statement]]) -> list[Statement]:
        return items[0]

    def assignment(self, items: list[Any]) -> nodes.Assignment:
        *targets, value = items
        for target in targets:
            if isinstance(target, Literal):
                raise Malformed("a constant cannot be assigned", target)
        return nodes.Assignment(*_at(targets[0]), targets, value)

    multiple_assignment = assignment

    def accumulation(self, items: list[Any]) -> nodes.Assignment:
        target, value = items
        statement = self.assignment([target, nodes.Binary(*_at(target), "+", deepcopy(target), value)])
        statement.accumulates = True
        return statement

    def call_statement(self, items: list[Any]) -> nodes.Assignment:
        return nodes.Assignment(*_at(items[0]), [], items[0])

    def source(self, items: list[Any]) -> nodes.Import:
        call, namespace = items
        if not isinstance(call, Call) or call.name != "source":
            raise Malformed("only source(...) is followed by 'as'", call)
        return nodes.Import(*_at(call), _sole_string(call), str(namespace))

    def stray_dot(self, items: list[Token]) -> Node:
        return _StrayDot(*_at(items[0]))

    def if_statement(self, items: list[Any]) -> nodes.If:
        keyword, condition, then, otherwise = items
        return nodes.If(*_at(keyword), condition, then, otherwise or [])

    def while_statement(self, items: list[Any]) -> nodes.While:
        keyword, condition, body = items
        return nodes.While(*_at(keyword), condition, body)

    def for_statement(self, items: list[Any]) -> nodes.For:
        keyword, name, first, last, options, body = items
        bounds = [first, last]
        if last is None:
            if not (isinstance(first, Call) and first.name == "seq" and len(first.arguments) in (2, 3)):
                raise Malformed("a loop counts through from:to or seq(from, to, step); index a vector inside it", first)
            bounds = [argument.value for argument in first.arguments]
        checked = True
        for option in options:
            if option.name not in _LOOP_OPTIONS:
                raise Malformed(f"a loop has no option '{option.name}'{suggestion(option.name, _LOOP_OPTIONS)}", option)
            if option.name == "check" and isinstance(option.value, Literal):
                checked = option.value.value not in (0, "0")
        return nodes.For(*_at(keyword), Variable(*_at(name), str(name)), bounds, body, keyword == "parfor", checked)

    def binary(self, items: list[Any]) -> nodes.Binary:
        left, operator, right = items
        return nodes.Binary(*_at(operator), str(operator), left, right)

    def unary(self, items: list[Any]) -> Expression:
        operator, operand = items
        return operand if operator == "+" else nodes.Unary(*_at(operator), str(operator), operand)

    def number(self, items: list[Token]) -> Literal:
        (text,) = items
        whole = text.isdigit() and len(text.lstrip("0")) < 20 and int(text[-20:]) < 2**63
        return Literal(*_at(text), int(text[-20:]) if whole else float(text))

    def string(self, items: list[Token]) -> Literal:
        (text,) = items
        return Literal(*_at(text), re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text[1:-1]))

    def script_argument(self, items: list[Token]) -> nodes.ScriptArgument:
        return nodes.ScriptArgument(*_at(items[0]), items[0][1:])

    def variable(self, items: list[Token]) -> Variable | Literal:
        (name,) = items
        return Literal(*_at(name), _CONSTANTS[name]) if name in _CONSTANTS else Variable(*_at(name), str(name))

    def index(self, items: list[Any]) -> nodes.Index:
        name, rows, columns = items
        return nodes.Index(*_at(name), Variable(*_at(name), str(name)), rows, columns)

    def span(self, items: list[Any]) -> nodes.Span:
        return nodes.Span(*_at(items[0]), *items)

    def call(self, items: list[Any]) -> Expression:
        first, second, *given = items
        arguments = [each if isinstance(each, Argument) else Argument(*_at(each), None, each) for each in given]
        call = Call(*_at(first), str(first) if second else None, str(second or first), arguments)
        values = [argument.value for argument in arguments]
        if not second and first == "ifdef":
            if len(values) != 2 or not isinstance(values[0], nodes.ScriptArgument):
                raise Malformed("ifdef takes an argument of the script and a default: ifdef($name, 1)", call)
            return nodes.ScriptArgument(*_at(call), values[0].name, values[1])
        if not second and first == "exists":
            if len(values) != 1:
                raise Malformed("exists takes one variable, or its name", call)
            (name,) = values
            return nodes.Exists(*_at(call), Literal(*_at(name), name.name) if isinstance(name, Variable) else name)
        return call

    def named_argument(self, items: list[Any]) -> Argument:
        name, value = items
        return Argument(*_at(name), str(name), value)

    def brackets(self, items: list[Any]) -> nodes.Brackets:
        bracket, *entries = items
        return nodes.Brackets(*_at(bracket), entries)
