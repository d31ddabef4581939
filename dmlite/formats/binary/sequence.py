"""Hadoop's sequence files, uncompressed. No length in a file is believed until that many bytes are seen to be there."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.values import Dense

# The Java classes of the keys and the values.
CLASSES = {
    "matrix": (
        b"org.apache.sysds.runtime.matrix.data.MatrixIndexes",
        b"org.apache.sysds.runtime.matrix.data.MatrixBlock",
    ),
    "frame": (b"org.apache.hadoop.io.LongWritable", b"org.apache.sysds.runtime.frame.data.FrameBlock"),
}
_MAGIC = b"SEQ\x06"
_SYNC_EVERY = 100_000


def damaged(why: str) -> DMLError:
    return DMLError(f"the binary file is damaged: {why}")


class Cursor:
    """Takes big-endian values from the front of some bytes."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def skip(self, size: int) -> int:
        """Pass over some bytes, and give the position of the first."""
        if not 0 <= size <= len(self.data) - self.at:
            raise damaged("a block is shorter than its contents")
        self.at += size
        return self.at - size

    def take(self, size: int) -> bytes:
        return self.data[self.skip(size) : self.at]

    def unpack(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack_from(">" + codes, self.data, self.skip(struct.calcsize(">" + codes)))

    def array(self, dtype: Any, count: int) -> Dense:
        return np.frombuffer(self.data, dtype, count, self.skip(count * np.dtype(dtype).itemsize))

    def finish(self) -> None:
        if self.at != len(self.data):
            raise damaged("a block is longer than its contents")


class Record(NamedTuple):
    """Where a key and its value lie, and how they begin."""

    part: str
    offset: int
    size: int
    start: bytes

    def load(self, file: IO[bytes]) -> Cursor:
        file.seek(self.offset)
        return Cursor(file.read(self.size))


def data_type(path: str) -> str:
    with open(path, "rb") as file:
        return _header(file)[0]


def _header(file: IO[bytes]) -> tuple[str, bytes]:
    """The kind of value in the file, and the marker that may stand between its records."""
    cursor = Cursor(file.read(1024))
    if len(cursor.data) < len(_MAGIC) or cursor.take(len(_MAGIC)) != _MAGIC:
        raise DMLError("it is not in SystemDS's binary format")
    # Older releases have the same classes in other packages.
    names = [cursor.take(cursor.unpack("B")[0]).rpartition(b".")[2] for _ in range(2)]
    kinds = [kind for kind, classes in CLASSES.items() if names == [name.rpartition(b".")[2] for name in classes]]
    if not kinds:
        raise DMLError("it is a sequence file that holds no blocks of a matrix or a frame")
    if any(cursor.unpack("BBi")):
        raise DMLError("it is a compressed or annotated sequence file, which is not supported")
    marker = cursor.take(16)
    file.seek(cursor.at)
    return kinds[0], marker


def records(path: str, wanted: str, key_size: int) -> Iterator[Record]:
    with open(path, "rb") as file:
        kind, marker = _header(file)
        if kind != wanted:
            raise DMLError(f'it holds a {kind}; pass data_type="{kind}"')
        at, end, part = file.tell(), os.path.getsize(path), os.path.abspath(path)
        while at < end:
            file.seek(at)
            start = file.read(48)
            if start[:20] == b"\xff" * 4 + marker:
                at += 20
                continue
            size, stated_key_size = struct.unpack(">ii", start[:8].ljust(8))
            if stated_key_size != key_size or not key_size <= size <= end - at - 8:
                raise damaged(f"the block at byte {at} is cut short, or is no block")
            yield Record(part, at + 8, size, start[8 : 8 + size])
            at += 8 + size


class Writer:
    def __init__(self, file: IO[bytes], kind: str) -> None:
        self._file = file
        # Readers that split a file look for this marker, so it must not be something that data could hold.
        self._marker = os.urandom(16)
        self._unmarked = 0
        file.write(_MAGIC + b"".join(bytes([len(name)]) + name for name in CLASSES[kind]) + bytes(6) + self._marker)

    def add(self, key: bytes, *value: bytes) -> None:
        size = len(key) + sum(map(len, value))
        if size >= 2**31:
            raise DMLError("a block is past the binary format's limit of 2 GB")
        if self._unmarked >= _SYNC_EVERY:
            self._file.write(b"\xff" * 4 + self._marker)
            self._unmarked = 0
        self._file.writelines([struct.pack(">ii", size, len(key)), key, *value])
        self._unmarked += size
