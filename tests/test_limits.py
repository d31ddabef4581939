"""Programs at the edges of size, and damaged ones."""

import contextlib
import os
import random
import re
import time

import pytest
from harness import ROOT, output, run

from dmlite.compile.program import Program, Recipe
from dmlite.errors import DMLError, Source
from dmlite.runtime import limits


def test_expression_of_five_thousand_terms():
    terms = " + ".join(["x"] * 5000)
    assert output(f"for (x in 2:2) print({terms})\nx = matrix(1, 1, 1)\nprint(sum({terms}))") == "10000\n5000.0\n"


def test_long_chain_of_else_if():
    chain = " else ".join(f"if (x == {n}) print({n})" for n in range(300))
    assert output(f"for (x in 299:299) {chain}") == "299\n"


def test_deep_parentheses_and_calls():
    assert output("x = 1\nprint(" + "(" * 5000 + "x" + ")" * 5000 + ")") == "1\n"
    assert output("x = 1\nprint(" + "abs(" * 150 + "x" + ")" * 150 + ")") == "1.0\n"


def test_nesting_past_the_limit_is_refused():
    for script in ("x = " + "-" * 100_000 + "1", "if (TRUE) " * 50_000 + "x = 1", "x = " + "1 + " * 200_000 + "1"):
        status, _, err = run(script)
        assert status == 2
        assert re.match(r"test\.dml:1:\d+: error: .* nested", err)


def test_loops_nest_up_to_the_limit():
    assert output("n = 0\n" + "for (i in 1:1) " * 17 + "n = n + 1 / i\nprint(n)") == "1.0\n"
    assert "nested more than 17 deep" in run("for (i in 1:1) " * 18 + "print(1)").err


def test_damaged_scripts_give_only_dml_errors():
    """DMLITE_FUZZ_SECONDS makes it go on for that long."""
    draw = random.Random(1)
    files = sorted((ROOT / "tests/conformance").glob("*/*.dml"))
    scripts = [re.findall(r"\w+|%.?%|\s+|.", re.sub("#.*", "", file.read_text("utf-8"))) for file in files]
    until, tried, compiled = time.monotonic() + float(os.environ.get("DMLITE_FUZZ_SECONDS", 0)), 0, 0
    while tried < 1500 or time.monotonic() < until:
        tokens, other = draw.choice(scripts).copy(), draw.choice(scripts)
        for _ in range(draw.randint(1, 3)):
            start, source = draw.randrange(len(tokens) or 1), draw.randrange(len(other))
            tokens[start : start + draw.randint(0, 3)] = other[source : source + draw.randint(0, 3)]
        tried += 1
        with contextlib.suppress(DMLError):
            program = Program(Recipe(Source("fuzz.dml", "".join(tokens))))
            program.check()
            compiled += bool(program.explain())
    assert compiled > tried / 20


@pytest.mark.parametrize("matrix", ["matrix(0, 2e9, 9)", "table(seq(1, 2), seq(1, 2), 2e9, 9)"])
def test_even_a_sparse_matrix_needs_room_for_its_rows(matrix, monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 10**9)
    assert "GB, and this machine has 1 GB" in run(f"print(sum({matrix}))").err
