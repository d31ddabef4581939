"""`--output`: checked before the run, and written after it."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Collection, Mapping

from dmlite.errors import DMLError, StaticError, suggestion
from dmlite.runtime.values import Operand


def check_outputs(options: Namespace, names: Collection[str], lacks: str) -> None:
    """Refuse now what would otherwise lose the results of a long run. `lacks` is as in "lm has no result"."""
    taken = set()
    for name, path in options.output:
        if name not in names:
            listing = f"; it has {', '.join(names)}" if 0 < len(names) <= 20 else ""
            raise StaticError(f"--output: {lacks} '{name}'{suggestion(name, names) or listing}")
        target = nearest = os.path.abspath(os.path.expanduser(path))
        if target in taken and (os.path.isfile(target) or not os.path.exists(target)):
            raise StaticError(f"--output names {path} twice; give each value a file of its own")
        taken.add(target)
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        if not os.access(nearest, os.W_OK) or (nearest != target and not os.path.isdir(nearest)):
            raise StaticError(f"--output: cannot write {path}, as {nearest} is not a place that can be written to")


def write_outputs(options: Namespace, values: Mapping[str, Operand]) -> None:
    """Write all that can be written, and then raise what could not."""
    failures = []
    for name, path in options.output:
        from dmlite.formats import write_output

        try:
            if name not in values:
                raise DMLError(f"cannot write {path}: no statement that sets '{name}' has run")
            write_output(values[name], path)
        except DMLError as error:
            failures.append(error.cause)
    if failures:
        raise DMLError("\nerror: ".join(failures))
