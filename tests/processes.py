"""Other processes for tests: Python, the dmlite command, and a Dask cluster on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

DMLITE = [sys.executable, "-m", "dmlite"]
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def python(source):
    """What a program that must succeed prints in a fresh interpreter."""
    Path("program.py").write_text(source, "utf-8")
    done = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Cluster:
    """Its processes work in a folder of their own."""

    def __init__(self, folder, *options, **environment):
        self.folder, self.environment, self.processes = folder, os.environ | environment, []
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json", *options)

    def _start(self, *words):
        with open(self.folder / "log.txt", "a") as log:
            command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
            self.processes.append(psutil.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log))
        return self.processes[-1]

    @property
    def address(self):
        def written():
            with contextlib.suppress(OSError, ValueError):
                return json.loads((self.folder / "scheduler.json").read_text())["address"]

        return eventually(written)

    def add_worker(self, threads=1, nanny="--no-nanny"):
        return self._start("worker", self.address, "--nthreads", str(threads), nanny, "--local-directory", ".")

    def fill(self, client):
        """Three workers, of which one has two threads."""
        eventually(lambda: len(client.nthreads()) == sum(map(alive, self.processes[1:])))
        missing = [2, 1, 1]
        for threads in client.nthreads().values():
            missing.remove(threads)
        for threads in missing:
            self.add_worker(threads)
        client.wait_for_workers(3, timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            for member in [process, *process.children(recursive=True)] if process.poll() is None else ():
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()
