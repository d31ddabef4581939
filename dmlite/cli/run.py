"""`dmlite run`."""

from __future__ import annotations

import sys
from argparse import Namespace

from dmlite.check.lints import script_arguments
from dmlite.cli.outputs import check_outputs, write_outputs
from dmlite.cli.scripts import source_of
from dmlite.cli.starting import check, command_run, recipe
from dmlite.compile.program import Program
from dmlite.errors import Source, suggestion


def execute(options: Namespace) -> int:
    source = source_of(options.target) if options.script is None else Source("<script>", options.script)
    program = Program(recipe(source, options))
    if options.call or (program.main.functions and not program.main.script.body):
        from dmlite.cli.call import call_in_file

        return call_in_file(program, options)

    _warn_of_unused_arguments(program)
    check(program)
    check_outputs(options, sorted(program.facts(None).variables), "the script has no variable")
    if options.explain:
        print(program.explain(), file=sys.stderr)
    with command_run(options):
        write_outputs(options, program.run())
    return 0


def _warn_of_unused_arguments(program: Program) -> None:
    """A misspelt name would otherwise leave its `ifdef` to the default, unnoticed."""
    if given := program.recipe.arguments:
        used = script_arguments(program.loader.modules.values())
        absent = sorted(used - set(given))
        for name in given:
            if name not in used:
                listing = f"; it also reads {', '.join(f'${each}' for each in absent)}" if absent else ""
                print(f"warning: the script never reads ${name}{suggestion(name, absent) or listing}", file=sys.stderr)
