"""Python values as DML values. What is already in DML's form is borrowed: neither copied nor ever changed."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Integral, Number
from typing import Any

import numpy as np
from numpy import ndarray

from dmlite.api.outgoing import NONE
from dmlite.errors import DMLError
from dmlite.runtime.casts import as_matrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import borrowed, check_dense, check_shape, prefers_sparse, sparse, stored
from dmlite.runtime.pipeline import collect
from dmlite.runtime.scalars import INTEGER_LIMIT
from dmlite.runtime.values import Dense, Kind, Matrix, Opaque, Value, is_matrix

MAX_NESTING = 1000

_FLOAT64 = np.dtype(np.float64)
_MATRIX, _FRAME, _LIST, _INTEGER = Kind.MATRIX, Kind.FRAME, Kind.LIST, Kind.INTEGER


class Incoming:
    """Converts the values of one call. `name_of` gives the name by which DML can call a Python function."""

    __slots__ = ("_depth", "_name_of", "lent", "lists")

    def __init__(self, name_of: Callable[[Any], str] | None = None) -> None:
        self._name_of = name_of
        self._depth = 0
        # The views of the host's own arrays, by identity.
        self.lent: dict[int, Dense] = {}
        # Every list that has been made, with whether it came from a tuple.
        self.lists: list[tuple[List, bool]] = []

    def convert(self, value: Any, kind: Kind, what: str) -> Value:
        """The value as `kind` if it can be that, and otherwise as it is, for the callee to refuse."""
        given = type(value)
        if given is ndarray:
            if kind is _MATRIX and value.dtype is _FLOAT64 and value.ndim == 2:
                return self.hold(value)
        elif given is float and kind is _INTEGER:
            if not value.is_integer():
                raise DMLError(f"{what} must be an integer, but it is {value}")
        elif (given is float or given is bool or (given is int and abs(value) < INTEGER_LIMIT)) and (
            kind is not _MATRIX and kind is not _FRAME and kind is not _LIST
        ):
            return value
        try:
            result = self._fitted(self._value(value, kind), kind)
        except DMLError as error:
            raise DMLError(f"{what}: {error.cause}") from error.__cause__
        except (ValueError, TypeError, OverflowError, MemoryError) as error:
            raise DMLError(f"{what} cannot be converted from this {given.__name__}: {error}") from error
        return self.convert(result, kind, what) if type(result) is float and given is not float else result

    def hold(self, array: Dense) -> Dense:
        """The host's array, in a form that DML may keep."""
        view = borrowed(array)
        self.lent[id(view)] = view
        return view

    def _value(self, value: Any, kind: Kind) -> Value:
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if isinstance(value, Number) and not isinstance(value, np.timedelta64):
            return self._number(value, kind)
        if isinstance(value, ndarray):
            return self._array(value, kind)
        if self._is_container(value):
            return self._container(value, kind)
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if type(value) is Opaque:
            return value
        if callable(value):
            # An estimator or a network may be callable too, and is a model unless a name is asked for.
            is_function = kind is Kind.STRING or inspect.isroutine(value) or isinstance(value, partial | np.ufunc)
            return self._name_of(value) if is_function and self._name_of else Opaque(value)
        return self._from_library(value, kind)

    def _number(self, number: Any, kind: Kind) -> Value:
        if isinstance(number, complex | np.complexfloating):
            return self._unfit(number, "DML has no complex numbers")
        if not isinstance(number, Integral) or kind is Kind.DOUBLE or kind is _MATRIX:
            return float(number)
        if not -INTEGER_LIMIT <= int(number) < INTEGER_LIMIT:
            return self._unfit(number, "this integer does not fit in 64 bits; float(...) makes it a double")
        return int(number)

    def _unfit(self, value: Any, reason: str) -> Value:
        raise DMLError(reason)

    def _fitted(self, value: Value, kind: Kind) -> Value:
        if kind is _MATRIX and isinstance(value, int | float | Frame):
            return as_matrix(value)
        if kind is _FRAME and (isinstance(value, int | float | str) or is_matrix(value)):
            return Frame.of(collect(value, "a frame"))
        if kind is _LIST and isinstance(value, int | float | str):
            return self._list([value], None)
        if type(value) is ndarray and value.size == 1 and kind in Kind.SCALAR:
            return value.item()
        return value

    # ---- Arrays

    def _array(self, array: Dense, kind: Kind, fresh: bool = False) -> Value:
        """A `fresh` array is no one else's."""
        if array.ndim == 0:
            return self._value(np.nan if np.ma.is_masked(array) else array[()], kind)
        if array.ndim > 2:
            return self._unfit(array, f"a matrix has two dimensions, and this array has the shape {array.shape}")
        if array.dtype.kind == "c":
            return self._unfit(array, "DML has no complex numbers; pass .real and .imag")
        if kind is _LIST:
            return self._container(array.tolist() if array.ndim == 1 else list(array), kind)
        if array.dtype.kind not in "biuf" or kind is _FRAME:
            from dmlite.api.tables import frame_of_array

            frame = frame_of_array(array, self.hold)
            numbers_in_objects = array.dtype == object and "STRING" not in frame.schema and _MATRIX in kind
            return frame.to_matrix() if numbers_in_objects else frame
        matrix = np.asarray(array)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        check_shape(matrix.shape)
        masked = type(array) is not ndarray and np.ma.is_masked(array)
        if matrix.dtype == _FLOAT64 and not masked:
            return matrix if fresh else self.hold(matrix)
        check_dense(matrix.shape)
        matrix = matrix.astype(np.float64)
        if masked:
            matrix[np.ma.getmaskarray(array).reshape(matrix.shape)] = np.nan
        return matrix

    def _sparse(self, given: Any) -> Matrix:
        from scipy.sparse import csr_array

        if given.ndim > 2 or given.dtype.kind == "c":
            return self._unfit(given, "a sparse matrix must be real, with at most two dimensions")
        given = given.reshape((-1, 1)) if given.ndim == 1 else given
        check_shape(given.shape)
        # A new object over the same cells, since SciPy notes on a matrix what it learns of it.
        matrix = sparse(csr_array(given))
        if not matrix.data.all():
            matrix = matrix.copy()
            matrix.eliminate_zeros()
        if not prefers_sparse(matrix.shape, matrix.nnz):
            return stored(matrix)
        for part in ("data", "indices", "indptr") if given.format == "csr" else ():
            if np.may_share_memory(getattr(matrix, part), getattr(given, part)):
                setattr(matrix, part, self.hold(getattr(matrix, part)))
        return matrix

    def _from_library(self, value: Any, kind: Kind) -> Value:
        # A library that has not been imported has made no values.
        loaded = sys.modules
        if "scipy.sparse" in loaded and loaded["scipy.sparse"].issparse(value):
            return self._sparse(value)
        if "pandas" in loaded and isinstance(value, (pd := loaded["pandas"]).DataFrame | pd.Series | pd.Index):
            return self._table(value, kind)
        if "dask.array" in loaded and isinstance(value, loaded["dask.array"].Array):
            from dmlite.api.chunked import from_dask

            return from_dask(value, kind, self._value)
        if "dask.dataframe" in loaded and isinstance(value, (dd := loaded["dask.dataframe"]).DataFrame | dd.Series):
            return self._table(value.compute(), kind)
        if hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns"):
            import pyarrow as pa

            return Frame.from_arrow(pa.table(value))
        if hasattr(value, "__array__") and (kind is _MATRIX or kind is _FRAME):
            return self._array(np.asarray(value), kind)
        return Opaque(value)

    def _table(self, table: Any, kind: Kind) -> Value:
        from dmlite.api.tables import frame_of

        if table.ndim == 1 and kind is _LIST:
            return self._container(table.tolist(), kind)
        types = list(table.dtypes) if table.ndim == 2 else [table.dtype]
        wants_matrix = kind is _MATRIX or (table.ndim == 1 and _MATRIX in kind and types[0].kind in "biuf")
        if wants_matrix and all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types):
            return self._array(table.to_numpy(np.float64), kind, fresh=any(each != _FLOAT64 for each in types))
        frame = frame_of(table if table.ndim == 2 else table.to_frame(), self.hold)
        return frame.to_matrix() if wants_matrix else frame

    # ---- Lists and dicts

    def _is_container(self, value: Any) -> bool:
        return isinstance(value, list | tuple | range | Mapping)

    def _container(self, value: Any, kind: Kind) -> Value:
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                return self._unfit(value, "the keys of a dict must be strings, to be the names of a list")
            if kind is _FRAME:
                import pandas as pd

                return self._table(pd.DataFrame(dict(value)), kind)
            return self._list(value.values(), [*map(str.__str__, value)] or None)
        if kind is _MATRIX or kind is _FRAME or (_MATRIX in kind and self._is_column(value, kind)):
            return self._array(_cells(value, kind), kind, fresh=True)
        return self._list(value, None)

    def _is_column(self, entries: Any, kind: Kind) -> bool:
        """Whether it is a list of numbers. Inside another list, one with integers waits for `make_columns`."""
        if _LIST not in kind:
            return True
        numbers = float | np.floating if self._depth else int | float | np.integer | np.floating
        types = {int} if type(entries) is range else set(map(type, entries))
        is_numbers = all(issubclass(each, numbers) and each is not bool for each in types)
        return is_numbers and len(entries) > 0 and not isinstance(entries, tuple)

    def _list(self, values: Any, names: list[str] | None) -> List:
        if self._depth == MAX_NESTING:
            raise DMLError(f"lists are nested more than {MAX_NESTING} deep; does one hold itself?")
        self._depth += 1
        try:
            result = List([self._value(value, Kind.ANY) for value in values], names)
        finally:
            self._depth -= 1
        self.lists.append((result, isinstance(values, tuple)))
        return result

    def make_columns(self) -> None:
        """Make columns of the inner lists with integers. Only a Python callable could tell 3 from 3.0 in a choice."""
        plain = [each for each, is_tuple in self.lists if each.entries and not is_tuple and each.names is None]
        numbers = {id(each) for each in plain if all(map(_fits_double, each.entries))}
        for outer, _ in self.lists if numbers else ():
            outer.entries[:] = [as_matrix(each) if id(each) in numbers else each for each in outer.entries]

    def spell_nones(self) -> None:
        """Make a string of each None in a list without names, so that a search can have it as a choice."""
        for each, _ in self.lists:
            if each.names is None:
                each.entries[:] = [NONE if type(x) is Opaque and x.content is None else x for x in each.entries]

    def words(self) -> Iterator[object]:
        """The names and entries of the lists."""
        for each, _ in self.lists:
            yield from each.names or each.entries


def _fits_double(value: Value) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= 2**53)


def _cells(rows: Any, kind: Kind) -> Dense:
    """A list of values, or of rows, as an array."""
    if kind is not _FRAME:
        try:
            return np.array(rows, np.float64)
        except (ValueError, TypeError):
            pass
    if len({len(row) if isinstance(row, list | tuple | ndarray) else None for row in rows}) > 1:
        raise DMLError("the rows of this list differ in length")
    return np.array(rows, object)


class Returned(Incoming):
    """Converts what a Python callable returns. It may change its arrays later, and its model may be any object."""

    __slots__ = ()

    def hold(self, array: Dense) -> Dense:
        return array.copy(order="K")

    def _unfit(self, value: Any, reason: str) -> Value:
        return Opaque(value)

    def _is_container(self, value: Any) -> bool:
        # A subclass would lose its fields and methods on the way back.
        return type(value) in (list, tuple, range, dict)
