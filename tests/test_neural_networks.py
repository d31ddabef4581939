"""Forward passes against their definitions, and backward passes against the forward ones."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from dmlite.natives import channels, convolution, recurrent
from dmlite.natives.numerics import windows
from dmlite.runtime.context import Settings, running
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import sparse


@pytest.fixture(autouse=True)
def in_a_run():
    with running(Settings(workers=2)):
        yield


class Layer:
    """A random geometry with images for it."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.shape = [int(random.choice([0, 1, 3, 20])), *random.integers(1, [4, 9, 9]).tolist()]
        self.stride = random.integers(1, 4, 2).tolist()
        self.window = [int(random.integers(1, side + 2)) for side in self.shape[2:]]
        sides = zip(self.window, self.shape[2:], strict=True)
        self.padding = [int(random.integers(size > side, size // 2 + 1)) for size, side in sides]
        self.images = random.normal(size=self.shape)
        self.X = rows(self.images) if seed % 2 else np.asfortranarray(rows(self.images))

    def patches(self, fill):
        padded = np.pad(self.images, [(0, 0), (0, 0), *[(size, size) for size in self.padding]], constant_values=fill)
        return sliding_window_view(padded, self.window, axis=(2, 3))[:, :, :: self.stride[0], :: self.stride[1]]

    def arguments(self, window):
        return List(self.shape), List(window), List(self.stride), List(self.padding)


def rows(array):
    return array.reshape(len(array), np.prod(array.shape[1:]))


def slope(loss, at, direction, step=1e-6):
    return (loss(at + step * direction) - loss(at - step * direction)) / (2 * step)


def assert_gradient(gradient, loss, at):
    direction = np.random.default_rng(0).normal(size=at.shape)
    assert gradient.shape == at.shape
    assert np.vdot(gradient, direction) == pytest.approx(slope(loss, at, direction), rel=1e-5, abs=1e-7)


@pytest.fixture(params=[40, 3000, 1 << 18], ids="tiles of {}".format)
def any_tiling(request, monkeypatch):
    monkeypatch.setattr(windows, "_TILE_CELLS", request.param)


@pytest.mark.parametrize("seed", range(16))
def test_convolution(seed, any_tiling):
    layer = Layer(seed)
    filters = layer.random.normal(size=(1 + seed % 3, layer.shape[1], *layer.window))
    X, W, geometry = layer.X, rows(filters), layer.arguments(list(filters.shape))
    want = rows(np.einsum("ncpqrs,fcrs->nfpq", layer.patches(0), filters))
    for images in (X, sparse(X)):
        np.testing.assert_allclose(convolution.conv2d(images, W, *geometry), want, atol=1e-12, strict=True)
    dout = layer.random.normal(size=want.shape)
    dX, dW = (
        convolution.conv2d_backward_data(W, dout, *geometry),
        convolution.conv2d_backward_filter(X, dout, *geometry),
    )
    assert_gradient(dX, lambda X: np.vdot(convolution.conv2d(X, W, *geometry), dout), X)
    assert_gradient(dW, lambda W: np.vdot(convolution.conv2d(X, W, *geometry), dout), W)


@pytest.mark.parametrize("seed", range(16))
def test_pooling(seed, any_tiling):
    layer = Layer(seed)
    geometry = layer.arguments(layer.window)
    for forward, backward, want in (
        (convolution.max_pool, convolution.max_pool_backward, layer.patches(-np.inf).max(axis=(4, 5))),
        (convolution.avg_pool, convolution.avg_pool_backward, layer.patches(0).mean(axis=(4, 5))),
    ):
        np.testing.assert_allclose(forward(layer.X, *geometry), rows(want), atol=1e-12, strict=True)
        dout = layer.random.normal(size=rows(want).shape)
        dX = backward(layer.X, dout, *geometry)
        assert_gradient(dX, lambda X, forward=forward, dout=dout: np.vdot(forward(X, *geometry), dout), layer.X)


def assert_gradients(gradients, loss, inputs):
    for position, gradient in enumerate(gradients):

        def partial_loss(value, position=position):
            return loss(*inputs[:position], value, *inputs[position + 1 :])

        assert_gradient(gradient, partial_loss, inputs[position])


@pytest.mark.parametrize("sequences", [True, False])
@pytest.mark.parametrize(("steps", "count", "features", "units"), [(1, 1, 1, 1), (4, 3, 2, 5), (3, 1, 4, 2)])
def test_lstm_gradients(steps, count, features, units, sequences):
    random = np.random.default_rng(1)
    state = (count, units)
    shapes = (count, steps * features), (features + units, 4 * units), (1, 4 * units), state, state
    inputs = [random.normal(size=shape) for shape in shapes]
    out, c, *caches = recurrent.lstm(*inputs, sequences)
    dout, dc = random.normal(size=out.shape), random.normal(size=c.shape)

    def loss(*inputs):
        out, c, *_ = recurrent.lstm(*inputs, sequences)
        return np.vdot(out, dout) + np.vdot(c, dc)

    assert_gradients(recurrent.lstm_backward(*inputs, sequences, dout, dc, *caches), loss, inputs)
    assert_gradients(recurrent.lstm_backward(*inputs, sequences, dout, dc), loss, inputs)


@pytest.mark.parametrize("cells", [1, 6])
def test_batch_norm_gradients(cells):
    random = np.random.default_rng(2)
    X, dout = random.normal(size=(2, 5, 3 * cells))
    gamma, beta, running_value = random.uniform(1, 2, size=(3, 3, 1))

    def forward(*inputs):
        return channels.batch_norm2d(*inputs, running_value, running_value, "train", 1e-5, 0.9)

    gradients = channels.batch_norm2d_backward(X, dout, gamma, 1e-5, *forward(X, gamma, beta)[3:])
    assert_gradients(gradients, lambda *inputs: np.vdot(forward(*inputs)[0], dout), [X, gamma, beta])
