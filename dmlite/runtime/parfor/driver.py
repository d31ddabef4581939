"""Reaching the driver's files from a worker on another machine."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# Set only on a cluster's worker: it has the driver call a function, and gives the result.
ASK: ContextVar[Callable[[Callable[..., Any], tuple[Any, ...]], Any] | None] = ContextVar("ask", default=None)


def on_driver(action: Callable[..., T], *arguments: Any) -> T:
    """`action(*arguments)`, on the machine where the script was started. The action is a module-level function."""
    ask = ASK.get()
    return action(*arguments) if ask is None else ask(action, arguments)
