"""Numbers and fields as lines of text, a whole array at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlite.runtime.arrow import array_of, to_arrow
from dmlite.runtime.columns import FLOAT_TYPES, Column
from dmlite.runtime.values import Dense

# From pyarrow's shortest digits to the spelling of `print`, for numbers that have an exponent there.
_RESPELLINGS = (
    *[(rf"^(-?)0\.0{{{zeros}}}([1-9])(\d*)$", rf"\1\2.\3E-{zeros + 1}") for zeros in (3, 4, 5)],
    *[(rf"^(-?\d)(\d{{{more}}})(?:\.(\d+))?$", rf"\1.\2\3E{more}") for more in (7, 8, 9)],
    (r"^(-?\d)\.?(\d*)e\+?", r"\1.\2E"),
    ("0+E", "E"),
    (r"\.E", ".0E"),
    ("inf", "Infinity"),
    ("-?nan", "NaN"),
)


def words(*texts: str) -> pa.Array:
    return to_arrow(Column.of(texts, "STRING")).chunk(0)


def word(text: str) -> pa.Scalar:
    return words(text)[0]


def integers(values: Dense) -> pa.Array:
    return array_of(values).cast(pa.string())


def doubles(values: Dense, zero: str = "0.0") -> pa.Array:
    """The shortest digits that read back exactly."""
    texts = array_of(values).cast(pa.string())
    sizes = np.abs(values)
    plain = ((sizes >= 1e-3) & (sizes < 1e7)) | (sizes == 0)
    zeros = (sizes == 0) & ~np.signbit(values)
    if (whole := plain & (np.floor(values) == values) & ~zeros).any():
        texts = joined([texts, words("", ".0").take(array_of(whole.view(np.int8)))], "")
    if zero != "0" and zeros.any():
        texts = pc.if_else(array_of(zeros), word(zero), texts)
    if not plain.all():
        others = texts.filter(mask := array_of(~plain))
        for pattern, spelling in _RESPELLINGS:
            others = pc.replace_substring_regex(others, pattern, spelling)
        texts = pc.replace_with_mask(texts, mask, others)
    return texts


def fields(column: Column, risky: str) -> pa.Array:
    """A column's cells, with null for the missing. Text that matches the pattern `risky` is quoted."""
    if column.type in FLOAT_TYPES:
        # Through text, a 32-bit 0.1 stays 0.1.
        values = column.values if column.type == "FP64" else column.values.astype(str).astype(np.float64)
        return doubles(values)
    texts = to_arrow(column).cast(pa.string()).combine_chunks()
    if column.is_text and pc.any(needs := pc.match_substring_regex(texts, risky)).as_py():
        quoted = joined([word('"'), pc.replace_substring(texts, '"', '""'), word('"')], "")
        return pc.if_else(needs, quoted, texts)
    return texts


def any_of(characters: str) -> str:
    """A pattern for one of these characters."""
    return "[" + re.sub(r"(?s).", lambda found: rf"\x{{{ord(found[0]):x}}}", characters) + "]"


def joined(columns: Sequence[Any], sep: str) -> pa.Array:
    """Arrays side by side."""
    return pc.binary_join_element_wise(*columns, word(sep))


def grouped(texts: pa.Array, bounds: Dense, sep: str) -> pa.Array:
    """One text from each run of `texts` between two bounds."""
    return pc.binary_join(pa.ListArray.from_arrays(array_of(bounds.astype(np.int32)), texts), word(sep))


def lines(texts: pa.Array) -> bytes:
    """Each text on a line of its own."""
    if not len(texts):
        return b""
    return grouped(texts, np.array([0, len(texts)]), "\n")[0].as_buffer().to_pybytes() + b"\n"
