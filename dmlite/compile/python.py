"""Short ways to build Python's `ast` nodes, and the globals that they refer to."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dmlite.errors import Source
from dmlite.runtime.failures import SOURCE_GLOBAL, VARIABLE_PREFIX
from dmlite.syntax.nodes import Node

Located = TypeVar("Located", bound=ast.expr | ast.stmt)


def variable(name: str) -> str:
    """The Python local for a DML variable."""
    return VARIABLE_PREFIX + name


def owned(name: str) -> str:
    """The local that holds the variable's value while nothing else does. See runtime/ownership.py."""
    return f"own_{name}"


def writes(name: str) -> str:
    """The local that records writes to a parfor's result in a worker, and is None elsewhere."""
    return f"writes_{name}"


def at(node: Node, python: Located) -> Located:
    python.lineno = python.end_lineno = node.line
    python.col_offset = python.end_col_offset = node.column - 1
    return python


def load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def none() -> ast.expr:
    return ast.Constant(None)


def pack(items: Sequence[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())


def unpack(names: Sequence[str], value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Tuple([store(name) for name in names], ast.Store())], value)


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([store(name)], value)


def delete(name: str) -> ast.stmt:
    return ast.Delete([ast.Name(name, ast.Del())])


def item(sequence: ast.expr, position: int) -> ast.expr:
    return ast.Subscript(sequence, ast.Constant(position), ast.Load())


def is_none(name: str, negated: bool = False) -> ast.expr:
    return ast.Compare(load(name), [ast.IsNot() if negated else ast.Is()], [none()])


def attempt(body: list[ast.stmt], failure: ast.expr, otherwise: list[ast.stmt]) -> ast.stmt:
    return ast.Try(body, [ast.ExceptHandler(failure, None, otherwise)], [], [])


class Globals:
    """The Python globals of one DML file's compiled functions."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.values: dict[str, Any] = {SOURCE_GLOBAL: source, "__builtins__": {}}
        self._names: dict[int, str] = {}

    def fresh_name(self, hint: str) -> str:
        # The closing underscore keeps these apart from locals' names.
        name = stem = re.sub(r"\W", "_", hint).strip("_").removeprefix(VARIABLE_PREFIX) + "_"
        while name in self.values or name.startswith(("own_", "writes_")):
            name = f"_{len(self.values)}_{stem}"
        return name

    def refer(self, value: object, hint: str = "") -> ast.expr:
        """An expression for this object."""
        if id(value) not in self._names:
            hint = hint or getattr(getattr(value, "func", value), "__name__", None) or type(value).__name__
            name = self._names[id(value)] = self.fresh_name(hint)
            self.values[name] = value
        return load(self._names[id(value)])

    def call(self, function: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
        return ast.Call(self.refer(function), list(arguments), [])

    def define(self, node: Node, name: str, parameters: Sequence[str], body: list[ast.stmt]) -> tuple[Any, ast.Module]:
        """Compile a function. Gives it and its tree."""
        signature = ast.arguments([], [ast.arg(each) for each in parameters], None, [], [], None, [])
        function = ast.FunctionDef(name="function", args=signature, body=body or [ast.Pass()], decorator_list=[])
        tree = ast.fix_missing_locations(ast.Module([at(node, function)], []))
        defined: dict[str, Any] = {}
        exec(compile(tree, self.source.name, "exec"), self.values, defined)
        result = defined["function"]
        result.__code__ = result.__code__.replace(co_name=name)
        function.name = name or "script"
        return result, tree
