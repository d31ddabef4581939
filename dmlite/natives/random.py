"""Random matrices and samples. A seed gives the numbers that SystemDS gives for it."""

from __future__ import annotations

from dmlite.errors import DMLError
from dmlite.natives._naming import about
from dmlite.natives.construct import filled, stated_shape
from dmlite.natives.registry import native
from dmlite.runtime.casts import declared
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.matrices import check_dense, check_shape, zeros
from dmlite.runtime.values import Dense, Kind, describe, double_text

_NO_SEED = -1
_SIZES = "'rows' and 'cols' of rand"
_DISTRIBUTIONS = ("uniform", "normal", "poisson")
_MAX_LAMBDA = 1e18


@native("rand", "Rand", pure=False, shape=stated_shape)
def rand(
    rows: int = 1,
    cols: int = 1,
    min_: float = 0.0,
    max_: float = 1.0,
    sparsity: float = 1.0,
    pdf: str = "uniform",
    seed: int = _NO_SEED,
    lambda_: float = 1.0,
) -> AnyMatrix:
    """A random matrix, in which each cell is drawn with probability `sparsity` and is otherwise 0.

    `pdf` is "uniform" (from `min` to `max`), "normal" (standard) or "poisson" (with mean `lambda`).
    A seed of -1 gives new numbers at every call.
    """
    from dmlite.natives.generators.distributions import Normal, Poisson, Uniform
    from dmlite.natives.generators.grid import Grid

    try:
        check_shape((rows, cols))
    except DMLError as error:
        raise about(_SIZES, error) from None
    name = pdf.lower()
    if name not in _DISTRIBUTIONS:
        raise DMLError(f"""'pdf' of rand must be "uniform", "normal" or "poisson", but it is {describe(pdf)}""")
    if not 0 <= sparsity <= 1:
        raise DMLError(f"'sparsity' of rand must be from 0 to 1, but it is {double_text(sparsity)}")
    if name == "poisson" and not 0 < lambda_ <= _MAX_LAMBDA:
        raise DMLError(
            f"'lambda' of rand must be above 0 and at most {double_text(_MAX_LAMBDA)}, but it is {double_text(lambda_)}"
        )
    if not (sparsity and rows and cols):
        return filled(0.0, (rows, cols), _SIZES)
    if name == "uniform" and min_ == max_ and (sparsity == 1 or min_ == 0):
        return filled(min_, (rows, cols), _SIZES)
    seeded = seed != _NO_SEED
    distribution = (
        Uniform(min_, max_) if name == "uniform" else Normal() if name == "normal" else Poisson(lambda_, seeded)
    )
    return Grid((rows, cols), distribution, sparsity, seed if seeded else current().next_seed(), seeded).matrix()


@native("sample", pure=False)
def sample(range_: int, size: int, replace: bool | int | float = False, seed: int | None = None) -> Dense:
    """A column of `size` whole numbers from 1 to `range`, which repeat only if replace=TRUE.

    sample(range, size, seed) is also understood. A seed of -1 gives new numbers at every call.
    """
    from dmlite.natives.generators import samples

    if seed is None:
        is_seed = not isinstance(replace, bool)
        replace, seed = (False, declared(replace, Kind.INTEGER, "'seed' of sample")) if is_seed else (replace, _NO_SEED)
    if size < 0:
        raise DMLError(f"'size' of sample cannot be negative, but it is {size}")
    if size and not 1 <= range_ <= samples.MAX_POPULATION:
        raise DMLError(f"'range' of sample must be from 1 to {samples.MAX_POPULATION}, but it is {range_}")
    if size > max(range_, 0) and not replace:
        raise DMLError(f"sample cannot draw {size} different values from {range_}; replace=TRUE lets them repeat")
    try:
        check_dense((size, 1))
    except DMLError as error:
        raise about("'size' of sample", error) from None
    if not size:
        return zeros((0, 1))
    if replace:
        values = samples.with_replacement(range_, size, current().next_seed() if seed == _NO_SEED else seed)
    elif seed == _NO_SEED or range_ > samples.MAX_RESERVOIR:
        values = samples.quickly(range_, size, current().next_seed() if seed == _NO_SEED else seed)
    else:
        values = samples.by_reservoir(range_, size, seed)
    return (values + 1.0)[:, None]
