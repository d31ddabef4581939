"""Reading library functions and sourced files from the jar of an installed `systemds` package."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SCRIPTS = {
    "builtin/twicePlusOne.dml": """
        source("scripts/nn/layers/double.dml") as layer
        m_twicePlusOne = function(matrix[double] X) return (matrix[double] Y) { Y = layer::forward(X) + 1 }
    """,
    "builtin/lm.dml": 'm_lm = function(matrix[double] X) return (matrix[double] B) { stop("the jar came first") }',
    "nn/layers/double.dml": """
        source("nn/util.dml") as util
        forward = function(matrix[double] X) return (matrix[double] Y) { Y = util::add(X, X) }
    """,
    "nn/util.dml": "add = function(matrix[double] A, matrix[double] B) return (matrix[double] C) { C = A + B }",
}
MAIN = """
source("nn/layers/double.dml") as layer
R = matrix(0, rows=4, cols=1)
parfor (i in 1:4) R[i, 1] = twicePlusOne(as.matrix(i)) + eval("twicePlusOne", layer::forward(as.matrix(i)))
print(sum(R))
print(round(sum(lm(X=seq(1, 4), y=3 * seq(1, 4), verbose=FALSE))))
"""


@pytest.mark.parametrize("backend", ["threads", "processes"])
def test_scripts_come_from_the_jar(backend):
    package = Path("site/systemds").resolve()
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("raise ImportError('the package itself must not run')")
    with zipfile.ZipFile(package / "SystemDS.jar", "w") as jar:
        for name, text in SCRIPTS.items():
            jar.writestr(f"scripts/{name}", text)
    Path("main.dml").write_text(MAIN)
    done = subprocess.run(
        [sys.executable, "-c", "from dmlite.cli import main; main(['run', 'main.dml', '--workers', '2'])"],
        env={**os.environ, "PYTHONPATH": str(package.parent), "DMLITE_PARFOR": backend},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["68.0", "3.0"], done.stderr
