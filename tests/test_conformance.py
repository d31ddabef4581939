"""The cases in conformance/, whose README describes them."""

import re
import shlex
import shutil

import pytest
from harness import ROOT, assert_same_output, command

CASES = sorted((ROOT / "tests" / "conformance").glob("*/*.dml"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_case(case):
    headers = dict(re.findall(r"^# (args|error|tolerance):[ \t]*(.*?)\s*$", case.read_text("utf-8"), re.MULTILINE))
    shutil.copy(case, ".")
    if (case.parent / "files").is_dir():
        shutil.copytree(case.parent / "files", "files")
    status, out, err = command("run", case.name, *shlex.split(headers.get("args", "")))
    if "error" in headers:
        assert status in (1, 2)
        line = r"\d+" if headers["error"] == "any" else headers["error"]
        assert re.search(rf"{case.name}:{line}\b", err), err
    else:
        assert status == 0, err
        assert_same_output(out, case.with_suffix(".out").read_text("utf-8"), float(headers.get("tolerance", 1e-9)))
