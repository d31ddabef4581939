"""One line on a terminal that shows how far a long loop has come."""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import suppress

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
# How long the line stays away once hidden, so that it cannot come back before the text that it made way for.
_YIELD_SECONDS = 0.03
_BAR_WIDTH = 20


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _width() -> int:
    """That of standard error's terminal; standard output may be going elsewhere."""
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._next_drawing = _QUIET_SECONDS
        self._hidden_until = 0.0
        self._visible = False
        self._lock = threading.Lock()

    def show(self, done: int, elapsed: float, status: str) -> None:
        with self._lock:
            due = elapsed >= (self._next_drawing if self._visible else _QUIET_SECONDS)
            if due and time.monotonic() >= self._hidden_until:
                self._next_drawing = elapsed + _REDRAW_SECONDS
                self._draw(self._line(done, elapsed, status))

    def hide(self) -> None:
        with self._lock:
            self._hidden_until = time.monotonic() + _YIELD_SECONDS
            if self._visible:
                self._draw("")

    def _line(self, done: int, elapsed: float, status: str) -> str:
        """A line that wrapped could not be redrawn, so on a narrow terminal it loses its bar, and then its end."""
        left = f"{_duration(elapsed * (self._total - done) / done)} left" if done else ""
        words = "  ".join(filter(None, [f"{done}/{self._total}", left, "".join(filter(str.isprintable, status))]))
        bar = f"[{'#' * (_BAR_WIDTH * done // self._total):{_BAR_WIDTH}}] "
        room = _width() - 1
        return bar + words if len(bar + words) <= room else words[:room]

    def _draw(self, line: str) -> None:
        self._visible = bool(line)
        sys.stderr.write(f"\r{line}\x1b[K")
        sys.stderr.flush()
