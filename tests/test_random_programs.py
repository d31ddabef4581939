"""Random programs print the same with every optimisation as with none and a copy at each update."""

import random

import pytest
from harness import assert_same_output, run

from dmlite.runtime import limits, ownership

SIDE = 6
MATRICES = "ABCD"
PRELUDE = f"""
same = function(Matrix[Double] X) return (Matrix[Double] X) {{}}
poke = function(Matrix[Double] X, Integer i) return (Matrix[Double] Y, Matrix[Double] Z) {{
  Z = X; X[i, i] = 7; Y = X; X[1, i] = -3; Z = Z + t(X) * 0
}}
A = rand(rows={SIDE}, cols={SIDE}, min=-1, max=1, seed=1)
B = rand(rows={SIDE}, cols={SIDE}, sparsity=0.15, seed=2)
C = matrix(0, {SIDE}, {SIDE})
D = table(seq(1, {SIDE}), rev(seq(1, {SIDE})), seq(1, {SIDE}) / 4)
N = A; N[2, 3] = NaN
l = list(A, B); s = 0.5; k = 3; i = 1; j = 2
"""
ENDING = "print(toString(cbind(A, B, C, D, N), decimal=6)); print(toString(cbind(l), decimal=6)); print(s); print(k)"


class Writer:
    def __init__(self, seed):
        self.draw = random.Random(seed)

    def pick(self, *forms):
        """One of the forms, with each {field} drawn afresh."""
        return self.draw.choice(forms).format_map(self)

    def __getitem__(self, field):
        return getattr(self, field)()

    def name(self):
        return self.draw.choice(MATRICES)

    def at(self):
        return self.draw.choice(["i", "j", "1", str(SIDE), f"{SIDE + 1} - i", f"k %% {SIDE} + 1"])

    def number(self):
        return self.pick(
            "s", "k", "2", "0.25", "as.scalar({name}[{at}, {at}])", "min(s, {number})", "sum({matrix}) / 50",
            "ifelse(k > 4, s, {number})", "(k %/% 2 - s * {number})", "max({name})", "(k * 3 %% 5)",
            "abs({number}) ^ 0.5",
            "trace({name} %*% {name}) / 50",
            "as.scalar({name}[{at}, {at}] * 2 + ({name}[{at}, 1] > 10))",
        )  # fmt: skip

    def matrix(self):
        if self.draw.random() < 0.45:
            return self.name()
        return self.pick(
            "t({matrix})", "({matrix} + {matrix})", "({matrix} * {matrix})", "({matrix} - {number})", "-{name}",
            "({matrix} / 3)", "tanh({matrix} %*% {matrix})", "tanh(t({name}) %*% {matrix})", "same({matrix})",
            "tanh({name} %*% t({name}) %*% {name})", "({matrix} - rowMeans({matrix}))", "({matrix} * colMaxs({name}))",
            "as.matrix(l[1])", "({name} > 0.123)", "max({matrix}, {matrix})", "{name}[, ]", "abs({matrix})",
            "ifelse(TRUE, {name}, {name})", f"matrix({{name}}, {SIDE}, {SIDE})", 'eval("same", {matrix})',
            f"rbind({{name}}[1:2, ], {{name}}[3:{SIDE}, ])", "ifelse({name} > 0.123, {matrix}, {number})",
            "as.matrix(as.frame({name}))",
        )  # fmt: skip

    def statement(self):
        return self.pick(
            "{name} = {matrix}", "{name} = {name}", "{name} += {matrix}", "{name}[{at}, {at}] = {number}",
            "{name}[{at}, {at}] = {name}[{at}, {at}] + 1", "{name}[{at}, ] = {name}[{at}, ] * {number}",
            "{name}[, {at}] = t({name}[{at}, ])", "{name}[1:3, 2:4] = {name}[2:4, 1:3]", "l[1] = {matrix}",
            "l = append(l, {name})", "m = l; l[2] = {name}; l[1] = m[2]", "[{name}, {name}] = poke({name}, {at})",
            "s = tanh({number})", "k = (k * 7 + i) %% 11",
            "row = {name}[{at}, ]; {name}[{at}, 2] = 9; {name}[1, ] = row",
            "N = N * 0.5 + tanh(N - rowMaxs(N) * 0) * {number}", "if ({number} > 0.4321) {block} else {block}",
            "for (i in 1:3) {block}", "for (j in 2:3) {block}", "{parfor}",
        )  # fmt: skip

    def parfor(self):
        result, other, total = self.draw.sample(MATRICES, 3)
        return self.draw.choice([
            f"parfor (p in 1:{SIDE}) {{ own = {other}; own[p, 1] = s; {result}[p, ] = {result}[p, ] + colSums(own) }}",
            f"parfor (p in 1:{SIDE}) {{ {result}[p, 2] = p * s; {total} += {other} / (p + 9) }}",
            f"parfor (p in 1:{SIDE}) {{ F = removeEmpty(target={other}, margin='rows', select=seq(1, {SIDE}) != p)\n"
            f"  {result}[p, ] = tanh(colSums(t(F) %*% F) + F[2, ] + colMeans(rbind(F, F * 2))) }}",
            f"parfor (p in 1:2) l[p] = {other} * p + rand(rows={SIDE}, cols={SIDE})",
        ])  # fmt: skip

    def block(self):
        return "{\n" + self.statement() + "\n" + self.statement() + "\n}"


@pytest.mark.parametrize("seed", range(150))
def test_optimised_run_equals_plain_run(seed, monkeypatch):
    writer = Writer(seed)
    program = "\n".join([PRELUDE, *(writer.statement() for _ in range(14)), ENDING])
    with monkeypatch.context() as patch:
        patch.setenv("DMLITE_NO_OPTIMIZE", "1")
        patch.setattr(ownership, "after_update", lambda value: None)
        patch.setattr(ownership, "if_fresh", lambda value: None)
        plain = run(program, "--seed", 1, "--workers", 1)
    assert plain.status == 0, plain.err

    if seed % 3:
        # Tiny matrices then count as large: they are deferred, cut into blocks, remembered and stored sparse.
        for name, cells in [("LARGE_CELLS", 6), ("UNCACHED_CELLS", 6), ("BLOCK_CELLS", 12), ("SPARSE_CELLS", 2)]:
            monkeypatch.setattr(limits, name, cells)
    if seed % 2:
        monkeypatch.setenv("DMLITE_PARFOR", "threads")
    optimised = run(program, "--seed", 1, "--workers", 2)
    assert optimised.status == 0, optimised.err
    assert_same_output(optimised.out, plain.out, tolerance=1e-5)
