"""The same work through each interface, and at ten times the size.

python benchmarks/interfaces.py
"""

import sys
import tempfile
from pathlib import Path

from timing import best, script

WORKLOADS = Path(__file__).resolve().parent / "workloads"
SEARCH = """X = rand(rows={rows}, cols=20, seed=1); y = rowSums(X) + rand(rows={rows}, cols=1, seed=2)
B = gridSearch(X=X, y=y, train="lm", predict="lmLoss", params=list("reg"), paramValues=list(seq(1, {trials})),
  cv=TRUE, cvk=2, verbose=FALSE)
print(sum(B))"""
GROWTH = {
    "a search's rows": (200_000, lambda n: SEARCH.format(rows=n, trials=40)),
    "a search's trials": (10_000, lambda n: SEARCH.format(rows=60, trials=n)),
    "a list's appends": (500_000, lambda n: f"l = list(); for (i in 1:{n}) l = append(l, i); print(length(l))"),
    "a script's lines": (
        3_000,
        lambda n: "x0 = 0\n" + "".join(f"x{k + 1} = x{k} + 1\n" for k in range(n)) + "print(1)",
    ),
    "a file's rows": (
        100_000,
        lambda n: f'write(rand(rows={n}, cols=10, seed=1), "X.csv", format="csv"); print(sum(read("X.csv")))',
    ),
}

for name in ("lloyd", "option_prices", "edit_distance", "conjugate_gradient"):
    source = (WORKLOADS / f"{name}.dml").read_text()
    function = f"work = function() return (Double done) {{\n{source}\ndone = 1 }}\n"
    with tempfile.NamedTemporaryFile("w", suffix=".dml") as file:
        print(source, file=file, flush=True)
        python = best(
            [sys.executable, "-c", f"import dmlite, pathlib; dmlite.run(pathlib.Path({file.name!r}), outputs=[])"]
        )
    ways = {
        "command": script(source),
        "Python": python,
        "eval": script(function + 'x = eval("work", list())'),
        "parfor of one": script(function + "parfor (i in 1:1) x = work()"),
    }
    print(f"{name:20}", *(f"{way} {timed.seconds:.2f} s" for way, timed in ways.items()), sep="  ")

for name, (size, source) in GROWTH.items():
    small, large = script(source(size), runs=1), script(source(10 * size), runs=1)
    print(f"{name:18} {size:8}: {small}   ten times: {large}  {large.seconds / small.seconds:4.1f}x the time")
