"""The WELL1024a generator of Panneton, L'Ecuyer and Matsumoto."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from dmlite.runtime.values import Dense

WORDS = 32
_MASK = 0xFFFFFFFF
# Long outputs are made in lanes that start this many steps apart. A multiple of 32 brings the index back to 0.
_LANE = 512
_LANES_FROM = 1 << 15
_MAX_LANES = 1 << 12


def _outputs(state: list[Any]) -> Iterator[Any]:
    """Steps `state` in place. Its words are integers, or uint32 arrays that hold one word for each lane."""
    while True:
        for i in (0, *range(WORDS - 1, 0, -1)):
            a, b, c, d = state[i - 29], state[i - 8], state[i - 22], state[i - 1]
            p = state[i] ^ a ^ a >> 8
            q = (b ^ b << 19 ^ c ^ c << 14) & _MASK
            state[i] = mixed = p ^ q
            state[i - 1] = output = (d ^ d << 11 ^ mixed ^ p << 7 ^ q << 13) & _MASK
            yield output


def first_long(state: list[int]) -> int:
    """The first two outputs, high word first."""
    outputs = _outputs(state)
    return next(outputs) << 32 | next(outputs)


def outputs(state: list[int], count: int) -> Dense:
    """The first `count` outputs, as uint32."""
    if count < _LANES_FROM:
        return np.fromiter(_outputs(list(state)), np.uint32, count)
    result = np.empty((-(-count // _LANE), _LANE), np.uint32)
    words = np.array(state, np.uint32)
    for first in range(0, len(result), _MAX_LANES):
        lanes = result[first : first + _MAX_LANES]
        starts = np.empty((WORDS, len(lanes)), np.uint32)
        for lane in range(len(lanes)):
            starts[:, lane] = words
            words = np.bitwise_xor.reduce(_leap().compress(np.unpackbits(words.view(np.uint8)), 0)).view(np.uint32)
        lanes[:] = np.array(list(islice(_outputs(list(starts)), _LANE))).T
    return result.ravel()[:count]


@cache
def _leap() -> Dense:
    """Where a lane's length of steps takes each one-bit state. The steps are linear, so these combine by xor."""
    state = list(np.packbits(np.eye(32 * WORDS, dtype=np.uint8), axis=1).view(np.uint32).T.copy())
    for _ in islice(_outputs(state), _LANE):
        pass
    return np.array(state).T.copy().view(np.uint64)


def state_of(seed: int) -> list[int]:
    """The state that an unsigned 64-bit seed grows into."""
    state = [seed >> 32, seed & _MASK]
    for j in range(2, WORDS):
        signed = (state[j - 2] ^ 1 << 31) - (1 << 31)
        state.append((1812433253 * (signed ^ signed >> 30) + j) & _MASK)
    return state
