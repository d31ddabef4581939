"""How a Python function becomes a DML builtin.

    @native("rowSums")
    def row_sums(X: AnyMatrix) -> AnyMatrix:
        '''The sum of each row, as a column.'''

The signature is the DML signature and the docstring is the help. Each argument is checked and converted by its
parameter's annotation, which is one of `_TYPES` or a union of them, with `| None` where None is the default. A
parameter annotated `Scope` is not the script's to give: it receives the calling file's functions. The return
annotation tells the compiler the result's kind; a `tuple[...]` is several results. A trailing `_` is dropped from a
parameter's name, and any other `_` may be written as `.` where DML has such a name (`index.return`).
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.calls import Parameter, Signature
from dmlite.runtime.casts import declared, refuse
from dmlite.runtime.deferred import Deferred, passing
from dmlite.runtime.matrices import dense
from dmlite.runtime.pipeline import collect, settle
from dmlite.runtime.values import SCALAR_KINDS, Kind, Operand, Scalar, kind_of, scalar_text

F = TypeVar("F", bound=Callable[..., Any])

_DOTTED = {"index_return": "index.return", "empty_return": "empty.return", "lower_tail": "lower.tail"}
_TYPES: dict[str, Kind] = {
    "int": Kind.INTEGER,
    "float": Kind.DOUBLE,
    "bool": Kind.BOOLEAN,
    "str": Kind.STRING,
    "Scalar": Kind.SCALAR,
    "Dense": Kind.MATRIX,  # made dense
    "Matrix": Kind.MATRIX,  # dense or sparse
    "AnyMatrix": Kind.MATRIX,  # dense, sparse or deferred
    "Frame": Kind.FRAME,
    "List": Kind.LIST,
    "Value": Kind.ANY,  # deferred only if it is too large to be worth storing
    "Operand": Kind.ANY,  # perhaps deferred
}


class Known(NamedTuple):
    """What can be said of a value before the script runs."""

    kind: Kind
    rows: int | None = None
    columns: int | None = None
    constant: Scalar | None = None


class Accepts(NamedTuple):
    """What a parameter takes. A value whose kind is within `unchanged` needs no call of `convert`."""

    kind: Kind
    unchanged: Kind
    convert: Callable[[Operand], Any]


class Native:
    """One registered builtin."""

    def __init__(
        self,
        function: Callable[..., Any],
        names: Sequence[str],
        *,
        pure: bool = True,
        kind: Callable[[Sequence[Kind]], Kind] | None = None,
        shape: Callable[..., tuple[Any, Any]] | None = None,
        on_numbers: Callable[..., Scalar] | None = None,
        in_place: Callable[..., Any] | None = None,
        shape_only: bool = False,
        unsupported: str = "",
        ignored: Sequence[str] = (),
    ) -> None:
        self.function = function
        self.names = names
        self.name = names[0]
        # Whether it has no effect, and its result depends on its arguments alone.
        self.pure = pure
        # The result's kind from those of the given arguments, where the annotation is too loose.
        self.kind = kind
        # The result's rows and columns, each None if unknown, from a `Known` for each fixed parameter.
        self.shape = shape
        # A quicker form for when every argument is a number. It may raise instead of handling an edge case.
        self.on_numbers = on_numbers
        # For `x = f(x, ...)`: a form that is also told whether it may change its first argument, and gives a value
        # that nothing else holds.
        self.in_place = in_place
        # Whether it looks only at its argument's shape.
        self.shape_only = shape_only
        # Why a script that calls it is refused before it runs.
        self.unsupported = unsupported
        # Names that SystemDS's scripts give to arguments with no effect. They get a warning, not an error.
        self.ignored = ignored

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def family(self) -> str:
        return self.function.__module__.split(".")[2]

    @cached_property
    def python_parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def signature(self) -> Signature:
        """The fixed parameters, without `*rest` and `**named`."""
        parameters = tuple(
            Parameter(dml_name(each), _kind(each.annotation), _default_text(each))
            for each in self.python_parameters
            if each.annotation != "Scope" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        )
        returned = self.function.__annotations__["return"]
        results = [] if returned in ("None", "NoReturn") else returned.removeprefix("tuple[").rstrip("]").split(", ")
        return Signature(self.name, parameters, tuple(Parameter("", _kind(each)) for each in results))

    def accepts(self, parameter: inspect.Parameter) -> Accepts:
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        what = f"each argument of {self.name}" if variadic else f"'{dml_name(parameter)}' of {self.name}"
        return _accepts(parameter.annotation, self.name, what)


REGISTERED: dict[str, Native] = {}


def native(*names: str, **facts: Any) -> Callable[[F], F]:
    """Register a builtin under its name and any aliases. `facts` are the keywords of `Native`."""

    def register(function: F) -> F:
        entry = Native(function, names, **facts)
        for name in names:
            assert name not in REGISTERED, f"{name} is registered twice"
            REGISTERED[name] = entry
        return function

    return register


def dml_name(parameter: inspect.Parameter) -> str:
    return _DOTTED.get(parameter.name, parameter.name.removesuffix("_"))


def _default_text(parameter: inspect.Parameter) -> str | None:
    default = parameter.default
    if default is parameter.empty:
        return None
    if type(default) is str:
        return '"' + default.replace("\n", "\\n") + '"'
    return scalar_text(default) if type(default) in SCALAR_KINDS else ""


def _kind(annotation: str) -> Kind:
    kind = Kind.NOTHING
    for member in annotation.split(" | "):
        if member != "None":
            kind |= _TYPES[member]
    return kind


@cache
def _accepts(annotation: str, builtin: str, what: str) -> Accepts:
    members = annotation.split(" | ")
    kind = _kind(annotation)
    # Any scalar serves for a scalar parameter, and is cast to the widest type that the parameter has.
    widest = next((each for each in (Kind.DOUBLE, Kind.INTEGER, Kind.STRING, Kind.BOOLEAN) if each in kind), None)
    as_they_are = {python for python, each in SCALAR_KINDS.items() if each in kind}
    if Kind.MATRIX in kind:
        as_they_are.add(np.ndarray)

    def convert(value: Operand) -> Any:
        if type(value) in as_they_are:
            return value
        found = kind_of(value)
        if found in Kind.SCALAR and widest is not None:
            return declared(value, widest, what)
        if found not in kind:
            raise DMLError(refuse(value, kind, what).cause)
        if "AnyMatrix" in members or "Operand" in members:
            return passing(value)
        if "Value" in members:
            return settle(value)
        if type(value) is Deferred:
            return collect(value, builtin)
        return dense(value) if found is Kind.MATRIX and "Dense" in members else value

    return Accepts(kind | Kind.SCALAR if widest else kind, kind & ~Kind.MATRIX, convert)
