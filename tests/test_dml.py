"""The tests in dml/, many to a file.

A line `--- title` starts a script. Each `#> text` is a line that it must print (blank lines are not compared), and
`#! text` at the end of a line says that it must fail there, with that text in the message.
"""

import re

import pytest
from harness import ROOT, assert_same_output, run

FOLDER = ROOT / "tests" / "dml"


def scripts():
    for file in sorted(FOLDER.rglob("*.dml")):
        _, *parts = re.split(r"^--- (.+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
        for title, source in zip(parts[::2], parts[1::2], strict=True):
            yield pytest.param(source, id=f"{file.relative_to(FOLDER).with_suffix('')}: {title}")


@pytest.mark.parametrize("source", list(scripts()))
def test_script(source):
    printed = re.findall(r"#> ?(.*)$", source, re.MULTILINE)
    failure = re.search(r"#! (.*)$", source, re.MULTILINE)
    assert printed or failure, "the test expects nothing"
    status, out, err = run(source)
    if failure:
        line = source.count("\n", 0, failure.start()) + 1
        messages = re.findall(rf"^test\.dml:{line}:\d+: error: (.*)", err, re.MULTILINE)
        assert status in (1, 2)
        assert any(failure[1] in message for message in messages), err
    else:
        assert status == 0, err
    assert_same_output(re.sub(r"\n+", "\n", out).lstrip("\n"), "\n".join(printed))
