"""How Python's arguments reach a DML function, one of its forms, or a native."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any

from dmlite.api.hosting import HostedProgram
from dmlite.api.incoming import Incoming
from dmlite.api.signatures import python_name
from dmlite.check.loader import Variants
from dmlite.errors import DMLError
from dmlite.natives.registry import Native
from dmlite.runtime.calls import Function
from dmlite.runtime.values import Kind, Operand, kind_of


class Target:
    """A function of one copy, and how Python's arguments reach it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        signature = self.signature = function.signature
        self.slots = [(each.kind, f"'{each.name}' of {signature.name}") for each in signature.parameters]
        names = [each.name for each in signature.parameters]
        self.spelling = {python_name(name): name for name in names} | {name: name for name in names}

    def arguments(self, incoming: Incoming, positional: Sequence[Any], named: dict[str, Any]) -> list[Operand]:
        if named or len(positional) != len(self.slots) or NoneType in map(type, positional):
            spelling = self.spelling
            positional = self.signature.match(positional, [(spelling.get(k, k), v) for k, v in named.items()])
        convert = incoming.convert
        return [
            None if value is None else convert(value, kind, what)
            for value, (kind, what) in zip(positional, self.slots, strict=False)
        ]

    def chosen(self, positional: Sequence[Any], named: dict[str, Any]) -> Target:
        return self


class VariantTarget(Target):
    def __init__(self, program: HostedProgram, variants: Variants) -> None:
        self._variants = variants
        self._targets = {each: Target(program.function(each)) for each in variants.by_prefix.values()}

    def chosen(self, positional: Sequence[Any], named: dict[str, Any]) -> Target:
        names = [each.name for definition in self._targets for each in definition.signature.parameters[:1]]
        first = positional[0] if positional else next((named[name] for name in names if name in named), None)
        kind = kind_of(Incoming().convert(first, Kind.ANY, "the first argument"))
        return self._targets[self._variants.choose(kind)]


class NativeTarget(Target):
    """It is its own function: its arguments are those of the fixed parameters, then `*rest`, then `**named`."""

    def __init__(self, program: HostedProgram, native: Native) -> None:
        self._native, self._scope = native, program.file(program.main)
        self._variadic = {each.kind.name: native.accepts(each) for each in native.python_parameters if _is_rest(each)}
        self.signature = native.signature
        self.call: Callable[..., Any] = self._call
        super().__init__(self)

    def fingerprint(self) -> str:
        return self._native.name

    def arguments(self, incoming: Incoming, positional: Sequence[Any], named: dict[str, Any]) -> list[Operand]:
        native, fixed = self._native, len(self.slots)
        if native.unsupported:
            raise DMLError(f"{native.name} is not supported: {native.unsupported}")
        rest, others, what = [], {}, f"an argument of {native.name}"
        if accepts := self._variadic.get("VAR_POSITIONAL"):
            rest = [accepts.convert(incoming.convert(each, accepts.kind, what)) for each in positional[fixed:]]
            positional = positional[:fixed]
        if accepts := self._variadic.get("VAR_KEYWORD"):
            unfilled = [each.name for each in self.signature.parameters[len(positional) :]]
            for name in [name for name in named if self.spelling.get(name) not in unfilled]:
                others[name] = accepts.convert(incoming.convert(named.pop(name), accepts.kind, what))
        return [super().arguments(incoming, positional, named), rest, others]

    def _call(self, fixed: list[Operand], rest: list[Operand], named: dict[str, Operand]) -> Any:
        native, positional, given = self._native, list[Any](), iter(fixed)
        for parameter in native.python_parameters:
            if parameter.annotation == "Scope":
                positional.append(self._scope)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                positional += rest
            elif parameter.kind is not parameter.VAR_KEYWORD:
                value = next(given)
                value = parameter.default if value is None else native.accepts(parameter).convert(value)
                if parameter.kind is parameter.KEYWORD_ONLY:
                    named[parameter.name] = value
                else:
                    positional.append(value)
        return native.function(*positional, **named)


def _is_rest(parameter: Any) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
