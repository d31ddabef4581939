"""The examples in README.md and docs/.

A page's blocks run in order, in a folder that holds a copy of scripts/: a `dml` block as a script, the `python` blocks
in one namespace, and of an `sh` block the commands that start with dmlite. An `output` block right after one is what it
must print, with `...` for any text within a line.
"""

import contextlib
import io
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import ROOT, assert_same_output, command, output

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```$(?:\s*^```output\n(?P<printed>.*?)^```$)?", re.MULTILINE | re.DOTALL
)


def commands(block):
    """The arguments of each dmlite command in a block of shell."""
    lines = block.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"\s*dmlite(\s|$)", line)]


def run_example(language, code, namespace):
    """What the block prints, or None if there is nothing in it to run."""
    if language == "dml":
        return output(code)
    if language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, namespace)
        return printed.getvalue()
    if language == "sh" and commands(code):
        printed = ""
        for arguments in commands(code):
            outcome = command(*arguments)
            assert outcome.status == 0, outcome.err
            printed += outcome.out
        return printed
    return None


def assert_prints(got, want):
    lines = want.splitlines()
    for number, (ours, theirs) in enumerate(zip(got.splitlines(), lines, strict=False)):
        if "..." in theirs and re.fullmatch(".*".join(map(re.escape, theirs.rstrip().split("..."))), ours.rstrip()):
            lines[number] = ours
    assert_same_output(got, "\n".join(lines))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page):
    shutil.copytree(ROOT / "scripts", "scripts")
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        try:
            assert example["language"] != "output", "an output block must come right after its example"
            printed = run_example(example["language"], example["code"], namespace)
            if example["printed"] is not None:
                assert printed is not None, "an output block follows a block that is not run"
                assert_prints(printed, example["printed"])
        except Exception as error:
            line = text.count("\n", 0, example.start()) + 1
            error.add_note(f"in the example at {page.name}:{line}")
            raise


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", EXAMPLE.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not Path(page.parent, target).exists()] == []


def test_shell_blocks_give_only_dmlite_commands():
    block = "pip install dmlite\ndmlite call f \\\n    'a=list(1, 2)'  # why\ndmlite-other x\n"
    assert commands(block) == [["call", "f", "a=list(1, 2)"]]


def test_dots_match_within_one_line():
    assert_prints("took 0.31 s\ndone\n", "took ... s\ndone\n")
    for wrong in ("took 0.31 ms\ndone\n", "took 1\n2 s\ndone\n", "took 1 s\n"):
        with pytest.raises(AssertionError):
            assert_prints(wrong, "took ... s\ndone\n")
