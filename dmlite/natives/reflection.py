"""For scripts that call functions which they do not know: what a function takes, and a call that may fail."""

from __future__ import annotations

import math

from dmlite.errors import DMLError, suggestion
from dmlite.natives.registry import native
from dmlite.runtime.calls import Scope, evaluate
from dmlite.runtime.casts import declared
from dmlite.runtime.context import current
from dmlite.runtime.failures import located
from dmlite.runtime.lists import List
from dmlite.runtime.pipeline import settle
from dmlite.runtime.values import Kind, Operand, Value, describe, kind_of

_WORDS = {kind: str(kind.name).lower() for kind in (*Kind, Kind.SCALAR)}


@native("tryEval", pure=False)
def try_eval(scope: Scope, function: str, arguments: List, stream: str = "") -> tuple[Value, str, str]:
    """[result, cause, place]: as eval, but the first result is not converted, and a failure does not end the script.

    After a failure, the result is NaN, `cause` says why and `place` says where, as FILE:LINE, if that is known.
    Otherwise both are "". Ctrl-C is never caught.
    With a `stream`, the call's unseeded random numbers depend on that text alone, and the caller's are undisturbed.
    """
    context = current()
    outer = context.stream, context.drawn
    if stream:
        context.stream, context.drawn = stream, 0
    try:
        _, results = evaluate(scope, function, (arguments,))
        if not results:
            raise DMLError(f"{function} returns no result")
        return settle(results[0]), "", ""
    except Exception as failure:
        error = located(failure)
        return math.nan, error.cause or "stopped", f"{error.file}:{error.line}" if error.place else ""
    finally:
        if stream:
            context.stream, context.drawn = outer


@native("parametersOf", pure=False)
def parameters_of(scope: Scope, function: str) -> tuple[List, List]:
    """[kinds, defaults]: the parameters of the function of this name, in order, as two named lists.

    `kinds` has a word for each: one of those that kindOf gives, "scalar" or "unknown".
    `defaults` has the text of the default, for those that have one.
    """
    parameters = scope.function(function).signature.parameters
    optional = [each for each in parameters if each.default is not None]
    return (
        List([_WORDS.get(each.kind, "unknown") for each in parameters], [each.name for each in parameters] or None),
        List([each.default for each in optional], [each.name for each in optional] or None),
    )


@native("asArgument", pure=False)
def as_argument(scope: Scope, function: str, parameter: str, value: Value) -> Value:
    """The value as this parameter of the function of this name would hold it.

    It is an error if there is no such parameter, or if the value would change, as 2.5 does in an Integer.
    """
    kinds = {each.name: each.kind for each in scope.function(function).signature.parameters}
    if parameter not in kinds:
        hint = suggestion(parameter, kinds) or (f"; it has {', '.join(kinds)}" if kinds else "")
        raise DMLError(f"{function} has no parameter '{parameter}'{hint}")
    kind, what = kinds[parameter], f"'{parameter}' of {function}"
    converted = declared(value, kind, what)
    if kind in Kind.INTEGER | Kind.BOOLEAN and type(value) is not str and converted != value:
        raise DMLError(f"{what} must be {kind.phrase}, but it is {describe(value)}")
    return converted


@native("kindOf")
def kind_word(x: Operand) -> str:
    """One word for any value: "matrix", "frame", "list", "integer", "double", "boolean", "string" or "object".

    An object is a Python value that DML only hands on, such as the model from a trainer written in Python.
    """
    return _WORDS[kind_of(x)]


@native("runSeed", pure=False)
def run_seed() -> int:
    """The seed that the run was given with --seed, or -1."""
    seed = current().run.settings.seed
    return -1 if seed is None else seed
