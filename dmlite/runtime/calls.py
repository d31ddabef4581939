"""Functions as values of the runtime: their signatures, matching arguments to them, and calling them by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from dmlite.errors import DMLError, plural, suggestion
from dmlite.runtime.lists import List
from dmlite.runtime.values import Kind, Value

T = TypeVar("T")


class Parameter(NamedTuple):
    """A parameter or a result. `default` is the default's text, if there is one."""

    name: str
    kind: Kind = Kind.ANY
    default: str | None = None


class Signature(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def match(self, positional: Sequence[T], named: Sequence[tuple[str, T]]) -> list[T | None]:
        """One argument for each parameter, with None where its default applies."""
        parameters = self.parameters
        if len(positional) > len(parameters):
            count = plural(len(parameters), "argument")
            raise DMLError(f"{self.name} takes at most {count}{self._listing()}, but was given {len(positional)}")
        matched: list[T | None] = [*positional, *[None] * (len(parameters) - len(positional))]
        if named:
            names = self.names
            for name, argument in named:
                if name not in names:
                    hint = suggestion(name, names) or (f"; it has {', '.join(names)}" if names else "")
                    raise DMLError(f"{self.name} has no parameter '{name}'{hint}")
                position = names.index(name)
                if matched[position] is not None:
                    raise DMLError(f"{self.name} was given '{name}' twice")
                matched[position] = argument
        for parameter, given in zip(parameters, matched, strict=True):
            if given is None and parameter.default is None:
                raise DMLError(f"{self.name} needs the argument '{parameter.name}'{self._listing()}")
        return matched

    def _listing(self) -> str:
        return f" (its parameters are {', '.join(self.names)})" if len(self.parameters) > 1 else ""


class Function(Protocol):
    """A function that `eval` can call: written in DML, or handed in from Python."""

    signature: Signature
    # Takes one argument for each parameter, None for a default. Gives None, the one result, or a tuple of several.
    call: Callable[..., Any]

    def fingerprint(self) -> str:
        """Text that changes when this function's code does, or that of one it calls."""


class Scope(Protocol):
    """The functions that one file can name."""

    def function(self, name: str, first_argument: Value = None) -> Function:
        """Raises a DMLError if there is none. The first argument chooses among a library function's variants."""


def invoke(function: Function, positional: Sequence[Value], named: Sequence[tuple[str, Value]] = ()) -> tuple[Any, ...]:
    """All the function's results."""
    results = function.call(*function.signature.match(positional, named))
    return results if type(results) is tuple else () if results is None else (results,)


def evaluate(
    scope: Scope, name: str, positional: Sequence[Value], named: Sequence[tuple[str, Value]] = ()
) -> tuple[Function, tuple[Any, ...]]:
    """Call by name as `eval` does: a sole list is spread, unless the function's only parameter is a list."""
    if len(positional) == 1 and not named and type(packed := positional[0]) is List:
        function = scope.function(name, packed.entries[0] if packed.entries else None)
        parameters = function.signature.parameters
        if len(parameters) != 1 or parameters[0].kind is not Kind.LIST:
            if packed.names is None:
                positional = packed.entries
            elif all(packed.names):
                positional, named = (), list(zip(packed.names, packed.entries, strict=True))
            else:
                # What was appended to a named list has no name, and takes the first parameter left.
                free = iter([each.name for each in parameters if each.name not in packed.names])
                names = [each or next(free, "") for each in packed.names]
                positional, named = (), list(zip(names, packed.entries, strict=True))
    else:
        function = scope.function(name, positional[0] if positional else named[0][1] if named else None)
    return function, invoke(function, positional, named)
