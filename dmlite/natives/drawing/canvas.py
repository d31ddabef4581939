"""What all pictures share: a grid of panels, plain text, and the file."""

from __future__ import annotations

import io
import math
import os
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from dmlite.errors import DMLError
from dmlite.formats import failing_to
from dmlite.formats.replacing import replace
from dmlite.runtime.context import warn
from dmlite.runtime.parfor.driver import on_driver
from dmlite.runtime.values import Dense, describe

MAX_PANELS = 24
# Beyond this, matplotlib's margins and ticks overflow.
_LARGEST = 1e150
# More marks than this go into an SVG as one bitmap.
_VECTOR_MARKS = 10_000
_LABEL_LENGTH = 40
_CAPTION_LENGTH = 200
_AS_WRITTEN: dict[str, Any] = {"parse_math": False, "usetex": False}
# matplotlib's fonts and text layout are shared between figures.
_DRAWING = threading.Lock()


@contextmanager
def picture(file: str, title: str, panels: int = 1, share_x: bool = False) -> Iterator[list[Axes]]:
    """Panels with one y scale to draw on. They replace the file when the block ends."""
    if panels > MAX_PANELS:
        raise DMLError(f"a picture has at most {MAX_PANELS} panels, but this one needs {panels}")
    form = os.path.splitext(file)[1][1:].lower()
    if form not in ("png", "svg"):
        raise DMLError(f"'file' must end in .png or .svg, but it is {describe(file)}")
    content = io.BytesIO()
    with _DRAWING, warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        figure = _figure(panels, share_x)
        if title:
            figure.suptitle(_plain(title, _CAPTION_LENGTH), **_AS_WRITTEN)
        yield figure.axes
        undated = {"Date": None} if form == "svg" else {}
        with failing_to("write", file):
            figure.savefig(content, format=form, dpi=110, metadata=undated)
    on_driver(_store, file, content.getvalue())
    lacking = {chr(int(found[1])) for each in remarks if (found := re.match(r"Glyph (\d+) ", str(each.message)))}
    if lacking:
        letters = _plain("".join(sorted(lacking)))
        warn(f"{file} shows boxes for '{letters}', which its font lacks; font.family in a matplotlibrc picks another")


def _store(file: str, content: bytes) -> None:
    def write(temporary: str) -> None:
        Path(temporary).write_bytes(content)

    with failing_to("write", file) as path:
        if os.path.exists(path) and not os.path.isfile(path):
            raise DMLError("it is a folder" if os.path.isdir(path) else "it is not an ordinary file")
        replace(path, write)


def _figure(panels: int, share_x: bool) -> Figure:
    rows = math.ceil(panels / 4)
    columns = math.ceil(panels / rows)
    figure = Figure((6.4, 4.2) if panels == 1 else (0.6 + 3.0 * columns, 0.5 + 3.1 * rows), layout="constrained")
    for position in range(panels):
        first = figure.axes[0] if position else None
        axes = figure.add_subplot(rows, columns, position + 1, sharex=first if share_x else None, sharey=first)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
        axes.ticklabel_format(useOffset=False)
        axes.tick_params(labelleft=position % columns == 0)
    return figure


def caption(axes: Axes, xlab: str, ylab: str, heading: str = "") -> None:
    axes.set_xlabel(_plain(xlab, _CAPTION_LENGTH), **_AS_WRITTEN)
    axes.set_title(_plain(heading), fontsize="medium", **_AS_WRITTEN)
    if (place := axes.get_subplotspec()) and place.is_first_col():
        axes.set_ylabel(_plain(ylab, _CAPTION_LENGTH), **_AS_WRITTEN)


def categories(axes: Axes, names: Sequence[str]) -> None:
    """Name the x positions 0, 1, 2 and so on. Of very many, only some are named."""
    positions = range(0, len(names), math.ceil(len(names) / 25))
    labels = [_plain(names[position]) for position in positions]
    room = 60 if len(axes.figure.axes) == 1 else 28
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(labels) * (1 + max(map(len, labels))) > room
    axes.set_xticks(positions, labels, **(slant if crowded else {}), **_AS_WRITTEN)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")


def logarithmic(axes: Axes, side: Literal["x", "y"], values: Dense) -> None:
    """`values` are the positive numbers that the axis has to show."""
    axes.set(**{f"{side}scale": "log"})
    axis = axes.xaxis if side == "x" else axes.yaxis
    if values.max() < 100 * values.min():
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def legend(axes: Axes, marks: Sequence[Artist], names: Sequence[str]) -> None:
    """One legend, below all the panels."""
    labels = [_plain(name, 2 * _LABEL_LENGTH) for name in names]
    room = 10 * axes.figure.bbox.width / axes.figure.dpi
    lengths = [6 + len(label) for label in labels]
    columns = len(labels) if sum(lengths) <= room else max(1, int(room / max(lengths)))
    # matplotlib may drop a label that starts with an underscore, so the texts are set afterwards.
    box = axes.figure.legend(marks, ["-"] * len(marks), loc="outside lower center", ncols=columns, frameon=False)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **_AS_WRITTEN)


def dots(count: int) -> dict[str, Any]:
    """The style of so many points: the more there are, the smaller and fainter."""
    size, alpha = (5.5, 0.75) if count <= 1000 else (2.5, 0.4)
    return {"ls": "", "marker": "o", "ms": size, "mew": 0, "alpha": alpha, "rasterized": count > _VECTOR_MARKS}


def drawable(values: Dense) -> Dense:
    """Which of the values have a place on an axis."""
    return abs(values) <= _LARGEST


def _plain(text: str, length: int = _LABEL_LENGTH) -> str:
    """Text that fits, without the control characters that no font or SVG file can hold."""
    text = text if len(text) <= length else text[: length - 1] + "…"
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
