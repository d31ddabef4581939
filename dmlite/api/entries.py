"""Calling one DML function, or one native, from Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from pathlib import Path
from types import NoneType
from typing import Any

from dmlite.api.hosting import Guests, HostedProgram, failure
from dmlite.api.incoming import Incoming
from dmlite.api.outgoing import Outgoing
from dmlite.api.signatures import python_name, python_signature
from dmlite.check.help import help_text
from dmlite.check.loader import Callee, Variants
from dmlite.check.modules import Definition
from dmlite.compile.program import Recipe
from dmlite.errors import DMLError
from dmlite.natives.registry import Native
from dmlite.runtime.calls import Function, Signature
from dmlite.runtime.context import Settings, running
from dmlite.runtime.values import Kind, Operand, kind_of


class Programs:
    """A loaded file, or the library if `is_library`. Each call borrows an idle copy, so that calls are independent."""

    def __init__(
        self,
        recipe: Recipe,
        functions: Mapping[str, Any],
        folder: Path,
        is_library: bool,
        texts: Mapping[str, str] = {},
    ) -> None:
        self.recipe, self.is_library = recipe, is_library
        self._functions, self._folder, self._texts = dict(functions), folder, texts
        self.first = self.new()
        # Every copy has the sourced files as they were when the first was loaded.
        self._texts = dict(self.first.loader.texts)
        self.idle = [self.first]

    def __reduce__(self) -> tuple[Any, ...]:
        return Programs, (self.recipe, self._functions, self._folder, self.is_library, self._texts)

    def new(self) -> Copy:
        return Copy(self.recipe, Guests(self._functions, self), self._folder, dict(self._texts))

    def with_lib(self, folders: tuple[Path, ...]) -> Programs:
        return Programs(self.recipe._replace(lib=folders), self._functions, self._folder, self.is_library, self._texts)

    def names(self) -> list[str]:
        if self.is_library:
            return self.first.loader.library_names()
        defined = self.first.main.functions
        return [*defined, *(name[2:] for name in defined if name[:2] in ("m_", "f_", "s_"))]

    def find(self, program: HostedProgram, name: str) -> Callee | None:
        if self.is_library:
            return program.loader.library(name)
        defined = program.main.functions
        forms = {prefix: defined[prefix + name] for prefix in ("m_", "f_", "s_") if prefix + name in defined}
        return defined.get(name) or (Variants(forms) if len(forms) > 1 else next(iter(forms.values()), None))


class Copy(HostedProgram):
    """One compiled copy of the program, with the functions that Python has called in it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.targets: dict[str, Target] = {}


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
    def __init__(self, program: Copy, variants: Variants) -> None:
        self._variants = variants
        self._targets = {each: Target(program.function(each)) for each in variants.by_prefix.values()}

    def chosen(self, positional: Sequence[Any], named: dict[str, Any]) -> Target:
        names = [each.name for definition in self._targets for each in definition.signature.parameters[:1]]
        first = positional[0] if positional else next((named[name] for name in names if name in named), None)
        kind = kind_of(Incoming().convert(first, Kind.ANY, "the first argument"))
        return self._targets[self._variants.choose(kind)]


class NativeTarget(Target):
    """It is its own function: its arguments are those of the fixed parameters, then `*rest`, then `**named`."""

    def __init__(self, program: Copy, native: Native) -> None:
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
