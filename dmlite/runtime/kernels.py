"""Cell-wise operations that NumPy lacks in DML's form. Like a ufunc, each may be given `out`, which is no operand."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dmlite.runtime.scalars import NUDGE
from dmlite.runtime.values import Dense


class Indicator:
    """A NumPy test that gives 1.0 and 0.0."""

    def __init__(self, test: Callable[..., Any]) -> None:
        self.test = test

    def __call__(self, *operands: Any, out: Dense | None = None) -> Dense:
        if out is None:
            return self.test(*operands).astype(np.float64)
        # Casting afterwards is quicker than the buffering that a ufunc does to cast for itself.
        np.copyto(out, self.test(*operands))
        return out


def quotient(left: Any, right: Any, out: Dense | None = None) -> Dense:
    exact = np.divide(left, right, out=out)
    exact += np.copysign(NUDGE, exact)
    return np.trunc(exact, out=exact)


def remainder(left: Any, right: Any, out: Dense | None = None) -> Dense:
    whole = quotient(left, right, out)
    whole *= right
    return np.subtract(left, whole, out=whole)


def power(base: Any, exponent: Any, out: Dense | None = None) -> Dense:
    if type(exponent) is float and exponent == 2:
        return np.square(base, out=out)
    return np.power(base, exponent, out=out)
