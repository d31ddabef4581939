"""Cumulative probabilities and quantiles of five distributions.

An upper tail is computed as such, not as 1 minus the lower, so a small p-value keeps its digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from dmlite.errors import DMLError, suggestion
from dmlite.natives.registry import native
from dmlite.runtime.values import double_text


def _special() -> Any:
    from scipy import special

    return special


def _check_positive(distribution: str, **parameters: float) -> None:
    for name, value in parameters.items():
        if value <= 0:
            raise DMLError(
                f"'{name}' of the {distribution} distribution must be positive, but it is {double_text(value)}"
            )


def _check_probability(target: float) -> None:
    if target < 0 or target > 1:
        raise DMLError(f"'target' is a probability and must be from 0 to 1, but it is {double_text(target)}")


@native("pnorm")
def pnorm(target: float, mean: float = 0.0, sd: float = 1.0, lower_tail: bool = True) -> float:
    """The probability that a normal variable is at most `target`, or above it if lower.tail=FALSE."""
    _check_positive("normal", sd=sd)
    score = (target - mean) / sd / math.sqrt(2)
    return math.erfc(-score if lower_tail else score) / 2


@native("qnorm")
def qnorm(target: float, mean: float = 0.0, sd: float = 1.0) -> float:
    """The value at which `pnorm` is `target`."""
    _check_positive("normal", sd=sd)
    _check_probability(target)
    return mean + sd * float(_special().ndtri(target))


@native("pexp")
def pexp(target: float, rate: float = 1.0, lower_tail: bool = True) -> float:
    """The probability that an exponential variable is at most `target`, or above it if lower.tail=FALSE."""
    _check_positive("exponential", rate=rate)
    exponent = -rate * max(target, 0.0)
    return -math.expm1(exponent) if lower_tail else math.exp(exponent)


@native("qexp")
def qexp(target: float, rate: float = 1.0) -> float:
    """The value at which `pexp` is `target`."""
    _check_positive("exponential", rate=rate)
    _check_probability(target)
    return math.inf if target == 1 else -math.log1p(-target) / rate


@native("pchisq")
def pchisq(target: float, df: float, lower_tail: bool = True) -> float:
    """The probability that a chi-squared variable is at most `target`, or above it if lower.tail=FALSE."""
    _check_positive("chi-squared", df=df)
    return float((_special().chdtr if lower_tail else _special().chdtrc)(df, max(target, 0.0)))


@native("qchisq")
def qchisq(target: float, df: float) -> float:
    """The value at which `pchisq` is `target`."""
    _check_positive("chi-squared", df=df)
    _check_probability(target)
    return 2 * float(_special().gammaincinv(df / 2, target))


@native("pf")
def pf(target: float, df1: float, df2: float, lower_tail: bool = True) -> float:
    """The probability that an F variable is at most `target`, or above it if lower.tail=FALSE."""
    _check_positive("F", df1=df1, df2=df2)
    if target == math.inf:
        return float(lower_tail)
    return float((_special().fdtr if lower_tail else _special().fdtrc)(df1, df2, max(target, 0.0)))


@native("qf")
def qf(target: float, df1: float, df2: float) -> float:
    """The value at which `pf` is `target`."""
    _check_positive("F", df1=df1, df2=df2)
    _check_probability(target)
    if target in (0, 1):
        return math.inf if target else 0.0
    return float(_special().fdtri(df1, df2, target))


@native("pt")
def pt(target: float, df: float, lower_tail: bool = True) -> float:
    """The probability that a Student's t variable is at most `target`, or above it if lower.tail=FALSE."""
    _check_positive("t", df=df)
    return float(_special().stdtr(df, target if lower_tail else -target))


@native("qt")
def qt(target: float, df: float) -> float:
    """The value at which `pt` is `target`."""
    _check_positive("t", df=df)
    _check_probability(target)
    if target in (0, 1):
        return math.inf if target else -math.inf
    return float(_special().stdtrit(df, target))


_BY_NAME: dict[str, tuple[Callable[..., float], Callable[..., float], tuple[str, ...]]] = {
    "normal": (pnorm, qnorm, ("mean", "sd")),
    "exp": (pexp, qexp, ("rate",)),
    "chisq": (pchisq, qchisq, ("df",)),
    "f": (pf, qf, ("df1", "df2")),
    "t": (pt, qt, ("df",)),
}


def _chosen(dist: str, **given: float | None) -> tuple[Callable[..., float], Callable[..., float], list[Any]]:
    """The distribution's two functions, and the parameters that they take."""
    if dist.lower() not in _BY_NAME:
        hint = suggestion(dist, _BY_NAME) or f"; there are {', '.join(_BY_NAME)}"
        raise DMLError(f"'dist' names no distribution: '{dist}'{hint}")
    probability, quantile, names = _BY_NAME[dist.lower()]
    for name in names:
        if given[name] is None:
            raise DMLError(f"the distribution '{dist}' needs the argument '{name}'")
    return probability, quantile, [given[name] for name in names]


@native("cdf")
def cdf(
    target: float,
    dist: str,
    mean: float = 0.0,
    sd: float = 1.0,
    rate: float = 1.0,
    df: float | None = None,
    df1: float | None = None,
    df2: float | None = None,
    lower_tail: bool = True,
) -> float:
    """The probability that a variable is at most `target`, or above it if lower.tail=FALSE.

    `dist` is "normal" (with mean and sd), "exp" (rate), "chisq" (df), "f" (df1 and df2) or "t" (df).
    """
    probability, _, parameters = _chosen(dist, mean=mean, sd=sd, rate=rate, df=df, df1=df1, df2=df2)
    return probability(target, *parameters, lower_tail)


@native("icdf")
def icdf(
    target: float,
    dist: str,
    mean: float = 0.0,
    sd: float = 1.0,
    rate: float = 1.0,
    df: float | None = None,
    df1: float | None = None,
    df2: float | None = None,
) -> float:
    """The value at which `cdf` is `target`, for the same distributions and parameters."""
    _, quantile, parameters = _chosen(dist, mean=mean, sd=sd, rate=rate, df=df, df1=df1, df2=df2)
    return quantile(target, *parameters)
