"""Digests of values by their content. Journals store them, so what is hashed must never change."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import row_numbers
from dmlite.runtime.pipeline import blocks
from dmlite.runtime.values import Dense, Opaque, Value, describe, is_scalar, is_sparse

_DIGITS = 32


def digest(value: Value) -> str:
    return hashlib.sha256(json.dumps(_outline(value)).encode()).hexdigest()[:_DIGITS]


def _outline(value: Value) -> Any:
    if is_scalar(value):
        return value
    if type(value) is List:
        return ["list", value.names or [], *map(_outline, value.entries)]
    if type(value) is Frame:
        return ["frame", value.names, value.schema, *(digest(json.dumps(each.cells())) for each in value.columns)]
    if type(value) is Opaque:
        return ["object", hashlib.sha256(_pickled(value)).hexdigest()]
    positions, cells = hashlib.sha256(), hashlib.sha256()
    for places, numbers in _non_zeros(value):
        positions.update(np.ascontiguousarray(places, "<i8").data)
        # NaN has many bit patterns.
        cells.update(np.ascontiguousarray(np.where(numbers == numbers, numbers, np.nan), "<f8").data)
    return ["matrix", *map(int, value.shape), positions.hexdigest(), cells.hexdigest()]


def _non_zeros(matrix: AnyMatrix) -> Iterator[tuple[Dense, Dense]]:
    """Their positions, counted along the rows, and their values, a part at a time."""
    if is_sparse(matrix):
        kept = matrix.data != 0
        yield (row_numbers(matrix).astype(np.int64) * matrix.shape[1] + matrix.indices)[kept], matrix.data[kept]
        return
    passed = 0
    for block in blocks(matrix):
        cells = block.ravel()
        places = np.flatnonzero(cells)
        yield places + passed, cells[places]
        passed += cells.size


def _pickled(value: Opaque) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(value.content, protocol=4))
    except Exception as error:
        raise DMLError(f"{describe(value)} has no fingerprint, as it cannot be pickled: {error}") from None
