"""Plots: what is drawn, and what happens to the file."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import output, run
from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure

X = "x = seq(1, 4)\n"


@pytest.fixture
def draw(monkeypatch):
    """Runs a script, and gives the last figure that it saved."""
    figures, save = [], Figure.savefig

    def remember(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options)

    def last_figure(source):
        output(source)
        return figures[-1]

    monkeypatch.setattr(Figure, "savefig", remember)
    return last_figure


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def ticks(axes):
    return [text.get_text() for text in axes.get_xticklabels()]


def trials(**columns):
    """DML that makes a frame of these columns, named T."""
    parts = ", ".join(f"as.frame({column})" for column in columns.values())
    return f"T = setColnames(cbind({parts}), {list(columns)})\n"


def test_scatter_draws_each_column_against_x(draw):
    figure = draw(X + 'plotScatter(x, cbind(x^2, 2 * x), "a/b.PNG", names=list("square", "double"), log="y")')
    (axes,) = figure.axes
    assert [line.get_xydata()[-1].tolist() for line in axes.lines] == [[4, 16], [4, 8]]
    assert (axes.get_xscale(), axes.get_yscale(), axes.lines[0].get_linestyle()) == ("linear", "log", "None")
    assert legend(figure) == ["square", "double"]
    assert Path("a/b.PNG").read_bytes().startswith(b"\x89PNG")
    assert os.listdir("a") == ["b.PNG"]


def test_panels_take_their_own_x(draw):
    figure = draw(X + 'plotScatter(cbind(x, -x), cbind(x, x), "a.png", names=["p", "q"], panels=TRUE)')
    assert [(axes.get_title(), axes.lines[0].get_xdata()[-1]) for axes in figure.axes] == [("p", 4), ("q", -4)]


def test_a_line_takes_names_from_frames_and_has_gaps(draw):
    (axes,) = draw(X + trials(n="x", cost="1 / (x - 2)") + 'plotLine(T[, 1], T[, 2], "a.svg")').axes
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.lines[0].get_linestyle()) == ("n", "cost", "-")
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), [-1, np.nan, 1, 0.5])


def test_boxes_span_the_quartiles_of_what_is_present(draw):
    source = 'Y = matrix("1 10  2 20  3 30  4 NaN  50 NaN", 5, 2)\nplotBox(Y, "a.png", names=list("a", "b"))'
    (axes,) = draw(source).axes
    heights = [{y for path in part.get_paths() for y in path.vertices[:, 1]} for part in axes.collections]
    assert heights == [{2, 4}, {1, 2, 4}, {1, 3, 4}, {15, 25}, {10, 15, 25, 30}, {10, 20, 30}]
    assert [line.get_ydata().tolist() for line in axes.lines] == [[50], []]
    assert ticks(axes) == ["a", "b"]


def test_trials_have_an_axis_that_suits_each_parameter(draw):
    columns = trials(
        reg="10^seq(-4, 4)",
        depth="seq(1, 90, 11)",
        icpt="seq(1, 9) %% 2",
        how='frame(["b", "a", "b", "a", "b", "a", "b", "a", "b"], rows=9, cols=1)',
        loss='matrix("5 NaN 3 2 4 2 NaN Inf 6", 9, 1)',
        lossSd="seq(1, 9)",
    )
    figure = draw(columns + 'plotTrials(T, "a.png")')
    assert [axes.get_xscale() for axes in figure.axes] == ["log", "linear", "linear", "linear"]
    assert [axes.get_title() for axes in figure.axes] == ["best: 10", "best: 56", "best: 0", "best: a"]
    assert (ticks(figure.axes[2]), ticks(figure.axes[3])) == (["0", "1"], ["b", "a"])
    assert legend(figure) == ["9 trials", "best: loss 2", "2 failed", "1 off the scale"]
    _, star, failed, _ = figure.axes[1].lines
    assert (star.get_xydata().tolist(), failed.get_xdata().tolist()) == ([[56, 2]], [12, 67])


def test_the_space_decides_which_axes_are_logarithmic(draw):
    figure = draw("""
        fit = function(Matrix[Double] X, Matrix[Double] y, Double a, Double b, Double c) return (Double m) { m = a + b }
        miss = function(Matrix[Double] X, Matrix[Double] y, Double m) return (Double loss) { loss = m }
        space = list(a=logUniform(1, 3), b=uniform(1, 3), c=list(0.5, 7))
        [m, best, trials] = tune(X=seq(1, 5), y=seq(1, 5), train="fit", predict="miss", space=space, budget=4)
        plotTrials(trials, "a.png", space=space)""")
    assert [axes.get_xscale() for axes in figure.axes] == ["log", "linear", "linear"]
    assert ticks(figure.axes[2]) == ["0.5", "7"]


def test_trials_can_be_drawn_from_a_saved_table(draw):
    rows = [f"{10.0**power},true,{power + 5},ok" for power in range(-4, 5)]
    Path("t.csv").write_text("\n".join(["reg,flag,loss,status", *rows, "1e5,false,NaN,singular"]))
    figure = draw('plotTrials(read("t.csv", data_type="frame", header=TRUE), "a.png")')
    assert (figure.axes[0].get_xscale(), ticks(figure.axes[1])) == ("log", ["true", "false"])
    assert legend(figure) == ["10 trials", "best: loss 1", "1 failed"]


@pytest.mark.parametrize(
    "call",
    [
        "plotLine(x, cbind(x, x), f, s, s, s, list(s, s))",
        "plotScatter(x, cbind(x, x), f, s, s, s, list(s, s), panels=TRUE)",
        "plotBox(x, f, s, s, s, list(s))",
        'plotTrials(setColnames(cbind(frame(s, rows=4, cols=1), as.frame(x)), list(s, "loss")), f, s)',
    ],
)
def test_text_stays_text(call):
    text = "_$\\oops{$ --> <script>&"
    Path("text.txt").write_text(text + "\x01")
    with rc_context({"svg.fonttype": "none"}):
        output(X + f'f = "a.svg"\ns = read("text.txt", data_type="scalar", value_type="string")\n{call}')
    written = [each.text for each in ElementTree.parse("a.svg").findall(".//{*}text") if "oops" in each.text]
    assert len(written) >= 4
    assert all(text in each for each in written)


def test_many_points_make_a_small_svg():
    output('x = seq(1, 50000)\nplotScatter(x, sqrt(x), "a.svg")')
    assert os.path.getsize("a.svg") < 200_000


def test_settings_are_left_alone():
    before = rcParams.copy()
    output(X + 'parfor (i in 1:3) plotBox(x * i, i + ".png")')
    assert dict.items(rcParams) == dict.items(before)
    assert len({Path(f"{i}.png").read_bytes() for i in (1, 2, 3)}) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('plotBox(x, "a.jpg")', "must end in .png or .svg"),
        ('plotBox(x, "folder.png")', "cannot write folder.png: it is a folder"),
        ('plotBox(x, "test.dml/a.png")', "cannot write test.dml/a.png"),
        ('plotBox(x * NaN, "a.png")', "'y' holds no number"),
        ('plotBox(x * 1e300, "a.png")', "'y' holds no number"),
        ('plotBox(t(seq(1, 500)), "a.png")', "give t(y)"),
        ('plotBox(frame("cat", rows=1, cols=1), "a.png")', "is not a number"),
        ('plotBox(x, "a.png", names=list("a", "b"))', "'names' must hold 1 string"),
        ('plotLine(x, seq(1, 5), "a.png")', "x is 4x1 and y is 5x1"),
        ('plotLine(x - 1, x, "a.png", log="x")', "'x' holds 0"),
        ('plotLine(x, x, "a.png", log="z")', "'log' must be"),
        ('plotLine(x, x %*% t(seq(1, 30)), "a.png", panels=TRUE)', "at most 24 panels"),
        ('plotTrials(as.frame(x), "a.png")', "one named loss"),
        (trials(reg="x", loss="x * NaN") + 'plotTrials(T, "a.png")', "no trial has a loss"),
    ],
)
def test_refusals(call, message):
    Path("folder.png").mkdir()
    status, _, err = run(X + call)
    assert status == 1
    assert message in err
    assert sorted(os.listdir()) == ["folder.png", "test.dml"]


def test_a_failed_write_keeps_the_old_picture(monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("a.png").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert "cannot write a.png: no space left" in run(X + 'plotBox(x, "a.png")').err
    assert Path("a.png").read_text() == "old"
    assert sorted(os.listdir()) == ["a.png", "test.dml"]


@pytest.mark.parametrize(
    ("absent", "status", "message"), [("matplotlib", 1, "pip install 'dmlite[plot]'"), ("matplotlib.pyplot", 0, "")]
)
def test_what_is_needed_of_matplotlib(absent, status, message):
    Path("a.dml").write_text(X + 'plotBox(x, "a.png")')
    code = f"import sys; sys.modules[{absent!r}] = None; from dmlite.cli import main; sys.exit(main(['run', 'a.dml']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert message in done.stderr


def test_letters_that_the_font_lacks_get_one_plain_warning(recwarn):
    status, _, err = run('plotBox(seq(1, 3), "a.png", title="損失 é", xlab="損")')
    assert status == 0
    assert err.startswith("warning: a.png shows boxes for '失損', which its font lacks")
    assert err.count("\n") == 1
    assert not [each for each in recwarn if "Glyph" in str(each.message)]
