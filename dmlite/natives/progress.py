"""The best result so far, for the progress line and for the message after Ctrl-C."""

from __future__ import annotations

import math
import threading

from dmlite.natives.registry import native
from dmlite.runtime.context import Run, current


class _Best:
    def __init__(self, _: Run) -> None:
        self.watched = False
        self.loss = math.inf
        self.lock = threading.Lock()


@native("watchBest", pure=False)
def watch_best() -> bool:
    """Begin to track the lowest loss given to offerBest, which the progress line and Ctrl-C then show.

    Gives FALSE inside a parfor or another watch. The caller should then call neither offerBest nor forgetBest.
    """
    run = current().run
    best = run.resource(_Best)
    if best.watched or run.loop is not None:
        return False
    best.watched, best.loss = True, math.inf
    return True


@native("offerBest", pure=False)
def offer_best(loss: float, label: str) -> None:
    """Report a loss and what gave it, from any iteration of a parfor. NaN is ignored."""
    current().at_once(_consider, loss, label)


@native("forgetBest", pure=False)
def forget_best() -> None:
    """End what watchBest began."""
    run = current().run
    run.resource(_Best).watched = False
    run.status = run.interrupted = ""


def _consider(loss: float, label: str) -> None:
    run = current().run
    best = run.resource(_Best)
    with best.lock:
        if best.watched and loss <= best.loss:
            best.loss = loss
            run.status = f"best loss {loss:.6g}"
            run.interrupted = f"the best so far is {label}, with the loss {loss:.6g}"
