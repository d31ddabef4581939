"""Finding disguised missing values: cells whose form is unlike that of most of their column."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from dmlite.errors import DMLError
from dmlite.runtime.columns import Column, number_in
from dmlite.runtime.frames import Frame
from dmlite.runtime.values import describe

# Each step forgets one more thing about a form: lengths, case, decimal points, spaces between words, and signs.
_STEPS = (("", ""), (r"(.)\1+", r"\1"), ("[Aa]+", "a"), (r"9[9.]*", "9"), ("a[a ]*", "a"), ("-9", "9"))


def replace_disguised(frame: Frame, arguments: str) -> Frame:
    """`arguments` is "threshold,replacement". A form is the usual one if its share of rows is above the threshold."""
    number, comma, replacement = arguments.partition(",")
    threshold = number_in(number)
    if not comma or threshold is None or not 0 <= threshold <= 1:
        raise DMLError(f"syntacticalPatternDiscovery takes a share from 0 to 1 and a text, not {describe(arguments)}")
    columns = [_cleaned(column.cast("STRING"), threshold, replacement) for column in frame.columns]
    return Frame(columns, frame.names, frame.shape[0])


def _cleaned(column: Column, threshold: float, replacement: str) -> Column:
    forms = column.map(lambda text: "".join(map(_symbol, text)), "STRING")
    for pattern, shorter in _STEPS:
        forms = forms.map(partial(re.compile(pattern).sub, shorter), "STRING")
        codes, _ = forms.factorize()
        counts = np.bincount(codes[codes >= 0], minlength=1)
        if len(column) and counts.max() / len(column) > threshold:
            return Column("STRING", np.where(codes == counts.argmax(), column.values, np.array(replacement, object)))
    return column


def _symbol(character: str) -> str:
    if character.isdecimal():
        return "9"
    if character.islower() or character.isupper():
        return "a" if character.islower() else "A"
    return character if character in " .-" else "?"
