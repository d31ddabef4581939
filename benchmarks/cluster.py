"""What a Dask cluster costs a parfor, on real scheduler and worker processes that listen on loopback.

    python benchmarks/cluster.py

It takes about three minutes and needs two idle cores. It exits with 1 if a target is missed.
"""

import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from distributed import Client

from dmlite.compile.program import Program, Recipe
from dmlite.errors import Source
from dmlite.runtime.context import Settings, running
from dmlite.runtime.parfor.cluster import workers

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
TRIALS = """
trial = function(Matrix[Double] X, Integer steps, Double lasting) return (Double loss) {
  if (lasting > 0) { started = time(); while (time() - started < 1e9 * lasting) { } }
  loss = as.scalar(X[1, 1])
  k = 0
  while (k < steps) { loss = 0.5 * loss + k; k += 1 }
}
X = matrix(1, $rows, 100)
losses = matrix(0, $trials, 1)
for (loop in 1:$loops) {
  parfor (i in 1:$trials) losses[i, 1] = trial(X, $steps, $lasting)
}
"""


@contextlib.contextmanager
def dask_process(folder, *words):
    command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def address_in(folder):
    for _ in range(600):
        with contextlib.suppress(OSError, ValueError):
            return json.loads(Path(folder, "scheduler.json").read_text())["address"]
        time.sleep(0.1)
    sys.exit("the scheduler did not start")


def seconds(cluster, trials, steps=0, rows=1, loops=1, repeats=1, lasting=0):
    """The median time of a whole run, which includes connecting if the cluster is an address."""
    arguments = {"trials": trials, "steps": steps, "rows": rows, "loops": loops, "lasting": lasting}
    program, times = Program(Recipe(Source("trials.dml", TRIALS), arguments)), []
    for _ in range(repeats):
        started = time.perf_counter()
        with running(Settings(workers=1, cluster=cluster)):
            program.run()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def task_costs(client, scheduler, tasks=500):
    """A task's round trip, and the processor time that it takes of the driver or the scheduler, whichever is more."""

    def clocks():
        return time.perf_counter(), time.process_time(), sum(scheduler.cpu_times()[:2])

    before = clocks()
    # With no time allowed for a chunk, each iteration is a task.
    usual = workers.LEAST_CHUNK_SECONDS, workers.CHUNK_SECONDS_A_LANE
    workers.LEAST_CHUNK_SECONDS = workers.CHUNK_SECONDS_A_LANE = 0
    seconds(client, tasks)
    workers.LEAST_CHUNK_SECONDS, workers.CHUNK_SECONDS_A_LANE = usual
    trip, *central = ((after - start) / tasks for start, after in zip(before, clocks(), strict=True))
    return trip, max(central)


def modelled(count, trials, trial, size, cost):
    """The seconds that a parfor takes on `count` workers of one thread. docs/scaling.md explains the terms."""
    chunk = max(workers.LEAST_CHUNK_SECONDS, workers.CHUNK_SECONDS_A_LANE * count)
    share = math.ceil(trials / count)
    chunks = min(share, math.ceil(share * trial / chunk) + 8)
    start = cost["job"] + 2 * count * cost["central"] + size * cost["byte"] * (1 + math.log2(count))
    workers_time = share * trial + chunks * cost["task"]
    drivers_time = count * chunks * cost["central"] + trials * cost["result"]
    return start + max(workers_time, drivers_time)


def print_model(cost):
    print("\n| Trials | Each | Data | Speed-up on 100 workers | Fastest with |\n|---|---|---|---|---|")
    for trials, trial, size in [
        (10_000, 0.001, 0),
        (1_000_000, 0.001, 0),
        (1_000, 0.1, 1e6),
        (1_000, 1, 1e6),
        (1_000, 1, 1e9),
        (10_000, 10, 1e9),
    ]:
        times = {count: modelled(count, trials, trial, size, cost) for count in range(1, 1001)}
        best = min(times, key=times.get)
        fastest = f"{best} workers" if best < 1000 else "1,000 or more"
        print(f"| {trials:,} | {trial:g} s | {size / 1e6:,.0f} MB | {trials * trial / times[100]:.0f} | {fastest} |")


def main():
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        scheduler = stack.enter_context(
            dask_process(folder, "scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        )
        address = address_in(folder)
        client = stack.enter_context(Client(address))

        def add_worker(count):
            options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", "."]
            stack.enter_context(dask_process(folder, "worker", address, *options))
            client.wait_for_workers(count, timeout=60)
            # A worker imports dmlite for its first job.
            seconds(client, 20)

        steps_a_second = 2_000_000 / seconds(None, 2, steps=1_000_000, repeats=3)
        short, long = round(steps_a_second / 1000), round(steps_a_second)
        add_worker(1)
        cost = {}
        cost["task"], cost["central"] = task_costs(client, scheduler)
        cost["job"] = max(0, seconds(client, 2, loops=40) / 40 - 2 * cost["task"])
        cost["byte"] = (seconds(client, 2, rows=125_000, repeats=3) - seconds(client, 2, repeats=3)) / 1e8
        before = time.process_time()
        seconds(client, 200_000)
        cost["result"] = (time.process_time() - before) / 200_000
        connecting = seconds(address, 2, repeats=5) - seconds(client, 2, repeats=5)
        added = (seconds(address, 10_000, short) - seconds(None, 10_000, short)) / 10_000
        # Busy cores may slow each other. Trials that end by the clock leave that out, and show what dmlite adds.
        on_one = seconds(address, 20, long, repeats=2), seconds(address, 20, lasting=1)
        add_worker(2)
        on_two = seconds(address, 20, long, repeats=2), seconds(address, 20, lasting=1)
        speed_up, by_the_clock = (one / two for one, two in zip(on_one, on_two, strict=True))

    print("| Cost | Measured |\n|---|---|")
    print(f"| Connecting, once a run | {1e3 * connecting:.0f} ms |")
    print(f"| `job`: starting a parfor | {1e3 * cost['job']:.0f} ms |")
    print(f"| `task`: a chunk's round trip | {1e3 * cost['task']:.1f} ms |")
    print(f"| `central`: the driver's or scheduler's work for a task | {1e3 * cost['central']:.1f} ms |")
    print(f"| `result`: the driver's work for an iteration's result | {1e6 * cost['result']:.1f} µs |")
    print(f"| `byte`: sending data | {1e9 * cost['byte']:.1f} ns |")
    print(f"| Added to each of 10,000 trials of 1 ms (target: under 0.2 ms) | {1e3 * added:.3f} ms |")
    print(f"| 2 workers against 1, on 20 trials of 1 s of work (target: 1.8 times) | {speed_up:.2f} times |")
    print(f"| The same, on trials that end after 1 s by the clock | {by_the_clock:.2f} times |")
    print_model(cost)
    return 0 if added < 0.0002 and speed_up >= 1.8 else 1


if __name__ == "__main__":
    sys.exit(main())
