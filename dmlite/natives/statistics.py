"""Quantiles, moments and covariance of vectors. Wherever there are weights, each says how often its value occurs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives._naming import about
from dmlite.natives.numerics import reductions
from dmlite.natives.numerics.checks import check_weights
from dmlite.natives.registry import native
from dmlite.runtime.casts import declared
from dmlite.runtime.matrices import check_dense
from dmlite.runtime.values import Dense, Kind, describe, double_text, shape_text

# For more ranks than this, one sort is quicker than a selection for each.
_FEW_RANKS = 3
# Past this, a double cannot tell one rank from the next.
_MAX_COUNT = 2.0**53


def _vector(X: Dense | float, what: str, length: int | None = None) -> Dense:
    if not isinstance(X, np.ndarray):
        raise DMLError(f"{what} must be a vector, but it is {describe(X)}")
    if min(X.shape) > 1:
        raise DMLError(f"{what} must be a vector, but it is {shape_text(X.shape)}; pick a column, as in X[, 1]")
    if length is not None and X.size != length:
        raise DMLError(f"{what} must have as many values as X, which has {length}, but it has {X.size}")
    return X.reshape(-1)


def _weighted(builtin: str, weights: Dense | float, *vectors: Dense) -> list[Dense]:
    """The weights and the vectors, without the values that occur no times."""
    counts = _vector(weights, f"'weights' of {builtin}", len(vectors[0]))
    check_weights(counts, builtin)
    return [counts, *vectors] if counts.all() else [each[counts != 0] for each in (counts, *vectors)]


class _Sample:
    """Values by their rank, which counts from 1. With no values, or a NaN among them, every rank holds NaN."""

    def __init__(self, builtin: str, X: Dense, weights: Dense | float | None) -> None:
        self._values = _vector(X, f"'X' of {builtin}")
        self._last_ranks: Dense | None = None
        self.count = len(self._values)
        if weights is not None:
            counts, values = _weighted(builtin, weights, self._values)
            if (fractions := counts[counts != np.floor(counts)]).size:
                found = double_text(float(fractions[0]))
                raise DMLError(f"the weights of {builtin} count repeats and must be whole, but one is {found}")
            if counts.sum() > _MAX_COUNT:
                raise DMLError(f"the weights of {builtin} count repeats, and their sum is past the limit of 2^53")
            order = np.argsort(values)
            self._values, self._last_ranks = values[order], np.cumsum(counts[order])
            self.count = int(counts.sum())

    def at(self, ranks: Dense) -> Dense:
        if not self.count:
            return np.full(len(ranks), np.nan)
        if self._last_ranks is not None:
            ordered, positions = self._values, np.searchsorted(self._last_ranks, ranks)
        else:
            positions = ranks.astype(np.intp) - 1
            ordered = np.partition(self._values, positions) if len(ranks) <= _FEW_RANKS else np.sort(self._values)
        has_nan = len(ranks) and math.isnan(ordered[positions.max() :].max())
        return np.full(len(ranks), np.nan) if has_nan else ordered[positions]

    def quantile(self, share: float) -> float:
        rank = max(1, math.ceil(share * self.count))
        if not self.count:
            return math.nan
        if self._last_ranks is not None:
            value, following = self.at(np.array([rank, min(rank + 1, self.count)], np.float64)).tolist()
        else:
            ordered = np.partition(self._values, rank - 1)
            value, following = ordered.item(rank - 1), float(ordered[min(rank, self.count - 1) :].min())
        if math.isnan(following):
            return math.nan
        return value if self.count % 2 or not share or value == following else value / 2 + following / 2

    def middle_mean(self) -> float:
        """The mean of the ranks between the quartiles. A value that a quartile cuts through counts in part."""
        if not self.count:
            return math.nan
        low, high = self.count / 4, 3 * self.count / 4
        if self._last_ranks is not None:
            ordered = self._values
            mean = reductions.weighted_mean(ordered, np.diff(self._last_ranks.clip(low, high), prepend=low))
            return math.nan if math.isnan(ordered[-1]) else mean
        first, last = math.floor(low), math.ceil(high) - 1
        ordered = np.partition(self._values, (first, last))
        if math.isnan(ordered[last:].max()):
            return math.nan
        if first == last:
            return ordered.item(first)
        ends = ordered[first] * (first + 1 - low) + ordered[last] * (high - last)
        return float(ends + ordered[first + 1 : last].sum()) / (high - low)


def _check_share(share: float, what: str, most: float = 1) -> None:
    if not 0 <= share <= most:
        raise DMLError(f"{what} must be from 0 to {most}, but it is {double_text(float(share))}")


def _last_argument(
    builtin: str, name: str, weights: Dense | float | None, last: Dense | float | None
) -> tuple[Dense | float | None, Dense | float]:
    """The optional weights stand before the last argument, so a second of two is not they."""
    if last is not None:
        return weights, last
    if weights is None:
        raise DMLError(f"{builtin} needs the argument '{name}'")
    return None, weights


def _quantile_kind(kinds: Sequence[Kind]) -> Kind:
    if any(kind.only(Kind.SCALAR) for kind in kinds[1:]):
        return Kind.DOUBLE
    return Kind.MATRIX if all(kind is Kind.MATRIX for kind in kinds[1:]) else Kind.MATRIX | Kind.DOUBLE


@native("median")
def median(X: Dense, weights: Dense | None = None) -> float:
    """The middle value of a vector, or the mean of the middle two. Weights count repeats."""
    return _Sample("median", X, weights).quantile(0.5)


@native("quantile", kind=_quantile_kind)
def quantile(X: Dense, weights: Dense | float | None = None, p: Dense | float | None = None) -> Dense | float:
    """quantile(X, p) or quantile(X, weights, p): the value of rank ceil(p * n) among a vector's n values.

    If n is even, that value is averaged with the next. A vector of p gives a column, and never averages.
    """
    weights, p = _last_argument("quantile", "p", weights, p)
    sample = _Sample("quantile", X, weights)
    if not isinstance(p, np.ndarray):
        _check_share(p, "'p' of quantile")
        return sample.quantile(p)
    shares = _vector(p, "'p' of quantile")
    for extreme in (shares.min(initial=0), shares.max(initial=0)):
        _check_share(extreme, "each 'p' of quantile")
    return sample.at(np.ceil(shares * sample.count).clip(1))[:, None]


@native("interQuartileMean")
def inter_quartile_mean(X: Dense, weights: Dense | None = None) -> float:
    """The mean of the middle half of a vector's values. Weights count repeats."""
    return _Sample("interQuartileMean", X, weights).middle_mean()


@native("interQuantile")
def inter_quantile(X: Dense, weights: Dense | float | None = None, p: float | None = None) -> Dense:
    """interQuantile(X, p) or interQuantile(X, weights, p): a vector's values without the share p at each end.

    They are those after rank ceil(p * n) and up to rank ceil((1 - p) * n), as a rising column.
    """
    weights, last = _last_argument("interQuantile", "p", weights, p)
    share = declared(last, Kind.DOUBLE, "'p' of interQuantile")
    _check_share(share, "'p' of interQuantile", 0.5)
    sample = _Sample("interQuantile", X, weights)
    low, high = math.ceil(share * sample.count), math.ceil((1 - share) * sample.count)
    try:
        check_dense((high - low, 1))
    except DMLError as error:
        raise about("'weights' of interQuantile", error) from None
    return sample.at(np.arange(low + 1.0, high + 1.0))[:, None]


def _centred(values: Dense, counts: Dense | None) -> Dense:
    return values - (reductions.mean(values[:, None]) if counts is None else reductions.weighted_mean(values, counts))


@native("moment", "centralMoment")
def moment(X: Dense, weights: Dense | float | None = None, order: int | None = None) -> float:
    """moment(X, order) or moment(X, weights, order): the mean of (X - mean(X)) ^ order for a vector."""
    weights, last = _last_argument("moment", "order", weights, order)
    power = declared(last, Kind.INTEGER, "'order' of moment")
    if power < 1:
        raise DMLError(f"'order' of moment must be at least 1, but it is {power}")
    values, counts = _vector(X, "'X' of moment"), None
    if weights is not None:
        counts, values = _weighted("moment", weights, values)
    if not values.size:
        return math.nan
    distances = _centred(values, counts)
    # Squaring is many times quicker than a general power, and covers the orders up to 5.
    half = distances if power // 2 == 1 else distances ** (power // 2)
    rest = half * distances if power % 2 else half
    return float(half.dot(rest) / len(values) if counts is None else half.dot(rest * counts) / counts.sum())


@native("cov")
def covariance(X: Dense, Y: Dense, weights: Dense | None = None) -> float:
    """The covariance of two vectors, dividing by one less than the count. Weights count repeats."""
    left = _vector(X, "'X' of cov")
    right, counts = _vector(Y, "'Y' of cov", len(left)), None
    if weights is not None:
        counts, left, right = _weighted("cov", weights, left, right)
    if not left.size:
        return math.nan
    count = len(left) if counts is None else float(counts.sum())
    if count <= 1 < len(left):
        raise DMLError(f"the weights of cov count repeats, so their sum must exceed 1, but it is {double_text(count)}")
    left, right = _centred(left, counts), _centred(right, counts)
    return float(left.dot(right if counts is None else right * counts)) / (count - 1 if count > 1 else 1)
