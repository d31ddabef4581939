"""Applying a lambda to a frame's cells, rows, columns or pairs of cells. The results are text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import naming
from dmlite.natives.lambdas import java
from dmlite.natives.lambdas.disguised import replace_disguised
from dmlite.natives.lambdas.parser import Code, parse
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame, check_frame
from dmlite.runtime.values import describe


def map_frame(frame: Frame, text: str, margin: int) -> Frame:
    if margin not in (0, 1, 2):
        raise DMLError(f"'margin' of map must be 0 (cells), 1 (rows) or 2 (columns), but it is {margin}")
    if call := re.fullmatch(r"UtilFunctions\.syntacticalPatternDiscovery\((.*)\)", text.strip(), re.DOTALL):
        return replace_disguised(frame, call[1])
    with naming("'function' of map"):
        arity, code = parse(text)
    if arity == 2 and margin == 0:
        return _pairs(frame, code)
    if arity != 1:
        raise DMLError(f"the lambda must have one parameter, or two with margin 0, but it has {arity}")
    if margin == 0:
        return Frame.numbered(
            frame.each_column(lambda _, column: column.cast("STRING").map(lambda cell: _result(code, cell), "STRING")),
            rows=frame.shape[0],
        )
    columns = [tuple(column.texts()) for column in frame.columns]
    if margin == 2:
        return _frame(_arrays(code, columns))
    rows = _arrays(code, zip(*columns, strict=True))
    return _frame(zip(*rows, strict=True) if rows else columns)


def _text(value: Any) -> str | None:
    return None if value is None else java.text(value)


def _result(code: Code, *cells: str | None) -> str | None:
    if None in cells:
        return None
    try:
        return _text(code(cells))
    except DMLError as error:
        raise DMLError(f"the lambda fails on {' and '.join(map(describe, cells))}: {error.cause}") from None


def _arrays(code: Code, lines: Iterable[tuple[str | None, ...]]) -> list[list[str | None]]:
    """The result for each row or column. One that is not an array counts as an array of one."""
    arrays: list[list[str | None]] = []
    for number, line in enumerate(lines, 1):
        try:
            result = code((line,))
            arrays.append([_text(each) for each in (result if type(result) is tuple else (result,))])
        except DMLError as error:
            raise DMLError(f"the lambda fails on array {number}: {error.cause}") from None
        if len(arrays[-1]) != len(arrays[0]):
            sizes = f"{plural(len(arrays[0]), 'value')} for the first array and {len(arrays[-1])} for array {number}"
            raise DMLError(f"the lambda must give arrays of one length, but it gave {sizes}")
    return arrays


def _pairs(frame: Frame, code: Code) -> Frame:
    """The lambda of cells i and j in row i and column j, above the diagonal."""
    if frame.shape[1] != 1:
        raise DMLError(f"a lambda of two parameters needs a frame of one column, but this is {describe(frame)}")
    cells = frame.columns[0].texts()
    check_frame((len(cells), len(cells)))
    result = cache(lambda left, right: _result(code, left, right))
    table = np.full((len(cells), len(cells)), "0.0", object)
    for position, right in enumerate(cells):
        table[position, :position] = [result(left, right) for left in cells[:position]]
    return Frame.numbered([Column("STRING", values) for values in table])


def _frame(columns: Iterable[Iterable[str | None]]) -> Frame:
    return Frame.numbered([Column.of(list(cells), "STRING") for cells in columns])
