"""The %%dml cell magic."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from dmlite.api import options
from dmlite.api.modules import Module
from dmlite.api.programs import Programs
from dmlite.api.scripts import run
from dmlite.compile.program import Program, Recipe
from dmlite.errors import DMLError, Source
from dmlite.optimize.liveness import Liveness
from dmlite.runtime.host import deep_recursion
from dmlite.runtime.preferences import default_settings
from dmlite.runtime.scalars import from_text
from dmlite.syntax import nodes

_DESCRIPTION = """Run the cell as DML.

It reads the notebook's variables and calls its functions. The variables that it sets and the functions that it
defines become the notebook's."""


class CellError(DMLError):
    """IPython shows it as DML's own message, with no Python traceback."""

    def __init__(self, error: DMLError) -> None:
        super().__init__(error.cause, error.stack)
        self.args = (error,)
        self._text = str(error)

    def __str__(self) -> str:
        return self._text

    def _render_traceback_(self) -> list[str]:
        return self._text.split("\n")


def register(shell: Any) -> None:
    parser = MagicArgumentParser(prog="%dml", description=_DESCRIPTION)
    add = parser.add_argument
    add("-i", "--inputs", action="append", metavar="NAMES", help="read only these variables, such as X,y")
    add("-o", "--outputs", action="append", metavar="NAMES", help="give back only these variables")
    add("--lib", action="append", default=[], metavar="DIR", help="look here first for library functions")
    add("--workers", type=int, metavar="N", help="how many cores to use")
    add("--client", metavar="NAME", help="the notebook's dask.distributed Client, on which parfor runs")
    add("--seed", type=int, metavar="N", help="make every unseeded random call repeatable")
    add("--memory", metavar="SIZE", help="the budget for data and caches, such as 2GB")
    add("args", nargs="*", metavar="NAME=VALUE", help="the value of $NAME")

    def dml(line: str, cell: str) -> None:
        try:
            # The magic's own line is the cell's first.
            _run_cell(shell.user_ns, parser.parse_intermixed_args(shlex.split(line)), "\n" + cell)
        except DMLError as error:
            raise CellError(error) from error.__cause__

    dml.__doc__ = parser.format_help()
    shell.register_magic_function(dml, "cell")


def _run_cell(notebook: dict[str, Any], given: Any, text: str) -> None:
    if wrong := [each for each in given.args if "=" not in each]:
        raise UsageError(f"expected NAME=VALUE, but found {wrong[0]!r}; list several variables as X,y")
    args = {name: from_text(value) for name, value in (each.split("=", 1) for each in given.args)}
    recipe = Recipe(Source("<dml>", text), args, options.folders_of(given.lib))
    program = Program(recipe)
    read = _listed(given.inputs) or [name for name in _read_first(program) if name in notebook]
    for name in [*read, *filter(None, [given.client])]:
        if name not in notebook:
            raise UsageError(f"the notebook has no variable {name!r}")
    functions = {name: notebook[name] for name in _called(program) if callable(notebook.get(name))}
    how = {"workers": given.workers, "client": notebook.get(given.client), "seed": given.seed, "memory": given.memory}
    inputs, outputs = {name: notebook[name] for name in read}, _listed(given.outputs) or None
    results = run(text, inputs, args=args, functions=functions, outputs=outputs, lib=given.lib, **how)
    assigned = nodes.assigned_names(program.main.script.body)
    notebook.update((name, value) for name, value in results.items() if name in assigned)
    if program.main.functions:
        programs = Programs(recipe, functions, Path.cwd(), is_library=False)
        module = Module(programs, options.changed(default_settings(), **how))
        notebook.update((name, getattr(module, name)) for name in program.main.functions if name not in results)


def _listed(groups: Iterable[str] | None) -> list[str]:
    return [name for group in groups or () for name in group.split(",") if name]


def _read_first(program: Program) -> list[str]:
    """The variables that the cell may read before it sets them."""
    start = nodes.Assignment(1, 1, [], nodes.Literal(1, 1, 0))
    with deep_recursion:
        liveness = Liveness([start, *program.main.script.body], (), program.facts(None), drop_unused=False)
    return sorted(liveness.after[start])


def _called(program: Program) -> list[str]:
    """The names that the cell calls, or has as strings, and that are no DML function's."""
    script, names = program.main.script, set()
    for node in nodes.walk(*script.body, *script.functions):
        if isinstance(node, nodes.Call) and node.namespace is None:
            names.add(node.name)
        elif isinstance(node, nodes.Literal) and isinstance(node.value, str):
            names.add(node.value)
    free = (name for name in names if name.isidentifier() and name.isascii() and name not in program.main.functions)
    return sorted(name for name in free if program.loader.library(name) is None)
