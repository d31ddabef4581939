"""Calling one DML function, or one native, from Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any

from dmlite.api.hosting import HostedProgram, failure
from dmlite.api.incoming import Incoming
from dmlite.api.outgoing import Outgoing
from dmlite.api.programs import Copy, Programs
from dmlite.api.signatures import python_name, python_signature
from dmlite.api.targets import NativeTarget, Target, VariantTarget
from dmlite.check.help import help_text
from dmlite.check.loader import Callee, Variants
from dmlite.check.modules import Definition
from dmlite.errors import DMLError
from dmlite.natives.registry import Native
from dmlite.runtime.calls import Signature
from dmlite.runtime.context import Settings, running
from dmlite.runtime.values import Kind


class Entry:
    """One function under one set of options. The Python function that calls it holds it as `.dml`."""

    def __init__(self, programs: Programs, name: str, settings: Settings) -> None:
        self._programs, self._name, self._settings = programs, name, settings
        self.results = self._signature().results

    def _callee(self, program: HostedProgram | None = None) -> Callee:
        found = self._programs.find(program or self._programs.first, self._name)
        if found is None:
            raise DMLError(f"there is no function '{self._name}' any more")
        return found

    def _signature(self) -> Signature:
        callee = self._callee()
        return (callee.choose(Kind.MATRIX) if isinstance(callee, Variants) else callee).signature

    def function(self) -> Callable[..., Any]:
        # A true function, since only then does help() show its own signature and text.
        def call(*positional: Any, **named: Any) -> Any:
            return self.call(positional, named)

        callee = self._callee()
        call.__name__ = call.__qualname__ = python_name(self._name)
        call.__module__, call.__doc__, call.__annotations__ = "dmlite", help_text(callee), {}
        signature = python_signature(self._signature(), callee if isinstance(callee, Native) else None)
        vars(call).update(dml=self, __signature__=signature)
        return call

    def name_in(self, programs: object, function: Any) -> str | None:
        """A name by which these programs reach the function with no detour through Python, if they can."""
        callee = self._callee()
        # A decorator copies `.dml` to its wrapper.
        if isinstance(callee, Native) or hasattr(function, "__wrapped__"):
            return None
        if not self._programs.is_library:
            return callee.node.name if programs is self._programs and isinstance(callee, Definition) else None
        if programs is self._programs:
            return self._name
        other_folders = isinstance(programs, Programs) and programs.recipe.lib
        return None if self._programs.recipe.lib or other_folders else f".builtinNS::{self._name}"

    def fingerprint(self) -> str:
        callee, program = self._callee(), self._programs.first
        return program.function(callee).fingerprint() if isinstance(callee, Definition) else self._name

    def _target(self, program: Copy) -> Target:
        callee = self._callee(program)
        if isinstance(callee, Native):
            target: Target = NativeTarget(program, callee)
        elif isinstance(callee, Variants):
            target = VariantTarget(program, callee)
        else:
            target = Target(program.function(callee) if isinstance(callee, Definition) else callee)
        program.targets[self._name] = target
        return target

    def call(self, positional: Sequence[Any], named: dict[str, Any]) -> Any:
        programs = self._programs
        try:
            program = programs.idle.pop()
        except IndexError:
            program = programs.new()
        guests = program.guests
        guests.caller = copy_context()
        try:
            with running(self._settings) as run:
                try:
                    target = (program.targets.get(self._name) or self._target(program)).chosen(positional, named)
                    incoming = Incoming(guests.name_of)
                    arguments = target.arguments(incoming, positional, named)
                    if (callables := guests.host.callables) or incoming.lists:
                        program.begin(incoming)
                    results = target.function.call(*arguments)
                    convert = Outgoing(incoming.lent, callables).convert
                    return tuple(map(convert, results)) if type(results) is tuple else convert(results)
                except Exception as error:
                    result = failure(error, run)
            raise result
        finally:
            del guests.caller
            if guests.host.callables:
                guests.dismiss()
            # The library lasts as long as the process, so it must not keep a file that the user may edit.
            if not (programs.is_library and program.loader.texts and _holds_user_files(program)):
                programs.idle.append(program)


def _holds_user_files(program: HostedProgram) -> bool:
    return any(not (each.source.in_library or each is program.main) for each in program.loader.modules.values())
