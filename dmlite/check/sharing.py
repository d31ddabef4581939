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
    # SystemDS accepts the loop, so it runs in order instead of being refused.
    tolerated: bool = False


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
            conflicts += _whole_reads(name, whole)
            conflicts += _overlaps(name, accesses, subscripts)
        elif outer[name].kind.only(Kind.SCALAR):
            sharing.restored.append(name)
            cure = "fill a matrix by the loop variable, or add to a 1x1 matrix with +="
            conflicts.append(Conflict(plain[0], f"every iteration assigns the scalar '{name}'; {cure}"))
        elif len(plain) == len(found) and all(statement.accumulates for statement, _ in found):
            (sharing.replaced if whole or accesses else sharing.summed).append(name)
            conflicts += _whole_reads(name, whole)
            conflicts += [Conflict(each.node, f"this reads '{name}' while others add to it") for each in accesses]
        else:
            sharing.replaced.append(name)
            cure = f"assign a part, such as {name}[{loop.variable.name}, ], or only add to it with +="
            conflicts.append(Conflict(plain[0], f"every iteration assigns all of '{name}'; {cure}"))
    conflict = _gravest(conflicts, everything) if conflicts and loop.checked else None
    return sharing._replace(serial=bool(conflict or sharing.replaced)), conflict


def _gravest(conflicts: list[Conflict], body: list[Node]) -> Conflict:
    # SystemDS's own check overlooks what conditions and loop headers read.
    headers = [each.condition for each in body if isinstance(each, nodes.If | nodes.While)]
    headers += [bound for each in body if isinstance(each, nodes.For) for bound in each.bounds]
    overlooked = set(nodes.walk(*headers))
    node, cause, _ = min(conflicts, key=lambda conflict: conflict.node in overlooked)
    if node in overlooked:
        return Conflict(node, f"this parfor runs in order, as its iterations depend on each other: {cause}", True)
    return Conflict(node, f"the iterations of this parfor depend on each other: {cause}")


def _own_mentions(statement: nodes.Assignment, target: Node) -> Iterator[Node]:
    yield target
    if statement.accumulates and isinstance(statement.value, nodes.Binary):
        yield statement.value.left


def _whole_reads(name: str, mentions: list[nodes.Variable]) -> list[Conflict]:
    return [Conflict(each, f"this reads all of '{name}' while other iterations write it") for each in mentions]


def _overlaps(name: str, accesses: list[Access], subscripts: Subscripts) -> Iterator[Conflict]:
    for write, other in product([access for access in accesses if access.writes], accesses):
        if not subscripts.independent(write, other):
            action = "write the same cells of" if other.writes else "read cells that another one writes in"
            cure = f"index it by '{subscripts.counter}' alone, or add check=0 if they never meet"
            yield Conflict(other.node, f"they may {action} '{name}'; {cure}")
