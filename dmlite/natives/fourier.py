"""Discrete Fourier transforms. DML has no complex numbers, so real and imaginary parts are separate matrices."""

from __future__ import annotations

import numpy as np

from dmlite.natives.numerics.checks import check_is
from dmlite.natives.registry import native
from dmlite.runtime.values import Dense


def _transform(builtin: str, method: str, real: Dense, imaginary: Dense | None) -> tuple[Dense, Dense]:
    signal = real
    if imaginary is not None:
        check_is(imaginary, real.shape, f"'imaginary' of {builtin}", "the shape of 'real'")
        signal = real.astype(np.complex128)
        signal.imag = imaginary
    result = getattr(np.fft, method)(signal) if real.size else signal
    # Adding 0 gives each part its own memory, and turns -0 into 0.
    return result.real + 0.0, result.imag + 0.0


@native("fft")
def fft(real: Dense, imaginary: Dense | None = None) -> tuple[Dense, Dense]:
    """The real and imaginary parts of a matrix's two-dimensional Fourier transform."""
    return _transform("fft", "fft2", real, imaginary)


@native("ifft")
def ifft(real: Dense, imaginary: Dense | None = None) -> tuple[Dense, Dense]:
    """The inverse of `fft`."""
    return _transform("ifft", "ifft2", real, imaginary)


@native("fft_linearized")
def fft_of_rows(real: Dense, imaginary: Dense | None = None) -> tuple[Dense, Dense]:
    """The real and imaginary parts of each row's Fourier transform."""
    return _transform("fft_linearized", "fft", real, imaginary)


@native("ifft_linearized")
def ifft_of_rows(real: Dense, imaginary: Dense | None = None) -> tuple[Dense, Dense]:
    """The inverse of `fft_linearized`."""
    return _transform("ifft_linearized", "ifft", real, imaginary)
