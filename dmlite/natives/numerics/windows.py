"""Windows that slide over images, for convolution and pooling.

DML holds an image as a row, in channel, height, width order. The work is done on a few images at a time with the image
as the last axis, so that NumPy copies long runs of cells and one matrix product serves them all. *Patches* are the
cells under every window, with the axes channel, window row, window column, output row, output column, image.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dmlite.runtime.matrices import check_dense, sparse_rows
from dmlite.runtime.threads import in_parallel, split_evenly
from dmlite.runtime.values import Dense, Matrix, Shape

T = TypeVar("T")

_TILE_CELLS = 1 << 18
# Fewer images than this would make the last axis too short, so they go one at a time.
_FEWEST_TOGETHER = 8
_MAX_STRIPES = 16


class Tile(NamedTuple):
    """Some images, and a band of their output rows."""

    images: slice
    band: slice


class Windows:
    """The geometry of one operation. `depth` is the number of channels in its output."""

    def __init__(
        self, count: int, channels: int, image: Shape, window: Shape, stride: Shape, padding: Shape, depth: int
    ) -> None:
        self.count, self.channels, self.depth = count, channels, depth
        self.image, self.window, self.stride, self.padding = image, window, stride, padding
        self.padded = (image[0] + 2 * padding[0], image[1] + 2 * padding[1])
        self.output = ((self.padded[0] - window[0]) // stride[0] + 1, (self.padded[1] - window[1]) // stride[1] + 1)
        self.patch_cells = channels * window[0] * window[1]
        self.image_cells = channels * image[0] * image[1]
        self.output_cells = depth * self.output[0] * self.output[1]

    def gather(self, X: Matrix, fill: float, kernel: Callable[[Dense], Dense]) -> Dense:
        """The output whose tiles are `kernel(patches)`, with the padding filled as given."""
        check_dense((self.count, self.output_cells))
        result = np.empty((self.count, self.depth, *self.output))

        def work(batches: list[slice]) -> None:
            for images in batches:
                patches = self._patches(X, images, fill)
                for band in self._bands():
                    target = result[images, :, band].transpose(1, 2, 3, 0)
                    target[...] = kernel(patches[:, :, :, band]).reshape(target.shape)

        self._striped(work)
        return result.reshape(self.count, self.output_cells)

    def scatter(self, kernel: Callable[[Dense, Tile], Dense], X: Matrix | None = None, fill: float = 0.0) -> Dense:
        """The images in which each cell is the sum of its places in the patches that `kernel` gives for each tile.

        The kernel's first argument is the tile's patches of X, and means nothing without X.
        """
        check_dense((self.count, self.image_cells))
        result = np.empty((self.count, self.channels, *self.image))

        def work(batches: list[slice]) -> None:
            for images in batches:
                canvas = np.zeros((self.channels, *self.padded, images.stop - images.start))
                sums = self._patches_of(canvas)
                patches = sums if X is None else self._patches(X, images, fill)
                for band in self._bands():
                    _add_overlapping(sums[:, :, :, band], kernel(patches[:, :, :, band], Tile(images, band)))
                result[images] = self._inside(canvas).transpose(3, 0, 1, 2)

        self._striped(work)
        return result.reshape(self.count, self.image_cells)

    def total(self, X: Matrix, kernel: Callable[[Dense, Tile], Dense]) -> Dense:
        """The sum of `kernel(patches, tile)` over the tiles, in an order that the number of cores does not change."""

        def work(batches: list[slice]) -> Dense:
            total = np.zeros((self.depth, self.patch_cells))
            for images in batches:
                patches = self._patches(X, images, 0.0)
                for band in self._bands():
                    total += kernel(patches[:, :, :, band], Tile(images, band))
            return total

        first, *rest = self._striped(work)
        return sum(rest, first)

    def _patches(self, X: Matrix, images: slice, fill: float) -> Dense:
        rows = X[images] if isinstance(X, np.ndarray) else sparse_rows(X, images.start, images.stop).toarray()
        canvas = np.empty((self.channels, *self.padded, len(rows)))
        if any(self.padding):
            canvas.fill(fill)
        self._inside(canvas)[...] = rows.T.reshape(self.channels, *self.image, len(rows))
        return self._patches_of(canvas)

    def output_tile(self, output: Dense, tile: Tile) -> Dense:
        """A tile of an output, or of its gradient, with the axes channel, row, column, image."""
        return output[tile.images].reshape(-1, self.depth, *self.output)[:, :, tile.band].transpose(1, 2, 3, 0)

    def _inside(self, canvas: Dense) -> Dense:
        top, left = self.padding
        return canvas[:, top : top + self.image[0], left : left + self.image[1]]

    def _patches_of(self, canvas: Dense) -> Dense:
        channel, row, column, image = canvas.strides
        shape = (self.channels, *self.window, *self.output, canvas.shape[3])
        down, across = min(self.stride[0], self.padded[0]), min(self.stride[1], self.padded[1])
        return as_strided(canvas, shape, (channel, row, column, row * down, column * across, image))

    def _cells_for_output_row(self) -> int:
        return max(self.patch_cells, self.depth) * self.output[1]

    def _bands(self) -> list[slice]:
        height = max(1, _TILE_CELLS // self._cells_for_output_row())
        return [slice(top, top + height) for top in range(0, self.output[0], height)]

    def _striped(self, work: Callable[[list[slice]], T]) -> list[T]:
        canvas = (self.channels * self.padded[0], self.padded[1])
        check_dense((self._cells_for_output_row(), 1))
        size = _TILE_CELLS // max(self._cells_for_output_row() * self.output[0], canvas[0] * canvas[1])
        size = size if size >= _FEWEST_TOGETHER else 1
        batches = [slice(*run) for run in split_evenly(self.count, -(-self.count // size)) if run[1]]
        return in_parallel(work, [batches[start:stop] for start, stop in split_evenly(len(batches), _MAX_STRIPES)])


def _add_overlapping(patches: Dense, values: Dense) -> None:
    """`patches += values`. Windows overlap, so this goes by place in the window, or by window if those are fewer."""
    _, height, width, rows, columns, _ = patches.shape
    values = values.reshape(patches.shape) if values.size == patches.size else np.broadcast_to(values, patches.shape)
    if height * width > rows * columns:
        patches, values = patches.transpose(0, 3, 4, 1, 2, 5), values.transpose(0, 3, 4, 1, 2, 5)
    for row in range(patches.shape[1]):
        for column in range(patches.shape[2]):
            part = patches[:, row, column]
            part += values[:, row, column]
