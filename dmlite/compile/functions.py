"""Whole Python functions: for a script, a DML function or a parfor's body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from dmlite.check.facts import Facts
from dmlite.check.modules import Definition, Module
from dmlite.compile import python as py
from dmlite.compile.expressions import Linker
from dmlite.compile.statements import Statements
from dmlite.optimize.liveness import Liveness
from dmlite.runtime.casts import declared, declared_result
from dmlite.runtime.lists import List
from dmlite.runtime.parfor import Body, run_parfor
from dmlite.runtime.values import SCALAR_KINDS, Kind
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Node

_USUAL_TYPES: dict[Kind, type] = {Kind.MATRIX: np.ndarray, Kind.LIST: List} | {k: t for t, k in SCALAR_KINDS.items()}


class Compiled(NamedTuple):
    """A Python function, its tree and those of its parfor bodies, and those bodies in the order compiled."""

    function: Callable[..., Any]
    trees: list[ast.Module]
    bodies: list[Body]


class FunctionCompiler:
    """`address` gives, for the number of a parfor in this function, what a worker needs to compile it too."""

    def __init__(self, linker: Linker, facts: Facts, address: Callable[[int], Any]) -> None:
        self._linker, self._globals, self._facts, self._address = linker, linker.globals, facts, address
        self._trees: list[ast.Module] = []
        self._bodies: list[Body] = []

    def _define(self, node: Node, name: str, parameters: Sequence[str], body: list[ast.stmt]) -> Compiled:
        function, tree = self._globals.define(node, name, parameters, body)
        self._trees.append(tree)
        return Compiled(function, self._trees, self._bodies)

    def script(self, module: Module, inputs: Sequence[str], kept: Collection[str]) -> Compiled:
        """A function from the inputs to a tuple of the kept variables, with None for any that is not set."""
        body = module.script.body
        liveness = Liveness(body, (), self._facts, drop_unused=False)
        statements = Statements(self._linker, self._facts, liveness, body, self._parfor, repeats=False, kept=kept)
        code = [*statements.preamble(), *statements.body(), *self._or_none(kept), ast.Return(self._variables(kept))]
        return self._define(Node(1, 1), "", [py.variable(name) for name in inputs], code)

    def function(self, definition: Definition, wanted: Collection[int]) -> Compiled:
        node, signature = definition.node, definition.signature
        names = [result.name for position, result in enumerate(signature.results) if position in wanted]
        drop_unused = self._linker.optimize and 0 < len(names) < len(signature.results)
        liveness = Liveness(node.body, names, self._facts, drop_unused)
        statements = Statements(self._linker, self._facts, liveness, node.body, self._parfor, repeats=True)

        code = statements.preamble()
        defaulted = {each.name for each in node.parameters if each.default}
        # A default may use any other parameter, so those that use none with a default come first.
        order = sorted(
            zip(node.parameters, signature.parameters, strict=True),
            key=lambda pair: 1 + bool(defaulted & set(self._facts.reads(pair[0]))) if pair[0].default else 0,
        )
        for declaration, parameter in order:
            name = py.variable(parameter.name)
            if declaration.default:
                default = py.assign(name, statements.expressions.value(declaration.default))
                code.append(py.at(declaration, ast.If(py.is_none(name), [default], [])))
            code += self._cast(node, parameter.name, parameter.kind, f"'{parameter.name}' of {definition.name}")
        code += statements.body()

        values = []
        for declaration, result in zip(node.results, signature.results, strict=True):
            final = self._facts.final.get(result.name)
            if result.name in names and not (final and final.kind.only(result.kind)):
                what = f"the result '{result.name}' of {definition.name}"
                code += self._cast(declaration, result.name, result.kind, what, declared_result)
            values.append(py.at(declaration, py.load(py.variable(result.name))) if result.name in names else py.none())
        if values:
            code.append(ast.Return(values[0] if len(values) == 1 else py.pack(values)))
        return self._define(node, definition.name, [py.variable(each.name) for each in signature.parameters], code)

    def _cast(
        self, node: Node, name: str, kind: Kind, what: str, cast: Callable[..., Any] = declared
    ) -> list[ast.stmt]:
        if kind is Kind.ANY:
            return []
        local, call = py.variable(name), self._globals.call
        convert = py.assign(
            local, call(cast, py.load(local), self._globals.refer(kind, str(kind.name)), ast.Constant(what))
        )
        if kind not in _USUAL_TYPES:
            return [py.at(node, convert)]
        unusual = ast.Compare(call(type, py.load(local)), [ast.IsNot()], [self._globals.refer(_USUAL_TYPES[kind])])
        return [py.at(node, ast.If(unusual, [convert], []))]

    # ---- parfor

    def _parfor(self, outer: Statements, loop: nodes.For) -> list[ast.stmt]:
        sharing = self._facts.sharing[loop]
        exposed = outer.liveness.exposed(loop)
        results = sharing.results
        shared = [*results, *(name for name in sharing.read if name in exposed and name not in results)]
        body = self._body(outer, loop, shared)

        owned = [py.load(py.owned(name)) if name in sharing.updated else py.none() for name in results]
        logs = [py.load(py.writes(name)) if name in outer.recorded else py.none() for name in sharing.updated]
        arguments = [
            self._globals.refer(body, "parfor"),
            outer.range(loop),
            self._variables(shared),
            py.pack(owned),
            py.pack(logs),
        ]
        iterations = outer.expressions.temporary()
        first, arguments[1] = py.assign(iterations, arguments[1]), py.load(iterations)
        names = [*map(py.variable, results), *map(py.owned, results)]
        counter = loop.variable.name
        last = py.assign(py.variable(counter), py.item(py.load(iterations), -1))
        return [
            first,
            *self._or_none(shared),
            py.unpack(names, self._globals.call(run_parfor, *arguments)),
            *[check for name in results for check in self._if_set(name, outer.recheck_ownership(shared, [name]))],
            *self._unset_if_none(shared),
            ast.If(py.load(iterations), [last, *outer.disown(counter)], []),
        ]

    def _body(self, outer: Statements, loop: nodes.For, shared: list[str]) -> Body:
        sharing, counter = self._facts.sharing[loop], loop.variable.name
        results = sharing.results
        inner = Statements(
            self._linker, self._facts, outer.liveness, loop.body, self._parfor, repeats=True, recorded=sharing.updated
        )

        # No iteration may see what an earlier one left in a private variable.
        resets = inner.disown(counter)
        for name in sorted((nodes.assigned_names(loop.body) & outer.liveness.exposed(loop)) - {*results, counter}):
            earlier = py.item(py.load("shared"), shared.index(name)) if name in shared else py.none()
            resets += [py.assign(py.variable(name), earlier), *self._unset_if_none([name]), *inner.disown(name)]
        code = [
            *inner.preamble(),
            py.unpack([py.variable(name) for name in shared], py.load("shared")),
            py.unpack([py.owned(name) for name in results], py.load("owned")),
            py.unpack([py.writes(name) for name in sharing.updated], py.load("writes")),
            *self._unset_if_none(shared),
            *inner.expressions.holding.around(
                loop, lambda: ast.For(py.store(py.variable(counter)), py.load("iterations"), resets + inner.body(), [])
            ),
            *self._or_none(results),
            ast.Return(py.pack([py.load(local(name)) for local in (py.variable, py.owned) for name in results])),
        ]
        function = self._define(loop, "parfor", ["iterations", "shared", "owned", "writes"], code).function
        reread = tuple(name in sharing.reread for name in sharing.updated)
        draws = not self._facts.is_pure(*loop.body)
        self._bodies.append(
            Body(function, reread, len(sharing.summed), sharing.serial, draws, self._address(len(self._bodies)))
        )
        return self._bodies[-1]

    # A variable that is not set travels as None.

    def _variables(self, names: Collection[str]) -> ast.expr:
        return py.pack([py.load(py.variable(name)) for name in names])

    def _or_none(self, names: Collection[str]) -> list[ast.stmt]:
        unset = self._globals.refer(NameError)
        return [
            py.attempt([ast.Expr(py.load(each))], unset, [py.assign(each, py.none())])
            for each in map(py.variable, names)
        ]

    def _unset_if_none(self, names: Collection[str]) -> list[ast.stmt]:
        return [ast.If(py.is_none(each), [py.delete(each)], []) for each in map(py.variable, names)]

    def _if_set(self, name: str, code: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.If(py.is_none(py.variable(name), negated=True), code, [])] if code else []
