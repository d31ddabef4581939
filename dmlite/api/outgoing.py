"""DML values as Python values: given to the caller for good, or shown to a Python callable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from dmlite.runtime.deferred import Deferred
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import borrowed, freeze
from dmlite.runtime.pipeline import collect_if_fits
from dmlite.runtime.values import Dense, Opaque, Operand, Sparse, is_sparse

# How the DML name of a callable that was passed as a value begins.
PASSED = "python:"
# What stands for None among the choices of a search, which must be scalars.
NONE = PASSED + "None"


class Outgoing:
    """Converts the results of one call. Each array is the caller's alone, or else a read-only view of an input.

    `lent` holds the views of the inputs by identity, and `callables` the Python functions by their DML names.
    """

    __slots__ = ("_callables", "_given", "_lent")

    def __init__(self, lent: Mapping[int, Dense], callables: Mapping[str, Callable[..., Any]]) -> None:
        self._lent, self._callables = lent, callables
        self._given: set[int] = set()

    def convert(self, value: Operand) -> Any:
        kind = type(value)
        if kind is float or kind is int or kind is bool:
            return value
        if kind is ndarray:
            return self.dense(value)
        if kind is str:
            return self._named(value) if value.startswith(PASSED) else value
        if kind is List:
            return self._list(value)
        if kind is Deferred:
            if type(value := collect_if_fits(value)) is not Deferred:
                return self.dense(value)
            from dmlite.api.chunked import to_dask

            return to_dask(value, self)
        if kind is Frame:
            return self._table(value)
        return value.content if kind is Opaque else self._sparse(value) if is_sparse(value) else value

    def _named(self, name: str) -> Any:
        return None if name == NONE else self._callables.get(name, name)

    def _table(self, frame: Frame) -> Any:
        from dmlite.api.tables import table_of

        table = table_of(frame)
        # A search's trials hold the names that stood for its Python choices.
        for position, column in enumerate(frame.columns if self._callables else ()):
            if column.type == "STRING" and (cells := table.iloc[:, position]).isin([NONE, *self._passed()]).any():
                table.isetitem(position, type(cells)(map(self.convert, cells), dtype=object))
        return table

    def _passed(self) -> list[str]:
        return [name for name in self._callables if name.startswith(PASSED)]

    def _list(self, value: List) -> Any:
        entries = [self.convert(entry) for entry in value.entries]
        if not any(value.names or ()):
            return entries
        named: dict[str | int, Any] = {}
        for position, (name, entry) in enumerate(zip(value.names or (), entries, strict=True), 1):
            # An appended entry may have no name, or one that is taken.
            named[name if name and name not in named else position] = entry
        return named

    def is_input(self, array: Dense) -> bool:
        return id(array) in self._lent or id(array.base) in self._lent

    def dense(self, array: Dense) -> Dense:
        owner = array if array.base is None else array.base
        if owner is not array and self.is_input(array):
            return array.view()
        flags = array.flags
        whole = type(owner) is ndarray and owner.base is None and owner.size == array.size and flags.forc
        # A Python callable may have kept an array that it was shown, and those are frozen.
        if not whole or id(owner) in self._given or (self._callables and not owner.flags.writeable):
            return array.copy(order="K")
        self._given.add(id(owner))
        if not flags.writeable or owner is not array:
            owner.setflags(write=True)
            array.setflags(write=True)
        return array

    def _sparse(self, matrix: Sparse) -> Sparse:
        result = type(matrix)(matrix.shape, dtype=np.float64)
        result.data = self.dense(matrix.data)
        for part in ("indices", "indptr"):
            positions = self.dense(getattr(matrix, part))
            copies = result.data.flags.writeable and not positions.flags.writeable
            setattr(result, part, positions.copy() if copies else positions)
        return result


class Shown(Outgoing):
    """Converts the arguments of a Python callable. Arrays are read-only views that will never change."""

    __slots__ = ()

    def dense(self, array: Dense) -> Dense:
        freeze(array)
        return borrowed(array)
