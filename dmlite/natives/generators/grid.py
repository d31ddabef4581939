"""A random matrix as SystemDS lays it out: a grid of 1000 x 1000 blocks, each with a seed of its own.

Small blocks are made many at a time and large ones a few rows at a time, so that each step is about one run long.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.generators import lcg, well
from dmlite.natives.generators.distributions import Distribution, Uniform
from dmlite.runtime import limits
from dmlite.runtime.context import current
from dmlite.runtime.deferred import AnyMatrix, Form, note
from dmlite.runtime.matrices import check_room, from_cells, prefers_sparse
from dmlite.runtime.pipeline import fits_memory
from dmlite.runtime.threads import free_cores, in_parallel, split_evenly
from dmlite.runtime.values import Dense, Matrix, Shape, shape_text

SIDE = 1000
MAX_BLOCKS = 10**8
# The bytes that a non-zero takes while a sparse matrix is put together.
_BYTES_TO_ASSEMBLE = 48


class _Blocks(NamedTuple):
    """Blocks of one shape, by their places in the grid, counted row by row."""

    numbers: Dense
    rows: int
    cols: int


class Grid:
    def __init__(self, shape: Shape, distribution: Distribution, sparsity: float, seed: int, seeded: bool) -> None:
        self.shape = shape
        self.distribution = distribution
        self.sparsity = sparsity
        # A normal or Poisson first value makes a poor seed, as many blocks then share one pattern of zeros.
        self._choosing = distribution if seeded else Uniform(0, 1)
        self._makes_any_rows = sparsity == 1 and distribution.can_jump
        self._across = -(-shape[1] // SIDE)
        count = -(-shape[0] // SIDE) * self._across
        if count > MAX_BLOCKS:
            raise DMLError(
                f"a random {shape_text(shape)} matrix is past the limit of {MAX_BLOCKS} blocks of {SIDE}x{SIDE} cells"
            )
        state = lcg.words(lcg.seeded(seed), 0, well.WORDS).tolist()
        if count == 1:
            self._seeds = np.array([well.first_long(state)], np.uint64)
        else:
            words = well.outputs(state, 2 * count)
            self._seeds = words[::2].astype(np.uint64) << 32 | words[1::2]
        self._recent: dict[int, tuple[int, Dense]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_recent": {}}

    def matrix(self) -> AnyMatrix:
        rows, cols = self.shape
        if rows * cols < lcg.FEW and self._makes_any_rows:
            return self.distribution.values(self._seeds, 1, rows * cols).reshape(self.shape)
        if prefers_sparse(self.shape, self.sparsity * rows * cols):
            return self._sparse()
        # A large matrix is often only the start of a formula, and then need never be stored.
        fuses = rows * cols >= limits.UNCACHED_CELLS // 2 and cols <= SIDE and self._makes_any_rows
        if rows * cols < limits.LARGE_CELLS or (
            fits_memory(self.shape) and not (fuses and current().run.settings.optimize)
        ):
            return self.rows(0, rows)
        return note(Form.SOURCE, Grid.rows, (self,), (False,), self.shape)

    def rows(self, start: int, stop: int) -> Dense:
        if self._makes_any_rows:
            return self._full_rows(start, stop)
        if stop - start == self.shape[0]:
            return self._whole_blocks(start, stop)
        # Only whole blocks can be made, so each thread keeps its last ones for the rows that it will ask for next.
        thread = threading.get_ident()
        first, made = self._recent.get(thread, (0, None))
        if made is None or start < first or stop > first + len(made):
            first = start - start % SIDE
            made = self._whole_blocks(first, min(stop + -stop % SIDE, self.shape[0]))
            self._recent[thread] = first, made
        return made[start - first : stop - first]

    def _full_rows(self, start: int, stop: int) -> Dense:
        cols = self.shape[1]
        result = np.empty((stop - start, cols))
        if len(self._seeds) == 1 and 0 < result.size <= lcg.RUN:
            self.distribution.fill(result, self._seeds, 1 + start * cols, None)
            return result
        tiles = list(self._tiles(start, stop))

        def fill(share: tuple[int, int]) -> None:
            scratch = np.empty((2, min(lcg.RUN, result.size)), np.uint64)
            for top, bottom, left in tiles[slice(*share)]:
                out = result[top - start : bottom - start, left : left + SIDE]
                seeds = self._seeds[left // SIDE :: self._across][top // SIDE : (bottom - 1) // SIDE + 1]
                self.distribution.fill(out, seeds, 1 + top % SIDE * out.shape[1], scratch)

        in_parallel(fill, split_evenly(len(tiles), min(4 * free_cores(), result.size // (2 * lcg.RUN))))
        return result

    def _tiles(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """The top, bottom and left of pieces that are either some rows of a block or a stack of whole blocks."""
        for left in range(0, self.shape[1], SIDE):
            height = lcg.RUN // min(SIDE, self.shape[1] - left)
            top = start
            while top < stop:
                bottom = min(top + height, stop)
                if top % SIDE or bottom - top < SIDE:
                    bottom = min(bottom, top - top % SIDE + SIDE)
                else:
                    bottom -= bottom % SIDE
                yield top, bottom, left
                top = bottom

    def _whole_blocks(self, start: int, stop: int) -> Dense:
        result = np.zeros((stop - start, self.shape[1]))

        def fill(blocks: _Blocks) -> None:
            positions, values = self._cells(blocks, start)
            result.ravel()[positions] = values

        in_parallel(fill, list(self._batches(start, stop)))
        return result

    def _sparse(self) -> Matrix:
        size = self.sparsity * self.shape[0] * self.shape[1] * _BYTES_TO_ASSEMBLE
        check_room(size, "a random {}x{} matrix of this 'sparsity'", *self.shape)

        def cells(blocks: _Blocks) -> tuple[Dense, Dense, Dense]:
            positions, values = self._cells(blocks, 0)
            rows = positions // self.shape[1]
            return rows.astype(np.int32), (positions - rows * self.shape[1]).astype(np.int32), values

        batches = list(self._batches(0, self.shape[0]))
        rows, columns, values = map(np.concatenate, zip(*in_parallel(cells, batches), strict=True))
        return from_cells(rows, columns, values, self.shape)

    def _batches(self, start: int, stop: int) -> Iterator[_Blocks]:
        for bands, rows in _by_size(start, stop):
            for columns, cols in _by_size(0, self.shape[1]):
                numbers = (bands[:, None] * self._across + columns).ravel()
                draws = self._jumps_needed(rows * cols) if self._skips(rows, cols) else rows * cols
                count = max(1, lcg.RUN // draws)
                for first in range(0, len(numbers), count):
                    yield _Blocks(numbers[first : first + count], rows, cols)

    def _cells(self, blocks: _Blocks, first_row: int) -> tuple[Dense, Dense]:
        """The chosen cells' positions, counted row by row from the start of `first_row`, and their values."""
        seeds, width = self._seeds[blocks.numbers], self.shape[1]
        offsets, counts = self._chosen(seeds, blocks.rows, blocks.cols)
        values = self.distribution.values(seeds, 1, max(1, int(counts.max())))
        if blocks.cols != width:
            offsets += offsets // blocks.cols * (width - blocks.cols)
        bands, columns = np.divmod(blocks.numbers, self._across)
        corners = (bands * SIDE - first_row) * width + columns * SIDE
        if len(seeds) == 1:
            return offsets + corners, values[0, : len(offsets)]
        return offsets + corners.repeat(counts), values[np.arange(values.shape[1]) < counts[:, None]]

    def _chosen(self, seeds: Dense, rows: int, cols: int) -> tuple[Dense, Dense]:
        """The chosen cells' positions within their blocks, one block after another, and how many each block has."""
        cells = rows * cols
        if self.sparsity == 1:
            return np.tile(np.arange(cells), len(seeds)), np.full(len(seeds), cells)
        choosers = _as_longs(self._choosing.leading(seeds))
        if not self._skips(rows, cols):
            offsets = np.flatnonzero(lcg.doubles(choosers, 0, cells) <= self.sparsity)
            if len(seeds) == 1:
                return offsets, np.array([len(offsets)])
            starts = np.arange(len(seeds) + 1) * cells
            counts = np.diff(offsets.searchsorted(starts))
            return offsets - starts[:-1].repeat(counts), counts
        # The rate is 0 only if 1 - sparsity rounds to 1, and then the first jump leaves the block.
        rate = math.log(1 - self.sparsity) or -0.0
        count = self._jumps_needed(cells)
        while True:
            jumps = np.log(lcg.doubles(choosers, 0, count))
            jumps /= rate
            reached = np.ceil(jumps, out=jumps).cumsum(1)
            inside = reached <= cells
            if not inside[:, -1].any():
                return reached[inside].astype(np.int64) - 1, np.count_nonzero(inside, axis=1)
            count *= 2

    def _jumps_needed(self, cells: int) -> int:
        expected = self.sparsity * cells
        return int(expected + 6 * math.sqrt(expected)) + 4

    def _skips(self, rows: int, cols: int) -> bool:
        """Whether SystemDS would store the block as sparse, and so jump from one chosen cell to the next."""
        expected = int(self.sparsity * rows * cols)
        density = expected / rows / cols
        if cols == 1 or density >= 0.4:
            return False
        non_zeros = math.ceil(density * rows * cols)
        used = min(rows, non_zeros)
        return not used or 8 * rows + used * (88 + int(12 * max(4, non_zeros / used))) < 48 + 8 * rows * cols


def _by_size(start: int, stop: int) -> Iterator[tuple[Dense, int]]:
    """The numbers and the size of the whole blocks along one side, and then of the short one at its end."""
    if stop // SIDE > start // SIDE:
        yield np.arange(start // SIDE, stop // SIDE), SIDE
    if stop % SIDE:
        yield np.array([stop // SIDE]), stop % SIDE


def _as_longs(fractions: Dense) -> Dense:
    """Each times 2^63, truncated and clamped to a signed long, as uint64."""
    longs = (np.clip(fractions, -1, 1 - lcg.ULP) * 2.0**63).astype(np.int64)
    longs[fractions >= 1] = (1 << 63) - 1
    return longs.view(np.uint64)
