"""How parfor scales from one core to two, and what it costs when the loop is tiny. It needs Linux's taskset.

python benchmarks/parfor.py
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from timing import DMLITE, once, script

BODIES = {
    "matrix body": """X = rand(rows=3000, cols=300, seed=1); R = matrix(0, 3000, 1)
        parfor (i in 1:3000) { W = tanh(X * (i / 3000)); R[i, 1] = sum(solve(t(W) %*% W, t(colSums(W)))) }""",
    "scalar body": """R = matrix(0, 400, 1)
        parfor (i in 1:400) { x = i / 401; for (k in 1:1400000) x = 3.9 * x * (1 - x); R[i, 1] = x }""",
}
TINY = """R = matrix(0, {count}, 1); least = Inf
for (attempt in 1:9) {{
  started = time()
  for (repeat in 1:200) {loop} (i in 1:{count}) {body}
  least = min(least, time() - started)
}}
print(least / 200e3)"""


def seconds_on(folder, cores):
    return once(["taskset", "-c", cores, *DMLITE, "loop.dml"], folder).seconds


for name, source in BODIES.items():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.dml").write_text(source + "\nprint(sum(R))")
        one, two = (min(seconds_on(folder, cores) for _ in range(2)) for cores in ("0", "0,1"))
        with ThreadPoolExecutor(2) as pool:
            side_by_side = max(pool.map(partial(seconds_on, folder), "01"))
    print(
        f"{name}: 1 core {one:.1f} s, 2 cores {two:.1f} s, {one / two:.2f}x;"
        f" two separate runs at once gain {2 * one / side_by_side:.2f}x"
    )

for count in (10, 100, 1000):
    for body in ("R[i, 1] = i * i", "R[i, ] = colSums(matrix(i, 3, 1))"):
        plain, parallel = (
            script(TINY.format(loop=loop, count=count, body=body)).numbers[0] for loop in ("for", "parfor")
        )
        print(f"{count:5} x {body:34} for {plain:7.1f} us, parfor {parallel:7.1f} us, {parallel / plain:.2f}x")
