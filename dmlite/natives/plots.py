"""Pictures, as PNG or SVG files."""

from __future__ import annotations

from dmlite.natives.registry import native
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.values import Dense


@native("plotScatter", pure=False)
def plot_scatter(
    x: Dense | Frame,
    y: Dense | Frame,
    file: str,
    title: str = "",
    xlab: str = "",
    ylab: str = "",
    names: List | Frame | None = None,
    log: str = "",
    panels: bool = False,
) -> None:
    """Draw each column of y against x as points, to a .png or .svg file.

    x is one column, or one for each of y's. `names` labels y's columns, and defaults to a frame's own. `log` is "x",
    "y" or "xy". With `panels`, each column has axes of its own. Rows with a missing value are left out.
    """
    from dmlite.natives.drawing import series

    series.draw_xy(x, y, file, series.Captions(title, xlab, ylab), names, log, panels, joined=False)


@native("plotLine", pure=False)
def plot_line(
    x: Dense | Frame,
    y: Dense | Frame,
    file: str,
    title: str = "",
    xlab: str = "",
    ylab: str = "",
    names: List | Frame | None = None,
    log: str = "",
    panels: bool = False,
) -> None:
    """Draw each column of y against x as a line, to a .png or .svg file.

    Rows are joined in their order, and a missing value leaves a gap. The other arguments are as in plotScatter.
    """
    from dmlite.natives.drawing import series

    series.draw_xy(x, y, file, series.Captions(title, xlab, ylab), names, log, panels, joined=True)


@native("plotBox", pure=False)
def plot_box(
    y: Dense | Frame, file: str, title: str = "", xlab: str = "", ylab: str = "", names: List | Frame | None = None
) -> None:
    """Draw a box plot of each column of y, to a .png or .svg file.

    A box spans the quartiles, and its whiskers reach the last values within 1.5 times its height. Missing values are
    left out, so they can pad a short column.
    """
    from dmlite.natives.drawing import series

    series.draw_boxes(y, file, series.Captions(title, xlab, ylab), names)


@native("plotTrials", pure=False)
def plot_trials(trials: Frame, file: str, title: str = "", space: List | None = None) -> None:
    """Draw the loss of a search's trials against each parameter, to a .png or .svg file.

    The winner is a star, and failed trials are crosses along the top. Given the `space` that tune searched, its
    logUniform ranges have logarithmic axes; otherwise the spread of a parameter's values decides.
    """
    from dmlite.natives.drawing.trials import draw_trials

    draw_trials(trials, file, title, space)
