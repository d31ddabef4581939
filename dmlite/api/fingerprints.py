"""What a journal knows a Python callable by: its code and the values that it uses, but not where it stands."""

from __future__ import annotations

import dis
import inspect
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from dask.tokenize import tokenize

_INSTALLED = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")


def fingerprint(function: Any) -> str:
    return repr(list(_parts(function, {})))


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[object]:
    if value is None or isinstance(value, int | float | str | bytes):
        yield value
    elif id(value) not in seen:
        seen[id(value)] = value
        label, contents = _contents(value)
        yield label
        for each in contents:
            yield from _parts(each, seen)


def _contents(value: Any) -> tuple[object, list[Any]]:
    """What names the value, and the values inside it."""
    if isinstance(value, FunctionType):
        if hasattr(value, "dml"):
            return value.dml.fingerprint(), []
        if value.__code__.co_filename.startswith(_INSTALLED):
            return f"{value.__module__}.{value.__qualname__}", [getattr(value, "__wrapped__", None)]
        return "function", [value.__code__, value.__defaults__, value.__kwdefaults__, *_used(value)]
    if isinstance(value, CodeType):
        return value.co_code, [value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, partial):
        return "partial", [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return "method", [value.__func__, value.__self__]
    if inspect.ismodule(value):
        return value.__name__, []
    if isinstance(value, type):
        return value.__qualname__, [each for each in vars(value).values() if isinstance(each, FunctionType)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value)), []
    if isinstance(value, list | tuple | dict):
        return len(value), [*value, *value.values()] if isinstance(value, dict) else list(value)
    if callable(value) and inspect.isfunction(type(value).__call__):
        return "callable", [type(value), getattr(value, "__dict__", None)]
    try:
        return tokenize(value, ensure_deterministic=True), []
    except RuntimeError:
        return type(value).__qualname__, []


def _used(function: FunctionType) -> Iterator[Any]:
    """The outer variables that the function reads. One that it sets or appends to is its log, and no input."""
    steps = list(_instructions(function.__code__))
    logs = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    logs |= {step.argval for step, following in pairwise(steps) if _is_append(following) and type(step.argval) is str}
    for name in dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
        if name not in logs:
            yield function.__globals__.get(name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in logs:
            with suppress(ValueError):
                yield cell.cell_contents


def _is_append(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval == "append"


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
