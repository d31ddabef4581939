"""A script with all that it can call. Each function is checked and compiled once, when it is first needed."""

from __future__ import annotations

import ast
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from dmlite.check.checker import check_function, check_script
from dmlite.check.facts import Facts
from dmlite.check.lints import lint
from dmlite.check.loader import Loader, Variants
from dmlite.check.modules import Definition, Module
from dmlite.compile import python as py
from dmlite.compile.functions import Compiled, FunctionCompiler
from dmlite.errors import DMLError, Notice, Source, StaticError
from dmlite.natives.registry import Native
from dmlite.runtime.calls import Function
from dmlite.runtime.failures import located
from dmlite.runtime.host import deep_recursion
from dmlite.runtime.parfor import Body
from dmlite.runtime.values import Kind, Operand, Scalar, Value, kind_of
from dmlite.syntax import nodes


class Recipe(NamedTuple):
    """All that decides a program's code, so that a worker can compile the same program.

    `arguments` are the `$name` values, or None if it is only to be checked. `inputs` are the variables that are set
    before it starts, and `kept` those that are read when it ends, None meaning all.
    """

    source: Source
    arguments: Mapping[str, Scalar] | None = {}
    lib: tuple[Path, ...] = ()
    functions: Mapping[str, Function] = {}
    inputs: Mapping[str, Kind] = {}
    kept: tuple[str, ...] | None = ()
    optimize: bool = True


class Program:
    """Raises a StaticError if a file is missing or does not parse. `check` finds the other errors."""

    def __init__(self, recipe: Recipe, working_folder: Path | None = None, texts: dict[str, str] | None = None) -> None:
        self.recipe = recipe
        self._token = os.urandom(16)
        self._facts: dict[Definition | None, Facts] = {}
        self._compiled: dict[tuple[Definition | None, tuple[int, ...]], Compiled] = {}
        self._files: dict[Module, File] = {}
        self._functions: dict[Definition, Function] = {}
        self._lock = threading.RLock()
        with deep_recursion:
            self.loader = Loader(recipe.source, recipe.lib, recipe.functions, working_folder or Path.cwd(), texts or {})
        self.main = self.loader.main

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._token, self.recipe, self.loader.working_folder, dict(self.loader.texts))

    # ---- Checking

    def facts(self, definition: Definition | None) -> Facts:
        """About a function, or about the script's own statements if None."""
        with self._lock, deep_recursion:
            if definition not in self._facts:
                arguments = self.recipe.arguments
                if definition is None:
                    self._facts[None] = check_script(self.loader, self.main, arguments, self.recipe.inputs)
                else:
                    self._facts[definition] = check_function(self.loader, definition, arguments)
            return self._facts[definition]

    def reachable(self, *roots: Definition | None, through_library: bool) -> Iterator[Definition | None]:
        """The roots and the functions that they call directly or indirectly."""
        found = dict.fromkeys(roots)
        pending = list(found)
        while pending:
            yield (definition := pending.pop(0))
            for binding in self.facts(definition).bindings.values():
                callee = binding.callee
                for each in callee.by_prefix.values() if isinstance(callee, Variants) else [callee]:
                    new = isinstance(each, Definition) and each not in found
                    if new and isinstance(each, Definition) and (through_library or not each.module.source.in_library):
                        found[each] = None
                        pending.append(each)

    def problems(self) -> tuple[list[DMLError], list[Notice]]:
        """Every error and warning in the script, its functions, and the functions of the user's that they call."""
        errors: list[DMLError] = []
        notices = [
            Notice("this '.' means nothing, and is skipped", self.main.place(dot)) for dot in self.main.script.skipped
        ]
        notices += lint(list(self.loader.modules.values()))
        try:
            for definition in self.reachable(None, *self.main.functions.values(), through_library=False):
                errors += self.facts(definition).errors.values()
                notices += self.facts(definition).notices.values()
        except StaticError as error:
            errors.append(error)
        return sorted(errors, key=lambda error: error.stack), sorted(notices, key=lambda notice: notice.place)

    def check(self) -> list[Notice]:
        """Raise all errors together, or else give the warnings."""
        errors, notices = self.problems()
        if errors:
            raise StaticError(errors[0].cause, errors[0].stack, errors[1:])
        return notices

    # ---- Compiling

    def file(self, module: Module) -> File:
        with self._lock:
            if module not in self._files:
                self._files[module] = File(self, module)
            return self._files[module]

    def compiled(self, definition: Definition | None, wanted: tuple[int, ...] = ()) -> Compiled:
        with self._lock, deep_recursion:
            if (definition, wanted) not in self._compiled:
                self._compiled[definition, wanted] = self._compile(definition, wanted)
            return self._compiled[definition, wanted]

    def _compile(self, definition: Definition | None, wanted: tuple[int, ...]) -> Compiled:
        facts = self.facts(definition)
        for error in facts.errors.values():
            raise DMLError(error.cause, error.stack)
        module = definition.module if definition else self.main
        place = (module.key, definition.node.name if definition else None, wanted)
        compiler = FunctionCompiler(self.file(module), facts, lambda number: (_parfor_body, (self, *place, number)))
        if definition is None:
            return compiler.script(module, list(self.recipe.inputs), self.kept)
        return compiler.function(definition, wanted)

    @cached_property
    def kept(self) -> list[str]:
        variables = self.facts(None).variables
        return (
            sorted(variables) if self.recipe.kept is None else [name for name in self.recipe.kept if name in variables]
        )

    def function(self, definition: Definition) -> Function:
        if definition not in self._functions:
            self._functions[definition] = _DMLFunction(self, definition)
        return self._functions[definition]

    def explain(self) -> str:
        """The Python for the script and its own functions."""
        wanted = [(each, tuple(range(len(each.node.results)))) for each in self.main.functions.values()]
        with deep_recursion:
            return "\n\n".join(
                ast.unparse(tree) for each in [*wanted, (None, ())] for tree in self.compiled(*each).trees
            )

    def run(self, inputs: Mapping[str, Value] = {}) -> dict[str, Operand]:
        """Run the script, inside `running(...)`. Gives the kept variables that are set; matrices may be deferred."""
        try:
            values = self.compiled(None).function(*[inputs[name] for name in self.recipe.inputs])
        except Exception as error:
            raise (failure := located(error)) from failure.__cause__
        return {name: value for name, value in zip(self.kept, values, strict=True) if value is not None}


class File:
    """One file's compiled code, and the functions that it can name."""

    def __init__(self, program: Program, module: Module) -> None:
        self._program, self._module = program, module
        self.globals = py.Globals(module.source)
        self.arguments = program.recipe.arguments or {}
        self.optimize = program.recipe.optimize
        self._links: dict[tuple[Definition, tuple[int, ...]], str] = {}
        self._by_name: dict[str, Function | Variants] = {}

    def link(self, definition: Definition, wanted: tuple[int, ...]) -> ast.expr:
        if (definition, wanted) not in self._links:
            name = self._links[definition, wanted] = self.globals.fresh_name(definition.name)
            self.globals.values[name] = partial(self._first_call, name, definition, wanted)
        return py.load(self._links[definition, wanted])

    def _first_call(self, name: str, definition: Definition, wanted: tuple[int, ...], *arguments: Operand) -> Any:
        function = self.globals.values[name] = self._program.compiled(definition, wanted).function
        return function(*arguments)

    def function(self, name: str, first_argument: Value = None) -> Function:
        found = self._by_name.get(name)
        if found is None:
            callee = self._program.loader.resolve_name(self._module, name)
            found = self._by_name[name] = self._program.function(callee) if isinstance(callee, Definition) else callee
        if isinstance(found, Variants):
            return self._program.function(
                found.choose(Kind.MATRIX if first_argument is None else kind_of(first_argument))
            )
        return found


class _DMLFunction:
    def __init__(self, program: Program, definition: Definition) -> None:
        self._program, self._definition = program, definition
        self.signature = definition.signature
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Operand) -> Any:
        self.call = self._program.compiled(self._definition, tuple(range(len(self.signature.results)))).function
        return self.call(*arguments)

    def fingerprint(self) -> str:
        """The user's code by its content, and the library's by name, so that a new release is no change."""
        program, parts = self._program, list[object]()
        pending, seen = [self._definition], {self._definition}
        while pending:
            definition = pending.pop()
            if definition.module.key.startswith("<builtins>"):
                parts.append(definition.name)
                continue
            parts.append(nodes.outline(definition.node))
            for callee in self._mentioned(definition):
                if isinstance(callee, Definition) and callee not in seen:
                    seen.add(callee)
                    pending.append(callee)
                elif not isinstance(callee, Definition | Variants | Native):
                    parts.append(callee.fingerprint())
            named = (node.name for node in nodes.walk(definition.node) if isinstance(node, nodes.ScriptArgument))
            parts += [(program.recipe.arguments or {}).get(name) for name in named]
        return repr(parts)

    def _mentioned(self, definition: Definition) -> Iterator[Any]:
        """What the function calls, and the functions beside it that it names in a string, perhaps for eval."""
        yield from (binding.callee for binding in self._program.facts(definition).bindings.values())
        functions = self._program.main.functions | definition.module.functions
        texts = (node.value for node in nodes.walk(definition.node) if isinstance(node, nodes.Literal))
        yield from (functions[text] for text in texts if text in functions)


_RECEIVED: dict[bytes, Program] = {}


def _received(token: bytes, recipe: Recipe, working_folder: Path, texts: dict[str, str]) -> Program:
    """A worker's copy of a program, which lasts until another program arrives."""
    program = _RECEIVED.get(token) or Program(recipe, working_folder, texts)
    program.loader.texts.update(texts)
    _RECEIVED.clear()
    _RECEIVED[token] = program
    return program


def _parfor_body(program: Program, key: str, function: str | None, wanted: tuple[int, ...], number: int) -> Body:
    definition = program.loader.module(key).functions[function] if function else None
    return program.compiled(definition, wanted).bodies[number]
