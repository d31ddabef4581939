"""Reading a call's arguments as loosely as SystemDS does, where only one meaning is possible."""

from __future__ import annotations

from itertools import takewhile
from typing import TypeAlias

from dmlite.check.modules import expression_text
from dmlite.errors import DMLError, suggestion
from dmlite.runtime.calls import Parameter, Signature
from dmlite.syntax import nodes
from dmlite.syntax.nodes import Expression

Named: TypeAlias = list[tuple[str, Expression]]


def written_arguments(call: nodes.Call) -> tuple[list[Expression], Named]:
    """The positional arguments and the named ones. A name may be repeated with the same literal or variable."""
    named: dict[str, Expression] = {}
    for each in call.arguments:
        first = named.setdefault(each.name, each.value) if each.name else each.value
        plain = isinstance(first, nodes.Literal | nodes.Variable)
        if first is not each.value and not (plain and expression_text(first) == expression_text(each.value)):
            raise DMLError(f"{call.name} was given '{each.name}' twice")
    return [each.value for each in call.arguments if each.name is None], list(named.items())


def named_by_place(
    call: nodes.Call, signature: Signature, positional: list[Expression], named: Named
) -> tuple[list[Expression], Named]:
    """Name the positional arguments that follow a named one, as the parameters that are left."""
    leading = len(list(takewhile(lambda each: each.name is None, call.arguments)))
    left = [name for name in signature.names[leading:] if name not in dict(named)]
    if not named or len(positional) - leading > len(left):
        return positional, named
    return positional[:leading], named + list(zip(left, positional[leading:], strict=False))


def names_to_ignore(call: nodes.Call, signature: Signature) -> list[tuple[nodes.Argument, Parameter]]:
    """The arguments of a native whose names it lacks, each with the parameter in its place.

    SystemDS ignores names after a positional argument, so scripts have seq(1, 9, by=2). There are none to ignore if any
    name is right or resembles another parameter, or if one of several optional parameters may be meant.
    """
    if not call.arguments or call.arguments[0].name or len(call.arguments) > len(signature.parameters):
        return []
    pairs = zip(call.arguments, signature.parameters, strict=False)
    unknown = [(argument, parameter) for argument, parameter in pairs if argument.name]
    for argument, parameter in unknown:
        name = str(argument.name)
        certain = parameter.default is None or len(call.arguments) == len(signature.parameters)
        if not certain or name in signature.names or suggestion(name, set(signature.names) - {parameter.name}):
            return []
    return unknown
