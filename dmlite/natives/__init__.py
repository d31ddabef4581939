"""The builtins that are written in Python, by family. Each registers itself when its module is imported."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module

from dmlite.natives.registry import REGISTERED, Native


@cache
def all_natives() -> dict[str, Native]:
    """Every native by each of its names."""
    for entry in sorted(os.listdir(__path__[0])):
        if entry.endswith(".py") and not entry.startswith("_"):
            import_module(f"{__name__}.{entry[:-3]}")
    return REGISTERED
