"""A job as bytes, with its large values set apart so that later jobs can share them."""

from __future__ import annotations

import io
import itertools
import pickle
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import cloudpickle
import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.matrices import bytes_of, freeze
from dmlite.runtime.parfor.chunks import Job
from dmlite.runtime.values import Value, is_matrix, is_sparse

# Anything smaller costs less to send again than to keep track of.
LARGE_BYTES = 1 << 16


class Catalogue:
    """Numbers a run's large values by their identity. A number lasts as long as its value, which is never changed."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[int, Any]] = {}
        self._counter = itertools.count()

    def number(self, value: Any) -> int | None:
        """None if the value travels inside its job."""
        key: Hashable
        if type(value) is np.ndarray and value.ndim == 2 and value.nbytes >= LARGE_BYTES:
            key, anchor = (value.ctypes.data, value.shape, value.strides, value.dtype), freeze(value)
        elif (is_sparse(value) and bytes_of(value) >= LARGE_BYTES) or (
            type(value) is Column and 8 * len(value) >= LARGE_BYTES
        ):
            key, anchor = id(value), value
        else:
            return None
        entries = self._entries
        if key not in entries:
            entries[key] = (next(self._counter), weakref.ref(anchor, lambda _: entries.pop(key, None)))
        return entries[key][0]

    def living(self) -> set[int]:
        return {number for number, _ in list(self._entries.values())}


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


def _stand_in(result: Value) -> _Call:
    """For a result that the body never reads. The driver is changing it, so it must stay out of the catalogue."""
    if result is not None and is_matrix(result):
        return _Call(np.broadcast_to, 0.0, result.shape)
    return _Call(pickle.loads, cloudpickle.dumps(result))


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, catalogue: Catalogue) -> None:
        super().__init__(file)
        self._catalogue = catalogue
        self.large: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is Frame:
            # A frame that has been copied no longer writes to its columns in place.
            value.copy()
        elif type(value) is np.ndarray and value.dtype != np.float64:
            return None
        if (number := self._catalogue.number(value)) is not None:
            self.large[number] = value
        return number


def pack(job: Job, catalogue: Catalogue) -> tuple[bytes, dict[int, Any]]:
    """The job, and by number the large values that it refers to."""
    unread = [not reread for reread in job.body.reread] + [True] * job.body.summed
    packer = _Packer(file := io.BytesIO(), catalogue)
    try:
        shared = [_stand_in(each) if skip else each for each, skip in itertools.zip_longest(job.shared, unread)]
        packer.dump(job._replace(shared=tuple(shared), settings=job.settings._replace(cluster=None)))
    except (pickle.PicklingError, TypeError) as error:
        raise DMLError(f"this parfor uses a Python function or object that cannot go to the cluster: {error}") from None
    return file.getvalue(), packer.large


def unpack(packed: bytes, large: dict[int, Any]) -> Job:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return large[number]

    return Unpacker(io.BytesIO(packed)).load()
