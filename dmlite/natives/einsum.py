"""Sums of products in Einstein's notation."""

from __future__ import annotations

import math
import re

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives.registry import native
from dmlite.runtime.context import current
from dmlite.runtime.matrices import check_dense
from dmlite.runtime.values import Dense, shape_text

# From this many products, choosing an order and using BLAS saves more than it costs.
_WORTH_PLANNING = 1 << 16
# NumPy's limit.
_MAX_OPERANDS = 63


@native("einsum")
def einsum(equation: str, *matrices: Dense) -> Dense | float:
    """A sum of products: einsum("ij,jk->ik", A, B) is A %*% B.

    A matrix has two letters and a vector one. Letters that are not after the arrow are summed over. One letter there
    gives a column, and none a scalar.
    """
    equation = equation.replace(" ", "")
    if not re.fullmatch(r"[a-zA-Z]{1,2}(,[a-zA-Z]{1,2})*->[a-zA-Z]{0,2}", equation):
        raise DMLError(
            f"'equation' of einsum must be like 'ij,jk->ik', with two letters at most to a term: '{equation}'"
        )
    left, wanted = equation.split("->")
    terms = left.split(",")
    if len(terms) != len(matrices):
        given = plural(len(matrices), "matrix", "matrices")
        raise DMLError(f"the equation '{equation}' has {plural(len(terms), 'term')}, but einsum was given {given}")
    if len(terms) > _MAX_OPERANDS:
        raise DMLError(f"einsum takes at most {_MAX_OPERANDS} matrices, but was given {len(terms)}")
    operands = [_operand(term, matrix) for term, matrix in zip(terms, matrices, strict=True)]
    sizes = _sizes(terms, operands)
    if len(set(wanted) & sizes.keys()) != len(wanted):
        raise DMLError(f"the letters after the arrow in '{equation}' must differ, and each must appear before it")
    rows, columns, *_ = *(sizes[letter] for letter in wanted), 1, 1
    check_dense((rows, columns))
    plan = ("greedy", current().run.memory // 32) if math.prod(sizes.values()) >= _WORTH_PLANNING else False
    result = np.einsum(equation, *operands, optimize=plan)
    return result.reshape(rows, columns) if wanted else float(result)


def _operand(term: str, matrix: Dense) -> Dense:
    if len(term) == 2:
        return matrix
    if 1 not in matrix.shape:
        raise DMLError(f"the term '{term}' of einsum stands for a vector, but its matrix is {shape_text(matrix.shape)}")
    return matrix.reshape(-1)


def _sizes(terms: list[str], operands: list[Dense]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        for letter, size in zip(term, operand.shape, strict=True):
            if sizes.setdefault(letter, size) != size:
                raise DMLError(
                    f"the letter '{letter}' of einsum stands for {sizes[letter]}, but for {size} in '{term}'"
                )
    return sizes
