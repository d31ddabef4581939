"""What it costs to call DML from Python: the time of a small call, and the memory for a large array.

python benchmarks/embedding.py [GIGABYTES]
"""

import sys
import time
import timeit
import tracemalloc

import numpy as np

import dmlite

MOST_MICROSECONDS = 30
MOST_OVERHEAD_BYTES = 1e7

MODULE = dmlite.load("""
add = function(Double a, Double b) return (Double c) { c = a + b }
total = function(Matrix[Double] X) return (Double s) { s = sum(X) }
product = function(Matrix[Double] X, Matrix[Double] w) return (Matrix[Double] y) { y = X %*% w }
same = function(Matrix[Double] X) return (Matrix[Double] X) {}
shifted = function(Matrix[Double] X) return (Matrix[Double] Y) { Y = X + 1 }
""")


def small_calls():
    X, w = np.ones((10, 10)), np.ones((10, 1))
    calls = {
        "add(1.0, 2.0)": lambda: MODULE.add(1.0, 2.0),
        "add(a=1.0, b=2.0)": lambda: MODULE.add(a=1.0, b=2.0),
        "total(X), 10x10": lambda: MODULE.total(X),
        "product(X, w), 10x10": lambda: MODULE.product(X, w),
    }
    for name, call in calls.items():
        call()
        microseconds = min(timeit.repeat(call, number=5000, repeat=7)) / 5000 * 1e6
        print(f"{name:26} {microseconds:8.1f} microseconds")
        yield microseconds < MOST_MICROSECONDS


def large_arrays(gigabytes):
    X = np.ones((int(gigabytes * 1e9 / 800), 100))
    # Twice the array, so that a result of its size stays in memory.
    module = MODULE(memory=2 * X.nbytes)
    calls = {
        "same(X)": (module.same, 0),
        'run("Y = X")': (lambda X: dmlite.run("Y = X", {"X": X})["Y"], 0),
        "shifted(X), a new array": (module.shifted, X.nbytes),
    }
    for name, (call, needed) in calls.items():
        call(X[:2000])
        tracemalloc.start()
        started = time.perf_counter()
        result = call(X)
        seconds, extra = time.perf_counter() - started, tracemalloc.get_traced_memory()[1] - needed
        tracemalloc.stop()
        shared = np.may_share_memory(result, X)
        print(f"{name:26} {seconds:8.4f} s, {extra / 1e6:.2f} MB beyond the {X.nbytes / 1e9:g} GB arrays, {shared=}")
        yield type(result) is np.ndarray and shared == (needed == 0) and extra < MOST_OVERHEAD_BYTES
        del result


if __name__ == "__main__":
    met = [*small_calls(), *large_arrays(float(sys.argv[1]) if len(sys.argv) > 1 else 2)]
    sys.exit(0 if all(met) else "a target was missed")
