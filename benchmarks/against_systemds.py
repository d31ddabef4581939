"""dmlite beside SystemDS 3.4.0 on the same scripts, as whole processes. It needs Java 17 and dmlite[systemds].

    python benchmarks/against_systemds.py [FOLDER or SCRIPT ...]

A script's `# systemds: reuse` line turns on SystemDS's own reuse, where that is quicker and gives the right answer.
"""

import math
import random
import statistics
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from timing import DMLITE, best


def systemds():
    home = Path(find_spec("systemds").origin).parent
    java = ["java", "--add-modules=jdk.incubator.vector", "-Xmx12g", "-cp", f"{home}/SystemDS.jar:{home}/lib/*"]
    return [*java, "org.apache.sysds.api.DMLScript", "-exec", "singlenode"]


def write_table(file):
    draw = random.Random(1)
    print(*(f"column{j}" for j in range(1, 17)), sep=",", file=file)
    for _ in range(400_000):
        words, numbers = (f"kind{draw.randrange(40)}" for _ in range(4)), (f"{draw.random():.9f}" for _ in range(12))
        print(*words, *numbers, sep=",", file=file)
    file.flush()


def compare(script, table):
    text = script.read_text()
    arguments = ["-nvargs", f"table={table}"] if "$table" in text else []
    mode = ["-lineage", "reuse_multilevel"] if "# systemds: reuse" in text else []
    theirs = best([*systemds(), *mode, "-f", script.name, *arguments], folder=script.parent)
    ours = best([*DMLITE, script.name, *arguments], folder=script.parent)
    pairs = zip(ours.numbers, theirs.numbers, strict=False)
    agree = 0 < len(ours.numbers) == len(theirs.numbers) and all(math.isclose(*pair, rel_tol=1e-6) for pair in pairs)
    verdict = f"{theirs.seconds / ours.seconds:5.1f}x" if agree else f"differs: {ours.numbers}, {theirs.numbers}"
    print(f"{script.stem:22} {theirs} {ours} {verdict}", flush=True)
    return theirs.seconds / ours.seconds if agree else None


if __name__ == "__main__":
    paths = [Path(each).resolve() for each in sys.argv[1:]] or [Path(__file__).resolve().parent / "workloads"]
    scripts = [file for path in paths for file in ([path] if path.is_file() else sorted(path.glob("*.dml")))]
    print(f"{'':22} {'SystemDS':>18} {'dmlite':>18}")
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as table:
        write_table(table)
        ratios = [compare(script, table.name) for script in scripts]
    if None in ratios:
        sys.exit("some results differ")
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x, worst {min(ratios):.1f}x")
