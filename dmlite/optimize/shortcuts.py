"""What the rewrites call. Each falls back on the plain computation where it has nothing to gain."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from dmlite.natives import all_natives
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.matrices import transpose
from dmlite.runtime.operators import BINARY
from dmlite.runtime.pipeline import collect
from dmlite.runtime.products import check_matrices, cross_product, product, product_shape
from dmlite.runtime.values import Operand, Shape, is_sparse

# Below this many cells a product is as quick as any way round it.
_WORTHWHILE_CELLS = 4096


def chain(transposed: tuple[bool, ...], *factors: Operand) -> AnyMatrix:
    """The product of the factors, of which some stand for their transposes."""
    check_matrices(*factors)
    shapes = tuple(each.shape[::-1] if flip else each.shape for each, flip in zip(factors, transposed, strict=True))
    # The costs are those of dense products, which says nothing of a chain that ends sparse.
    splits = _cheapest_splits(shapes, reorder=not is_sparse(factors[-1]))

    def multiply(first: int, last: int) -> AnyMatrix:
        if first == last:
            return transpose(collect(factors[first], "t")) if transposed[first] else factors[first]
        middle = splits[first, last]
        if first == middle and transposed[first]:
            return cross_product(factors[first], multiply(middle + 1, last))
        return product(multiply(first, middle), multiply(middle + 1, last))

    return multiply(0, len(factors) - 1)


@lru_cache(maxsize=256)
def _cheapest_splits(shapes: tuple[Shape, ...], reorder: bool) -> dict[tuple[int, int], int]:
    """For each run of factors, the last one on the left of its final multiplication."""
    so_far = shapes[0]
    for shape in shapes[1:]:
        so_far = product_shape(so_far, shape)
    costs = {(each, each): 0 for each in range(len(shapes))}
    splits = {}
    for length in range(1, len(shapes)):
        for first in range(len(shapes) - length):
            last = first + length
            cells = shapes[first][0] * shapes[last][1]
            # Of equal costs, the written order wins.
            costs[first, last], negated = min(
                (costs[first, middle] + costs[middle + 1, last] + cells * shapes[middle][1], -middle)
                for middle in range(first if reorder else last - 1, last)
            )
            splits[first, last] = -negated
    return splits


def _call(name: str, matrix: AnyMatrix) -> Any:
    native = all_natives()[name]
    return native.function(native.accepts(native.python_parameters[0]).convert(matrix))


def _result_shape(left: Operand, right: Operand) -> Shape:
    check_matrices(left, right)
    return product_shape(left.shape, right.shape)


def product_sum(left: Operand, right: Operand) -> float:
    rows, columns = _result_shape(left, right)
    if rows * columns >= _WORTHWHILE_CELLS and min(rows, columns) > 1:
        right = product(right, np.ones((columns, 1)))
    return _call("sum", product(left, right))


def _diagonal(left: Operand, right: Operand) -> AnyMatrix | None:
    rows, columns = _result_shape(left, right)
    if rows != columns or rows * columns < _WORTHWHILE_CELLS:
        return None
    return _call("rowSums", BINARY["*"](left, transpose(collect(right, "%*%"))))


def product_diagonal(left: Operand, right: Operand) -> AnyMatrix:
    diagonal = _diagonal(left, right)
    return _call("diag", product(left, right)) if diagonal is None else diagonal


def product_trace(left: Operand, right: Operand) -> float:
    diagonal = _diagonal(left, right)
    return _call("trace", product(left, right)) if diagonal is None else _call("sum", diagonal)
