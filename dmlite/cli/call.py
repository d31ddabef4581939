"""A function as a command: `dmlite call`, and `dmlite run` on a file that only defines functions."""

from __future__ import annotations

import ast
import os
import sys
from argparse import Namespace
from pathlib import Path

from dmlite.check.help import description, signature_text
from dmlite.check.lints import script_arguments
from dmlite.check.loader import Variants
from dmlite.check.modules import Definition
from dmlite.cli.outputs import check_outputs, write_outputs
from dmlite.cli.parameters import argument_value, placeholder
from dmlite.cli.results import result_text
from dmlite.cli.starting import check, command_run, recipe
from dmlite.compile.program import Program
from dmlite.errors import DMLError, Source, StaticError, suggestion
from dmlite.natives.registry import Native
from dmlite.runtime.calls import Signature, invoke
from dmlite.runtime.failures import located
from dmlite.runtime.values import Operand, Value, kind_of


def execute(options: Namespace) -> int:
    name = options.target
    if name.endswith(".dml"):
        raise StaticError(f"call takes the name of a builtin; for a file: dmlite run {name}")
    program = Program(recipe(Source("<command>", ""), options))
    try:
        callee = program.loader.resolve(program.main, None, name)
    except DMLError as error:
        hint = f"\nto call a function in {name}.dml: dmlite run {name}.dml" * os.path.isfile(f"{name}.dml")
        raise StaticError(error.cause + hint, error.stack) from None
    if isinstance(callee, Variants):
        callee = _form_for(callee, options)
    assert isinstance(callee, Definition | Native)
    if isinstance(callee, Native) and callee.unsupported:
        raise StaticError(f"{name} is not supported: {callee.unsupported}")
    return _call(program, callee, options, f"dmlite call {name}")


def _form_for(variants: Variants, options: Namespace) -> Definition:
    """The first form that has all the given parameters, which is the one for a matrix if that does."""
    forms = list(variants.by_prefix.values())
    fitting = (form for form in forms if set(options.named) <= {each.name for each in form.signature.parameters})
    return next(fitting, forms[0])


def call_in_file(program: Program, options: Namespace) -> int:
    check(program)
    file, functions = program.main.source.name, program.main.functions
    by_name = {name.removeprefix("m_"): each for name, each in functions.items()} | functions
    names = ", ".join(functions) or "none"
    asked = bool(options.named or options.positional or options.output)
    if options.call:
        if options.call not in by_name:
            hint = suggestion(options.call, by_name) or f"; it has {names}"
            raise StaticError(f"{file} has no function '{options.call}'{hint}")
        return _call(program, by_name[options.call], options, f"dmlite run {file} --call {options.call}")

    chosen = next(iter(functions.values())) if len(functions) == 1 else by_name.get(Path(file).stem)
    if chosen is None and asked:
        raise StaticError(f"{file} defines several functions ({names}); choose one with --call NAME")
    if chosen is None:
        print(f"usage: dmlite run {file} --call NAME [NAME=VALUE ...]\n")
        print("\n".join(map(signature_text, functions.values())))
        return 0
    if asked:
        return _call(program, chosen, options, f"dmlite run {file}")
    # With nothing to give it, only --call says that it should run.
    print(_usage(chosen, f"dmlite run {file}" + f" --call {chosen.name}" * (not _required(chosen.signature))))
    return 0


def _call(program: Program, callee: Definition | Native, options: Namespace, command: str) -> int:
    signature = callee.signature
    if options.positional:
        raise StaticError(f"a function takes its arguments by name, not after -args\n{_synopsis(signature, command)}")
    if _required(signature) and not options.named and not options.output:
        print(_usage(callee, command))
        return 0
    parameters = {each.name: each for each in signature.parameters}
    for_the_file = script_arguments(program.loader.modules.values()) - set(parameters)
    texts = {name: text for name, text in options.named.items() if name not in for_the_file}
    try:
        signature.match([], list(texts.items()))
    except DMLError as error:
        raise StaticError(f"{error.cause}\n{_synopsis(signature, command)}") from None
    names = _result_names(signature)
    check_outputs(options, names, f"{signature.name} has no result")

    with command_run(options):
        values = {name: argument_value(parameters[name], text, program.recipe) for name, text in texts.items()}
        if isinstance(callee, Native):
            results = _call_native(program, callee, values, options.explain)
        else:
            results = _call_definition(program, callee, values, options.explain)
        try:
            write_outputs(options, results)
        finally:
            if results:
                print("\n\n".join(result_text(name, value) for name, value in results.items()))
    return 0


def _call_definition(
    program: Program, callee: Definition, values: dict[str, Value], explain: bool
) -> dict[str, Operand]:
    names = _result_names(callee.signature)
    if explain:
        print(*map(ast.unparse, program.compiled(callee, tuple(range(len(names)))).trees), sep="\n\n", file=sys.stderr)
    try:
        return dict(zip(names, invoke(program.function(callee), (), list(values.items())), strict=True))
    except Exception as error:
        raise _unquoted(located(error)) from None


def _unquoted(error: DMLError) -> DMLError:
    """An error wholly inside dmlite's library is the command's fault, so its cause comes first, with no line quoted."""
    if not all(place.in_library and place.file.startswith("builtins") for place in error.stack):
        return error
    return DMLError("\n".join([error.cause, *(f"  in {place.function} at {place}" for place in error.stack)]))


def _call_native(program: Program, callee: Native, values: dict[str, Value], explain: bool) -> dict[str, Operand]:
    """Only compiled code calls a native, so this compiles a call. Its text holds nothing but the native's own names."""
    names = _result_names(callee.signature)
    call = f"{callee.name}({', '.join(f'{name}={name}' for name in values)})"
    source = Source("<command>", f"[{', '.join(names)}] = {call}" if names else call)
    kinds = {name: kind_of(value) for name, value in values.items()}
    script = Program(program.recipe._replace(source=source, lib=(), inputs=kinds, kept=tuple(names)))
    try:
        script.check()
        if explain:
            print(script.explain(), file=sys.stderr)
        return script.run(values)
    except DMLError as error:
        error.stack = [place for place in error.stack if place.file != source.name]
        raise


def _result_names(signature: Signature) -> list[str]:
    """A native's results have no names of their own."""
    several = len(signature.results) > 1
    return [each.name or f"result{number if several else ''}" for number, each in enumerate(signature.results, 1)]


def _required(signature: Signature) -> list[str]:
    return [f"{each.name}={placeholder(each.kind)}" for each in signature.parameters if each.default is None]


def _synopsis(signature: Signature, command: str) -> str:
    optional = ["[NAME=VALUE ...]"] * any(each.default is not None for each in signature.parameters)
    output = [f"[--output {name}=FILE]" for name in _result_names(signature)[:1]]
    return " ".join(["usage:", command, *_required(signature), *optional, *output])


def _usage(callee: Definition | Native, command: str) -> str:
    parts = [_synopsis(callee.signature, command), signature_text(callee), description(callee)]
    if "=FILE" in "".join(_required(callee.signature)):
        parts.append("FILE:A,B is those columns of a file, and FILE:-A,B the others.")
    return "\n\n".join(filter(None, parts))
