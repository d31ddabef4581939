"""Following a function's statements with what is known of each variable, and collecting facts and errors.

A loop is followed until that knowledge stops changing. Each visit of a node replaces what an earlier one found.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import TypeAlias

from dmlite.check.arguments import named_by_place, names_to_ignore, written_arguments
from dmlite.check.facts import Binding, Facts
from dmlite.check.loader import Callee, Loader, Variants
from dmlite.check.modules import Definition, Module
from dmlite.check.operators import binary_result, join, unary_kind
from dmlite.check.sharing import sharing_of
from dmlite.errors import DMLError, Notice, plural, suggestion
from dmlite.natives.registry import Known, Native
from dmlite.runtime.calls import Parameter
from dmlite.runtime.values import SCALAR_KINDS, Kind, Scalar, scalar_text
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression, Node, Statement

Variables: TypeAlias = dict[str, Known]
# The script's `$name` arguments, or None to check it for any that it might be given.
Arguments: TypeAlias = Mapping[str, Scalar] | None

# Python allows no more, and the innermost statement needs some for itself.
MAX_LOOP_DEPTH = 17

_ANYTHING = Known(Kind.ANY)
_CONTAINER = Kind.MATRIX | Kind.FRAME | Kind.LIST
_OPEN_ENDED = {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}
_NOT_IN_DML = {
    "true": "; DML writes it TRUE",
    "false": "; DML writes it FALSE",
    "null": "; DML has no null, but it has NaN and list()",
    "none": "; DML has no None, but it has NaN and list()",
    "na": "; a missing number is NaN",
}


def check_script(loader: Loader, module: Module, arguments: Arguments, inputs: Mapping[str, Kind]) -> Facts:
    checker = _Checker(loader, module, arguments, "", module.script.body)
    checker.facts.variables.update(inputs)
    checker.facts.final = checker.block(module.script.body, {name: Known(kind) for name, kind in inputs.items()})
    return checker.facts


def check_function(loader: Loader, definition: Definition, arguments: Arguments) -> Facts:
    checker = _Checker(loader, definition.module, arguments, definition.name, definition.node.body)
    variables = {each.name: Known(each.kind) for each in definition.signature.parameters}
    checker.facts.variables.update(variables)
    checker.used.update(result.name for result in definition.node.results)
    for declaration in definition.node.parameters:
        if declaration.default is not None:
            checker.value(declaration.default, variables)
    checker.facts.final = checker.block(definition.node.body, variables)
    for result in definition.node.results:
        if result.name not in checker.facts.final:
            checker.doubt(result, f"{definition.name} never sets its result '{result.name}'")
    return checker.facts


def _merged(first: Variables, second: Variables) -> Variables:
    return first | {name: join(first[name], known) if name in first else known for name, known in second.items()}


def _used_names(body: list[Statement]) -> set[str]:
    """The variables that are mentioned anywhere but as the target of an assignment."""
    everything = list(nodes.walk(*body))
    targets = {target for each in everything if isinstance(each, nodes.Assignment) for target in each.targets}
    return {each.name for each in everything if isinstance(each, nodes.Variable) and each not in targets}


def _constant(value: Scalar) -> Known:
    # NaN equals nothing, so a loop that carried it as a constant would never settle.
    return Known(SCALAR_KINDS[type(value)], constant=value if value == value else None)


class _Checker:
    def __init__(self, loader: Loader, module: Module, arguments: Arguments, function: str, body: list[Statement]):
        self.loader, self.module, self.arguments, self.function = loader, module, arguments, function
        self.facts = Facts()
        self.facts.variables = nodes.assigned_names(body)
        self.used = _used_names(body)
        self._branches = self._loops = 0
        self._loop_heads: dict[Node, Variables] = {}
        self._before_parfor: dict[Node, set[str]] = {}

    def error(self, node: Node, cause: str) -> None:
        self.facts.errors[node] = DMLError(cause, [self.module.place(node, self.function)])

    def doubt(self, node: Node, cause: str) -> None:
        """Something that would fail if it ran: an error where it surely will run, and a warning elsewhere."""
        if self.function or self._branches:
            self.warn(node, cause)
        else:
            self.error(node, cause)

    def warn(self, node: Node, cause: str) -> None:
        self.facts.notices[node] = Notice(cause, self.module.place(node, self.function))

    def _revisit(self, node: Node) -> None:
        self.facts.errors.pop(node, None)
        self.facts.notices.pop(node, None)

    # ---- Statements

    def block(self, statements: list[Statement], variables: Variables) -> Variables:
        for statement in statements:
            self._revisit(statement)
            match statement:
                case nodes.Assignment():
                    self._assignment(statement, variables)
                case nodes.If():
                    self._condition(statement.condition, variables)
                    self._branches += 1
                    then = self.block(statement.then, variables.copy())
                    variables = _merged(then, self.block(statement.otherwise, variables))
                    self._branches -= 1
                case nodes.While() | nodes.For():
                    variables = self._loop(statement, variables)
        return variables

    def _assignment(self, statement: nodes.Assignment, variables: Variables) -> None:
        call, count = statement.value, len(statement.targets)
        if count == 1 and isinstance(call, nodes.Call) and self._is_dummy(statement.targets[0]):
            # Scripts write `tmp = f()` for a function without results, as early DML made them.
            results = self._call(call, variables, 0) or [_ANYTHING]
            self.facts.known[call] = results[0]
        elif count == 1:
            results = [self.value(call, variables)]
        elif isinstance(call, nodes.Call):
            results = self._call(call, variables, count)
        else:
            self.error(statement, "only a call can be assigned to several variables, or stand alone")
            results = [_ANYTHING] * count
        for target, known in zip(statement.targets, results, strict=False):
            if isinstance(target, nodes.Variable):
                variables[target.name] = self.facts.known[target] = known
            else:
                self.value(target, variables)

    def _is_dummy(self, target: nodes.Variable | nodes.Index) -> bool:
        return isinstance(target, nodes.Variable) and target.name not in self.used

    def _condition(self, condition: Expression, variables: Variables) -> None:
        kind = self.value(condition, variables).kind
        if kind and not kind & Kind.SCALAR:
            hint = "; as.scalar(...) gives the value of a 1x1 matrix" if kind is Kind.MATRIX else ""
            self.doubt(condition, f"a condition must be a scalar, but this is {kind.phrase}{hint}")

    def _loop(self, loop: nodes.While | nodes.For, before: Variables) -> Variables:
        if self._loops == MAX_LOOP_DEPTH:
            self.error(loop, f"loops are nested more than {MAX_LOOP_DEPTH} deep; move the inner ones into a function")
            return before
        parallel = isinstance(loop, nodes.For) and loop.parallel
        if isinstance(loop, nodes.For):
            for bound in loop.bounds:
                self.value(bound, before)
        # What an enclosing loop sets further down does not count as existing before a parfor.
        outer = self._before_parfor.setdefault(loop, set(before)) if parallel else set()
        head = _merged(self._loop_heads.get(loop, {}), before)
        self._branches, self._loops = self._branches + 1, self._loops + 1
        while True:
            inside = head.copy()
            if isinstance(loop, nodes.For):
                inside[loop.variable.name] = Known(Kind.INTEGER)
            else:
                self._condition(loop.condition, inside)
            end = self.block(loop.body, inside)
            following = _merged(head, end)
            if following == head:
                break
            head = following
        self._branches, self._loops = self._branches - 1, self._loops - 1
        self._loop_heads[loop] = head
        if not (isinstance(loop, nodes.For) and parallel):
            return head.copy()
        sharing, conflict = sharing_of(loop, {name: head[name] for name in outer}, self.facts)
        self.facts.sharing[loop] = sharing
        if conflict and not self.module.source.in_library:
            place = self.module.place(conflict.node, self.function)
            if conflict.tolerated:
                self.facts.notices[loop] = Notice(conflict.cause, place)
            else:
                self.facts.errors[loop] = DMLError(conflict.cause, [place])
        return before | {name: head[name] for name in [*sharing.results, loop.variable.name]}

    # ---- Expressions

    def value(self, node: Expression, variables: Variables) -> Known:
        self._revisit(node)
        try:
            known = self._known(node, variables)
        except DMLError as error:
            if error.stack:
                raise
            self.doubt(node, error.cause)
            known = _ANYTHING
        self.facts.known[node] = known
        return known

    def _known(self, node: Expression, variables: Variables) -> Known:
        match node:
            case nodes.Literal():
                return _constant(node.value)
            case nodes.Variable():
                return self._variable(node, variables)
            case nodes.Binary():
                return binary_result(node.operator, self.value(node.left, variables), self.value(node.right, variables))
            case nodes.Call():
                return self._call(node, variables, 1)[0]
            case nodes.Index():
                return self._index(node, variables)
            case nodes.Unary():
                operand = self.value(node.operand, variables)
                if operand.kind and not (kind := unary_kind(node.operator, operand.kind)):
                    raise DMLError(f"{node.operator} needs a number or a matrix, but this is {operand.kind.phrase}")
                if node.operator == "-" and operand.kind.only(Kind.NUMBER) and operand.constant is not None:
                    return _constant(-operand.constant)  # type: ignore[operator]
                return Known(kind, operand.rows, operand.columns) if operand.kind else operand
            case nodes.ScriptArgument():
                return self._script_argument(node, variables)
            case nodes.Exists():
                self.value(node.name, variables)
                return Known(Kind.BOOLEAN)
            case nodes.Brackets():
                for entry in node.entries:
                    self.value(entry, variables)
                return Known(Kind.LIST)

    def _variable(self, node: nodes.Variable, variables: Variables) -> Known:
        if node.name in variables:
            return variables[node.name]
        hint = _NOT_IN_DML.get(node.name.lower()) or suggestion(node.name, variables)
        if node.name in self.facts.variables:
            hint = "; it is set only later, or inside a parfor, whose variables end with it"
        elif self.function and node.name in nodes.assigned_names(self.module.script.body):
            hint = "; a function sees only its own parameters and variables, so pass it as an argument"
        elif node.name in self.module.functions or (not hint and self.loader.library(node.name)):
            hint = f'; to pass the function, give its name as a string: "{node.name}"'
        self.error(node, f"there is no variable '{node.name}'{hint}")
        return Known(Kind.NOTHING)

    def _script_argument(self, node: nodes.ScriptArgument, variables: Variables) -> Known:
        if self.arguments is not None and node.name in self.arguments:
            return _constant(self.arguments[node.name])
        default = self.value(node.default, variables) if node.default else None
        if self.arguments is None:
            return Known(Kind.SCALAR | (default.kind if default else Kind.NOTHING))
        if default is None:
            cure = "list the values after -args" if node.name.isdigit() else f"add {node.name}=VALUE to the command"
            cure += ", or give it in args= from Python"
            self.error(node, f"the script needs the argument ${node.name}; {cure}")
        return default or Known(Kind.SCALAR)

    def _index(self, node: nodes.Index, variables: Variables) -> Known:
        target = self.value(node.target, variables)
        sizes = [
            self._extent(span, variables, size)
            for span, size in ((node.rows, target.rows), (node.columns, target.columns))
        ]
        if target.kind and not target.kind & _CONTAINER:
            raise DMLError(f"only a matrix, a frame or a list can be indexed, and this is {target.kind.phrase}")
        return Known(target.kind & _CONTAINER, sizes[0], sizes[1])

    def _extent(self, span: nodes.Span | None, variables: Variables, whole: int | None) -> int | None:
        if span is None:
            return whole
        first = self.value(span.first, variables).constant
        if span.last is None:
            return 1
        last = self.value(span.last, variables).constant
        return last - first + 1 if type(first) is int and type(last) is int and first <= last else None

    def _call(self, call: nodes.Call, variables: Variables, wanted: int) -> list[Known]:
        self._revisit(call)
        for argument in call.arguments:
            self._revisit(argument)
            self.value(argument.value, variables)
        try:
            binding = self.facts.bindings[call] = self._bind(
                call, self.loader.resolve(self.module, call.namespace, call.name)
            )
            if wanted > len(binding.results):
                given = plural(len(binding.results), "result") if binding.results else "no result"
                raise DMLError(f"{call.name} has {given}, but {wanted} {'is' if wanted == 1 else 'are'} needed here")
        except DMLError as error:
            if error.stack:
                raise
            self.error(call, error.cause)
            return [_ANYTHING] * wanted
        if isinstance(binding.callee, Native) and len(binding.results) == 1:
            return [self._native_result(binding.callee, binding)]
        return [Known(kind) for kind in binding.results]

    def _bind(self, call: nodes.Call, callee: Callee) -> Binding:
        positional, named = written_arguments(call)
        if isinstance(callee, Variants):
            first = self.facts.kind(call.arguments[0].value) if call.arguments else Kind.SCALAR
            possible = {callee.choose(kind) for kind in first}
            if len(possible) > 1:
                count = max(len(each.signature.results) for each in possible)
                return Binding(callee, [], positional, named, (Kind.ANY,) * count)
            callee = possible.pop()
        signature = callee.signature
        rest: list[Expression] = []
        extra: list[tuple[str, Expression]] = []
        accepted = [each.kind | Kind.SCALAR if each.kind & Kind.SCALAR else each.kind for each in signature.parameters]
        if isinstance(callee, Native):
            if callee.unsupported:
                raise DMLError(f"{call.name} is not supported: {callee.unsupported}")
            for argument in (each for each in call.arguments if each.name in callee.ignored):
                self.warn(argument, f"'{argument.name}' has no effect on {call.name}")
            named = [each for each in named if each[0] not in callee.ignored]
            forms = {each.kind for each in callee.python_parameters}
            if inspect.Parameter.VAR_POSITIONAL in forms:
                positional, rest = positional[: len(accepted)], positional[len(accepted) :]
            if inspect.Parameter.VAR_KEYWORD in forms:
                unfilled = [each.name for each in signature.parameters[len(positional) :]]
                named, extra = (
                    [each for each in named if each[0] in unfilled],
                    [each for each in named if each[0] not in unfilled],
                )
            if not forms & _OPEN_ENDED and (unknown := names_to_ignore(call, signature)):
                for argument, parameter in unknown:
                    cause = f"{call.name} has no parameter '{argument.name}', so this is taken as '{parameter.name}'"
                    self.warn(argument, cause)
                positional, named = [each.value for each in call.arguments], []
        if not rest and not extra:
            positional, named = named_by_place(call, signature, positional, named)
        arguments = signature.match(positional, named)
        for parameter, kinds, given in zip(signature.parameters, accepted, arguments, strict=True):
            if given is not None and not self.facts.kind(given) & kinds:
                self._misfit(call, parameter, given)
            elif given is not None and parameter.kind is Kind.INTEGER and isinstance(callee, Definition):
                self._fraction(call, parameter, given)
        results = [each.kind for each in signature.results]
        if isinstance(callee, Definition):
            # See `casts.declared_result`.
            results = [Kind.NUMBER if kind is Kind.INTEGER else kind for kind in results]
        return Binding(callee, arguments, rest, extra, tuple(results))

    def _misfit(self, call: nodes.Call, parameter: Parameter, given: Expression) -> None:
        found = self.facts.kind(given)
        cast = "as.scalar" if parameter.kind.only(Kind.SCALAR) else "as.matrix" if parameter.kind is Kind.MATRIX else ""
        hint = f"; {cast}(...) converts it" if cast and found is not Kind.STRING else ""
        cause = f"'{parameter.name}' of {call.name} must be {parameter.kind.phrase}, but it is {found.phrase}{hint}"
        self.doubt(next(each for each in call.arguments if each.value is given), cause)

    def _fraction(self, call: nodes.Call, parameter: Parameter, given: Expression) -> None:
        # SystemDS often skips this cast, so a script may rely on a parameter that it declared wrongly.
        constant = self.facts.known[given].constant
        if type(constant) is float and constant % 1 > 0:
            cause = f"'{parameter.name}' of {call.name} is an Integer, so {scalar_text(constant)} loses its fraction"
            self.warn(given, f"{cause}; declare it Double to keep that")

    def _native_result(self, native: Native, binding: Binding) -> Known:
        kinds = [self.facts.known[each].kind for each in binding.given]
        if not all(kinds):
            return Known(Kind.NOTHING)
        kind = native.kind(kinds) if native.kind else binding.results[0]
        if native.shape is None or kind is not Kind.MATRIX:
            return Known(kind)
        known = [self.facts.known[each] if each else Known(Kind.NOTHING) for each in binding.arguments]
        return Known(kind, *native.shape(*known))
