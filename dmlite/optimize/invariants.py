"""Work on matrices that gives the same value in every iteration of a loop.

Compiled code does such work when it is first reached, and holds the value until the loop ends. So a loop that never
reaches it pays nothing, and its errors come where they would have come anyway.
"""

from __future__ import annotations

from dmlite.check.facts import Facts
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Deferred
from dmlite.runtime.matrices import bytes_of
from dmlite.runtime.values import Kind, Operand, is_scalar
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Node

# Larger values are left to row pipelines, which never form them.
_SHARE_OF_MEMORY = 1 / 128


def invariants(loop: nodes.For | nodes.While, facts: Facts) -> set[Node]:
    """The expressions whose values are worth holding, with those nested in them."""
    changing = nodes.assigned_names([loop])
    varying: set[Node] = set()
    uses_matrix: set[Node] = set()
    found: set[Node] = set()
    for node in reversed(list(nodes.walk(loop))):
        below, native = nodes.children(node), facts.native(node)
        if (
            not varying.isdisjoint(below)
            or isinstance(node, nodes.Exists)
            or (isinstance(node, nodes.Variable) and node.name in changing)
            or (isinstance(node, nodes.Call) and not (native and native.pure))
        ):
            varying.add(node)
        elif native and native.shape_only:
            continue
        elif facts.kind(node) is Kind.MATRIX or not uses_matrix.isdisjoint(below):
            uses_matrix.add(node)
            is_work = isinstance(node, nodes.Binary | nodes.Unary | nodes.Call | nodes.Index)
            if is_work and facts.kind(node).only(Kind.MATRIX | Kind.SCALAR):
                found.add(node)
    return found


def hold(slot: list[Operand], value: Operand) -> Operand:
    """The value, which is also put in the empty slot unless it is too large."""
    if is_scalar(value) or _size(value) <= _SHARE_OF_MEMORY * current().run.memory:
        slot.append(value)
    return value


def _size(matrix: AnyMatrix) -> int:
    return 8 * matrix.shape[0] * matrix.shape[1] if type(matrix) is Deferred else bytes_of(matrix)
