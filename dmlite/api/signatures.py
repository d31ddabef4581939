"""DML functions as Python sees them: their spelling, their signature and their help."""

from __future__ import annotations

import inspect
from keyword import iskeyword
from typing import Any

from dmlite.check.help import parameter_text, type_text
from dmlite.natives.registry import Native
from dmlite.runtime.calls import Signature


def python_name(name: str) -> str:
    """`index.return` is `index_return`, and `lambda` is `lambda_`."""
    return f"{name}_" if iskeyword(name) else name.replace(".", "_")


class _Text(str):
    """DML, shown without quotes."""

    def __repr__(self) -> str:
        return str(self)


def python_signature(signature: Signature, native: Native | None) -> inspect.Signature:
    form: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters: list[inspect.Parameter] = []
    taken = {each.name for each in signature.parameters}
    for each in signature.parameters:
        name = python_name(each.name)
        while name != each.name and name in taken:
            name += "_"
        if each.default is None and parameters and parameters[-1].default is not inspect.Parameter.empty:
            # Python has no other way to show a required parameter after an optional one.
            form = inspect.Parameter.KEYWORD_ONLY
        default = inspect.Parameter.empty if each.default is None else _Text(each.default) if each.default else None
        parameters.append(inspect.Parameter(name, form, default=default, annotation=_Text(type_text(each.kind))))
    for rest in native.python_parameters if native else ():
        if rest.kind in (rest.VAR_POSITIONAL, rest.VAR_KEYWORD):
            parameters.append(rest.replace(annotation=rest.empty))
    results = ", ".join(map(parameter_text, signature.results))
    returned = _Text(f"[{results}]" if len(signature.results) > 1 else results) if results else None
    return inspect.Signature(sorted(parameters, key=lambda each: each.kind), return_annotation=returned)
