"""What the command does only when the process is its own, and not when another program calls `main(argv)`."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dmlite.runtime.context import Run

INTERRUPTED = 130
# What a shell reports of any program that wrote to a closed pipe.
OUTPUT_CLOSED = 141

_SECONDS_TO_STOP = 0.4
_SECONDS_TO_RELEASE = 0.3
_running: list[Run] = []


def run_as_process(command: Callable[[], int]) -> int:
    """Set the process up, run the command, and give the exit status."""
    _tune()
    _prepare_output()
    if os.name == "posix" and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _bound_interrupts()
    try:
        return command()
    except _OutputClosed:
        return OUTPUT_CLOSED


# ---- Speed

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX = -1, -2, -4


def _tune() -> None:
    # An idle OpenBLAS thread spins for 2^n cycles, by default 28, on a core that a row pipeline could use.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # Imports make many objects and no garbage, and a script's values form no cycles.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if sys.platform == "linux":
        import ctypes

        # glibc would give each large temporary back to the kernel, and fault its pages in again for the next.
        mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
        for option, size in ((_MMAP_MAX, 0), (_TRIM_THRESHOLD, 256 << 20), (_TOP_PAD, 4 << 20)):
            if mallopt is not None:
                mallopt(option, size)


# ---- Standard output


class _OutputClosed(BaseException):
    """The reader has gone, as `head` does. It is no Exception, so that a search cannot take it for a failed trial."""


class _Output(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # What is still buffered would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                raise _OutputClosed from None
            raise


def _prepare_output() -> None:
    """Each line leaves at once, so that a log keeps up with the script and in step with standard error."""
    stream = sys.__stdout__
    if stream is None:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    elif stream is sys.stdout and not stream.isatty():
        buffer = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=True)
    else:
        stream.reconfigure(errors="backslashreplace")


# ---- Ctrl-C


@contextmanager
def interruptible(run: Run) -> Iterator[None]:
    """On Ctrl-C, print what the run wants said then, such as a search's best trial so far."""
    _running.append(run)
    try:
        yield
    except KeyboardInterrupt:
        _report_interruption()
        raise
    finally:
        _running.clear()


def _report_interruption() -> None:
    with suppress(IndexError, OSError):
        run = _running.pop()
        if (loop := run.loop) is not None:
            run.loop = None
            loop.hide_progress()
        if run.interrupted:
            print(run.interrupted, file=sys.stderr, flush=True)


def _bound_interrupts() -> None:
    """Python sees a signal only between operations, and one product can take minutes. A thread sees it at once."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGINT, _interrupt_once)
    threading.Thread(target=_end_if_slow_to_stop, args=(reader,), name="dmlite-interrupts", daemon=True).start()


def _interrupt_once(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def _end_if_slow_to_stop(signals: int) -> None:
    while signal.SIGINT not in os.read(signals, 64):
        pass
    time.sleep(_SECONDS_TO_STOP)
    # Closing stops worker processes tidily, but it may also wait for the very operation that is slow.
    closers = [threading.Thread(target=run.close, daemon=True) for run in _running]
    _report_interruption()
    for closer in closers:
        closer.start()
        closer.join(_SECONDS_TO_RELEASE)
    os._exit(INTERRUPTED)
