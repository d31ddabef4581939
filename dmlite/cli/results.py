"""A function's results, laid out for a person to read. `--output` is for programs, and loses no digit."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import indent

from dmlite.errors import plural
from dmlite.runtime.columns import Cell
from dmlite.runtime.frames import Frame
from dmlite.runtime.indexing import index
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import dense
from dmlite.runtime.pipeline import collect
from dmlite.runtime.values import Operand, describe, double_text, is_matrix, is_scalar, scalar_text

_ROWS = 100
# Of a longer table only the start is worth the screen.
_ROWS_OF_LONG = 10
_COLUMNS = 20


def result_text(name: str, value: Operand) -> str:
    if is_scalar(value):
        return f"{name} = {scalar_text(value)}"
    if type(value) is not List and type(value) is not Frame and not is_matrix(value):
        return f"{name}: {describe(value)}"
    height, width = value.shape
    rows = height if height <= _ROWS else _ROWS_OF_LONG
    if type(value) is List:
        names = value.names or [""] * rows
        lines = [result_text(names[at] or f"[{at + 1}]", entry) for at, entry in enumerate(value.entries[:rows])]
    elif type(value) is Frame:
        shown = value.slice(slice(0, rows), slice(0, _COLUMNS))
        columns = [[title, *map(_cell, each.cells())] for title, each in zip(shown.names, shown.columns, strict=True)]
        lines = aligned(columns, [each.is_text for each in shown.columns])
    else:
        corner = index(value, (1, rows), (1, min(width, _COLUMNS))) if rows and width else None
        cells = [] if corner is None else dense(collect(corner)).T.tolist()
        lines = aligned([list(map(_cell, column)) for column in cells], [False] * len(cells))
    hidden = [(height - rows, "more row"), (width - _COLUMNS, "more column")]
    if omitted := " and ".join(plural(count, noun) for count, noun in hidden if count > 0):
        lines.append(f"... {omitted}; --output writes them all")
    return "\n".join([f"{name}: {describe(value).removeprefix('a ')}", *(indent(line, "  ") for line in lines)])


def aligned(columns: Sequence[Sequence[str]], is_text: Sequence[bool]) -> list[str]:
    """The lines of a table, with text to the left of its column and numbers to the right."""
    padded = []
    for column, left in zip(columns, is_text, strict=True):
        width = max(map(len, column), default=0)
        padded.append([cell.ljust(width) if left else cell.rjust(width) for cell in column])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _cell(cell: Cell) -> str:
    if cell is None:
        return "null"
    if type(cell) is not float:
        return " ".join(scalar_text(cell).splitlines())
    if cell - cell != 0:
        return double_text(cell)
    return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e15 else f"{cell + 0:.6g}"
