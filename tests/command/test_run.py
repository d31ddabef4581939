"""`dmlite run` on scripts, SystemDS's flags, and what the command does as a process."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import command, output, run
from processes import DMLITE

import dmlite
from dmlite.cli.options import parse
from dmlite.natives import all_natives
from dmlite.runtime.context import current

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def test_named_and_positional_arguments_mix_with_options():
    source = "print($1 + 1); print($2); print($3); print($a); print($b)"
    printed = output(source, "a=x=y", "-args", "-1e-3", "-5", "-name", "--workers", "1", "-nvargs", "b=-2")
    assert printed.split() == ["0.999", "-5", "-name", "x=y", "-2"]


def test_systemds_flags():
    Path("a.dml").write_text("print($n + 1)")
    flags = ["-exec", "singlenode", "-f", "a.dml", "-config", "c.xml", "-lineage", "reuse_full", "-gpu"]
    assert command(*flags, "-nvargs", "n=2") == (0, "3\n", "")
    status, out, err = command("-f", "a.dml", "-stats", "20", "-explain", "hops", "-nvargs", "n=2")
    assert (status, out) == (0, "3\n")
    assert "def script(" in err and "ran for" in err
    assert command("-s", "print(sum(rand(rows=3)))", "-seed", "4") == run("print(sum(rand(rows=3)))", "--seed", "4")


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("1.5 mb", 1.5e6), ("512MiB", 2**29), ("4g", 4e9), ("123", 123), ("2e9", 2e9)]
)
def test_memory_sizes(text, size):
    assert parse(["run", "a.dml", "--memory", text]).memory == size


def test_options_reach_the_run(monkeypatch):
    seen = []
    monkeypatch.setenv("DMLITE_PARFOR", "threads")
    monkeypatch.setenv("DMLITE_NO_OPTIMIZE", "1")
    monkeypatch.setattr("dmlite.compile.program.Program.run", lambda _: seen.append(current().run.settings))
    output("x = 1", "--workers", "3", "--memory", "1kB", "--seed", "-7", "--scheduler", "tcp://127.0.0.1:1")
    assert seen[0][:6] == (3, 1000, -7, False, "tcp://127.0.0.1:1", "threads")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train.dml", "dmlite run train.dml"),
        ("runn train.dml", "did you mean 'run'?"),
        ("lm", "dmlite call lm"),
        ("--seed 1 run train.dml", "a command comes before --seed"),
        ("run", "run needs a file"),
        ("run k=3", "run needs a file"),
        ("run train", "did you mean 'train.dml'?"),
        ("run ./trian.dml", "did you mean './train.dml'?"),
        ("run missing/train.dml", "nor a folder missing"),
        ("run .", "is a folder"),
        ("run lm", "dmlite call lm"),
        ("run train.dml k = 3", "no space around the ="),
        ("run train.dml 3", "after -args"),
        ("run train.dml k=1 k=2", "'k' is given twice"),
        ("run train.dml --reg=3", "reg=VALUE"),
        ("run train.dml --worker 2", "did you mean '--workers'?"),
        ("run train.dml --workers 0", "at least 1"),
        ("run train.dml --seed 1.5", "not a whole number"),
        ("run train.dml --memory lots", "such as 2GB"),
        ("run train.dml --memory 0", "such as 2GB"),
        ("run train.dml --lib train.dml", "is not a folder"),
        ("run train.dml --output model.csv", "NAME=PATH"),
        ("run train.dml --output Model=m.csv", "did you mean 'model'?"),
        ("run train.dml --output model=train.dml/m.csv", "cannot write"),
        ("run train.dml --output model=m.csv --output model=./m.csv", "twice"),
        ("-f", "-f needs a value"),
        ("-f train.dml -w 8000", "servers"),
        ("check", "needs a file or a folder"),
    ],
)
def test_wrong_usage_names_the_cure_and_runs_nothing(words, message):
    Path("train.dml").write_text('model = 1; print("ran")')
    status, out, err = command(*words.split())
    assert (status, out) == (2, "")
    assert message in err


def test_help_and_version():
    assert command("--version") == (0, f"dmlite {dmlite.__version__}\n", "")
    assert command("--help").status == 0
    assert command().status == 2
    for name in ("run", "call", "check", "doc"):
        assert f"\n  {name} " in command("--help").out
        assert command(name, "--help") == command("help", name)
        assert command(name, "--help").out.startswith(f"usage: dmlite {name}")


def test_status_tells_an_error_before_running_from_one_while_running():
    assert run('print("a"); print(b)')[:2] == (2, "")
    assert run('print("a"); stop("no")')[:2] == (1, "a\n")


def test_unused_argument_is_a_warning():
    Path("other.dml").write_text("f = function() return (Integer k) { k = $depth }")
    source = 'source("other.dml") as other; reg = ifdef($reg, 1); print(reg + other::f())'
    assert run(source, "reg=2", "depth=1") == (0, "3\n", "")
    assert run(source, "regg=2", "depth=1") == (
        0,
        "2\n",
        "warning: the script never reads $regg; did you mean 'reg'?\n",
    )


def test_outputs_follow_the_extension():
    source = 'X = matrix("1 2 3 0.1", 2, 2); F = as.frame(X); s = 1 / 3'
    output(source, *(f"--output={each}" for each in ("X=x.csv", "X=new/x.npy", "F=f.csv", "s=s.txt")))
    assert np.loadtxt("x.csv", delimiter=",").tolist() == np.load("new/x.npy").tolist() == [[1, 2], [3, 0.1]]
    assert Path("f.csv").read_text().splitlines()[0] == "C1,C2"
    assert float(Path("s.txt").read_text()) == 1 / 3
    assert not list(Path().rglob("*.mtd"))


def test_an_unset_output_does_not_lose_the_others():
    status, _, err = run("b = 2; if (b > 2) a = 1", "--output", "a=a.csv", "--output", "b=b.csv")
    assert status == 1 and "no statement that sets 'a' has run" in err
    assert Path("b.csv").read_text() == "2\n"


def test_stats_charge_time_to_the_line_and_its_callers(monkeypatch):
    sampled = threading.Event()
    monkeypatch.setattr("dmlite.cli.statistics._dml_stack", _announcing(sampled))
    monkeypatch.setattr(all_natives()["time"], "function", _waiting_for(sampled))
    status, out, err = run("slow = function() return (Integer t) {\n  t = time()\n}\nprint(slow())", "--stats")
    assert (status, out) == (0, "1\n")
    for row in ("slow (test.dml)", "the script (test.dml)", "test.dml:2  t = time()", "test.dml:4  print(slow())"):
        assert row in err


def _announcing(sampled):
    from dmlite.cli.statistics import _dml_stack

    def stack_of(frame):
        stack = _dml_stack(frame)
        if stack and stack[0][2] == 2:
            sampled.set()
        return stack

    return stack_of


def _waiting_for(sampled):
    def clock() -> "int":
        return int(sampled.wait(30))

    return clock


def test_interruption_prints_what_the_run_left_to_say(monkeypatch):
    def interrupt(_):
        current().run.interrupted = "the best so far is 3"
        raise KeyboardInterrupt

    monkeypatch.setattr("dmlite.compile.program.Program.run", interrupt)
    assert run("x = 1") == (130, "", "the best so far is 3\n")


def start(source, prelude="", **options):
    program = f"import sys\n{prelude}\nfrom dmlite.cli import main\nsys.exit(main())"
    words = [sys.executable, "-c", program, "run", "--script", source]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


# It stands for a long call into BLAS, which Python cannot interrupt.
DEAF = """
import signal, time
from dmlite.compile.program import Program
from dmlite.runtime.context import current
def run(_):
    current().run.interrupted = "so far"
    while True:
        try:
            print("started")
            time.sleep(60)
        except KeyboardInterrupt:
            pass
Program.run = run
"""


@posix
@pytest.mark.parametrize(("prelude", "said"), [("", b""), (DEAF, b"so far\n")], ids=["loop", "uninterruptible"])
def test_ctrl_c(prelude, said):
    # A test runner in the background ignores the signal, and its children would too.
    prelude += "\nimport signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start('print("started"); x = 0; while (TRUE) x = 1 - x', prelude) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert process.stderr.read() == said
        finally:
            process.kill()


@posix
def test_closed_pipe_ends_the_script_quietly():
    with start("while (TRUE) print(1)") as process:
        try:
            process.stdout.readline()
            process.stdout.close()
            assert process.wait(30) == 141
            assert process.stderr.read() == b""
        finally:
            process.kill()


def test_output_is_utf8_in_any_locale():
    Path("a.dml").write_text('print("Zoë")', "utf-8")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([*DMLITE, "run", "a.dml"], env=environment)
    assert printed.decode().strip() == "Zoë"


def test_a_plain_script_imports_nothing_that_it_does_not_need():
    prelude = "import atexit; atexit.register(lambda: print(*sys.modules))"
    loaded = set(start("print(sum(matrix(1, 2, 2)))", prelude).communicate()[0].decode().split())
    assert "dmlite.cli.run" in loaded
    ours = {f"dmlite.cli.{name}" for name in ("call", "check", "doc", "statistics", "results")}
    assert not loaded & {"scipy", "pandas", "pyarrow", "dask", "dmlite.check.help", *ours}


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("import numpy as np", "need no import"),
        ("def f(x):\n  return x", "f = function("),
        ("f = function(Double x) -> Double { y = x }", "f = function("),
        ("f = function(Double x) return (Double y) { return x }", "variables named in its return"),
        ("for i in range(3):\n  print(i)", "for (i in 1:n)"),
        ("for (i = 0; i < 3; i++) print(i)", "for (i in 1:n)"),
        ("if x > 1 { print(1) }", "in parentheses"),
        ("if (x > 1) { print(1) } elif (x > 0) { print(2) }", "else if"),
        ("if (x > 1):\n  print(1)", "braces"),
        ("if (x > 1 and x < 3) print(1)", "&, | and !"),
        ("if (not x) print(1)", "&, | and !"),
        ("y = 1 if x else 2", "ifelse("),
        ("y = x > 1 ? 1 : 2", "ifelse("),
        ("print(X.shape)", "nrow(X)"),
        ("Y = X.T", "t(X)"),
        ("Y = X @ X", "%*%"),
        ('Y = read.csv("x.csv")', 'read("x.csv")'),
        ("Y = np.exp(X)", "no prefix"),
        ("y = L$a", 'L["name"]'),
        ("y = L[[1]]", "unwraps"),
        ('y = {"a": 1}', "list(name=value"),
        ("y = X[:, 1]", "X[, 1]"),
        ("y = X[:2, ]", "X[1:n, ]"),
        ("y = X[2:, ]", "nrow(X)"),
        ('print(f"loss {x}")', "joined with +"),
        ('print "a"', "parentheses"),
        ("a, b = eigen(X)", "[a, b] ="),
        ("x++", "x += 1"),
        ("x <<- 2", "x = value"),
        ("y = x %in% X", "contains("),
        ("y = X %>% t()", "no pipe"),
        ("y = lm(y ~ x)", "no formulas"),
        ("y = x ~= 2", "!="),
        ("y = list(1, 2,)", "last argument"),
        ("y = \u201ca\u201d", "straight quotes"),
        ("X", "print(X)"),
    ],
)
def test_habits_from_other_languages_lead_to_the_cure(line, cure):
    status, _, err = run(f"print(1)\n{line}\n")
    assert status == 2
    assert err.startswith("test.dml:2:") and cure in err.splitlines()[0]


def test_the_default_of_a_given_argument_is_not_checked():
    assert output("n = ifdef($n, ncol(unknown))\nprint(n)", "n=3") == "3\n"


def test_other_encodings_are_tolerated_only_in_comments():
    Path("old.dml").write_bytes(b'# caf\xe9\nprint("#") /* \xfc */')
    assert command("run", "old.dml").out == "#\n"
    Path("old.dml").write_bytes(b'# caf\xe9\nprint("#\xe9")')
    assert "not UTF-8 text (see its line 2)" in command("run", "old.dml").err


def test_warnings_for_what_systemds_reads_otherwise():
    assert "'by', so this is taken as 'incr'" in run("print(seq(1, 5, by=2))").err
    assert "0.5 loses its fraction" in run("f = function(Integer n) { print(n) }\nf(0.5)").err
    assert "runs in order" in run("R = seq(1, 2)\nparfor (i in 1:2) if (sum(R) > 0) R[i, 1] = 0").err
