"""pandas tables to and from frames."""

from __future__ import annotations

import os
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dmlite.errors import DMLError
from dmlite.runtime.arrow import ArrowText, from_arrow
from dmlite.runtime.columns import Cell, Column
from dmlite.runtime.frames import Frame, in_column
from dmlite.runtime.values import Dense

_SAME_STORAGE = {"bool": "BOOLEAN", "int32": "INT32", "int64": "INT64", "float32": "FP32", "float64": "FP64"}


def frame_of(table: pd.DataFrame, hold: Callable[[Dense], Dense]) -> Frame:
    """The table without its index. `hold` makes one of its arrays safe to keep."""
    columns = [in_column(str(name), _column, series, hold) for name, series in table.items()]
    if list(table.columns) == list(range(len(columns))):
        return Frame.numbered(columns, len(table))
    return Frame(columns, [str(name) for name in table.columns], len(table))


def frame_of_array(array: Dense, hold: Callable[[Dense], Dense]) -> Frame:
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if not array.dtype.isnative else array
    if np.ma.is_masked(array) and not array.dtype.names:
        array = np.where(np.ma.getmaskarray(array), np.array(None), np.asarray(array).astype(object))
    return frame_of(pd.DataFrame(np.asarray(array), copy=False), hold)


def _column(series: pd.Series, hold: Callable[[Dense], Dense]) -> Column:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, np.dtype) and str(series.dtype) in _SAME_STORAGE:
        return Column(_SAME_STORAGE[str(series.dtype)], hold(series.to_numpy()))
    if series.dtype.kind == "c":
        raise DMLError("DML has no complex numbers")
    if series.dtype.kind == "m" or isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _cell_by_cell(series)
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _cell_by_cell(series)
    if isinstance(getattr(array.type, "value_type", None), pa.ExtensionType):
        return _cell_by_cell(series)
    return from_arrow(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))


def _cell_by_cell(series: pd.Series) -> Column:
    """For mixed objects, and for types such as intervals whose text only pandas knows."""
    return Column.of([None if absent else _cell(cell) for cell, absent in zip(series, series.isna(), strict=True)])


def _cell(cell: Any) -> Cell:
    if isinstance(cell, np.generic) and cell.dtype.kind in "biuf":
        return float(cell) if cell.dtype.kind == "f" else cell.item()
    if type(cell) in (bool, int, float):
        return cell
    return float(cell) if isinstance(cell, Decimal) else os.fsdecode(cell) if isinstance(cell, bytes) else str(cell)


def table_of(frame: Frame) -> pd.DataFrame:
    """A table that shares nothing changeable with the frame."""
    columns = dict(enumerate(map(_series, frame.columns)))
    table = pd.DataFrame(columns, index=pd.RangeIndex(frame.shape[0]), copy=False)
    table.columns = frame.names
    return table


def _series(column: Column) -> Any:
    if isinstance(column, ArrowText):
        return column.array.to_pandas()
    if column.mask is None or not column.mask.any():
        return column.values.copy()
    nullable = pd.arrays.BooleanArray if column.type == "BOOLEAN" else pd.arrays.IntegerArray
    return nullable(column.values, column.mask, copy=True)
