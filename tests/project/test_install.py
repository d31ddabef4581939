"""dmlite as a user installs it: outside the checkout, and with no extras."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest
from harness import ROOT

SEARCH = """
X = rand(rows=60, cols=3, seed=1)
y = X %*% seq(1, 3)
[B, opt] = gridSearch(X=X, y=y, train="lm", predict="lmLoss", params=list("reg"), paramValues=list(10^seq(-9, 1)),
                      cv=TRUE, verbose=FALSE)
print(round(sum(B)))
"""
# The new environment borrows this one's packages, so it needs no network. None in sys.modules makes an import fail.
EXTRAS = ["matplotlib", "distributed", "systemds", "sklearn", "IPython"]
BORROWING = "{}\nimport sys; sys.modules.update(dict.fromkeys({}))\n"


def output(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of what is distributed, with uncommitted changes."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("dmlite", "builtins", "grammar", "scripts", "tests/conformance/tune"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def check_installation(requirement):
    venv.create("env")
    places = {"base": os.path.abspath("env"), "platbase": os.path.abspath("env")}
    scripts, packages = (Path(sysconfig.get_path(name, "venv", places)) for name in ("scripts", "purelib"))
    borrowed = "\n".join(dict.fromkeys(sysconfig.get_path(name) for name in ("purelib", "platlib")))
    (packages / "borrowed.pth").write_text(BORROWING.format(borrowed, EXTRAS))
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    output(scripts / "python", "-m", "pip", "install", "--ignore-installed", *offline, requirement)

    Path("search.dml").write_text(SEARCH)
    assert output(scripts / "dmlite", "run", "search.dml") == "6.0\n"
    probe = "import dmlite, pygments.lexers as l; print(dmlite.lib.sum([1, 2]), l.get_lexer_by_name('dml').name)"
    assert output(scripts / "python", "-c", f"{probe}; print(dmlite.__file__)").split() == [
        *("3.0", "DML", str(packages / "dmlite" / "__init__.py"))
    ]
    assert (packages / "dmlite" / "py.typed").exists()


def test_from_a_wheel(project):
    build = [sys.executable, "-m", "hatchling", "build", "--directory", os.path.abspath("dist"), "--target"]
    output(*build, "sdist", cwd=project)
    with tarfile.open(next(Path("dist").glob("*.tar.gz"))) as sdist:
        assert list(project.rglob("boston.csv")) and not [name for name in sdist.getnames() if "boston.csv" in name]
        sdist.extractall("unpacked", filter="data")
    output(*build, "wheel", cwd=next(Path("unpacked").iterdir()))
    wheel = next(Path("dist").glob("*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".csv")]
    check_installation(wheel)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_a_git_url(project):
    repository = shutil.copytree(project, Path("repository").absolute())
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        output("git", *command, cwd=repository)
    check_installation(f"git+{repository.as_uri()}")
