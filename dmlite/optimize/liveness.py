"""Which variables will be read again after each statement.

That frees matrices early, tells a row pipeline which intermediate results to keep, and spares a function the work of
results that its caller ignores.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from dmlite.check.facts import Facts
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Node, Statement

Names: TypeAlias = frozenset[str]


class Liveness:
    def __init__(self, body: list[Statement], at_end: Iterable[str], facts: Facts, drop_unused: bool) -> None:
        self._facts = facts
        self._drop_unused = drop_unused
        self._exposed: dict[Node, Names] = {}
        self.after: dict[Node, Names] = {}
        # Pure assignments whose values are never read, if those may be dropped.
        self.unused: set[Node] = set()
        self._block(body, frozenset(at_end), record=True)

    def exposed(self, loop: nodes.While | nodes.For) -> Names:
        """The variables that an iteration may read before it assigns them."""
        if loop not in self._exposed:
            names = self._block(loop.body, frozenset(), record=False)
            if isinstance(loop, nodes.For):
                self._exposed[loop] = names - {loop.variable.name}
            else:
                self._exposed[loop] = names.union(self._facts.reads(loop.condition))
        return self._exposed[loop]

    def _block(self, statements: list[Statement], live: Names, record: bool) -> Names:
        for statement in reversed(statements):
            if record:
                self.after[statement] = live
            live = self._before(statement, live, record)
        return live

    def _before(self, statement: Statement, live: Names, record: bool) -> Names:
        reads = self._facts.reads
        if isinstance(statement, nodes.Assignment):
            whole = {target.name for target in statement.targets if isinstance(target, nodes.Variable)}
            parts = [target for target in statement.targets if isinstance(target, nodes.Index)]
            if (
                record
                and self._drop_unused
                and whole
                and not parts
                and not whole & live
                and self._facts.is_pure(statement)
            ):
                self.unused.add(statement)
                return live
            return (live - whole).union(reads(statement.value, *parts))
        if isinstance(statement, nodes.If):
            branches = self._block(statement.then, live, record) | self._block(statement.otherwise, live, record)
            return branches.union(reads(statement.condition))
        head = live | self.exposed(statement)
        if isinstance(statement, nodes.For) and statement.parallel:
            head = head.union(self._facts.sharing[statement].results)
        if record:
            self._block(statement.body, head, record)
        return head.union(reads(*statement.bounds)) if isinstance(statement, nodes.For) else head
