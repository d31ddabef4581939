"""Expressions that have a cheaper way to the same value."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from dmlite.check.facts import Facts
from dmlite.natives import all_natives
from dmlite.optimize import shortcuts
from dmlite.runtime.products import cross_product
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression

_LONGEST_CHAIN = 12


class Shortcut(NamedTuple):
    """Call `function` on the values of `operands` instead."""

    function: Callable[..., Any]
    operands: list[Expression]


def _is_product(node: Expression) -> bool:
    return isinstance(node, nodes.Binary) and node.operator == "%*%"


def _argument_of(name: str, node: Expression, facts: Facts) -> Expression | None:
    """The argument, if the node is a call of this native with just one."""
    if isinstance(node, nodes.Call) and len(node.arguments) == 1 and facts.native(node) is all_natives()[name]:
        return node.arguments[0].value
    return None


def transposed_factor(node: Expression, facts: Facts) -> Shortcut | None:
    """t(A) %*% B needs no transpose, and streams over the rows of both."""
    if isinstance(node, nodes.Binary) and _is_product(node) and (left := _argument_of("t", node.left, facts)):
        return Shortcut(cross_product, [left, node.right])
    return None


def chain_order(node: Expression, facts: Facts) -> Shortcut | None:
    """A %*% B %*% v is multiplied in the cheapest order for its shapes."""
    factors: list[Expression] = []
    while isinstance(node, nodes.Binary) and _is_product(node) and len(factors) < _LONGEST_CHAIN:
        factors.insert(0, node.right)
        node = node.left
    factors.insert(0, node)
    if len(factors) < 3:
        return None
    inner = [_argument_of("t", factor, facts) for factor in factors]
    operands = [plain or factor for plain, factor in zip(inner, factors, strict=True)]
    return Shortcut(partial(shortcuts.chain, tuple(each is not None for each in inner)), operands)


def part_of_product(node: Expression, facts: Facts) -> Shortcut | None:
    """The sum, trace or diagonal of A %*% B needs far less than the whole product."""
    for name, function in (
        ("sum", shortcuts.product_sum),
        ("trace", shortcuts.product_trace),
        ("diag", shortcuts.product_diagonal),
    ):
        inner = _argument_of(name, node, facts)
        if isinstance(inner, nodes.Binary) and _is_product(inner) and not shortcut(inner, facts):
            return Shortcut(function, [inner.left, inner.right])
    return None


REWRITES = (chain_order, transposed_factor, part_of_product)


def shortcut(node: Expression, facts: Facts) -> Shortcut | None:
    return next(filter(None, (rewrite(node, facts) for rewrite in REWRITES)), None)
