"""NumPy's .npy files of numbers. Nothing is ever unpickled."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from dmlite.errors import DMLError
from dmlite.formats.options import Options
from dmlite.formats.streaming import matrix_from, stamp
from dmlite.runtime import limits
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.matrices import check_dense, check_shape
from dmlite.runtime.pipeline import blocks, fits_memory
from dmlite.runtime.values import Dense, Shape


class _Stored(NamedTuple):
    path: str
    offset: int
    shape: Shape
    dtype: np.dtype[Any]
    by_column: bool

    @property
    def height(self) -> int:
        """The rows to read at once: a few blocks, or in a file laid out by column enough for each read to pay."""
        return max(1, (64 if self.by_column else 6) * limits.BLOCK_CELLS // max(1, self.shape[1]))

    def section(self, number: int) -> Iterator[Dense]:
        yield self.rows(number * self.height, min(self.shape[0], (number + 1) * self.height))

    def rows(self, start: int, stop: int) -> Dense:
        height, width = self.shape
        result = np.empty((stop - start, width), self.dtype, order="F" if self.by_column else "C")
        if self.by_column:
            runs = [(column * height + start, run) for column, run in enumerate(result.T if stop > start else ())]
        else:
            runs = [(start * width, result.reshape(-1))]
        with open(self.path, "rb") as file:
            for cell, run in runs:
                file.seek(self.offset + cell * self.dtype.itemsize)
                if file.readinto(run.view(np.uint8).data) != run.nbytes:
                    raise DMLError("it is cut short")
        return result.astype(np.float64, copy=False)


def _stored(path: str) -> _Stored:
    with open(path, "rb") as file:
        try:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(file)
        except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError):
            raise DMLError("it is not a .npy file, or its header is damaged") from None
        offset = file.tell()
    if dtype.kind not in "biuf":
        what = "Python objects, which are never unpickled" if dtype.hasobject else f"values of type {dtype}"
        raise DMLError(f"it holds {what}; a matrix needs real numbers")
    if len(shape) > 2:
        raise DMLError(f"its array has {len(shape)} dimensions, and a matrix has two")
    rows, columns = (*shape, 1, 1)[:2]
    check_shape((rows, columns))
    needed, present = math.prod(shape) * dtype.itemsize, os.path.getsize(path) - offset
    if needed != present:
        raise DMLError(f"its header promises a {rows}x{columns} array of {needed} bytes, but {present} follow")
    return _Stored(os.path.abspath(path), offset, (rows, columns), dtype, by_column)


def read_matrix(options: Options) -> AnyMatrix:
    taken, stored = stamp(options.path), _stored(options.path)
    options.check_shape(stored.shape)
    if fits_memory(stored.shape):
        check_dense(stored.shape)
        return stored.rows(0, stored.shape[0])
    return matrix_from(options, taken, stored.section, range(0, stored.shape[0], stored.height), stored.shape)


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": tuple(map(int, matrix.shape))})
    for block in blocks(matrix):
        file.write(np.ascontiguousarray(block, "<f8").reshape(-1).data)
    return {}
