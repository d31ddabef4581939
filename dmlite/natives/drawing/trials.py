"""The picture of a search: the loss against each parameter."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import naming
from dmlite.natives.drawing import canvas
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.values import Dense, scalar_text

# A parameter with no more values than this is taken for a list of choices.
_FEW_VALUES = 8


def draw_trials(trials: Frame, file: str, title: str, space: List | None) -> None:
    if "loss" not in trials.names[1:]:
        raise DMLError("'trials' must come from gridSearch or tune: the parameters' columns, then one named loss")
    count = trials.names.index("loss", 1)
    with naming("'trials'"):
        loss = trials.slice(slice(None), slice(count, count + 1)).to_matrix()[:, 0]
    shown = canvas.drawable(loss)
    if not shown.any():
        raise DMLError("in 'trials', no trial has a loss that can be drawn")
    # Of equal losses the last wins, as in the searches.
    winner = np.flatnonzero(loss == np.nanmin(loss))[-1]
    others = {"failed": np.isnan(loss), "off the scale": ~shown & ~np.isnan(loss)}

    with canvas.picture(file, title, count) as panels:
        for axes, name, column in zip(panels, trials.names, trials.columns, strict=False):
            x = _lay_out(axes, column, _range_kind(space, name))
            marks = axes.plot(x[shown], loss[shown], color="C0", **canvas.dots(len(loss)))
            labels = [plural(len(loss), "trial"), f"best: loss {loss[winner]:.5g}"]
            best = loss[winner] if shown[winner] else np.nan
            marks += axes.plot(x[winner], best, "*", markersize=15, color="C1", markeredgecolor="black", mew=0.7)
            for (fate, rows), marker in zip(others.items(), "x^", strict=True):
                if rows.any():
                    top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "color": "C3"}
                    marks += axes.plot(x[rows], np.full(rows.sum(), 0.97), marker, scaley=False, **top)
                    labels.append(f"{rows.sum()} {fate}")
            axes.set_ymargin(0.1)
            canvas.caption(axes, name, "loss", f"best: {_text(column, winner)}")
        if 0 < 20 * loss[shown].min() < loss[shown].max():
            canvas.logarithmic(panels[0], "y", loss[shown])
        canvas.legend(panels[0], marks, labels)


def _range_kind(space: List | None, name: str) -> str | None:
    """The function that made the parameter's range, if the space gives it one."""
    with naming("'space'"):
        entry = None if space is None else space.entries[space.position(name)]
    return str(entry.entries[0]) if isinstance(entry, List) and entry.names == ["range", "lo", "hi"] else None


def _lay_out(axes: Axes, column: Column, range_kind: str | None) -> Dense:
    """Set up the x axis for a parameter, and give each trial's place on it."""
    column = _as_numbers(column)
    if column.is_text or column.type == "BOOLEAN":
        places, choices = column.factorize()
        canvas.categories(axes, [_text(choices, row) for row in range(len(choices))] or [""])
        return np.where(places < 0, np.nan, places)
    values = column.numbers()
    distinct, places = np.unique(values, return_inverse=True)
    if (range_kind is None and len(distinct) <= _FEW_VALUES) or not canvas.drawable(distinct).all():
        canvas.categories(axes, [f"{value:.6g}" for value in distinct])
        return places
    if distinct[0] > 0 and (range_kind == "logUniform" if range_kind else _spread_by_ratio(distinct)):
        canvas.logarithmic(axes, "x", distinct)
    else:
        axes.locator_params("x", nbins=5, integer=not (distinct % 1).any())
    return values


def _as_numbers(column: Column) -> Column:
    """A frame that was read from CSV holds its numbers as text."""
    if column.is_text and str(column.cell(0)).lower() not in ("true", "false", "t", "f"):
        with suppress(DMLError):
            return column.cast("FP64")
    return column


def _spread_by_ratio(ordered: Dense) -> bool:
    """Whether positive values cover a wide range, and more evenly in their logarithms than as they are."""

    def unevenness(values: Dense) -> float:
        return abs((values - values[0]) / (values[-1] - values[0]) - np.linspace(0, 1, len(values))).mean()

    return bool(ordered[-1] >= 10 * ordered[0] and unevenness(np.log(ordered)) < unevenness(ordered))


def _text(column: Column, row: int) -> str:
    cell = column.cell(row)
    return "" if cell is None else f"{cell:.4g}" if type(cell) is float else scalar_text(cell)
