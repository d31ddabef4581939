"""An operator gives the same cells whether its operands are dense, sparse, deferred or beyond memory."""

import itertools

import numpy as np
import pytest

from dmlite.runtime import limits
from dmlite.runtime.context import Settings, running
from dmlite.runtime.indexing import assign, index
from dmlite.runtime.matrices import dense, sparse
from dmlite.runtime.operators import BINARY
from dmlite.runtime.pipeline import collect
from dmlite.runtime.products import cross_product, product

ROWS, COLUMNS = 9, 5


def cells(seed, rows=ROWS, columns=COLUMNS):
    draw = np.random.default_rng(seed)
    return draw.integers(-3, 4, (rows, columns)) * (draw.random((rows, columns)) < 0.4) + 0.0


def forms(matrix):
    if isinstance(matrix, float):
        return [lambda: matrix]
    return [
        lambda: matrix,
        lambda: np.asfortranarray(matrix),
        lambda: sparse(matrix),
        lambda: BINARY["-"](BINARY["+"](matrix, 1.0), 1.0),
        lambda: product(matrix, np.eye(matrix.shape[1])),
    ]


@pytest.fixture(params=[None, 700], ids=["in memory", "tight memory"])
def compare(request, monkeypatch):
    """Checks an operation on every form of its operands against the same on plain small arrays."""

    def check(operation, *operands):
        with running(Settings()):
            expected = operation(*operands)
        with monkeypatch.context() as patch, running(Settings(workers=2, memory=request.param)):
            for name, size in [("LARGE_CELLS", 4), ("UNCACHED_CELLS", 4), ("BLOCK_CELLS", 10), ("SPARSE_CELLS", 4)]:
                patch.setattr(limits, name, size)
            for makers in itertools.product(*map(forms, operands)):
                np.testing.assert_allclose(dense(collect(operation(*[make() for make in makers]))), expected)

    return check


@pytest.mark.parametrize("symbol", BINARY)
def test_cellwise(compare, symbol):
    # A sparse numerator stays zero over a deferred divisor, so no divisor here is zero.
    shift = 4 * (symbol == "/")
    for shape in [(ROWS, COLUMNS), (ROWS, 1), (1, COLUMNS), (1, 1)]:
        compare(BINARY[symbol], cells(1), cells(2, *shape) + shift)
    compare(BINARY[symbol], cells(1, ROWS, 1), cells(2, 1, COLUMNS) + shift)
    for number in (0.0, 2.0, -1.0):
        compare(BINARY[symbol], cells(3), number)
        compare(BINARY[symbol], number, cells(3))


@pytest.mark.parametrize("width", [1, 4])
def test_products(compare, width):
    compare(product, cells(1), cells(2, COLUMNS, width))
    compare(product, cells(1, 1, COLUMNS), cells(2, COLUMNS, width))
    compare(cross_product, cells(1), cells(2, ROWS, width))
    compare(lambda matrix: cross_product(matrix, matrix), cells(width))


def test_masked_expression(compare):
    def masked(mask, left, column):
        inner = BINARY["-"](product(left, cells(5, 2, COLUMNS)), mask)
        return BINARY["*"](BINARY["!="](mask, 0.0), BINARY["+"](BINARY["^"](inner, 2.0), column))

    compare(masked, cells(1), cells(2, ROWS, 2), cells(3, ROWS, 1))


@pytest.mark.parametrize("part", [((2, 7), None), (3, (2, 4)), (None, 5), (9, 1)])
def test_indexing(compare, part):
    compare(lambda matrix: index(matrix, *part), cells(1))
    compare(lambda matrix, other: assign(matrix, False, *part, index(other, *part)), cells(1), cells(2))
