"""Builtins that concern SystemDS's own machinery: those that need do nothing here, and those that cannot work."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.registry import native
from dmlite.runtime.cellwise import broadcast_shape, cellwise
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.values import Dense, Kind, Value


def _same_kind(kinds: Sequence[Kind]) -> Kind:
    return kinds[0]


@native("compress", "decompress", "local", kind=_same_kind)
def unchanged(X: Value) -> Value:
    """X itself. SystemDS uses these to change how or where a value is stored."""
    return X


@native("quantize_compress")
def quantize(X: AnyMatrix, scale: Dense | float) -> AnyMatrix:
    """floor(X * scale), for one scale or a column with one for each row."""
    if isinstance(scale, np.ndarray):
        broadcast_shape(X.shape, scale.shape, "quantize_compress")
    return cellwise(np.floor, cellwise(np.multiply, X, scale))


def _refuse(reason: str, *names: str) -> None:
    def refused(*arguments: Value, **named: Value) -> Value:
        raise DMLError(f"{names[0]} is not supported: {reason}")

    refused.__doc__ = f"Not supported: {reason}."
    native(*names, unsupported=reason, pure=False)(refused)


_refuse("it needs SystemDS's federated workers; read the data from a file instead", "federated")
_refuse("it needs a Java database driver; export the table as CSV or Parquet and read that", "sql")
_refuse("dmlite has matrices but no tensors; keep the further dimensions in the columns", "tensor")
_refuse("it shows a trace of SystemDS's own instructions, which dmlite does not have", "lineage")
_refuse("it works on SystemDS's lineage traces, which dmlite does not have; write the gradient out", "autoDiff")
_refuse("it does not work in SystemDS either; use fft_linearized on a matrix with a window in each row", "stft")
_refuse("it does not work in SystemDS either; use min and max", "range")
_refuse("it does not work in SystemDS either; table(a, b) counts the pairs of classes", "rowClassMeet", "rcm")
