"""Stable sorting at the speed of NumPy's vectorised sort, which is not stable."""

from __future__ import annotations

import numpy as np

from dmlite.natives._rows import in_stripes
from dmlite.runtime import limits
from dmlite.runtime.threads import free_cores, in_parallel
from dmlite.runtime.values import Dense

_PACKED_FROM = 2048
_MAGNITUDE = (1 << 63) - 1
_NAN = 0x7FF8 << 48


def sort_in_place(values: Dense) -> None:
    """Sort a vector on the free cores: it is split at its median until each has a piece."""
    pieces = [values]
    while len(pieces[0]) >= 4 * limits.LARGE_CELLS and len(pieces) < free_cores():
        in_parallel(lambda piece: piece.partition(len(piece) // 2), pieces)
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    in_parallel(np.ndarray.sort, pieces)


def stable_order(values: Dense, decreasing: bool) -> Dense:
    """The positions that sort a vector. Equal values keep their order, and NaN is the greatest."""
    count = len(values)
    if count < _PACKED_FROM:
        return count - 1 - values[::-1].argsort(kind="stable")[::-1] if decreasing else values.argsort(kind="stable")
    # Each key's lowest bits give way to its position, so that sorting plain integers carries the positions along.
    low = (1 << count.bit_length()) - 1
    packed = np.empty(count, np.int64)
    lost_bits = []

    def pack(start: int, stop: int) -> None:
        keys = _keys(values[start:stop], decreasing)
        lost_bits.append(np.bitwise_or.reduce(keys) & low)
        keys &= ~low
        np.add(keys, np.arange(start, stop), out=packed[start:stop])

    in_stripes(pack, (count, 1))
    sort_in_place(packed)
    tied = _tied(packed, low) if any(lost_bits) else None
    packed &= low
    if tied is not None:
        # These are few, or else truly equal and so in order already.
        positions = packed[tied]
        packed[tied] = positions[_keys(values[positions], decreasing).argsort(kind="stable")]
    return packed


def _keys(values: Dense, decreasing: bool) -> Dense:
    """Integers whose rising order is the order asked for."""
    bits = values.copy().view(np.int64)
    bits[np.isnan(bits.view(np.float64))] = _NAN
    signs = bits >> 63
    bits &= _MAGNITUDE
    bits ^= signs
    return np.subtract(signs, bits, out=bits) if decreasing else np.subtract(bits, signs, out=bits)


def _tied(packed: Dense, low: int) -> Dense:
    """The places whose key, without its low bits, equals a neighbour's."""
    like_previous = np.zeros(len(packed) + 1, bool)

    def compare(start: int, stop: int) -> None:
        differences = (packed[start:stop] ^ packed[start + 1 : stop + 1]).view(np.uint64)
        np.less_equal(differences, low, out=like_previous[start + 1 : stop + 1])

    in_stripes(compare, (len(packed) - 1, 1))
    return np.flatnonzero(like_previous[1:] | like_previous[:-1])


def run_starts(ordered: Dense) -> Dense:
    """Which cells differ from the one before them along the last axis. All NaNs count as one value."""
    starts = np.ones(ordered.shape, bool)
    before = ordered[..., :-1]
    np.not_equal(ordered[..., 1:], before, out=starts[..., 1:])
    if ordered.dtype == np.float64:
        starts[..., 1:] &= ~(np.isnan(before) & np.isnan(ordered[..., 1:]))
    return starts
