"""Java's 48-bit linear congruential generator, many steps at a time.

Its step is s -> A s + C. With D = C / ((A - 1) / 4) modulo 2^64, the step on 4 s + D is just a product with A, so any
later state is one product with a power of A. A "stream" here is that form of a state, in a uint64.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from dmlite.runtime.values import Dense

# The doubles made in one step: enough to outweigh the calls, and few enough to stay in the cache.
RUN = 1 << 16
# Up to this many, stepping in Python is quicker than NumPy's calls.
FEW = 24
ULP = 2.0**-53

_A, _C = 0x5DEECE66D, 11
_STATE_BITS = (1 << 48) - 1
_WORD = 1 << 64
_D = _C * pow((_A - 1) // 4, -1, _WORD) % _WORD
_SHORT = 1 << 10


def _word(number: int) -> Dense:
    # Arrays of no dimensions wrap round without a warning, and ufuncs take them sooner than Python's integers.
    return np.array(number % _WORD, np.uint64)


# Shifted left by 14, a state fills the word from its top. Shifted by 3, its top 26 bits are in place for a double.
_TOP_OFFSET, _HIGH_OFFSET = _word(_D << 14), _word(_D << 3)
_HIGH_BITS, _LOW_SHIFT = _word((1 << 53) - (1 << 27)), _word(37)


def seeded(seeds: Any) -> Any:
    """The stream of a seed, or the streams of a uint64 array of seeds."""
    return (((seeds ^ _A) & _STATE_BITS) * 4 + _D) & (_WORD - 1)


@cache
def _powers(steps: int, count: int) -> Dense:
    factors = np.full(count, pow(_A, steps, _WORD), np.uint64)
    factors[0] = 1
    return np.multiply.accumulate(factors)


def _table(steps: int, count: int) -> Dense:
    return _powers(steps, _SHORT if count <= _SHORT else RUN)[:count]


def words(stream: int, first: int, count: int) -> Dense:
    """The top 32 bits of the states after steps first + 1 to first + count. `count` is at most RUN."""
    states = _table(1, count) * _word(stream * pow(_A, first + 1, _WORD) << 14)
    states -= _TOP_OFFSET
    states >>= 32
    return states.view(np.int64)


def mantissas(streams: Dense, first: int, count: int, scratch: Dense | None = None) -> Dense:
    """A row for each stream: `count` of its doubles, from number `first`, each times 2^53.

    `count` is at most RUN. `scratch` is a uint64 array of two rows, and the result is a view of it.
    """
    high = low = None
    if scratch is not None:
        high, low = scratch[:, : len(streams) * count].reshape(2, len(streams), count)
    powers, column = _table(2, count), streams[:, None]
    jump = pow(_A, 2 * first + 1, _WORD)
    high = np.multiply(powers, column * _word(jump << 3), out=high)
    high -= _HIGH_OFFSET
    high &= _HIGH_BITS
    low = np.multiply(powers, column * _word(jump * _A << 14), out=low)
    low -= _TOP_OFFSET
    low >>= _LOW_SHIFT
    high |= low
    return high.view(np.int64)


def _few_doubles(seed: int, count: int) -> list[float]:
    state, found = seed ^ _A, []
    for _ in range(count):
        high = (state * _A + _C) & _STATE_BITS
        state = (high * _A + _C) & _STATE_BITS
        found.append((high >> 22 << 27 | state >> 21) * ULP)
    return found


def doubles(seeds: Dense, first: int, count: int) -> Dense:
    """A row for each seed: `count` of its doubles, from number `first`."""
    if len(seeds) == 1 and first + count <= FEW:
        return np.array([_few_doubles(seeds.item(), first + count)[first:]])
    streams = seeded(seeds)
    if count <= RUN:
        return mantissas(streams, first, count) * ULP
    result = np.empty((len(streams), count))
    scratch = np.empty((2, len(streams) * RUN), np.uint64)
    for start in range(0, count, RUN):
        run = mantissas(streams, first + start, min(RUN, count - start), scratch)
        np.multiply(run, ULP, out=result[:, start : start + RUN])
    return result
