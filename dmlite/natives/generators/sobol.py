"""SciPy's scrambled Sobol sequence.

Importing scipy.stats takes longer than many searches do, so few points in few dimensions are computed here. The
tests hold them equal to SciPy's.
"""

from __future__ import annotations

import numpy as np

from dmlite.runtime.values import Dense

_BITS = 30
MAX_POINTS = 2**_BITS
MAX_DIMENSIONS = 21201
_FEW_POINTS = 1 << 20

# From Joe and Kuo's table, for the dimensions after the first: a primitive polynomial, and the first odd numbers.
_GENERATORS = (
    (3, (1,)),
    (7, (1, 3)),
    (11, (1, 3, 1)),
    (13, (1, 1, 1)),
    (19, (1, 1, 3, 3)),
    (25, (1, 3, 5, 13)),
    (37, (1, 1, 5, 5, 17)),
    (41, (1, 1, 5, 5, 5)),
    (47, (1, 1, 7, 11, 19)),
    (55, (1, 1, 5, 1, 1)),
    (59, (1, 1, 1, 3, 11)),
    (61, (1, 3, 5, 5, 31)),
)


def points(count: int, dimensions: int, seed: int) -> Dense:
    if dimensions > len(_GENERATORS) + 1 or count > _FEW_POINTS:
        from scipy.stats import qmc

        # Unlike `random(count)`, a first single point draws no warning that the count is not a power of 2.
        engine = qmc.Sobol(dimensions, bits=_BITS, rng=seed)
        return np.concatenate([engine.random(1), engine.random(count - 1)])

    random = np.random.default_rng(seed).spawn(1)[0]
    powers = 1 << np.arange(_BITS)
    shift = random.integers(2, size=(dimensions, _BITS), dtype=np.uint32) @ powers
    mixing = np.tril(random.integers(2, size=(dimensions, _BITS, _BITS), dtype=np.uint32), -1) + np.eye(
        _BITS, dtype=int
    )
    # For each dimension, the binary digits of its direction numbers as columns, the highest digit on top.
    digits = np.array([_directions(each) for each in range(dimensions)])[:, None, :] // powers[::-1, None] % 2
    directions = powers[::-1] @ (mixing @ digits % 2)

    # In Gray code order, each doubling is the points so far, reversed, with one more direction applied.
    whole = np.empty((dimensions, count), np.uint32)
    whole[:, 0] = shift
    for bit in range((count - 1).bit_length()):
        added = whole[:, 1 << bit : 2 << bit]
        mirrored = whole[:, : 1 << bit][:, ::-1][:, : added.shape[1]]
        np.bitwise_xor(mirrored, directions[:, bit, None].astype(np.uint32), out=added)
    return (whole / MAX_POINTS).T


def _directions(dimension: int) -> list[int]:
    odd = [1] * _BITS
    if dimension:
        polynomial, first = _GENERATORS[dimension - 1]
        degree = len(first)
        odd[:degree] = first
        for at in range(degree, _BITS):
            odd[at] = odd[at - degree]
            for back in range(1, degree + 1):
                if polynomial >> (degree - back) & 1:
                    odd[at] ^= odd[at - back] << back
    return [number << (_BITS - 1 - at) for at, number in enumerate(odd)]
