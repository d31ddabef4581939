"""Encoding frames as matrices and tokens, and decoding them."""

from __future__ import annotations

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.registry import native
from dmlite.runtime.calls import Scope
from dmlite.runtime.frames import Frame
from dmlite.runtime.matrices import check_dense
from dmlite.runtime.parfor.driver import on_driver
from dmlite.runtime.values import Dense, Matrix


# Neither this nor transformapply is pure, because a spec's udf may be any function.
@native("transformencode", pure=False)
def transform_encode(scope: Scope, target: Frame, spec: str, embedding: Dense | None = None) -> tuple[Matrix, Frame]:
    """The frame as a matrix, encoded as the JSON `spec` says, and a meta frame of the codes that were learnt."""
    from dmlite.natives.encoding.transform import encode

    return encode(target, spec, scope, embedding)


@native("transformapply", pure=False)
def transform_apply(scope: Scope, target: Frame, spec: str, meta: Frame, embedding: Dense | None = None) -> Matrix:
    """The frame as a matrix, with the codes that transformencode learnt from another frame."""
    from dmlite.natives.encoding.transform import apply

    return apply(target, spec, meta, scope, embedding)


@native("transformdecode")
def transform_decode(target: Matrix, spec: str, meta: Frame) -> Frame:
    """The frame that an encoded matrix stands for. A bin becomes its middle."""
    from dmlite.natives.encoding.transform import decode

    return decode(target, spec, meta)


@native("transformcolmap")
def transform_column_map(target: Frame, spec: str) -> Dense:
    """From a meta frame, a row for each original column: its number, and its first and last encoded columns."""
    from dmlite.natives.encoding.transform import loaded

    widths = np.array([treatment.width for treatment in loaded(spec, target)], np.float64)
    return np.column_stack([np.arange(1, len(widths) + 1), widths.cumsum() - widths + 1, widths.cumsum()])


@native("getCategoricalMask")
def categorical_mask(meta: Frame, spec: str) -> Dense:
    """A row with 1 for each encoded column that is recoded, hashed or dummy-coded, and 0 for the others."""
    from dmlite.natives.encoding.transform import loaded

    treatments = loaded(spec, meta)
    widths = [treatment.width for treatment in treatments]
    check_dense((1, sum(widths)))
    flags = np.array([treatment.dummy or treatment.coder.is_categorical for treatment in treatments], np.float64)
    return flags.repeat(widths).reshape(1, -1)


@native("transformmeta", pure=False)
def transform_meta(spec: str, transformPath: str, sep: str = ",") -> Frame:
    """The meta frame for a folder of metadata that SystemML's `transform` wrote."""
    from dmlite.natives.encoding.meta_folder import read_meta

    return on_driver(read_meta, spec, transformPath, sep)


@native("tokenize")
def tokenize(target: Frame, spec: str, max_tokens: int | None = None) -> Frame:
    """The words or n-grams of a column of text, as the JSON `spec` says: at most `max_tokens` for each document."""
    from dmlite.natives.encoding import tokens

    if max_tokens is not None and max_tokens < 1:
        raise DMLError(f"'max_tokens' of tokenize must be at least 1, but it is {max_tokens}")
    return tokens.tokenize(target, spec, max_tokens)
