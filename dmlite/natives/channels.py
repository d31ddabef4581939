"""Shifting, scaling and normalising the channels of images. A row holds one image's channels one after another."""

from __future__ import annotations

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.numerics.checks import check_is
from dmlite.natives.numerics.dense_folds import fold
from dmlite.natives.registry import native
from dmlite.runtime.cellwise import cellwise
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.values import Dense, shape_text


def _channel_cells(builtin: str, X: AnyMatrix, **columns: Dense) -> int:
    """The cells in a channel, given the arguments that have a value for each channel."""
    (leader, first), *others = columns.items()
    if first.shape[1] != 1 or not len(first) or X.shape[1] % len(first):
        raise DMLError(
            f"'{leader}' of {builtin} must be a column with a value for each channel, so its length must divide the "
            f"{X.shape[1]} columns of X, but it is {shape_text(first.shape)}"
        )
    for name, column in others:
        check_is(column, first.shape, f"'{name}' of {builtin}", f"the shape of '{leader}'")
    return X.shape[1] // len(first)


def _as_image(column: Dense, cells: int) -> Dense:
    return column.repeat(cells)[None]


def _by_channel(row: Dense, channels: int) -> Dense:
    return row.reshape(channels, -1).sum(axis=1, keepdims=True)


@native("bias_add")
def bias_add(X: AnyMatrix, bias: Dense) -> AnyMatrix:
    """Add to each channel of each image its value in the column `bias`."""
    return cellwise(np.add, X, _as_image(bias, _channel_cells("bias_add", X, bias=bias)))


@native("bias_multiply")
def bias_multiply(X: AnyMatrix, bias: Dense) -> AnyMatrix:
    """Multiply each channel of each image by its value in the column `bias`."""
    return cellwise(np.multiply, X, _as_image(bias, _channel_cells("bias_multiply", X, bias=bias)))


@native("batch_norm2d")
def batch_norm2d(
    X: Dense, gamma: Dense, beta: Dense, ema_mean: Dense, ema_var: Dense, mode: str, epsilon: float, mu: float
) -> tuple[Dense, Dense, Dense, Dense, Dense]:
    """Standardise each channel, multiply it by `gamma` and add `beta`.

    Mode "train" uses the batch's mean and variance, and moves the running `ema_mean` and `ema_var` towards them by
    1 - mu. Mode "test" uses the running ones. The results are the images, the running mean and variance, and the mean
    and 1 / sqrt(variance + epsilon) that were used.
    """
    cells = _channel_cells("batch_norm2d", X, gamma=gamma, beta=beta, ema_mean=ema_mean, ema_var=ema_var)
    if mode.lower() not in ("train", "test"):
        raise DMLError(f"'mode' of batch_norm2d must be \"train\" or \"test\", but it is '{mode}'")
    training, count = mode.lower() == "train", len(X) * cells
    mean = _by_channel(fold(X, np.add, 0), len(gamma)) / count if training else ema_mean
    result, variance = X - _as_image(mean, cells), ema_var
    if training:
        variance = _by_channel(np.einsum("ij,ij->j", result, result), len(gamma)) / count
        ema_mean, ema_var = mu * ema_mean + (1 - mu) * mean, mu * ema_var + (1 - mu) * variance
    inverse_sd = 1 / np.sqrt(variance + epsilon)
    result *= _as_image(gamma * inverse_sd, cells)
    result += _as_image(beta, cells)
    return result, ema_mean, ema_var, mean, inverse_sd


@native("batch_norm2d_backward")
def batch_norm2d_backward(
    X: Dense, dout: Dense, gamma: Dense, epsilon: float, mean: Dense, inverse_sd: Dense
) -> tuple[Dense, Dense, Dense]:
    """The gradients for X, gamma and beta of `batch_norm2d` in training, given its last two results."""
    cells = _channel_cells("batch_norm2d_backward", X, gamma=gamma, mean=mean, inverse_sd=inverse_sd)
    check_is(dout, X.shape, "'dout' of batch_norm2d_backward", "the shape of X")
    count, result = len(X) * cells, X - _as_image(mean, cells)
    dbeta = _by_channel(fold(dout, np.add, 0), len(gamma))
    dgamma = _by_channel(np.einsum("ij,ij->j", dout, result), len(gamma)) * inverse_sd
    result *= _as_image(-dgamma * inverse_sd / count, cells)
    result += dout
    result -= _as_image(dbeta / count, cells)
    result *= _as_image(gamma * inverse_sd, cells)
    return result, dgamma, dbeta
