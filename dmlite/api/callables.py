"""Python callables as functions that DML can call."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dmlite.api.incoming import Returned
from dmlite.api.outgoing import PASSED, Shown
from dmlite.errors import DMLError, plural
from dmlite.runtime.calls import Parameter, Signature
from dmlite.runtime.casts import declared
from dmlite.runtime.context import Run, current
from dmlite.runtime.values import SCALAR_KINDS, Kind, Operand

# How many arguments `*args` takes.
MAX_REST = 32
# Each holds its frames, and so perhaps a fold's data.
_EXCEPTIONS_KEPT = 8

# By name too, for annotations that are left as text.
_ANNOTATED: dict[Any, Kind] = {key: kind for python, kind in SCALAR_KINDS.items() for key in (python, python.__name__)}


class Host:
    """What a program's Python functions share during one call: the callables by DML name, and NumPy's error state."""

    def __init__(self) -> None:
        self.callables: dict[str, Callable[..., Any]] = {}
        self.errors: dict[str, Any] = {}


class Raised:
    """The first few exceptions from a run's callables, by cause. A search, or a worker, hands on only that text."""

    def __init__(self, _: Run) -> None:
        self._errors: dict[str, Exception] = {}

    def add(self, cause: str, error: Exception) -> None:
        if cause in self._errors or len(self._errors) >= _EXCEPTIONS_KEPT:
            return
        self._errors[cause] = error
        if current().urgent is not None:
            import cloudpickle

            # Not every exception survives pickling, and its text reaches the driver in any case.
            with suppress(Exception):
                current().at_once(_raised_elsewhere, cause, cloudpickle.dumps(error))

    def behind(self, error: DMLError) -> BaseException | None:
        cause = max((each for each in list(self._errors) if each in error.cause), key=len, default="")
        return self._errors.get(cause)


def _raised_elsewhere(cause: str, packed: bytes) -> None:
    import pickle

    with suppress(Exception):
        current().run.resource(Raised).add(cause, pickle.loads(packed))


class PythonFunction:
    """Calls whichever callable the host has under this name. Compiled code keeps it from one call to the next."""

    signature: Signature

    def __init__(self, host: Host, name: str) -> None:
        self._host, self._name = host, name
        self.call: Callable[..., Any] = self._call

    def describe(self, keywords: Callable[[], Iterable[str]]) -> None:
        """Take the signature of the callable that now has this name. Its `**named` stands for these keywords."""
        function = self._host.callables[self._name]
        title = self._name.removeprefix(PASSED).partition(":")[0]
        try:
            python = inspect.signature(function)
        except (ValueError, TypeError):
            python = inspect.signature(lambda *arguments, **named: None)
        parameters: list[Parameter] = []
        self._forms: list[Any] = []
        for each in python.parameters.values():
            if each.kind is each.VAR_POSITIONAL:
                added = [Parameter(f"{each.name}{number + 1}", default="") for number in range(MAX_REST)]
            elif each.kind is each.VAR_KEYWORD:
                added = [Parameter(name, default="") for name in keywords() if name not in python.parameters]
            else:
                added = [Parameter(each.name, _kind(each.annotation), None if each.default is each.empty else "")]
            parameters += added
            self._forms += [each.kind] * len(added)
        results = (
            function.dml.results if inspect.isfunction(function) and hasattr(function, "dml") else _results(python)
        )
        self.signature = Signature(title, tuple(parameters), results)

    def fingerprint(self) -> str:
        from dmlite.api.fingerprints import fingerprint

        return fingerprint(self._host.callables[self._name])

    def _call(self, *arguments: Operand) -> Any:
        title = self.signature.name
        function = self._host.callables.get(self._name)
        if function is None:
            raise DMLError(f"there is no function '{self._name}'; pass the callable itself")
        result = self._attempt(function, *self._python_arguments(arguments))
        convert, count = Returned().convert, len(self.signature.results)
        if count < 2:
            return convert(result, Kind.ANY, f"the result of {title}") if count else None
        if not isinstance(result, tuple) or len(result) != count:
            found = plural(len(result), "result") if isinstance(result, tuple) else f"a {type(result).__name__}"
            raise DMLError(f"{title} is annotated to return a tuple of {count} results, but it returned {found}")
        return tuple(convert(each, Kind.ANY, f"a result of {title}") for each in result)

    def _attempt(self, function: Callable[..., Any], positional: list[Any], named: dict[str, Any]) -> Any:
        try:
            with np.errstate(**self._host.errors):
                return function(*positional, **named)
        except Exception as error:
            detail = error.cause if isinstance(error, DMLError) else str(error)
            cause = f"{self.signature.name} raised {type(error).__name__}: {detail}".removesuffix(": ")
            current().run.resource(Raised).add(cause, error)
            if current().urgent is None:
                raise DMLError(cause) from error
        # On a worker the exception travels apart. Dask would pickle it with this error, and a failure would lose both.
        raise DMLError(cause)

    def _python_arguments(self, arguments: Sequence[Operand]) -> tuple[list[Any], dict[str, Any]]:
        show, signature = Shown({}, self._host.callables).convert, self.signature
        positional: list[Any] = []
        named: dict[str, Any] = {}
        for position, value in enumerate(arguments):
            if value is None:
                continue
            parameter, form = signature.parameters[position], self._forms[position]
            value = show(declared(value, parameter.kind, f"'{parameter.name}' of {signature.name}"))
            if position == len(positional) and form < inspect.Parameter.KEYWORD_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        return positional, named


def _kind(annotation: Any) -> Kind:
    return _ANNOTATED.get(annotation, Kind.ANY) if isinstance(annotation, type | str) else Kind.ANY


def _results(python: inspect.Signature) -> tuple[Parameter, ...]:
    """One result, unless the annotation says None or a tuple of several."""
    annotation, count = python.return_annotation, 1
    if annotation is None or annotation == "None":
        return ()
    if isinstance(annotation, str):
        import ast

        with suppress(SyntaxError):
            match ast.parse(annotation, mode="eval").body:
                case ast.Subscript(outer, ast.Tuple(members)) if ast.unparse(outer).lower().endswith("tuple"):
                    count = 1 if ast.unparse(members[-1]) == "..." else len(members)
    elif typing.get_origin(annotation) is tuple and ... not in typing.get_args(annotation):
        count = len(typing.get_args(annotation))
    return (Parameter("result"),) if count < 2 else tuple(Parameter(f"result{at + 1}") for at in range(count))
