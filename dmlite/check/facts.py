"""What checking learns about one function, or about a script's own statements."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dmlite.check.loader import Callee
from dmlite.errors import DMLError, Notice
from dmlite.natives.registry import Known, Native
from dmlite.runtime.values import Kind
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression, Node


class Binding(NamedTuple):
    """A call with its arguments matched: one for each parameter, None for a default, then any that remain."""

    callee: Callee
    arguments: list[Expression | None]
    rest: list[Expression]
    named: list[tuple[str, Expression]]
    results: tuple[Kind, ...]

    @property
    def given(self) -> list[Expression]:
        return [*filter(None, self.arguments), *self.rest, *(value for _, value in self.named)]


class Sharing(NamedTuple):
    """What a parfor does with the variables that exist before it."""

    read: list[str]
    # Written by index.
    updated: list[str]
    # Changed only by +=.
    summed: list[str]
    # Scalars whose new values stay within an iteration.
    restored: list[str]
    # Assigned whole, which only running the iterations in order can honour.
    replaced: list[str]
    # The updated variables whose cells the body also reads.
    reread: list[str]
    serial: bool

    @property
    def results(self) -> list[str]:
        return [*self.updated, *self.summed, *self.replaced]


class Facts:
    def __init__(self) -> None:
        self.known: dict[Node, Known] = {}
        self.bindings: dict[nodes.Call, Binding] = {}
        self.sharing: dict[nodes.For, Sharing] = {}
        self.variables: set[str] = set()
        # Each result's kind when the function ends.
        self.final: dict[str, Known] = {}
        self.errors: dict[Node, DMLError] = {}
        self.notices: dict[Node, Notice] = {}

    def kind(self, node: Node) -> Kind:
        known = self.known.get(node)
        return known.kind if known and known.kind else Kind.ANY

    def native(self, node: Node) -> Native | None:
        """The native builtin that this node calls, if it is such a call."""
        binding = self.bindings.get(node) if isinstance(node, nodes.Call) else None
        return binding.callee if binding and isinstance(binding.callee, Native) else None

    def is_pure(self, *roots: Node) -> bool:
        calls = (node for node in nodes.walk(*roots) if isinstance(node, nodes.Call))
        return all((native := self.native(call)) and native.pure for call in calls)

    def reads(self, *roots: Node) -> Iterator[str]:
        """The variables that these expressions read, once for each mention."""
        for node in nodes.walk(*roots):
            if isinstance(node, nodes.Variable):
                yield node.name
            elif isinstance(node, nodes.Exists):
                yield from [str(node.name.value)] if isinstance(node.name, nodes.Literal) else self.variables

    def whole_reads(self, *roots: Node) -> Iterator[nodes.Variable]:
        """The mentions of variables that use more than a slice or the shape."""
        partial: set[Node] = set()
        for node in nodes.walk(*roots):
            if isinstance(node, nodes.Index):
                partial.add(node.target)
            elif isinstance(node, nodes.Call) and (native := self.native(node)) and native.shape_only:
                partial.update(argument.value for argument in node.arguments)
            elif isinstance(node, nodes.Variable) and node not in partial:
                yield node
