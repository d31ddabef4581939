"""Samples of whole numbers, counted from 0."""

from __future__ import annotations

import numpy as np

from dmlite.natives.generators import lcg
from dmlite.runtime.values import Dense

# Doubles hold every whole number up to this.
MAX_POPULATION = 1 << 53
# The reservoir's draws have 31 bits.
MAX_RESERVOIR = (1 << 31) - 1
# Scanning with NumPy for the next draw that matters pays when such draws are at least this far apart.
_SCAN_FROM = 128


def quickly(population: int, size: int, seed: int) -> Dense:
    """Different values by NumPy's method, whose cost follows the size and not the population."""
    return np.random.default_rng(seed % (1 << 64)).choice(population, size, replace=False)


def with_replacement(population: int, size: int, seed: int) -> Dense:
    stream, drawn = lcg.seeded(seed), 0
    result = np.empty(size, np.int64)
    # A draw from the last, incomplete multiple of the population would favour low values.
    greatest = (1 << 63) // population * population - 1
    done = 0
    while done < size:
        words = lcg.words(stream, drawn, min(lcg.RUN, 2 * (size - done)))
        drawn += len(words)
        longs = ((words[::2] << 32) + words[1::2].astype(np.int32)) & ((1 << 63) - 1)
        longs = longs[longs <= greatest]
        np.remainder(longs, population, out=result[done : done + len(longs)])
        done += len(longs)
    return result


def by_reservoir(population: int, size: int, seed: int) -> Dense:
    """Different values: a reservoir sample, then shuffled."""
    stream = lcg.seeded(seed)
    reservoir, drawn = _reservoir(stream, population, size)
    partners = np.arange(size)
    partners[:-1] += _below_each(stream, drawn, np.arange(size, 1, -1))
    return reservoir[_swapped(partners)]


def _below(draws: Dense, bounds: Dense) -> tuple[Dense, Dense]:
    """What 31-bit draws give below these bounds, and which of them must be drawn again instead."""
    remainders = draws % bounds
    values = np.where(bounds & (bounds - 1), remainders, draws * bounds >> 31)
    return values, draws - remainders + bounds > 1 << 31


def _below_each(stream: int, drawn: int, bounds: Dense) -> Dense:
    result = np.empty(len(bounds), np.int64)
    done = 0
    while done < len(bounds):
        # A rejected draw shifts all the later ones, so a step is about as long as the gap between rejections.
        some = bounds[done : done + min(lcg.RUN, (1 << 31) // int(bounds[done]) + 16)]
        values, rejected = _below(lcg.words(stream, drawn, len(some)) >> 1, some)
        good = int(rejected.argmax()) if rejected.any() else len(some)
        result[done : done + good] = values[:good]
        done += good
        drawn += min(good + 1, len(some))
    return result


def _reservoir(stream: int, population: int, size: int) -> tuple[Dense, int]:
    """The sample and the number of draws used. Each draw decides what the next is for, so they are taken in turn."""
    reservoir = np.arange(size)
    slots = reservoir.data
    candidate, drawn, placing = size + 1, 0, False
    while candidate <= population:
        gap = int(1 / (size / candidate + candidate / 2**32))
        count = min(lcg.RUN, 2 * (population - candidate + 1))
        if gap < _SCAN_FROM:
            count = min(count, candidate + 256)
        elif placing:
            count = 1
        else:
            bounds = np.arange(candidate, min(candidate + min(2 * gap, lcg.RUN), population + 1))
            values, rejected = _below(lcg.words(stream, drawn, len(bounds)) >> 1, bounds)
            matters = rejected | (values < size)
            passed = int(matters.argmax()) if matters.any() else len(bounds)
            candidate += passed
            drawn += passed
            count = 2
        for draw in (lcg.words(stream, drawn, count) >> 1).tolist():
            if candidate > population:
                break
            drawn += 1
            bound = size if placing else candidate
            value = draw % bound
            if not bound & (bound - 1):
                value = draw * bound >> 31
            elif draw - value + bound > 1 << 31:
                continue
            if placing:
                slots[value] = candidate - 1
            placing = not placing and value < size
            candidate += not placing
    return reservoir, drawn


def _swapped(partners: Dense) -> Dense:
    """Where each slot's value comes from, after slot i is swapped with partners[i] >= i for each i in turn."""
    size = len(partners)
    slots = np.arange(size)
    pairs = partners << 32 | slots
    pairs.sort()
    targets, turns = pairs >> 32, pairs & 0xFFFFFFFF
    repeats = targets[1:] == targets[:-1]
    # When its turn comes, a slot holds what the last turn that aimed at it held, and so on back.
    aims_away = np.flatnonzero(targets != turns)
    last = np.full(size, -1)
    np.maximum.at(last, targets[aims_away], turns[aims_away])
    held = np.where(last < 0, slots, last)
    while not np.array_equal(further := held[held], held):
        held = further
    # A turn takes what the previous turn with the same partner left there, or else the partner's first value.
    sources = partners.copy()
    sources[turns[1:][repeats]] = held[turns[:-1][repeats]]
    return sources
