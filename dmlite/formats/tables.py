"""From pyarrow's tables to matrices and typed frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from dmlite.errors import DMLError
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.values import Dense


def table_of(arrays: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    return pa.Table.from_arrays(list(arrays), names=[str(position) for position in range(len(arrays))])


def matrix_of(table: pa.Table) -> Dense:
    """A table of doubles, with NaN for null."""
    pieces = [np.asarray(batch.to_tensor(null_to_nan=True)) for batch in table.to_batches() if len(batch)]
    return np.concatenate([np.empty((0, table.num_columns)), *pieces])


def first_fault(count: int, is_sound: Callable[[slice], bool]) -> int:
    """The first faulty one of so many rows, from 0, where only a run of rows at a time can be tested quickly."""
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if is_sound(slice(low, middle)) else (low, middle)
    return low


def first_refused(column: Column, target: str) -> int:
    """The first row, from 0, that keeps a column from taking a type."""

    def casts(rows: slice) -> bool:
        try:
            column.take(rows).cast(target)
        except DMLError:
            return False
        return True

    return first_fault(len(column), casts)


def typed(frame: Frame, types: Sequence[str]) -> Frame:
    """A frame of text with the types of its schema."""
    columns = frame.columns
    for position, (column, target) in enumerate(zip(columns, types, strict=True)):
        try:
            columns[position] = column.cast(target)
        except DMLError:
            row = first_refused(column, target)
            raise DMLError(
                f"row {row + 1}, column {position + 1} ({frame.names[position]}) holds {str(column.cell(row))[:60]!r}, "
                f"but the schema says {target}; change the schema, or list it in naStrings= if it marks a missing value"
            ) from None
    return frame.with_columns(columns)
