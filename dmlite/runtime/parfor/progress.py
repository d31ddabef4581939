"""One line on a terminal that shows how far a long loop has come."""

from __future__ import annotations

import shutil
import sys
import threading

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 20


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._next_drawing = _QUIET_SECONDS
        self._visible = False
        self._lock = threading.Lock()

    def show(self, done: int, elapsed: float, status: str) -> None:
        if elapsed < self._next_drawing:
            return
        self._next_drawing = elapsed + _REDRAW_SECONDS
        filled = _BAR_WIDTH * done // self._total
        left = f"{_duration(elapsed * (self._total - done) / done)} left" if done else ""
        line = "  ".join(filter(None, [f"[{'#' * filled:{_BAR_WIDTH}}] {done}/{self._total}", left, status]))
        self._draw("".join(filter(str.isprintable, line))[: shutil.get_terminal_size().columns - 1])

    def hide(self) -> None:
        if self._visible:
            self._draw("")

    def _draw(self, line: str) -> None:
        with self._lock:
            self._visible = bool(line)
            sys.stderr.write(f"\r{line}\x1b[K")
            sys.stderr.flush()
