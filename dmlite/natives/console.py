"""Printing, stopping and the clock."""

from __future__ import annotations

import time
from typing import NoReturn

from dmlite.errors import DMLError
from dmlite.natives.registry import native
from dmlite.runtime.context import print_line, warn
from dmlite.runtime.text import formatted, to_text
from dmlite.runtime.values import Value, describe, is_scalar

_MOST_DECIMALS = 340


@native("print", pure=False)
def print_value(x: Value = "", *arguments: Value) -> None:
    """Print a line. With further arguments, x is a format in Java's style, such as "%5d: %.2f"."""
    if not arguments:
        print_line(to_text(x))
    elif type(x) is str:
        print_line(formatted(x, tuple(each if is_scalar(each) else to_text(each) for each in arguments)))
    else:
        raise DMLError(f"with several arguments, print needs a format first, but was given {describe(x)}")


@native("toString")
def to_string(
    target: Value,
    rows: int = 100,
    cols: int = 100,
    decimal: int = 3,
    sep: str = " ",
    linesep: str = "\n",
    sparse: bool = False,
) -> str:
    """A value as text, up to `rows` by `cols`. With `sparse`, a line for each non-zero cell: row, column, value."""
    if not 0 <= decimal <= _MOST_DECIMALS:
        raise DMLError(f"'decimal' of toString must be from 0 to {_MOST_DECIMALS}, but it is {decimal}")
    # A negative limit means none.
    rows, cols = (limit if limit >= 0 else 2**62 for limit in (rows, cols))
    return to_text(target, rows, cols, decimal, sep, linesep, sparse)


@native("warning", pure=False)
def warning(message: str) -> None:
    """Print a warning on standard error."""
    warn(message)


@native("stop", pure=False)
def stop(message: Value) -> NoReturn:
    """End the script with this error."""
    raise DMLError(to_text(message))


@native("assert", pure=False)
def assert_true(condition: bool) -> None:
    """End the script with an error unless the condition holds."""
    if not condition:
        raise DMLError("the assertion failed")


@native("time", pure=False)
def clock() -> int:
    """Nanoseconds since an arbitrary moment, for measuring durations."""
    return time.perf_counter_ns()
