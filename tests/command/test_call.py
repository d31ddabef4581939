"""Functions as commands."""

from pathlib import Path

import numpy as np
import pytest
from harness import command, output, run

ECHO = """
# Gives back what it was given.
m_echo = function(Matrix[Double] X, Frame[Unknown] F=as.frame(X), List[Unknown] L=list(), String s="", Integer k=1,
    Double r=0.5, Boolean b=FALSE, Unknown u=0)
  return (Matrix[Double] Y, Frame[Unknown] G, List[Unknown] rest) {
  Y = X; G = F; rest = list(L=L, s=s, k=k, r=r, b=b, u=u)
}
"""
TWO = """
double = function(Double x) return (Double y) { y = 2 * x }
half = function(Double x=1) return (Double y) { y = x / 2 }
"""


@pytest.fixture(autouse=True)
def tables(scratch_folder):
    Path("houses.csv").write_text("size,rooms,price\n1,2,5\n2,1,4\n3,5,13\n4,1,6\n")
    Path("towns.csv").write_text('town,"a,b",t:1,size\nUlm,1,3,0.1234567\nLeeds,2,4,1234567\n')


def matrix_of(argument):
    output(ECHO, argument, "--output", "Y=y.npy")
    return np.load("y.npy").tolist()


def test_values_bind_by_type_and_results_are_laid_out():
    arguments = [
        "X=towns.csv:size",
        "F=towns.csv",
        'L=list("a", 2^3)',
        "s=1 + x.csv",
        "k=2*3",
        "r=2",
        "b=TRUE",
        "u=abc",
    ]
    assert output(ECHO, *arguments).splitlines() == [
        "Y: 2x1 matrix",
        "  0.123457",
        "   1234567",
        "",
        "G: 2x4 frame",
        "  town   a,b  t:1  size",
        "  Ulm    1    3    0.1234567",
        "  Leeds  2    4    1234567",
        "",
        "rest: list of 6 entries",
        "  L: list of 2 entries",
        "    [1] = a",
        "    [2] = 8.0",
        "  s = 1 + x.csv",
        "  k = 6",
        "  r = 2.0",
        "  b = TRUE",
        "  u = abc",
    ]


@pytest.mark.parametrize(
    ("argument", "first_row"),
    [
        ("X=houses.csv", [1, 2, 5]),
        ("X=houses.csv:price", [5]),
        ("X=houses.csv:-price", [1, 2]),
        ("X=houses.csv:price,size", [5, 1]),
        ("X=towns.csv:-town,size", [1, 3]),
        ("X=towns.csv:a,b", [1]),
        ("X=towns.csv:t:1", [3]),
        ("X=t(seq(1, 2))", [1, 2]),
    ],
)
def test_matrix_arguments(argument, first_row):
    assert matrix_of(argument)[0] == first_row


def test_several_columns_keep_their_missing_cells():
    Path("gaps.csv").write_text("name,a,b\nx,NA,1\ny,2,\n")
    np.testing.assert_equal(matrix_of("X=gaps.csv:a,b"), [[np.nan, 1], [2, np.nan]])


def test_long_wide_sparse_and_empty_results():
    assert "... 999990 more rows and 999980 more columns" in output(
        "f = function(Integer n) return (Matrix[Double] D) { D = diag(seq(1, n)) }", "n=1000000"
    )
    assert "Y: 0x3 matrix\n" in output(ECHO, "X=matrix(0, 0, 3)")
    assert "NaN  Infinity" in output(ECHO, "X=t(seq(0, 1)) / 0")


def test_a_list_result_can_be_the_next_argument():
    output(ECHO, "X=houses.csv", "k=7", "--output", "rest=saved")
    assert "    k = 7\n" in output(ECHO, "X=houses.csv", "L=saved")


def test_no_arguments_show_how_to_call():
    printed = output(ECHO)
    assert printed.startswith("usage: dmlite run test.dml X=FILE [NAME=VALUE ...]")
    assert "Gives back what it was given." in printed
    assert "half(Double x=1) -> Double y" in output(TWO)
    assert "usage: dmlite call lm X=FILE y=FILE" in command("call", "lm").out
    assert "--call hello" in output('hello = function() { print("ran") }')


def test_choosing_among_functions():
    assert output(TWO, "--call", "double", "x=4") == "y = 8.0\n"
    assert output(TWO + 'print("the script")', "--call", "half") == "y = 0.5\n"
    assert "Y: 4x3" in output(ECHO + TWO, "--call", "echo", "X=houses.csv")
    assert "choose one with --call" in run(TWO, "x=4").err
    assert "did you mean 'half'?" in run(TWO, "--call", "Half").err
    Path("half.dml").write_text(TWO)
    assert command("run", "half.dml", "x=4").out == "y = 2.0\n"


def test_a_function_may_also_read_script_arguments():
    assert output("f = function(Double x) return (Double y) { y = x * $by }", "x=2", "by=3") == "y = 6.0\n"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("kk=1", "has no parameter 'kk'"),
        ("k=2.5", "must be a whole number"),
        ("k=many", "must be an integer"),
        ("b=true", "TRUE"),
        ("b=yes", "TRUE or FALSE"),
        ("r=", "the value is missing"),
        ("r=10**2", "the power is written ^"),
        ("r=1; print(2)", "not one DML expression"),
        ("L=reg", """'L=list("reg")'"""),
        ("L=list(reg)", """'L=list("reg")'"""),
        ('L=["reg", 0.1]', """'L=list("reg", 0.1)'"""),
        ("L=seq(1, 3)", "put it in list(...)"),
        ("X=house.csv", "did you mean 'houses.csv'?"),
        ("X=price", "FILE:price"),
        ("X=houses.csv:prize", "did you mean 'price'?"),
        ("X=houses.csv:size,prize", "did you mean 'price'?"),
        ("X=towns.csv", "leave that column out"),
        ("X=towns.csv:town,size", "leave that column out"),
        ("--output=y=y.csv", "did you mean 'Y'?"),
    ],
)
def test_wrong_arguments_name_the_cure(argument, message):
    status, out, err = run(ECHO, argument, *["X=houses.csv"] * (not argument.startswith("X=")))
    assert (status, out) == (2, "")
    assert message in err


def test_an_error_in_the_function_has_its_place():
    status, _, err = run("f = function(Integer k) {\n  stop(k)\n}", "k=3")
    assert status == 1 and err.startswith("test.dml:2:3: error: 3")


def test_call_runs_library_functions_and_natives():
    data = ["X=houses.csv:-price", "y=houses.csv:price"]
    assert command("call", "lm", *data, "reg=0", "--output", "B=model.csv").status == 0
    assert np.loadtxt("model.csv") == pytest.approx([1, 2])
    assert command("call", "colSums", "X=houses.csv").out == "result: 1x3 matrix\n  10  9  28\n"
    assert "result2: 2x2 matrix" in command("call", "eigen", "A=diag(seq(1, 2))").out
    assert command("call", "print", "x=hello").out == "hello\n"
    status, _, err = command("call", "inv", "A=houses.csv")
    assert status == 1 and err.startswith("error: ") and "4x3" in err
    status, _, err = command("call", "lm", data[0], "y=towns.csv:size")
    assert status == 1 and err.startswith("error: ") and "\n  in lm at builtins/lm.dml" in err


def test_call_tunes_a_trainer_from_lib():
    Path("lib").mkdir()
    Path("lib/flat.dml").write_text(
        "flat = function(Matrix[Double] X, Matrix[Double] y, Double level) return (Matrix[Double] B) {\n"
        "  B = rbind(matrix(0, ncol(X), 1), as.matrix(level))\n}"
    )
    arguments = ["X=houses.csv:-price", "y=houses.csv:price", "train=flat", "predict=lmLoss", "cvk=2", "method=grid"]
    outcome = command("call", "tune", *arguments, "space=list(level=seq(1, 9))", "--lib=lib", "--output=best=best.csv")
    assert outcome.status == 0, outcome.err
    assert np.loadtxt("best.csv", skiprows=1) == 7
