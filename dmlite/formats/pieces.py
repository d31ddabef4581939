"""A matrix of any storage, or a frame, in pieces that suit a writer."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.pipeline import blocks
from dmlite.runtime.values import Dense, is_sparse

_CELLS = 1 << 17


def bands(matrix: AnyMatrix, height: int) -> Iterator[Dense]:
    """Dense runs of `height` rows, and then the rest. Each is valid only until the next is taken."""
    if type(matrix) is np.ndarray:
        yield from (matrix[start : start + height] for start in range(0, len(matrix), height))
        return
    band, filled = np.empty((min(height, matrix.shape[0]), matrix.shape[1])), 0
    for block in blocks(matrix):
        while len(block):
            taken = min(len(block), len(band) - filled)
            band[filled : filled + taken] = block[:taken]
            block, filled = block[taken:], filled + taken
            if filled == len(band):
                yield band
                filled = 0
    if filled:
        yield band[:filled]


def non_zeros(matrix: AnyMatrix, height: int = 0) -> Iterator[tuple[range, Dense, Dense, Dense]]:
    """For each run of rows: the run, and the rows, columns and values of its non-zeros in order, counted from 0."""
    rows, columns = matrix.shape
    if not is_sparse(matrix):
        height = height or max(1, _CELLS // max(1, columns))
        for start, band in zip(range(0, rows, height), bands(matrix, height), strict=True):
            down, across = np.nonzero(band)
            yield range(start, start + len(band)), down + start, across, band[down, across]
        return
    height = height or max(1, min(8 * _CELLS, _CELLS * rows // max(1, matrix.nnz)))
    for start in range(0, rows, height):
        bounds = matrix.indptr[start : start + height + 1]
        down = np.repeat(np.arange(start, start + len(bounds) - 1), np.diff(bounds))
        across, values = matrix.indices[bounds[0] : bounds[-1]].astype(np.int64), matrix.data[bounds[0] : bounds[-1]]
        kept = values != 0
        yield range(start, start + len(bounds) - 1), down[kept], across[kept], values[kept]


def count_non_zeros(matrix: AnyMatrix) -> int:
    return int(np.count_nonzero(matrix.data) if is_sparse(matrix) else sum(map(np.count_nonzero, blocks(matrix))))


def slices(frame: Frame, height: int = 0) -> Iterator[tuple[int, Frame]]:
    """Runs of a frame's rows, each with the position of its first."""
    height = height or max(256, 2 * _CELLS // max(1, frame.shape[1]))
    for start in range(0, frame.shape[0], height):
        yield start, frame.slice(slice(start, start + height), slice(None))
