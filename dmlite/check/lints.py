"""Warnings about code that runs, but is unlikely to mean what it says."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from dmlite.check.modules import Module, expression_text
from dmlite.errors import Notice
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression


class _Edge(NamedTuple):
    """`(blocks + offset) * size`: where a block ends. `blocks` and `size` are the expressions' texts."""

    blocks: str
    offset: float
    size: str
    node: Expression


def lint(modules: Iterable[Module]) -> list[Notice]:
    """The warnings for those of these files that are the user's own."""
    return [
        notice
        for module in modules
        if not module.source.in_library
        for loop in nodes.walk(*module.script.functions, *module.script.body)
        if isinstance(loop, nodes.For)
        for notice in _overlapping_blocks(module, loop)
    ]


def script_arguments(modules: Collection[Module]) -> set[str]:
    """The names that these files read as `$name`."""
    scripts = [module.script for module in modules if "$" in module.source.text]
    everything = (node for script in scripts for node in nodes.walk(*script.functions, *script.body))
    return {node.name for node in everything if isinstance(node, nodes.ScriptArgument)}


def _overlapping_blocks(module: Module, loop: nodes.For) -> Iterator[Notice]:
    """Ranges that would be exactly one block, if their end had the loop's variable where it has the loop's bound."""
    inside = list(nodes.walk(*loop.body))
    ranges = [(node.first, node.last) for node in inside if isinstance(node, nodes.Span) and node.last]
    if not ranges:
        return
    counter, bound = loop.variable.name, expression_text(_shifted(loop.bounds[1])[0])
    named = _set_once(inside)
    for first, last in ranges:
        before, step = _shifted(named.get(expression_text(first), first))
        starts = {(edge.offset + 1, edge.size) for edge in _edges(before) if edge.blocks == counter and step == 1}
        for end in _edges(named.get(expression_text(last), last)) if starts else ():
            if end.blocks == bound != counter and (end.offset, end.size) in starts:
                meant = f"({counter} {'-' if end.offset < 0 else '+'} {abs(end.offset):g})" if end.offset else counter
                cause = (
                    f"this range's start moves with '{counter}' but its end does not, so the blocks overlap, as folds "
                    f"must not; is {meant} * {end.size} meant for {expression_text(end.node)}?"
                )
                yield Notice(cause, module.place(end.node))


def _set_once(inside: list[nodes.Node]) -> dict[str, Expression]:
    """The value of each variable that has one assignment among these nodes."""
    assignments = [node for node in inside if isinstance(node, nodes.Assignment)]
    values = [(expression_text(target), each.value) for each in assignments for target in each.targets]
    counts = Counter(name for name, _ in values)
    return {name: value for name, value in values if counts[name] == 1}


def _shifted(node: Expression) -> tuple[Expression, float]:
    """The expression as another one plus a constant."""
    match node:
        case nodes.Binary(operator="+" | "-", right=nodes.Literal(value=int() | float() as constant)):
            return node.left, constant if node.operator == "+" else -constant
        case nodes.Binary(operator="+", left=nodes.Literal(value=int() | float() as constant)):
            return node.right, constant
    return node, 0


def _edges(node: Expression) -> Iterator[_Edge]:
    """Each way to read the expression as a block's end, which `min` may cut short."""
    match node:
        case nodes.Call(namespace=None, name="min"):
            for argument in node.arguments:
                yield from _edges(argument.value)
        case nodes.Binary(operator="*"):
            for factor, size in ((node.left, node.right), (node.right, node.left)):
                blocks, offset = _shifted(factor)
                yield _Edge(expression_text(blocks), offset, expression_text(size), node)
