"""The sizes at which the runtime changes method, or refuses."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

# From this many cells, row-wise work is deferred and costly results are remembered.
LARGE_CELLS = 1 << 17
# A matrix this large is read from main memory on every pass, so one pass for several products pays.
UNCACHED_CELLS = 1 << 22
# The cells in a block of a row pipeline: a few such blocks fit a core's own cache.
BLOCK_CELLS = 1 << 16
# Below this many cells a matrix is dense, whatever its zeros: SciPy's overheads would outweigh the saving.
SPARSE_CELLS = 1 << 20
SPARSE_DENSITY = 0.2

MAX_SIDE = 2**31 - 1
MAX_PYTHON_FRAMES = 40_000


@cache
def machine_memory() -> int:
    """The bytes that this machine has, or its container if that is less."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8 << 30
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(file).read_text()))
    return total


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"
