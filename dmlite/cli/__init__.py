"""The dmlite command. Each of its commands is a module with an `execute`, imported only if it is the one asked for."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module

from dmlite.cli.options import parse
from dmlite.cli.process import INTERRUPTED, run_as_process
from dmlite.errors import DMLError, StaticError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and give its exit status. Without `argv`, the process is the command's own."""
    return run_as_process(lambda: _status(sys.argv[1:])) if argv is None else _status(argv)


def _status(argv: Sequence[str]) -> int:
    try:
        options = parse(argv)
        return import_module(f"dmlite.cli.{options.command}").execute(options)
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except DMLError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, StaticError) else 1
    except Exception as error:
        from dmlite.runtime.failures import located

        print(located(error), file=sys.stderr)
        return 1
