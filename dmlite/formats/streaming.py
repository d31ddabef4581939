"""Matrices that stay in their files because they do not fit in memory."""

from __future__ import annotations

import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from dmlite.errors import DMLError
from dmlite.formats.options import Options
from dmlite.formats.storage import parts
from dmlite.runtime.deferred import AnyMatrix, Form, note
from dmlite.runtime.matrices import check_dense, check_shape, freeze
from dmlite.runtime.pipeline import fits_memory
from dmlite.runtime.values import Dense, Shape

# Gives the rows of a numbered section of the data, in pieces of modest size. It must pickle.
Decoder: TypeAlias = Callable[[int], Iterator[Dense]]
Stamp: TypeAlias = tuple[tuple[str, int, int], ...]


def stamp(path: str) -> Stamp:
    """What tells whether the data has changed. Take it before reading anything."""
    return _stamp([os.path.abspath(part) for part in parts(path)])


def _stamp(files: Sequence[str]) -> Stamp:
    return tuple((file, (found := os.stat(file)).st_size, found.st_mtime_ns) for file in files)


class RowSource:
    """Reads ranges of rows. Each thread keeps its place, so that consecutive ranges decode nothing twice."""

    def __init__(self, options: Options, taken: Stamp, decode: Decoder, starts: Sequence[int], width: int) -> None:
        self._arguments = options, taken, decode, starts, width
        self._identity = options, taken
        self._hash = hash(self._identity)
        self._place = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return RowSource, self._arguments

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is RowSource and other._identity == self._identity

    def __call__(self, start: int, stop: int) -> Dense:
        return rows_between(start, stop, self._arguments[4], self._piece_with)

    def _piece_with(self, row: int) -> tuple[int, Dense]:
        options, taken, decode, starts, width = self._arguments
        section = bisect_right(starts, row) - 1
        # Taken out while it moves, so that an interruption cannot leave it half moved.
        place = self._place.__dict__.pop("place", None)
        if place is None or place[0] != section or place[2] > row:
            place = section, decode(section), starts[section], np.empty((0, width))
        _, pieces, first, piece = place
        while row >= first + len(piece):
            first += len(piece)
            try:
                piece = next(pieces)
            except (DMLError, StopIteration) as error:
                cause = getattr(error, "cause", "it has fewer rows than it claims")
                raise DMLError(f"cannot read {options.path}: {cause}") from None
            finally:
                _check_unchanged(options.path, taken)
            freeze(piece)
            piece.setflags(write=False)
        self._place.place = section, pieces, first, piece
        return first, piece


def rows_between(start: int, stop: int, width: int, piece_with: Callable[[int], tuple[int, Dense]]) -> Dense:
    """A range of rows. `piece_with(row)` gives a piece that holds the row, after the number of its first."""
    found = []
    while start < stop:
        first, piece = piece_with(start)
        found.append(piece[start - first : stop - first])
        start += len(found[-1])
    return found[0] if len(found) == 1 else np.concatenate([np.empty((0, width)), *found])


def _check_unchanged(path: str, taken: Stamp) -> None:
    try:
        unchanged = _stamp([file for file, _, _ in taken]) == taken
    except OSError:
        unchanged = False
    if not unchanged:
        raise DMLError(
            f"{path} has changed or gone since it was read, and the matrix, being too large for memory, was still in it"
        ) from None


def matrix_from(options: Options, taken: Stamp, decode: Decoder, starts: Sequence[int], shape: Shape) -> AnyMatrix:
    """The matrix whose sections begin at the rows `starts`: read now if it fits in memory, and otherwise deferred."""
    check_shape(shape)
    if not fits_memory(shape):
        return note(Form.SOURCE, RowSource(options, taken, decode, starts, shape[1]), (), (), shape)
    return stacked((piece for section in range(len(starts)) for piece in decode(section)), shape)


def stacked(pieces: Iterator[Dense], shape: Shape) -> Dense:
    """Pieces one below another, cut to the shape."""
    check_dense(shape)
    result, row = np.empty(shape), 0
    for piece in pieces:
        result[row : row + len(piece)] = piece[: max(0, shape[0] - row), : shape[1]]
        row += len(piece)
    if row < shape[0]:
        raise DMLError(f"it ends after {row} of its {shape[0]} rows")
    return result
