"""Columns to and from pyarrow. Only code that already needs pyarrow imports this module.

Arrays are built from and read through their buffers, because `pa.array`, `pa.scalar` and `to_numpy` import pandas.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dmlite.errors import DMLError
from dmlite.runtime.columns import DTYPES, Cell, Column
from dmlite.runtime.values import Dense

# With fewer rows, Python strings are quicker than importing and calling pyarrow's kernels.
_ARROW_ROWS = 2048


class ArrowText(Column):
    """A STRING column that stays in pyarrow's memory until something needs its Python strings."""

    def __init__(self, array: pa.ChunkedArray) -> None:
        self.type = "STRING"
        self.mask = None
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice would pickle the whole of the buffers that it shares.
        return ArrowText, (pa.chunked_array([pa.concat_arrays([chunk]) for chunk in self.array.chunks]),)

    def __len__(self) -> int:
        return len(self.array)

    @cached_property
    def values(self) -> Dense:  # type: ignore[override]
        codes, distinct = self.factorize()
        return np.append(distinct.values, np.array([None]))[codes]

    def cell(self, row: int) -> Cell:
        return self.array[row].as_py()

    def missing(self) -> Dense:
        return _numpy(self.array.is_null(), np.bool_) if self.array.null_count else np.zeros(len(self), bool)

    def take(self, rows: slice | Dense) -> Column:
        if isinstance(rows, slice):
            return _text(self.array[rows])
        return _text(self.array.take(array_of(np.where(rows < 0, rows + len(self), rows))))

    def followed_by(self, others: Sequence[Column]) -> Column:
        arrays = [self.array, *[to_arrow(other) for other in others]]
        if any(array.type != self.array.type for array in arrays):
            arrays = [array.cast(pa.large_string()) for array in arrays]
        joined = pa.chunked_array([chunk for array in arrays for chunk in array.chunks])
        # Adding a row at a time must not leave a chunk for each.
        return ArrowText(joined) if joined.num_chunks * 64 <= len(joined) else super().followed_by(others)

    def factorize(self) -> tuple[Dense, Column]:
        encoded = self.array.dictionary_encode()
        indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
        codes = _numpy(indices, np.int32)
        if indices.null_count:
            codes[self.missing()] = -1
        return codes, Column("STRING", np.array(encoded.chunks[-1].dictionary.to_pylist(), dtype=object))

    def numbers(self) -> Dense:
        try:
            return from_arrow(self.array.cast(pa.float64())).values
        except pa.ArrowInvalid:
            # Padding and truth values are beyond pyarrow's parser.
            return super().numbers()


def from_arrow(array: pa.ChunkedArray) -> Column:
    """Integers stay exact. Dates, decimals and categories become their text."""
    given = array.type
    if pa.types.is_dictionary(given):
        return from_arrow(array.cast(given.value_type))
    if pa.types.is_boolean(given):
        target, stored = "BOOLEAN", given
    elif pa.types.is_floating(given):
        target, stored = ("FP64", given) if given.bit_width == 64 else ("FP32", pa.float32())
    elif pa.types.is_integer(given):
        narrow = given.bit_width < 32 or given == pa.int32()
        target, stored = ("INT32", pa.int32()) if narrow else ("INT64", pa.int64())
    else:
        target, stored = "STRING", given if pa.types.is_large_string(given) else pa.string()
    try:
        array = array if stored == given else array.cast(stored)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise DMLError(f"a frame cannot hold these values of type {given}") from None
    if target == "STRING":
        return _text(array)
    column = Column(target, _numpy(array, DTYPES[target]))
    return column.without(_numpy(array.is_null(), np.bool_)) if array.null_count else column


def to_arrow(column: Column) -> pa.ChunkedArray:
    """Missing cells, NaN among them, become nulls."""
    if isinstance(column, ArrowText):
        return column.array
    missing = column.missing()
    if not column.is_text:
        return pa.chunked_array([array_of(column.values, missing)])
    encoded = [text.encode() if text else b"" for text in column.values.tolist()]
    offsets = np.cumsum([0, *map(len, encoded)])
    kind, width = (pa.string(), np.int32) if offsets[-1] < 2**31 else (pa.large_string(), np.int64)
    buffers = [_validity(missing), pa.py_buffer(offsets.astype(width)), pa.py_buffer(b"".join(encoded))]
    return pa.chunked_array([pa.Array.from_buffers(kind, len(column), buffers)])


def _text(array: pa.ChunkedArray) -> Column:
    return ArrowText(array) if len(array) >= _ARROW_ROWS else Column("STRING", np.array(array.to_pylist(), object))


def _numpy(array: pa.ChunkedArray, dtype: Any) -> Dense:
    """A fresh array of the values, with anything in the place of nulls."""
    parts = [np.empty(0, dtype)]
    for chunk in array.chunks:
        if len(chunk):
            data, stop = chunk.buffers()[1], chunk.offset + len(chunk)
            if dtype is np.bool_:
                values = np.unpackbits(np.frombuffer(data, np.uint8), count=stop, bitorder="little").view(bool)
            else:
                values = np.frombuffer(data, dtype, stop)
            parts.append(values[chunk.offset :])
    return np.concatenate(parts)


def array_of(values: Dense, missing: Dense | None = None) -> pa.Array:
    """Numbers or flags, with null where `missing` says."""
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_validity(missing), data])


def _validity(missing: Dense | None) -> pa.Buffer | None:
    return _bits(~missing) if missing is not None and missing.any() else None


def _bits(flags: Dense) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
