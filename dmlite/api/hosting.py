"""A program together with the Python callables that it has been given."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextvars import Context
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dmlite.api.callables import Host, PythonFunction, Raised
from dmlite.api.incoming import Incoming
from dmlite.api.options import check_name, python_type
from dmlite.api.outgoing import PASSED
from dmlite.compile.program import Program, Recipe
from dmlite.errors import DMLError, Notice
from dmlite.runtime.context import Run, current
from dmlite.runtime.failures import located
from dmlite.syntax import nodes


class Guests:
    """The Python functions of one program, which serves one call at a time.

    Those from `functions=` have their own names for good. One that is passed as a value is named "python:NAME",
    which no DML function can be, until the call ends. `caller` is the context in which that call was made.
    """

    caller: Context

    def __init__(self, fixed: Mapping[str, Any], home: object = None) -> None:
        self.host = Host()
        self.functions: dict[str, PythonFunction] = {}
        self._fixed, self._home = dict(fixed), home
        for name, function in fixed.items():
            check_name(name, "functions")
            if not callable(function):
                raise DMLError(f"{name!r} in functions must be callable, but it is {python_type(function)}")
            self._admit(name, function)

    def _admit(self, name: str, function: Callable[..., Any]) -> None:
        self.host.callables[name] = function
        self.functions.setdefault(name, PythonFunction(self.host, name))

    def name_of(self, function: Any) -> str:
        if (entry := getattr(function, "__dict__", {}).get("dml")) and (name := entry.name_in(self._home, function)):
            return name
        title = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        name, count = PASSED + title, 1
        while self.host.callables.get(name, function) is not function:
            name = f"{PASSED}{title}:{(count := count + 1)}"
        self._admit(name, function)
        return name

    def describe(self, keywords: Callable[[], Iterable[str]]) -> None:
        for name in self.host.callables:
            self.functions[name].describe(keywords)

    def dismiss(self) -> None:
        self.host.callables = self._fixed.copy()


class HostedProgram(Program):
    def __init__(self, recipe: Recipe, guests: Guests, folder: Path, texts: dict[str, str] | None = None) -> None:
        super().__init__(recipe._replace(functions=guests.functions), folder, texts)
        self.guests = guests
        guests.describe(lambda: self._keywords)

    @cached_property
    def _keywords(self) -> dict[str, None]:
        """The names that the script might give to a callable with `**named`: DML has only fixed parameters."""
        names: list[object] = []
        for node in nodes.walk(*self.main.script.body, *self.main.script.functions):
            if isinstance(node, nodes.Literal):
                names.append(node.value)
            elif isinstance(node, nodes.Call) and node.name in ("list", "eval", "evalList", *self.guests.functions):
                names += [argument.name for argument in node.arguments]
        return dict.fromkeys(_identifiers(names))

    def begin(self, incoming: Incoming) -> None:
        """Ready the current run, once all its values have been converted."""
        guests = self.guests
        if not guests.host.callables:
            incoming.make_columns()
            return
        incoming.spell_nones()
        current().run.calls_python = True
        guests.host.errors = {**guests.caller.run(np.geterr), "call": guests.caller.run(np.geterrcall)}
        guests.describe(lambda: self._keywords | dict.fromkeys(_identifiers(incoming.words())))
        # A worker keeps a program by its token, and would otherwise go on with an earlier call's callables.
        self._token = os.urandom(16)


def _identifiers(values: Iterable[object]) -> list[str]:
    return [value for value in values if isinstance(value, str) and value.isidentifier()]


def failure(error: Exception, run: Run | None = None) -> DMLError:
    """The error for the caller, with the Python exception behind it, if there is one, as its `__cause__`."""
    result = located(error)
    # Where Dask has installed tblib, the context is pickled too, and the parser's exceptions cannot be.
    result.__context__ = None
    if result.__cause__ is None and run and (raised := run.existing(Raised)):
        result.__cause__ = raised.behind(result)
    return result


def report(notices: Iterable[Notice]) -> None:
    for notice in notices:
        print(notice, file=sys.stderr)
