"""What running a script and calling a function share: the program, its warnings and the settings."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dmlite.cli.process import interruptible
from dmlite.compile.program import Program, Recipe
from dmlite.errors import Source
from dmlite.runtime.context import running
from dmlite.runtime.preferences import default_settings
from dmlite.runtime.scalars import from_text


def recipe(source: Source, options: Namespace) -> Recipe:
    texts = options.named | {str(number): text for number, text in enumerate(options.positional, 1)}
    arguments = {name: from_text(text) for name, text in texts.items()}
    kept = tuple(dict(options.output))
    return Recipe(source, arguments, tuple(options.lib), kept=kept, optimize=default_settings().optimize)


def check(program: Program) -> None:
    """Raise the program's errors, or else print its warnings."""
    for notice in program.check():
        print(notice, file=sys.stderr)


@contextmanager
def command_run(options: Namespace) -> Iterator[None]:
    """The extent of the command's run."""
    settings = default_settings()._replace(
        workers=options.workers, memory=options.memory, seed=options.seed, cluster=options.scheduler
    )
    with ExitStack() as stack:
        if options.stats:
            from dmlite.cli.statistics import sampling

            stack.enter_context(sampling())
        stack.enter_context(interruptible(stack.enter_context(running(settings))))
        yield
