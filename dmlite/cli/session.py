"""What running a script and calling a function share: the program, its warnings, the settings and the outputs."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from dmlite.cli.process import interruptible
from dmlite.compile.program import Program, Recipe
from dmlite.errors import DMLError, Source, StaticError, suggestion
from dmlite.runtime.context import Settings, running
from dmlite.runtime.scalars import from_text
from dmlite.runtime.values import Operand


def recipe(source: Source, options: Namespace) -> Recipe:
    texts = options.named | {str(number): text for number, text in enumerate(options.positional, 1)}
    arguments = {name: from_text(text) for name, text in texts.items()}
    kept = tuple(dict(options.output))
    return Recipe(source, arguments, tuple(options.lib), kept=kept, optimize=_optimizing())


def _optimizing() -> bool:
    return not os.environ.get("DMLITE_NO_OPTIMIZE")


def check(program: Program) -> None:
    """Raise the program's errors, or else print its warnings."""
    for notice in program.check():
        print(notice, file=sys.stderr)


@contextmanager
def session(options: Namespace) -> Iterator[None]:
    """The extent of the command's run."""
    backend = os.environ.get("DMLITE_PARFOR")
    settings = Settings(options.workers, options.memory, options.seed, _optimizing(), options.scheduler, backend)
    with ExitStack() as stack:
        if options.stats:
            from dmlite.cli.statistics import sampling

            stack.enter_context(sampling())
        stack.enter_context(interruptible(stack.enter_context(running(settings))))
        yield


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
