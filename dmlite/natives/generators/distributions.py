"""The values that a block of a random matrix draws from its seed."""

from __future__ import annotations

import math

import numpy as np

from dmlite.natives.generators import lcg, well
from dmlite.runtime.values import Dense

# From this mean up SystemDS uses another method, which is not followed.
_LARGE_MEAN = 40


class Distribution:
    # Whether a value can be made without making those before it.
    can_jump = True

    def values(self, seeds: Dense, first: int, count: int) -> Dense:
        """A row for each seed: `count` of its values, from number `first`."""
        raise NotImplementedError

    def leading(self, seeds: Dense) -> Dense:
        """Each seed's first value, which goes to no cell but seeds the choice of cells."""
        return self.values(seeds, 0, 1)[:, 0]

    def fill(self, out: Dense, seeds: Dense, first: int, scratch: Dense | None) -> None:
        """Share `out` equally among the seeds, row by row."""
        out[:] = self.values(seeds, first, out.size // len(seeds)).reshape(out.shape)


class Uniform(Distribution):
    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def values(self, seeds: Dense, first: int, count: int) -> Dense:
        if self.low == self.high:
            return np.full((len(seeds), count), self.low)
        result = lcg.doubles(seeds, first, count)
        return result if (self.low, self.high) == (0, 1) else result * (self.high - self.low) + self.low

    def leading(self, seeds: Dense) -> Dense:
        return lcg.doubles(seeds, 0, 1)[:, 0]

    def fill(self, out: Dense, seeds: Dense, first: int, scratch: Dense | None) -> None:
        span = self.high - self.low
        if abs(span) < 1e-290:
            # Scaling so small a span by 2^-53 would round it.
            return super().fill(out, seeds, first, scratch)
        mantissas = lcg.mantissas(lcg.seeded(seeds), first, out.size // len(seeds), scratch)
        np.multiply(mantissas.reshape(out.shape), span * lcg.ULP, out=out)
        if self.low:
            out += self.low


class Normal(Distribution):
    """The Box-Muller transform, which makes two values of two doubles."""

    def values(self, seeds: Dense, first: int, count: int) -> Dense:
        odd = first % 2
        pairs = lcg.doubles(seeds, first - odd, (odd + count + 1) // 2 * 2)
        radii = np.log(pairs[:, ::2])
        radii *= -2
        np.sqrt(radii, out=radii)
        angles = pairs[:, 1::2] * math.tau
        np.multiply(radii, np.cos(angles), out=pairs[:, ::2])
        np.multiply(radii, np.sin(angles, out=angles), out=pairs[:, 1::2])
        return pairs[:, odd : odd + count]


class Poisson(Distribution):
    """SystemDS's method takes one draw at a time, so NumPy's is used unless a seed asks for SystemDS's numbers."""

    can_jump = False

    def __init__(self, mean: float, seeded: bool) -> None:
        self.mean = mean
        self.by_products = seeded and mean < _LARGE_MEAN

    def values(self, seeds: Dense, first: int, count: int) -> Dense:
        draw = self._by_products if self.by_products else self._by_numpy
        return np.array([draw(seed, first + count) for seed in seeds.tolist()], np.float64)[:, first:]

    def leading(self, seeds: Dense) -> Dense:
        return super().leading(seeds) if self.by_products else Uniform(0, 1).leading(seeds)

    def _by_numpy(self, seed: int, count: int) -> Dense:
        return np.random.default_rng(seed).poisson(self.mean, count)

    def _by_products(self, seed: int, count: int) -> Dense:
        """Each value counts the doubles whose product stays above exp(-mean)."""
        floor = math.exp(-self.mean)
        expected = count * self.mean
        supply = int(count + expected + 5 * math.sqrt(expected)) + 8
        while True:
            words = well.outputs(well.state_of(seed), 2 * supply)
            values: list[int] = []
            product, factors = 1.0, 0
            for start in range(0, len(words), 2 * lcg.RUN):
                halves = words[start : start + 2 * lcg.RUN] >> 6
                for double in (halves[::2] * 2.0**-26 + halves[1::2] * 2.0**-52).tolist():
                    product *= double
                    if product < floor:
                        values.append(factors)
                        product, factors = 1.0, 0
                    else:
                        factors += 1
            if len(values) >= count:
                return np.array(values[:count])
            supply *= 2
