"""Proving that different iterations of a loop index different cells.

A subscript is read as a polynomial in the loop's counter and in values that the loop does not change.
"""

from __future__ import annotations

from collections import Counter
from math import gcd
from typing import NamedTuple, TypeAlias

from dmlite.check.facts import Facts
from dmlite.check.modules import expression_text
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression, Node, Statement

# Whole coefficients by the sorted symbols of their term.
Polynomial: TypeAlias = dict[tuple[str, ...], int]
# The least and greatest value that something takes within one iteration.
Interval: TypeAlias = tuple[Polynomial, Polynomial]

_MAX_TERMS = 32


def _sum(first: Polynomial, second: Polynomial, factor: int = 1) -> Polynomial:
    terms = {term: first.get(term, 0) + factor * second.get(term, 0) for term in first.keys() | second.keys()}
    return {term: coefficient for term, coefficient in terms.items() if coefficient}


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for term, coefficient in first.items():
        total = _sum(total, {tuple(sorted(term + other)): each for other, each in second.items()}, coefficient)
    return total


def _number(polynomial: Polynomial) -> int | None:
    return None if polynomial.keys() - {()} else polynomial.get((), 0)


def _positive(polynomial: Polynomial) -> bool:
    return (_number(polynomial) or 0) > 0


class Access(NamedTuple):
    node: nodes.Index
    writes: bool
    intervals: tuple[Interval | None, Interval | None]


class Subscripts:
    """Every indexing in one loop's body."""

    def __init__(self, loop: nodes.For, facts: Facts) -> None:
        self.counter = loop.variable.name
        self.accesses: list[Access] = []
        self._facts = facts
        self._changing = nodes.assigned_names(loop.body) | {self.counter}
        self._replaced = nodes.assigned_names(loop.body, by_index=False) | {self.counter}
        self._range = self._bounds(loop, {})
        counter: Polynomial = {(self.counter,): 1}
        self._follow(loop.body, {self.counter: (counter, counter)})

    def _follow(self, statements: list[Statement], known: dict[str, Interval | None]) -> None:
        for statement in statements:
            if isinstance(statement, nodes.Assignment):
                self._record(known, statement.value, *statement.targets, written=statement.targets)
                interval = self._interval(statement.value, known) if len(statement.targets) == 1 else None
                known.update((each.name, interval) for each in statement.targets if isinstance(each, nodes.Variable))
                continue
            changed = dict.fromkeys(nodes.assigned_names([statement]))
            if isinstance(statement, nodes.If):
                self._record(known, statement.condition)
                self._follow(statement.then, known.copy())
                self._follow(statement.otherwise, known.copy())
            elif isinstance(statement, nodes.While):
                self._record(known | changed, statement.condition)
                self._follow(statement.body, known | changed)
            else:
                self._record(known, *statement.bounds)
                self._follow(
                    statement.body, known | changed | {statement.variable.name: self._bounds(statement, known)}
                )
            known.update(changed)

    def _record(self, known: dict[str, Interval | None], *roots: Node, written: object = ()) -> None:
        for node in nodes.walk(*roots):
            if isinstance(node, nodes.Index):
                intervals = self._span(node.rows, known), self._span(node.columns, known)
                self.accesses.append(Access(node, node in written, intervals))  # type: ignore[operator]

    def _span(self, span: nodes.Span | None, known: dict[str, Interval | None]) -> Interval | None:
        if span is None:
            return None
        first, last = self._interval(span.first, known), self._interval(span.last or span.first, known)
        return (first[0], last[1]) if first and last else None

    def _bounds(self, loop: nodes.For, known: dict[str, Interval | None]) -> Interval | None:
        first, last = (self._interval(bound, known) for bound in loop.bounds[:2])
        if not first or not last:
            return None
        # A loop is taken to count up, unless it plainly counts down.
        downwards = _positive(_sum(first[0], last[1], -1)) or (_number(last[1]) in (0, 1) and _number(first[0]) is None)
        return (last[0], first[1]) if downwards else (first[0], last[1])

    def _interval(self, node: Expression, known: dict[str, Interval | None]) -> Interval | None:
        constant = found.constant if (found := self._facts.known.get(node)) else None
        if isinstance(constant, int | float):
            return (exactly := _sum({}, {(): int(constant)}), exactly) if constant % 1 == 0 else None
        if isinstance(node, nodes.Variable) and node.name in known:
            return known[node.name]
        if isinstance(node, nodes.Unary) and node.operator == "-":
            return self._combined("-", ({}, {}), self._interval(node.operand, known))
        if isinstance(node, nodes.Binary) and node.operator in ("+", "-", "*"):
            return self._combined(node.operator, self._interval(node.left, known), self._interval(node.right, known))
        if self._facts.is_pure(node) and not self._varies(node):
            symbol: Polynomial = {(expression_text(node),): 1}
            return symbol, symbol
        if isinstance(node, nodes.Call) and node.name in ("min", "as.integer") and self._facts.native(node):
            # The last block of a range is cut short by min(end, n), which can only move it towards its start.
            varying = [each.value for each in node.arguments if self._varies(each.value)]
            interval = self._interval(varying[0], known) if len(varying) == 1 else None
            return (_UNBOUNDED, interval[1]) if interval and node.name == "min" else interval
        return None

    def _varies(self, node: Node) -> bool:
        """Whether it may differ between iterations. The shape of a variable that is only updated does not."""
        indexed = (each.target.name for each in nodes.walk(node) if isinstance(each, nodes.Index))
        contents = {*indexed, *(each.name for each in self._facts.whole_reads(node))}
        return bool(contents & self._changing) or not self._replaced.isdisjoint(self._facts.reads(node))

    def _combined(self, operator: str, left: Interval | None, right: Interval | None) -> Interval | None:
        if not left or not right or _UNBOUNDED in (*left, *right) or len(left[1]) * len(right[1]) > _MAX_TERMS:
            return None
        if operator == "+":
            return _sum(left[0], right[0]), _sum(left[1], right[1])
        if operator == "-":
            return _sum(left[0], right[1], -1), _sum(left[1], right[0], -1)
        if right[0] != right[1]:
            left, right = right, left
        if right[0] != right[1]:
            return None
        low, high = _product(left[0], right[0]), _product(left[1], right[0])
        return (high, low) if (_number(right[0]) or 0) < 0 else (low, high)

    def independent(self, first: Access, second: Access) -> bool:
        return any(a and b and self._apart(a, b) for a, b in zip(first.intervals, second.intervals, strict=True))

    def _apart(self, first: Interval, second: Interval) -> bool:
        """Whether the intervals never meet when they belong to different iterations."""
        if _UNBOUNDED in (first[0], second[0]) or any(
            Counter(term)[self.counter] > 1 for each in (*first, *second) for term in each
        ):
            return False
        slopes, offsets = zip(*map(self._line, (*first, *second)), strict=True)
        if self._always_below(first[1], second[0]) or self._always_below(second[1], first[0]):
            return True
        # With one slope, they meet if a non-zero multiple of it lies between `least` and `most`.
        least, most = _sum(offsets[2], offsets[1], -1), _sum(offsets[3], offsets[0], -1)
        low, high = _number(least), _number(most)
        steps = [_number(slope) for slope in slopes]
        if any(slope != slopes[0] for slope in slopes):
            if steps[0] != steps[1] or steps[2] != steps[3] or steps[0] is None or steps[2] is None:
                return False
            return low is not None and low == high and low % gcd(steps[0], steps[2]) != 0
        if steps[0] and low is not None and high is not None:
            step = abs(steps[0])
            return range(-(-low // step), high // step + 1) in (range(0), range(1))
        return bool(slopes[0]) and (
            low == high == 0 or (_positive(_sum(slopes[0], most, -1)) and _positive(_sum(slopes[0], least)))
        )

    def _line(self, polynomial: Polynomial) -> tuple[Polynomial, Polynomial]:
        """The slope and the offset with respect to the counter."""
        slope = {
            tuple(s for s in term if s != self.counter): c for term, c in polynomial.items() if self.counter in term
        }
        return slope, {term: coefficient for term, coefficient in polynomial.items() if self.counter not in term}

    def _always_below(self, lower: Polynomial, upper: Polynomial) -> bool:
        greatest, least = self._extreme(lower, 1), self._extreme(upper, 0)
        return greatest is not None and least is not None and _positive(_sum(least, greatest, -1))

    def _extreme(self, polynomial: Polynomial, end: int) -> Polynomial | None:
        """Its least (0) or greatest (1) value over the whole loop."""
        slope, offset = self._line(polynomial)
        if not slope:
            return offset
        step = _number(slope)
        if step is None or self._range is None or _UNBOUNDED in self._range:
            return None
        return _sum(offset, self._range[end if step > 0 else 1 - end], step)


# Stands for a lower bound that is not known.
_UNBOUNDED: Polynomial = {("?",): 1}
