"""The dmlite command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dmlite.errors import DMLError, Source, StaticError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dmlite", allow_abbrev=False)
    parser.add_argument("command", choices=["run"])
    parser.add_argument("file")
    parser.add_argument("named", nargs="*")
    parser.add_argument("-nvargs", nargs="*", default=[])
    parser.add_argument("-args", nargs="*", default=[])
    parser.add_argument("--lib", action="append", default=[], type=Path)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--memory", type=float)
    parser.add_argument("--explain", action="store_true")
    options = parser.parse_intermixed_args(argv)

    from dmlite.check.loader import read_script
    from dmlite.compile.program import Program, Recipe
    from dmlite.runtime.context import Settings, running
    from dmlite.runtime.scalars import from_text

    texts = dict(each.split("=", 1) for each in options.named + options.nvargs)
    texts.update((str(number), text) for number, text in enumerate(options.args, 1))
    optimize = not os.environ.get("DMLITE_NO_OPTIMIZE")
    memory = options.memory and int(options.memory)
    settings = Settings(options.workers, memory, options.seed, optimize, backend=os.environ.get("DMLITE_PARFOR"))
    try:
        source = Source(options.file, read_script(Path(options.file)))
        arguments = {name: from_text(text) for name, text in texts.items()}
        program = Program(Recipe(source, arguments, tuple(options.lib), optimize=optimize))
        for notice in program.check():
            print(notice, file=sys.stderr)
        if options.explain:
            print(program.explain(), file=sys.stderr)
        with running(settings):
            program.run()
    except DMLError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, StaticError) else 1
    except KeyboardInterrupt:
        return 130
    return 0
