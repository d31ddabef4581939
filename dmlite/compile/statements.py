"""Statements as Python, with the bookkeeping that lets updates happen in place."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial

from dmlite.check.facts import Facts
from dmlite.compile import python as py
from dmlite.compile.expressions import Expressions, Linker
from dmlite.compile.scalars import QuickForm
from dmlite.optimize.liveness import Liveness
from dmlite.runtime import indexing, ownership
from dmlite.runtime.loops import counting
from dmlite.runtime.values import Kind
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression, Statement


def _updates_itself(statement: nodes.Assignment, facts: Facts) -> str | None:
    """The variable, if this is `x = f(x, ...)` for a native that can work in place."""
    match statement:
        case nodes.Assignment(targets=[nodes.Variable(name=name)], value=nodes.Call() as call):
            native = facts.native(call)
            first = facts.bindings[call].arguments[0] if native and native.in_place else None
            return name if isinstance(first, nodes.Variable) and first.name == name else None
    return None


class Statements:
    """Compiles the statements of one Python function: a script's, a DML function's or a parfor's.

    `kept` are the variables that the host reads at the end, and `recorded` those whose writes a worker must log.
    """

    def __init__(
        self,
        linker: Linker,
        facts: Facts,
        liveness: Liveness,
        body: list[Statement],
        parfor: Callable[[Statements, nodes.For], list[ast.stmt]],
        *,
        repeats: bool,
        kept: Collection[str] = (),
        recorded: Collection[str] = (),
    ) -> None:
        self.linker, self.globals, self.facts, self.liveness = linker, linker.globals, facts, liveness
        self.kept, self.recorded = kept, recorded
        self._body, self._parfor, self._repeats = body, parfor, repeats
        self.updated: set[str] = set()
        for statement in nodes.walk(*body):
            if isinstance(statement, nodes.Assignment):
                self.updated.update(each.target.name for each in statement.targets if isinstance(each, nodes.Index))
                self.updated.update(filter(None, [_updates_itself(statement, facts)]))
        self.expressions = Expressions(linker, facts, self.updated, kept)

    def preamble(self) -> list[ast.stmt]:
        return [py.assign(py.owned(name), py.none()) for name in sorted(self.updated)]

    def body(self) -> list[ast.stmt]:
        return self._block(self._body)

    def _block(self, statements: list[Statement]) -> list[ast.stmt]:
        used = (statement for statement in statements if statement not in self.liveness.unused)
        return [py.at(statement, each) for statement in used for each in self._statement(statement)] or [ast.Pass()]

    def _statement(self, statement: Statement) -> list[ast.stmt]:
        if isinstance(statement, nodes.Assignment):
            return self._assignment(statement)
        if isinstance(statement, nodes.If):
            before, test = self._test(statement.condition)
            otherwise = self._block(statement.otherwise) if statement.otherwise else []
            return [*before, ast.If(test, self._block(statement.then), otherwise)]
        if isinstance(statement, nodes.For) and statement.parallel:
            return self._parfor(self, statement)
        repeats, self._repeats = self._repeats, True
        if isinstance(statement, nodes.For):
            loop = partial(self._for, statement, self.range(statement))
        else:
            loop = partial(self._while, statement)
        code = self.expressions.holding.around(statement, loop)
        self._repeats = repeats
        return code

    def _for(self, loop: nodes.For, counts: ast.expr) -> ast.stmt:
        name = loop.variable.name
        return ast.For(py.store(py.variable(name)), counts, self.disown(name) + self._block(loop.body), [])

    def _while(self, loop: nodes.While) -> ast.stmt:
        before, test = self._test(loop.condition)
        if before:
            before, test = [*before, ast.If(ast.UnaryOp(ast.Not(), test), [ast.Break()], [])], ast.Constant(True)
        return ast.While(test, before + self._block(loop.body), [])

    def range(self, loop: nodes.For) -> ast.expr:
        return self.globals.call(counting, *map(self.expressions.value, loop.bounds))

    def disown(self, name: str) -> list[ast.stmt]:
        return [py.assign(py.owned(name), py.none())] if name in self.updated else []

    def _quick_form(self) -> QuickForm | None:
        return QuickForm(self.expressions) if self._repeats and self.linker.optimize else None

    def _either(self, quick: ast.stmt, general: list[ast.stmt]) -> list[ast.stmt]:
        return [py.attempt([quick], self.globals.refer(Exception), general)]

    def _test(self, condition: Expression) -> tuple[list[ast.stmt], ast.expr]:
        """Statements to run first, and the test itself."""
        general = self.expressions.condition(condition)
        quick = form.number(condition) if (form := self._quick_form()) else None
        if quick is None:
            return [], general
        test = self.expressions.temporary()
        return self._either(py.assign(test, quick), [py.assign(test, general)]), py.load(test)

    # ---- Assignments

    def _assignment(self, statement: nodes.Assignment) -> list[ast.stmt]:
        value, form = statement.value, self._quick_form()
        match statement.targets:
            case [nodes.Variable(name=name)] if form and (quick := form.number(value)):
                general = py.assign(py.variable(name), self.expressions.value(value))
                return self._either(py.assign(py.variable(name), quick), [general]) + self.disown(name)
            case [nodes.Index() as target] if form and (write := form.cell_write(target, value)):
                result = self._either(write, self._update(target, self.expressions.value(value), value))
                if target.target.name in self.recorded:
                    general = self._update(target, self.expressions.value(value), value)  # type: ignore[assignment]
                    return [ast.If(py.is_none(py.writes(target.target.name)), result, general)]  # type: ignore[arg-type]
                return result
        self.expressions.dying = self._dying(statement)
        result = self._general_assignment(statement) + self._ownership_after(statement)
        self.expressions.dying = Counter()
        return result

    def _dying(self, statement: nodes.Assignment) -> Counter[str]:
        if not self.linker.optimize:
            return Counter()
        overwritten = {target.name for target in statement.targets if isinstance(target, nodes.Variable)}
        needed = (self.liveness.after[statement] - overwritten) | self.updated
        needed |= set(self.facts.reads(*[target for target in statement.targets if isinstance(target, nodes.Index)]))
        return Counter(name for name in self.facts.reads(statement.value) if name not in needed)

    def _general_assignment(self, statement: nodes.Assignment) -> list[ast.stmt]:
        value, targets = statement.value, statement.targets
        if (name := _updates_itself(statement, self.facts)) and isinstance(value, nodes.Call):
            native, binding = self.facts.native(value), self.facts.bindings[value]
            assert native is not None
            call = self.expressions.native_call(native.in_place, native, binding, self._owns(name, *binding.given[1:]))
            return self._updated(name, py.at(value, call))
        if len(targets) == 1:
            compiled = self.expressions.computed if self._claims(targets[0], value) else self.expressions.value
            return self._store(targets[0], compiled(value), value)
        assert isinstance(value, nodes.Call)
        wanted = [position for position, target in enumerate(targets) if self._is_needed(target, statement)]
        call, _ = self.expressions.call(value, tuple(wanted))
        if not targets:
            return [ast.Expr(call)]
        results = self.expressions.temporary()
        stores = [each for n in wanted for each in self._store(targets[n], py.item(py.load(results), n), value)]
        return [py.assign(results, call), *stores, py.delete(results)]

    def _is_needed(self, target: nodes.Variable | nodes.Index, statement: nodes.Assignment) -> bool:
        name = nodes.variable_of(target).name
        read_later = name in self.liveness.after[statement] or name in self.kept
        return read_later or isinstance(target, nodes.Index) or not self.linker.optimize

    def _store(self, target: nodes.Variable | nodes.Index, value: ast.expr, source: Expression) -> list[ast.stmt]:
        if isinstance(target, nodes.Index):
            return self._update(target, value, source)
        name = py.variable(target.name)
        if self._claims(target, source):
            claim = self.globals.call(ownership.if_fresh, py.load(name))
            return [py.assign(name, value), py.assign(py.owned(target.name), claim)]
        return [py.assign(name, value), *self.disown(target.name)]

    def _claims(self, target: nodes.Variable | nodes.Index, source: Expression) -> bool:
        """Whether the target takes the value as its own, to change in place."""
        return isinstance(target, nodes.Variable) and target.name in self.updated and self._is_fresh(source)

    def _is_fresh(self, source: Expression) -> bool:
        """Whether the value cannot be one that something else holds, unless frozen."""
        if isinstance(source, nodes.Call) and self.facts.native(source):
            given = self.facts.bindings[source].given
            return self.facts.is_pure(source) and all(self.facts.kind(each).only(Kind.SCALAR) for each in given)
        return isinstance(source, nodes.Binary | nodes.Unary)

    def _owns(self, name: str, *sources: Expression) -> ast.expr:
        # A list that is given itself must not be changed, or it would come to contain itself.
        mentions = (each for each in self.facts.whole_reads(*sources) if each.name == name)
        if any(self.facts.kind(each) is not Kind.MATRIX for each in mentions):
            return ast.Constant(False)
        return py.is_none(py.owned(name), negated=True)

    def _update(self, target: nodes.Index, value: ast.expr, source: Expression) -> list[ast.stmt]:
        name = target.target.name
        assign = self.globals.refer(indexing.assign)
        if name in self.recorded:
            assign = ast.BoolOp(ast.Or(), [py.load(py.writes(name)), assign])
        arguments = [
            py.at(target, py.load(py.variable(name))),
            self._owns(name, source),
            *self.expressions.subscripts(target),
            value,
        ]
        update = self._updated(name, py.at(target, ast.Call(assign, arguments, [])))
        if name in self.recorded:
            owns = ast.Call(
                ast.Attribute(py.load(py.writes(name)), "owned", ast.Load()), [py.load(py.variable(name))], []
            )
            update[1] = ast.If(py.is_none(py.writes(name)), [update[1]], [py.assign(py.owned(name), owns)])
        return update

    def _updated(self, name: str, value: ast.expr) -> list[ast.stmt]:
        owns = self.globals.call(ownership.after_update, py.load(py.variable(name)))
        return [py.assign(py.variable(name), value), py.assign(py.owned(name), owns)]

    def _ownership_after(self, statement: nodes.Assignment) -> list[ast.stmt]:
        if isinstance(statement.value, nodes.Binary | nodes.Unary):
            return []
        holders = [
            nodes.variable_of(target).name
            for target in statement.targets
            if self._is_needed(target, statement) or len(statement.targets) == 1
            if not self.facts.kind(target).only(Kind.MATRIX if isinstance(target, nodes.Index) else Kind.SCALAR)
        ]
        return self.recheck_ownership({each.name for each in self.facts.whole_reads(statement.value)}, holders)

    def recheck_ownership(self, shared: Collection[str], holders: Collection[str]) -> list[ast.stmt]:
        """Give up owning any of the `shared` variables' values that the `holders` may now hold."""
        checks = []
        for name in sorted(self.updated.intersection(shared)):
            for holder in (each for each in holders if each != name):
                check = self.globals.call(ownership.still_owned, py.load(py.owned(name)), py.load(py.variable(holder)))
                checks.append(py.assign(py.owned(name), check))
        return checks
