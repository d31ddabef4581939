"""Quasi-random points."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.natives._naming import naming
from dmlite.natives.registry import native
from dmlite.runtime.context import current
from dmlite.runtime.matrices import check_dense
from dmlite.runtime.values import Dense


@native("sobol", pure=False)
def sobol(n: int, d: int, seed: int = -1) -> Dense:
    """The first n points of a scrambled Sobol sequence in [0, 1)^d, one to a row.

    They are those of SciPy's qmc.Sobol(d, rng=seed), and are most even when n is a power of 2.
    A seed of -1 gives new points at every call.
    """
    from dmlite.natives.generators.sobol import MAX_DIMENSIONS, MAX_POINTS, points

    for name, value, limit in (("n", n, MAX_POINTS), ("d", d, MAX_DIMENSIONS)):
        if not 1 <= value <= limit:
            raise DMLError(f"'{name}' of sobol must be from 1 to {limit}, but it is {value}")
    with naming("'n' and 'd' of sobol"):
        check_dense((n, d))
    return points(n, d, current().next_seed() if seed == -1 else seed % 2**64)
