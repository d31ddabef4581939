"""Checks of arguments that several numerical builtins share. `what` names the argument, as in "'A' of solve"."""

from __future__ import annotations

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.values import Dense, Shape, shape_text


def check_square(matrix: AnyMatrix, what: str) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise DMLError(f"{what} must be square, but it is {shape_text(matrix.shape)}")


def check_is(matrix: AnyMatrix, shape: Shape, what: str, reason: str) -> None:
    if matrix.shape != shape:
        raise DMLError(f"{what} must be {shape_text(shape)} ({reason}), but it is {shape_text(matrix.shape)}")


def check_finite(matrix: Dense, what: str) -> None:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise DMLError(f"{what} must be finite, but it has NaN or an infinity at row {row}, column {column}")


def check_weights(weights: Dense, builtin: str) -> None:
    if weights.size and not 0 <= weights.min() <= weights.max() < np.inf:
        raise DMLError(f"the weights of {builtin} count repeats, so none can be negative, infinite or NaN")
