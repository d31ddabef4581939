"""Run DML, Apache SystemDS's matrix language, in Python.

`run` runs a script, `load` gives a script's functions, and `lib` holds every builtin. Any failure is a `DMLError`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dmlite.errors import DMLError

if TYPE_CHECKING:
    from dmlite.api.modules import Module, lib, load
    from dmlite.api.scripts import run
    from dmlite.runtime.values import Opaque

__version__ = "0.1.0"
__all__ = ["DMLError", "Module", "Opaque", "lib", "load", "run"]

# Each is imported on first use, so that the command starts without them.
_HOMES = {
    "Module": "dmlite.api.modules",
    "Opaque": "dmlite.runtime.values",
    "lib": "dmlite.api.modules",
    "load": "dmlite.api.modules",
    "run": "dmlite.api.scripts",
}

# Hidden from type checkers, which would take any misspelt name for an export.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'dmlite' has no attribute {name!r}")
        from importlib import import_module

        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext dmlite` adds the `%%dml` cell magic."""
    from dmlite.api.notebook import register

    register(shell)
