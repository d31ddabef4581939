"""Convolution and pooling of images, and their gradients.

Each row of a matrix is an image, in channel, height, width order, and each row of a filter matrix likewise.
"""

from __future__ import annotations

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives._naming import about
from dmlite.natives.numerics.checks import check_is
from dmlite.natives.numerics.dense_folds import last_best
from dmlite.natives.numerics.windows import Tile, Windows
from dmlite.natives.registry import native
from dmlite.runtime.casts import declared
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import check_dense, check_shape
from dmlite.runtime.values import Dense, Kind, Matrix, Shape, shape_text


def _sizes(builtin: str, name: str, given: List, meanings: tuple[str, ...], least: int = 1) -> list[int]:
    if len(given) != len(meanings):
        count = plural(len(given), "entry", "entries")
        raise DMLError(f"'{name}' of {builtin} must be [{', '.join(meanings)}], but it has {count}")
    sizes = []
    for meaning, entry in zip(meanings, given.entries, strict=True):
        size = entry if type(entry) is int else declared(entry, Kind.INTEGER, f"each entry in '{name}' of {builtin}")
        if size < (lowest := 0 if meaning == "images" else least):
            raise DMLError(f"the {meaning} in '{name}' of {builtin} must be at least {lowest}, but it is {size}")
        sizes.append(size)
    return sizes


def _pair(builtin: str, name: str, given: List, least: int = 1) -> Shape:
    height, width = _sizes(builtin, name, given, ("height", "width"), least)
    return height, width


def _windows(builtin: str, input_shape: List, window: Shape, stride: List, padding: List, depth: int = 0) -> Windows:
    count, channels, height, width = _sizes(
        builtin, "input_shape", input_shape, ("images", "channels", "height", "width")
    )
    steps, margins = _pair(builtin, "stride", stride), _pair(builtin, "padding", padding, 0)
    windows = Windows(count, channels, (height, width), window, steps, margins, depth or channels)
    if min(windows.output) < 1:
        image = shape_text(windows.padded)
        raise DMLError(f"the {shape_text(window)} window of {builtin} does not fit its padded {image} images")
    try:
        check_shape((count, windows.output_cells))
        check_dense((channels * windows.padded[0], windows.padded[1]))
    except DMLError as error:
        raise about(f"'input_shape' and 'padding' of {builtin}", error) from None
    return windows


def _convolution(builtin: str, input_shape: List, filter_shape: List, stride: List, padding: List) -> Windows:
    # The channels are those of input_shape. SystemDS ignores the second number here, so scripts may have it wrong.
    depth, _, height, width = _sizes(builtin, "filter_shape", filter_shape, ("filters", "channels", "height", "width"))
    return _windows(builtin, input_shape, (height, width), stride, padding, depth)


def _check_images(builtin: str, windows: Windows, X: AnyMatrix) -> None:
    check_is(X, (windows.count, windows.image_cells), f"'X' of {builtin}", "a row for each image of input_shape")


def _check_filters(builtin: str, windows: Windows, W: Dense) -> None:
    check_is(W, (windows.depth, windows.patch_cells), f"'W' of {builtin}", "a row for each filter of filter_shape")


def _check_gradient(builtin: str, windows: Windows, dout: Dense) -> None:
    check_is(dout, (windows.count, windows.output_cells), f"'dout' of {builtin}", "the shape of the output")


@native("conv2d")
def conv2d(X: Matrix, W: Dense, input_shape: List, filter_shape: List, stride: List, padding: List) -> Dense:
    """Slide each filter in W over each image in X, and sum the products. Filters are not flipped.

    input_shape is [images, channels, height, width] and filter_shape [filters, channels, height, width]; stride and
    padding are [height, width]. The result has a row for each image, with a channel for each filter.
    """
    windows = _convolution("conv2d", input_shape, filter_shape, stride, padding)
    _check_images("conv2d", windows, X)
    _check_filters("conv2d", windows, W)
    return windows.gather(X, 0.0, lambda patches: np.dot(W, patches.reshape(windows.patch_cells, -1)))


@native("conv2d_backward_filter")
def conv2d_backward_filter(
    X: Matrix, dout: Dense, input_shape: List, filter_shape: List, stride: List, padding: List
) -> Dense:
    """The gradient for the filters of `conv2d`, from the gradient `dout` for its result."""
    windows = _convolution("conv2d_backward_filter", input_shape, filter_shape, stride, padding)
    _check_images("conv2d_backward_filter", windows, X)
    _check_gradient("conv2d_backward_filter", windows, dout)

    def gradient(patches: Dense, tile: Tile) -> Dense:
        upstream = windows.output_tile(dout, tile).reshape(windows.depth, -1)
        return np.dot(upstream, patches.reshape(windows.patch_cells, -1).T)

    return windows.total(X, gradient)


@native("conv2d_backward_data")
def conv2d_backward_data(
    W: Dense, dout: Dense, input_shape: List, filter_shape: List, stride: List, padding: List
) -> Dense:
    """The gradient for the images of `conv2d`, from the gradient `dout` for its result."""
    windows = _convolution("conv2d_backward_data", input_shape, filter_shape, stride, padding)
    _check_filters("conv2d_backward_data", windows, W)
    _check_gradient("conv2d_backward_data", windows, dout)
    return windows.scatter(lambda _, tile: np.dot(W.T, windows.output_tile(dout, tile).reshape(windows.depth, -1)))


def _pooling(
    builtin: str, X: AnyMatrix, dout: Dense | None, input_shape: List, pool_size: List, stride: List, padding: List
) -> Windows:
    """Channels are pooled apart, so each counts as an image of its own."""
    whole = _windows(builtin, input_shape, _pair(builtin, "pool_size", pool_size), stride, padding)
    _check_images(builtin, whole, X)
    if dout is not None:
        _check_gradient(builtin, whole, dout)
    return Windows(whole.count * whole.channels, 1, whole.image, whole.window, whole.stride, whole.padding, 1)


def _pooled(planes: Windows, X: Dense, operation: np.ufunc, fill: float) -> Dense:
    result = planes.gather(X.reshape(-1, planes.image_cells), fill, lambda patches: operation.reduce(patches, (1, 2)))
    return result.reshape(len(X), X.shape[1] // planes.image_cells * planes.output_cells)


@native("max_pool")
def max_pool(X: Dense, input_shape: List, pool_size: List, stride: List, padding: List) -> Dense:
    """The greatest value under each window, in each channel of each image. Padding is ignored.

    input_shape is [images, channels, height, width]; pool_size, stride and padding are [height, width].
    """
    return _pooled(_pooling("max_pool", X, None, input_shape, pool_size, stride, padding), X, np.maximum, -np.inf)


@native("avg_pool")
def avg_pool(X: Dense, input_shape: List, pool_size: List, stride: List, padding: List) -> Dense:
    """The mean under each window, with the arguments of `max_pool`. Padding counts as zeros."""
    planes = _pooling("avg_pool", X, None, input_shape, pool_size, stride, padding)
    sums = _pooled(planes, X, np.add, 0.0)
    sums /= planes.patch_cells
    return sums


@native("max_pool_backward")
def max_pool_backward(X: Dense, dout: Dense, input_shape: List, pool_size: List, stride: List, padding: List) -> Dense:
    """The gradient for the images of `max_pool`. Of equal values under a window, the first takes it all."""
    planes = _pooling("max_pool_backward", X, dout, input_shape, pool_size, stride, padding)
    images, upstream = X.reshape(-1, planes.image_cells), dout.reshape(-1, planes.output_cells)

    def gradient(patches: Dense, tile: Tile) -> Dense:
        cells = patches[:, ::-1, ::-1].reshape(planes.patch_cells, -1)
        winners = len(cells) - last_best(cells.T, np.fmax).ravel().astype(np.intp)
        result = np.zeros(cells.shape)
        result[winners, np.arange(len(winners))] = planes.output_tile(upstream, tile).ravel()
        return result

    # NaN is skipped, so padding of NaN never wins.
    return planes.scatter(gradient, images, np.nan).reshape(X.shape)


@native("avg_pool_backward")
def avg_pool_backward(
    X: AnyMatrix, dout: Dense, input_shape: List, pool_size: List, stride: List, padding: List
) -> Dense:
    """The gradient for the images of `avg_pool`. Only the shape of X matters."""
    planes = _pooling("avg_pool_backward", X, dout, input_shape, pool_size, stride, padding)
    shares = dout.reshape(-1, planes.output_cells) / planes.patch_cells
    return planes.scatter(lambda _, tile: np.ascontiguousarray(planes.output_tile(shares, tile))).reshape(X.shape)
