"""Which outer variables a parfor changes, and whether its iterations are independent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from dmlite.check.facts import Facts, Sharing
from dmlite.check.subscripts import Access, Subscripts
from dmlite.natives.registry import Known
from dmlite.runtime.values import Kind
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Node


class Conflict(NamedTuple):
    node: Node
    cause: str


def sharing_of(loop: nodes.For, outer: Mapping[str, Known], facts: Facts) -> tuple[Sharing, Conflict | None]:
    """How the loop shares the `outer` variables, and the first dependency between its iterations, if it is checked."""
    everything = list(nodes.walk(*loop.body))
    counters = {loop.variable.name, *(node.variable.name for node in everything if isinstance(node, nodes.For))}
    writes: dict[str, list[tuple[nodes.Assignment, nodes.Variable | nodes.Index]]] = {}
    for statement in everything:
        for target in statement.targets if isinstance(statement, nodes.Assignment) else ():
            if (name := nodes.variable_of(target).name) in outer and name not in counters:
                writes.setdefault(name, []).append((statement, target))  # type: ignore[arg-type]

    subscripts = Subscripts(loop, facts)
    sharing = Sharing(
        sorted(set(facts.reads(*loop.body)) & set(outer)), [], [], sorted(counters & set(outer)), [], [], False
    )
    conflicts: list[Conflict] = []
    for name, found in writes.items():
        own = {node for statement, target in found for node in _own_mentions(statement, target)}
        whole = [each for each in facts.whole_reads(*loop.body) if each.name == name and each not in own]
        accesses = [access for access in subscripts.accesses if access.node.target.name == name]
        plain = [target for statement, target in found if isinstance(target, nodes.Variable)]
        if not plain:
            sharing.updated.append(name)
            if whole or not all(access.writes for access in accesses):
                sharing.reread.append(name)
            conflicts += [
                Conflict(each, f"this reads all of '{name}' while other iterations write it") for each in whole
            ]
            conflicts += _overlaps(name, accesses, subscripts)
        elif outer[name].kind.only(Kind.SCALAR):
            sharing.restored.append(name)
            cure = "fill a matrix by the loop variable, or add to a 1x1 matrix with +="
            conflicts.append(Conflict(plain[0], f"every iteration assigns the scalar '{name}'; {cure}"))
        elif all(statement.accumulates for statement, _ in found) and not whole and not accesses:
            sharing.summed.append(name)
        else:
            sharing.replaced.append(name)
            cure = f"assign a part, such as {name}[{loop.variable.name}, ], or only add to it with +="
            conflicts.append(Conflict(plain[0], f"every iteration assigns all of '{name}'; {cure}"))
    conflict = conflicts[0] if conflicts and loop.checked else None
    if conflict:
        conflict = Conflict(conflict.node, f"the iterations of this parfor depend on each other: {conflict.cause}")
    return sharing._replace(serial=bool(conflict or sharing.replaced)), conflict


def _own_mentions(statement: nodes.Assignment, target: Node) -> Iterator[Node]:
    yield target
    if statement.accumulates and isinstance(statement.value, nodes.Binary):
        yield statement.value.left


def _overlaps(name: str, accesses: list[Access], subscripts: Subscripts) -> Iterator[Conflict]:
    for write, other in product([access for access in accesses if access.writes], accesses):
        if not subscripts.independent(write, other):
            action = "write the same cells of" if other.writes else "read cells that another one writes in"
            cure = f"index it by '{subscripts.counter}' alone, or add check=0 if they never meet"
            yield Conflict(other.node, f"they may {action} '{name}'; {cure}")
