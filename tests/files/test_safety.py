"""Interrupted writes, matrices that stay in their files, and damaged binary files."""

import errno
import operator
import os
import pickle
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from direct import run_fixture
from harness import ROOT
from scipy.sparse import random_array

from dmlite.errors import DMLError
from dmlite.formats import delimited, parquet, text
from dmlite.natives.files import read, write
from dmlite.runtime import pipeline
from dmlite.runtime.columns import Column
from dmlite.runtime.deferred import Deferred
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import sparse

OLD, NEW = np.ones((3, 3)), np.full((2, 2), 2.0)


in_a_run = run_fixture(memory=1_000_000, workers=2)


def listing():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("moment", [(text, "write_matrix"), (os, "fsync")])
def test_a_failed_write_changes_nothing(error, moment, monkeypatch):
    def fail(*_):
        raise error

    write(OLD, "a")
    before = listing()
    monkeypatch.setattr(*moment, fail)
    with pytest.raises((DMLError, KeyboardInterrupt)):
        write(NEW, "a")
    assert listing() == before


DIES_AT_A_STEP = """
import os, sys, numpy
from dmlite.natives.files import write
from dmlite.runtime.context import Settings, running
from dmlite.runtime.lists import List

def dying(action):
    def step(*arguments):
        steps.pop() if steps else os._exit(9)
        return action(*arguments)
    return step

steps = [1] * int(sys.argv[1])
os.rename, os.replace = dying(os.rename), dying(os.replace)
with running(Settings()):
    new = numpy.full((2, 2), 2.0)
    write(List([new]) if sys.argv[2] == "list" else new, "a", format="binary")
"""


@pytest.mark.parametrize("kind", ["matrix", "list"])
def test_a_kill_at_any_step_leaves_one_whole_value(kind):
    seen = []
    for step in count():
        write(OLD, "a")
        assert sorted(listing()) == ["a", "a.mtd"]
        status = subprocess.run([sys.executable, "-c", DIES_AT_A_STEP, str(step), kind]).returncode
        found = read("a")
        seen.append((found.entries[0] if type(found) is List else found).tolist())
        if status != 9:
            break
    assert status == 0 and step >= 3 and seen == [OLD.tolist()] + [NEW.tolist()] * step


def test_writers_of_one_path_take_turns():
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(copy_context().run, write, np.full((n, n), float(n)), "a") for n in range(1, 30)]
    assert [job.result() for job in jobs] == [None] * 29
    assert (read("a") == len(read("a"))).all() and sorted(listing()) == ["a", "a.mtd"]


@pytest.mark.parametrize("own", ["notes.txt", "2024_notes.txt", "old/part-00000"])
def test_a_folder_with_other_files_is_never_replaced(own):
    Path("d", own).parent.mkdir(parents=True)
    for name in (own, "part-00000", "_SUCCESS"):
        Path("d", name).write_text("1")
    before = listing()
    with pytest.raises(DMLError, match="a folder with other files"):
        write(NEW, "d")
    assert listing() == before


def test_a_write_keeps_links_and_permissions_and_replaces_parts():
    Path("d").mkdir()
    Path("d/0-m-00000").write_text("1")
    write(OLD, "d")
    Path("d").chmod(0o600)
    Path("link").symlink_to("d")
    write(NEW, "link")
    assert Path("link").is_symlink() and Path("d").stat().st_mode & 0o777 == 0o600 and (read("link") == NEW).all()


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(np.eye(1), "pipe", format="csv")
        assert reader.read() == "1.0\n"
    assert os.listdir() == ["pipe"] and Path("pipe").is_fifo()


@pytest.mark.parametrize("form", ["npy", "by column", "parquet", "csv", "binary"])
def test_a_matrix_too_large_for_memory_stays_in_its_file(form, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 100_000)
    monkeypatch.setattr(parquet, "_GROUP_CELLS", 90_000)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 10_000)
    matrix = np.random.default_rng(5).integers(0, 99, (25_003, 9)).astype(float)
    if form == "by column":
        with open("a", "wb") as file:
            np.save(file, np.asfortranarray(matrix, np.float32))
    else:
        write(matrix, "a", format=form)
    found = read("a")
    assert type(found) is Deferred and found.shape == matrix.shape
    assert pipeline.over_rows(lambda block: float(block.sum()), operator.add, found) == matrix.sum()
    sent = pickle.loads(pickle.dumps(found))
    assert {sent.step.kernel} == {found.step.kernel}
    for start, stop in [(20_000, 25_003), (5, 6), (999, 12_001), (0, 1)]:
        assert (pipeline.rows_of(sent, start, stop) == matrix[start:stop]).all()
    for other in ("npy", "parquet", "csv", "binary", "mm"):
        write(found, "b", format=other)
        assert (np.vstack([block.copy() for block in pipeline.blocks(read("b"))]) == matrix).all()
    write(NEW, "a")
    with pytest.raises(DMLError, match="has changed or gone since it was read"):
        pipeline.rows_of(pickle.loads(pickle.dumps(found)), 0, 5)


def test_damaged_binary_files_give_only_dml_errors():
    """Set DMLITE_FUZZ_SECONDS to go on for longer."""
    columns = [Column.of(["Zoë👨", None]), Column.of([1, None]), Column.of([True, False]), Column.of("ab", "CHARACTER")]
    values = [
        OLD,
        sparse(random_array((5, 3), density=0.4, rng=1)),
        sparse(random_array((2000, 2001), density=2e-6, rng=1)),
    ]
    samples = []
    for value in [*values, Frame(columns)]:
        write(value, "a", format="binary", rows_in_block=2)
        samples.append((Path("a").read_bytes(), Path("a.mtd").read_bytes()))
    files = ROOT / "tests/conformance/io/files"
    for path in [files / "sparse.bin", files / "typed_frame.bin", files / "tall_frame.bin"]:
        samples.append((path.read_bytes(), Path(f"{path}.mtd").read_bytes()))
    deadline, outcomes = time.monotonic() + float(os.environ.get("DMLITE_FUZZ_SECONDS", 0)), set()
    for seed in count():
        if seed >= 1500 and time.monotonic() > deadline:
            break
        choices = random.Random(seed)
        original, described = choices.choice(samples)
        data = bytearray(original)
        for _ in range(choices.randint(1, 3)):
            at = choices.randrange(choices.choice([0, 100, 100, 100]), min(len(original), 400))
            new = choices.choice(
                [choices.randbytes(1), bytes([choices.randrange(13)]), b"\x7f\xff\xff\xff", b"\xff" * 4]
            )
            data[at : at + (len(new) if choices.random() < 0.9 else choices.choice([0, 9, 999]))] = new
        Path("a").write_bytes(data)
        Path("a.mtd").write_bytes(described if seed % 4 else b"{}")
        try:
            outcomes.add(len(read("a").shape))
        except DMLError:
            outcomes.add("refused")
    assert outcomes == {2, "refused"}
