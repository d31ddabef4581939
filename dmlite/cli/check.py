"""`dmlite check`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path

from dmlite.cli.scripts import source_of
from dmlite.compile.program import Program, Recipe
from dmlite.errors import DMLError, Notice, StaticError, plural


def execute(options: Namespace) -> int:
    files = list(dict.fromkeys(file for path in options.words for file in _files(path)))
    if not files:
        raise StaticError(f"there is no .dml file in {' or '.join(options.words)}")
    # A file that several others source is reported once.
    reported: dict[object, bool] = {}
    for file in files:
        for problem in _problems(file, tuple(options.lib)):
            place = problem.place
            key = (problem.cause, place and (os.path.abspath(place.file), place.line, place.column))
            if key not in reported:
                reported[key] = isinstance(problem, DMLError)
                print(problem, file=sys.stderr)
    errors = sum(reported.values())
    counts = f"{plural(errors, 'error')}, {plural(len(reported) - errors, 'warning')}"
    print(f"checked {plural(len(files), 'file')}: {counts}", file=sys.stderr)
    return 2 if errors else 0


def _files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [
        str(file)
        for file in sorted(Path(path).rglob("*.dml"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]


def _problems(file: str, lib: tuple[Path, ...]) -> list[DMLError | Notice]:
    """In the order of their lines."""
    try:
        program = Program(Recipe(source_of(file), None, lib))
    except DMLError as error:
        return [error]
    errors, notices = program.problems()
    problems: list[DMLError | Notice] = [*errors, *notices]
    return sorted(problems, key=lambda problem: problem.place or ())
