"""Run SystemDS's own library on dmlite, and compare what it prints with what SystemDS printed.

It needs the `systemds` package, whose jar holds the scripts. Only --record needs Java.

A driver is drivers/NAME.dml with its recording NAME.out. The cases in conformance/library that SystemDS
agrees with are drivers too. These comment lines steer a driver:

    # tolerance: 1e-5       how far numbers may differ (1e-9 by default)
    # only: REGEX           compare only the matching lines, where the library also prints times
    # builtin: REASON       run dmlite's own version, because SystemDS's relies on one of its bugs
    # run: SCRIPT a=1 ...   run one of the jar's scripts here, between the text above and the text below
    # run:                  run the text above and the text below as two scripts
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from harness import Outcome, assert_same_output, command  # noqa: E402

from dmlite.errors import DMLError, Source  # noqa: E402
from dmlite.syntax.parser import parse  # noqa: E402


def find_jar():
    spec = find_spec("systemds")
    if spec is None:
        sys.exit("these drivers need SystemDS's scripts: pip install 'dmlite[systemds]'")
    return Path(spec.origin).parent / "SystemDS.jar"


def header(driver, key):
    found = re.search(rf"^# {key}: *(.*)$", driver.read_text("utf-8"), re.MULTILINE)
    return found and found[1]


def own_drivers():
    return sorted((HERE / "drivers").glob("*.dml"))


def all_drivers():
    cases = sorted((HERE.parent / "conformance" / "library").glob("*.dml"))
    return own_drivers() + [case for case in cases if not (header(case, "differs") or header(case, "error"))]


def on_dmlite(options, script, arguments):
    if header(Path(script), "builtin"):
        options = []
    return command("run", *options, script, *arguments)


def on_systemds(jar, script, arguments):
    java = ["java", "--add-modules=jdk.incubator.vector", "-cp", f"{jar}{os.pathsep}{jar.parent / 'lib' / '*'}"]
    flags = ["-exec", "singlenode", "-f", script, *(["-nvargs", *arguments] if arguments else [])]
    done = subprocess.run([*java, "org.apache.sysds.api.DMLScript", *flags], capture_output=True, encoding="utf-8")
    # A failed script also ends with status 0.
    failed = done.returncode or "An Error Occurred" in done.stdout
    out = re.sub(r"SystemDS Statistics:\nTotal execution time:.*\n\n?", "", done.stdout)
    return Outcome(int(failed), out, done.stdout + done.stderr)


def printed(driver, engine, scripts):
    """What the driver's steps print when run in the working folder."""
    out = ""
    for number, part in enumerate(re.split(r"^# run: *(.*)$", driver.read_text("utf-8"), flags=re.MULTILINE)):
        if not part:
            continue
        if number % 2:
            name, *arguments = part.split()
            outcome = engine(str(scripts / name), arguments)
        else:
            Path(driver.name).write_text(part, "utf-8")
            outcome = engine(driver.name, [])
        assert outcome.status == 0, outcome.err
        out += outcome.out
    return "".join(line for line in out.splitlines(keepends=True) if re.search(header(driver, "only") or "", line))


def check(driver, engine, scripts):
    want = driver.with_suffix(".out").read_text("utf-8")
    assert_same_output(printed(driver, engine, scripts), want, float(header(driver, "tolerance") or 1e-9))


def record(driver, engine, scripts):
    driver.with_suffix(".out").write_text(printed(driver, engine, scripts), "utf-8")
    # A second run shows whether the output depends on unseeded randomness.
    check(driver, engine, scripts)


def failures(action, drivers, engine, scripts):
    for driver in drivers:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            try:
                action(driver, engine, scripts)
            except (AssertionError, FileNotFoundError) as failure:
                yield f"{driver.stem}: {failure}"


def unparsable(files):
    for file in files:
        try:
            parse(Source(str(file), file.read_text("utf-8")))
        except DMLError as error:
            yield str(error)


def undriven(files):
    text = "\n".join(driver.read_text("utf-8") for driver in all_drivers() if driver.with_suffix(".out").exists())
    return (file.stem for file in files if not re.search(rf"\b{file.stem}(\(|\.dml)", text))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", nargs="*", type=lambda text: Path(text).resolve(), help="default: all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--jar", action="store_true", help="use no --lib: dmlite's builtins first, then the jar itself")
    mode.add_argument("--missing", action="store_true", help="list the functions and algorithms with no driver")
    mode.add_argument("--parse", action="store_true", help="parse every DML file in the jar")
    mode.add_argument("--record", action="store_true", help="write the recordings by running SystemDS")
    options = parser.parse_args()
    jar = find_jar()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(jar) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.endswith(".dml")])
        scripts = Path(folder) / "scripts"
        if options.missing:
            items = sorted([*scripts.glob("builtin/*.dml"), *scripts.glob("algorithms/*.dml")])
            problems = undriven(items)
        elif options.parse:
            items = sorted(Path(folder).rglob("*.dml"))
            problems = unparsable(items)
        elif options.record:
            items = options.drivers or own_drivers()
            problems = failures(record, items, partial(on_systemds, jar), scripts)
        else:
            items = options.drivers or (own_drivers() if options.jar else all_drivers())
            lib = [] if options.jar else ["--lib", scripts / "builtin"]
            problems = failures(check, items, partial(on_dmlite, lib), scripts)
        count = 0
        for problem in problems:
            print(problem, flush=True)
            count += 1
    print(f"{len(items) - count} of {len(items)} passed")
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
