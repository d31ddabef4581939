"""Running a whole script."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import copy_context
from pathlib import Path
from typing import Any

from dmlite.api import options
from dmlite.api.hosting import Guests, HostedProgram, failure, report
from dmlite.api.incoming import Incoming
from dmlite.api.options import Arguments, Folders, PathName
from dmlite.api.outgoing import Outgoing
from dmlite.compile.program import Recipe
from dmlite.errors import DMLError, StaticError, suggestion
from dmlite.runtime.context import running
from dmlite.runtime.preferences import default_settings
from dmlite.runtime.values import Kind, kind_of


def run(
    script: PathName,
    inputs: Mapping[str, Any] | None = None,
    *,
    args: Arguments = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    outputs: str | Iterable[str] | None = None,
    lib: Folders = (),
    workers: int | None = None,
    client: Any = None,
    seed: int | None = None,
    memory: int | str | None = None,
) -> dict[str, Any]:
    """Run a DML script, and give its variables by name. Any failure is a `DMLError`.

    script     DML source if it is a str, and a file if it is a Path
    inputs     variables that are set before the script starts; they are never modified
    args       the values of $name, or a list for $1, $2 and so on
    functions  Python callables that the script can call by these names
    outputs    the variables to give; by default all, which may mean computing more than the script itself needs
    lib        folders to search first for library functions
    workers    how many cores to use; by default all
    client     a dask.distributed Client, or a scheduler's address, on which parfor runs
    seed       makes every unseeded random call repeatable
    memory     the budget for data and caches, in bytes or as a size such as "2GB"
    """
    settings = options.changed(default_settings(), workers, client, seed, memory)
    recipe = Recipe(options.source_of(script), options.arguments_of(args), options.folders_of(lib))
    kept = _names(outputs)
    guests = Guests(options.mapping_of(functions, "functions"))
    guests.caller = copy_context()
    with running(settings) as this_run:
        try:
            incoming, values = Incoming(guests.name_of), {}
            for name, value in options.mapping_of(inputs, "inputs").items():
                options.check_name(name, "inputs")
                values[name] = incoming.convert(value, Kind.ANY, f"the input '{name}'")
            kinds = {name: kind_of(value) for name, value in values.items()}
            recipe = recipe._replace(inputs=kinds, kept=kept, optimize=settings.optimize)
            program = HostedProgram(recipe, guests, Path.cwd())
            program.begin(incoming)
            report(program.check())
            _check_outputs(program, kept or ())
            variables = program.run(values)
            for name in kept or ():
                if name not in variables:
                    raise DMLError(f"the output '{name}' has no value: no statement that sets it has run")
            outgoing = Outgoing(incoming.lent, guests.host.callables)
            return {name: outgoing.convert(value) for name, value in variables.items()}
        except Exception as error:
            result = failure(error, this_run)
    raise result


def _names(outputs: Any) -> tuple[str, ...] | None:
    if outputs is None:
        return None
    names = list(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else [outputs]
    if not all(isinstance(name, str) for name in names):
        raise DMLError("outputs must be a list of the names of variables")
    return tuple(dict.fromkeys(names))


def _check_outputs(program: HostedProgram, names: Iterable[str]) -> None:
    variables = program.facts(None).variables
    for name in names:
        if name not in variables:
            hint = suggestion(name, variables)
            if program.main.functions and not program.main.script.body:
                hint = "; it only defines functions, which dmlite.load gives"
            raise StaticError(f"outputs names '{name}', which the script never sets{hint}")
