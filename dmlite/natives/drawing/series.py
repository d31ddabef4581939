"""Pictures of a table's columns: points, lines and boxes."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.cbook import boxplot_stats

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import naming
from dmlite.natives.drawing import canvas
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.values import Dense, describe, is_scalar, scalar_text, shape_text

MAX_COLUMNS = 200
# matplotlib's colours repeat after this many.
_COLOURS = 10


class Captions(NamedTuple):
    title: str
    xlab: str
    ylab: str


def draw_xy(
    x: Dense | Frame,
    y: Dense | Frame,
    file: str,
    captions: Captions,
    names: List | Frame | None,
    log: str,
    panels: bool,
    joined: bool,
) -> None:
    if log not in ("", "x", "y", "xy"):
        raise DMLError(f"""'log' must be "x", "y" or "xy", but it is {describe(log)}""")
    if x.shape not in (y.shape, (y.shape[0], 1)):
        shapes = f"x is {shape_text(x.shape)} and y is {shape_text(y.shape)}"
        raise DMLError(f"'x' needs as many rows as 'y', in one column or one for each of y's, but {shapes}")
    across, up = _numbers(x, "x", "x" in log), _numbers(y, "y", "y" in log)
    count = up.shape[1]
    labels = _labels(y, names)
    xlab = captions.xlab or (x.names[0] if isinstance(x, Frame) and x.has_names and x.shape[1] == 1 else "")
    ylab = captions.ylab or (labels[0] if labels and count == 1 else "")
    labels = labels or _numbered(count)
    sides: dict[Literal["x", "y"], Dense] = {"x": across, "y": up}

    with canvas.picture(file, captions.title, count if panels else 1, share_x=True) as all_axes:
        marks = []
        for column, label in enumerate(labels):
            axes = all_axes[column if panels else 0]
            style = {"linewidth": 1.6} if joined else canvas.dots(len(up) if panels else up.size)
            marks += axes.plot(across[:, column % across.shape[1]], up[:, column], color=f"C{column}", **style)
            canvas.caption(axes, xlab, ylab, label if len(all_axes) > 1 else "")
        for side, values in sides.items():
            if side in log:
                canvas.logarithmic(all_axes[0], side, values[~np.isnan(values)])
        if not panels and 1 < count <= _COLOURS:
            canvas.legend(all_axes[0], marks, labels)


def draw_boxes(y: Dense | Frame, file: str, captions: Captions, names: List | Frame | None) -> None:
    columns = [column[~np.isnan(column)] for column in _numbers(y, "y").T]
    labels = _labels(y, names) or _numbered(len(columns))
    with canvas.picture(file, captions.title) as (axes,):
        # Axes.boxplot would import pyplot and choose the host's back end, by reading every one of its settings.
        for at, box in enumerate(boxplot_stats(columns, whis=1.5)):
            low, high, colour = box["q1"], box["q3"], f"C{at}"
            line: dict[str, Any] = {"color": "black", "linewidth": 1}
            axes.fill_between([at - 0.25, at + 0.25], low, high, facecolor=(colour, 0.6), edgecolor="black")
            axes.vlines([at, at], [box["whislo"], high], [low, box["whishi"]], **line)
            reach = np.array([0.1, 0.25, 0.1])
            axes.hlines([box["whislo"], box["med"], box["whishi"]], at - reach, at + reach, **line)
            axes.plot(np.full(len(box["fliers"]), at), box["fliers"], color=colour, **canvas.dots(len(box["fliers"])))
        canvas.categories(axes, labels)
        canvas.caption(axes, captions.xlab, captions.ylab)


def _numbers(table: Dense | Frame, name: str, log: bool = False) -> Dense:
    """The cells, with NaN for those that cannot be drawn."""
    if table.shape[1] > MAX_COLUMNS:
        cure = f"; to draw a row, give t({name})" if table.shape[0] == 1 else ""
        raise DMLError(f"a plot takes at most {MAX_COLUMNS} columns, but '{name}' is {shape_text(table.shape)}{cure}")
    with naming(f"'{name}'"):
        values = table.to_matrix() if isinstance(table, Frame) else table
    shown = canvas.drawable(values)
    if not shown.any():
        raise DMLError(f"'{name}' holds no number that can be drawn")
    if log and (least := values[shown].min()) <= 0:
        raise DMLError(f"a logarithmic axis needs positive values, but '{name}' holds {scalar_text(float(least))}")
    return values if shown.all() else np.where(shown, values, np.nan)


def _labels(y: Dense | Frame, names: List | Frame | None) -> list[str] | None:
    if names is None:
        return y.names if isinstance(y, Frame) and y.has_names else None
    given = (
        names.entries if isinstance(names, List) else [cell or "" for each in names.columns for cell in each.texts()]
    )
    if len(given) != y.shape[1] or not all(map(is_scalar, given)):
        raise DMLError(f"'names' must hold {plural(y.shape[1], 'string')}, one for each column of y")
    return list(map(scalar_text, given))


def _numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
