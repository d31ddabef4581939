"""Code that holds the values of loop invariants, each in a list that is empty until the value is first computed."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NamedTuple

from dmlite.check.facts import Facts
from dmlite.compile import python as py
from dmlite.optimize.invariants import hold, invariants
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Node


class _Loop(NamedTuple):
    invariants: set[Node]
    slots: dict[Node, str]


class Holding:
    """Follows the loops of one Python function as they are compiled. Unless `enabled`, it holds nothing."""

    def __init__(self, globals: py.Globals, facts: Facts, temporary: Callable[[], str], enabled: bool) -> None:
        self._globals, self._facts, self._temporary, self._enabled = globals, facts, temporary, enabled
        self._loops: list[_Loop] = []

    def around(self, loop: nodes.For | nodes.While, compiled: Callable[[], ast.stmt]) -> list[ast.stmt]:
        """The loop, between statements that make its slots and free them."""
        self._loops.append(_Loop(invariants(loop, self._facts) if self._enabled else set(), {}))
        code = compiled()
        slots = self._loops.pop().slots.values()
        return [*(py.assign(slot, ast.List([], ast.Load())) for slot in slots), code, *map(py.delete, slots)]

    def holds(self, node: Node) -> bool:
        return any(node in loop.invariants for loop in self._loops)

    def value(self, node: Node, compiled: Callable[[], ast.expr]) -> ast.expr:
        """A node that it `holds`, computed once for the outermost loop in which it is invariant."""
        loops = self._loops
        depth = next(depth for depth, loop in enumerate(loops) if node in loop.invariants)
        slot = loops[depth].slots.setdefault(node, self._temporary())
        # Its parts are worth holding only for loops further out.
        self._loops = loops[:depth]
        try:
            first_time = self._globals.call(hold, py.load(slot), py.at(node, compiled()))
        finally:
            self._loops = loops
        return ast.IfExp(py.load(slot), py.item(py.load(slot), 0), first_time)
