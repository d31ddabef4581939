"""Row-wise work on large matrices, noted down instead of done.

Each row of a step's result depends only on the same row of its aligned operands, so `pipeline` can run a whole graph
of steps on one block of rows after another. Steps are pure and their shapes are checked when they are made, so
deferring them changes no value and no error.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np

from dmlite.runtime.matrices import freeze
from dmlite.runtime.values import Dense, Kind, Operand, Shape

# A matrix in any form: dense, sparse or deferred.
AnyMatrix: TypeAlias = Any


class Form(Enum):
    """How a step's kernel is called for a block."""

    CELLS = auto()  # kernel(*operands, out=buffer), cell by cell
    PRODUCT = auto()  # kernel(block, right, out=buffer)
    ROWS = auto()  # kernel(*operands) gives the block
    SOURCE = auto()  # kernel(*operands, start, stop) gives those rows, from a file for example


class Step:
    """One operation. Its `aligned` operands are cut into blocks of rows; the others are passed whole."""

    __slots__ = ("aligned", "form", "holder", "kernel", "operands", "shape", "stays", "value", "weight")

    def __init__(
        self, form: Form, kernel: Callable[..., Any], operands: tuple[Any, ...], aligned: tuple[bool, ...], shape: Shape
    ) -> None:
        self.form = form
        self.kernel = kernel
        self.operands = operands
        self.aligned = aligned
        self.shape = shape
        self.value: Dense | None = None
        # Whether it is as cheap to read as a stored matrix, so that it is stored only for an operation that insists.
        self.stays = False
        self.holder: Callable[[], Deferred | None] | None = None
        # The steps behind this one, counted once for each use.
        self.weight: int = 1 + sum(operand.weight for operand in operands if type(operand) is Step)

    @property
    def wanted(self) -> bool:
        """Whether a variable will use the result again, so that a pipeline passing through should keep it."""
        return not self.stays and self.holder is not None and self.holder() is not None

    def finish(self, value: Dense) -> None:
        # In this order, another thread that finds no operands finds the value.
        self.value = value
        self.operands = ()
        self.weight = 0

    def __reduce__(self) -> tuple[Any, ...]:
        if self.value is not None:
            return np.asarray, (self.value,)
        return Step, (self.form, self.kernel, self.operands, self.aligned, self.shape)


class Deferred:
    """A dense matrix that has yet to be computed, as variables hold it."""

    __slots__ = ("__weakref__", "shape", "step")
    kind = Kind.MATRIX

    def __init__(self, step: Step) -> None:
        self.step = step
        self.shape = step.shape

    def item(self, row: int, column: int) -> float:
        """A cell, as `ndarray.item` gives it. Raises LookupError while the matrix is not computed."""
        if self.step.value is None:
            raise LookupError
        return self.step.value.item(row, column)

    def __reduce__(self) -> tuple[Any, ...]:
        return (Deferred, (self.step,)) if self.step.value is None else (np.asarray, (self.step.value,))


def note(
    form: Form, kernel: Callable[..., Any], operands: tuple[Operand, ...], aligned: tuple[bool, ...], shape: Shape
) -> Deferred:
    """Defer one step. The kernel should be a module-level function, so that equal steps are recognised."""
    step = Step(form, kernel, tuple(map(_kept, operands)), aligned, shape)
    result = Deferred(step)
    step.holder = weakref.ref(result)
    return result


def _kept(operand: Operand) -> Any:
    if type(operand) is Deferred:
        return operand.step if operand.step.value is None else operand.step.value
    if type(operand) is np.ndarray:
        freeze(operand)
    return operand


def passing(value: Operand) -> Operand:
    """The value as an operation should hold it: computed if it has been, and with no claim to be kept if not."""
    if type(value) is not Deferred:
        return value
    return Deferred(value.step) if value.step.value is None else value.step.value
