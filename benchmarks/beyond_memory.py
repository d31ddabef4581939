"""Training on a 3.2 GB file within `--memory 1GB`, beside the same run in memory. It needs Linux's /proc.

python benchmarks/beyond_memory.py
"""

import contextlib
import re
import subprocess
import tempfile
import time
from pathlib import Path

from timing import DMLITE, ENVIRONMENT

MAKE = """X = rand(rows=4000000, cols=100, min=-1, max=1, seed=1); write(X, "X.npy")
w = rand(rows=100, cols=1, min=-1, max=1, seed=2)
write(X %*% w + rand(rows=4000000, cols=1, pdf="normal", seed=3), "y.npy")"""
JOBS = {
    "gridSearch of lm": """gridSearch(X=X, y=y, train="lm", predict="lmLoss", params=list("reg"),
        paramValues=list(10^seq(-2, 5)), trainArgs=list(icpt=1), cv=TRUE, verbose=FALSE)""",
    "lmCG": "lmCG(X=X, y=y, maxi=5, verbose=FALSE)",
    "l2svm": "l2svm(X=X, Y=1 + (y > 0), maxIterations=5)",
    "multiLogReg": "multiLogReg(X=X, Y=1 + (y > 0), maxi=5, verbose=FALSE)",
    "kmeans": "kmeans(X=X, k=4, runs=1, max_iter=3, seed=1)",
}


def watched(source, folder, memory):
    """The seconds, the peak of private memory in MB, and what was printed."""
    Path(folder, "job.dml").write_text(source)
    started, peak = time.perf_counter(), 0
    command = [*DMLITE, "job.dml", "--memory", memory]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as child:
        while child.poll() is None:
            with contextlib.suppress(TypeError):
                peak = max(peak, int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[1]))
            time.sleep(0.02)
        return time.perf_counter() - started, peak * 1024 // 10**6, child.stdout.read().strip()


with tempfile.TemporaryDirectory() as folder:
    watched(MAKE, folder, "1GB")
    for name, call in JOBS.items():
        source = f'X = read("X.npy"); y = read("y.npy"); B = {call}; print(sum(B))'
        for memory in ("1GB", "16GB"):
            print(
                "{:17} --memory {:5} {:6.1f} s {:6} MB  {}".format(name, memory, *watched(source, folder, memory)),
                flush=True,
            )
