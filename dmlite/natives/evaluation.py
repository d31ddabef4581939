"""Calling functions by name, and asking what exists."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.natives.registry import native
from dmlite.runtime.calls import Scope, evaluate
from dmlite.runtime.casts import as_matrix
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.lists import List
from dmlite.runtime.pipeline import settle
from dmlite.runtime.values import Value


@native("eval", pure=False)
def eval_matrix(scope: Scope, function: str, /, *arguments: Value, **named: Value) -> AnyMatrix:
    """Call the function of this name, and give its first result as a matrix. A sole list is spread as the arguments."""
    _, results = evaluate(scope, function, arguments, list(named.items()))
    if not results:
        raise DMLError(f"eval needs a result, and {function} has none; evalList can call it")
    return as_matrix(results[0])


@native("evalList", pure=False)
def eval_list(scope: Scope, function: str, /, *arguments: Value, **named: Value) -> List:
    """As eval, but give all the results, unconverted, as a named list."""
    called, results = evaluate(scope, function, arguments, list(named.items()))
    return List([settle(result) for result in results], [result.name for result in called.signature.results])
