"""`dmlite check` and its lints, and `dmlite doc`."""

import re
from pathlib import Path

import pytest
from harness import ROOT, command, run

from dmlite.natives import all_natives


def test_check_reports_every_file_of_a_folder_and_runs_nothing():
    Path("src/deep").mkdir(parents=True)
    Path("src/.hidden").mkdir()
    Path("src/.hidden/bad.dml").write_text("(")
    Path("src/a.dml").write_text('source("deep/shared.dml") as s\nprint(y)\nprint(s::f($n))\nz = summ(1)')
    Path("src/b.dml").write_text("x = (")
    Path("src/c.dml").write_text('write(matrix(1, $n, 1), "made.csv")')
    Path("src/deep/shared.dml").write_text("f = function(Double x) return (Double y) {\n  y = w\n}")
    status, out, err = command("check", "src", "missing.dml")
    assert (status, out) == (2, "")
    places = re.findall(r"(?m)^src.(\S+:\d+):\d+: error", err.replace("\\", "/"))
    assert places == ["a.dml:2", "a.dml:4", "deep/shared.dml:2", "b.dml:1"]
    assert err.endswith("checked 5 files: 5 errors, 0 warnings\n")
    assert command("check", "src/c.dml") == (0, "", "checked 1 file: 0 errors, 0 warnings\n")
    assert not Path("made.csv").exists()


def test_check_of_a_folder_with_no_scripts_is_an_error():
    assert command("check", ".").status == 2


def test_dmlites_own_scripts_are_clean():
    status, _, err = command("check", ROOT / "builtins", ROOT / "scripts")
    assert status == 0 and err.endswith("0 errors, 0 warnings\n"), err


def blocks(header, body):
    return f"X = matrix(1, 20, 1); n = 4; size = 5\nfor ({header}) {{\n  {body}\n  print(nrow(part))\n}}"


@pytest.mark.parametrize(
    ("header", "body", "meant"),
    [
        ("i in 0:(n - 1)", "part = X[(i * size + 1):min((n + 1) * size, nrow(X)), ]", "(i + 1) * size"),
        ("i in 1:n", "part = X[((i - 1) * size + 1):(n * size), ]", "i * size"),
        ("i in seq(1, n)", "a = 1 + size * (i - 1); b = min(20, size * n); part = X[a:b, ]", "i * size"),
    ],
)
def test_blocks_that_end_at_the_loops_bound_get_a_warning(header, body, meant):
    status, out, err = run(blocks(header, body))
    assert (status, out.split()) == (0, ["20", "15", "10", "5"])
    assert re.match(rf"test.dml:3:\d+: warning: .*overlap.* is {re.escape(meant)} meant", err)
    assert command("check", "test.dml") == (0, "", err + "checked 1 file: 0 errors, 1 warning\n")


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("i in 0:(n - 1)", "part = X[(i * size + 1):min((i + 1) * size, nrow(X)), ]"),
        ("i in 1:n", "part = X[i:n, ]"),
        ("i in 1:(n - 1)", "part = X[(i + 1):n, ]"),
        ("i in 1:(n - 1)", "part = X[(i * size + 1):(n * size), ]"),
        ("i in 1:n", "part = X[1:(i * size), ]"),
    ],
)
def test_disjoint_blocks_and_the_rest_of_a_matrix_get_none(header, body):
    assert run(blocks(header, body))[::2] == (0, "")


def test_doc_of_a_native_and_of_a_library_function():
    assert command("doc", "nrow").out.startswith("nrow(Matrix|Frame|List ")
    assert re.match(r"lm\(Matrix X, Matrix y, .*\n\nLinear regression", command("doc", "lm").out, re.DOTALL)
    assert "did you mean 'rowSums'?" in command("doc", "rowsum").err


def test_doc_takes_the_comment_above_a_function_without_its_licence():
    Path("lib").mkdir()
    Path("lib/grow.dml").write_text(
        "#-----\n# Licensed under some licence.\n#\n# More of it.\n#-----\n\n"
        "# Grow a matrix. Quickly.\n#\n# INPUT:\n# -----\n# X  what grows\n# -----\n\n"
        "m_grow = function(Matrix[Double] X, Double by=2) return (Matrix[Double] Y) { Y = X * by }\n"
        "# An aside.\n\n# A helper.\nhelper = function() {}\n"
    )
    described = "(Matrix X, Double by=2) -> Matrix Y\n\nGrow a matrix. Quickly.\n\nINPUT:\nX  what grows\n"
    assert command("doc", "grow", "--lib", "lib").out == f"grow{described}"
    assert command("doc", "lib/grow.dml").out == f"m_grow{described}\n\nhelper()\n\nA helper.\n"
    assert re.search(r"\bgrow\b", command("doc", "--lib", "lib").out)


def test_every_builtin_is_listed_with_a_summary():
    listed = set(re.findall(r"(?m)^  (\S+) +\S", command("doc").out))
    names = {native.name for native in all_natives().values()} | {file.stem for file in ROOT.glob("builtins/*.dml")}
    assert names <= listed


def test_the_reference_is_current():
    current = (ROOT / "docs" / "builtins.md").read_text("utf-8") == command("doc", "--markdown").out
    assert current, "docs/builtins.md is stale; run: dmlite doc --markdown > docs/builtins.md"
