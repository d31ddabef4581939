"""The ways to turn one column into numbers.

A coder either learns from a column or loads what it learnt from the cells of a meta frame, and can then encode.
"""

from __future__ import annotations

import math
import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.lambdas.java import hash_code
from dmlite.runtime.columns import FLOAT_TYPES, Column, number_in
from dmlite.runtime.limits import MAX_SIDE
from dmlite.runtime.scalars import NUDGE
from dmlite.runtime.values import Dense, describe, double_text

# Between the two halves of a meta cell.
MARK = "·"
MAX_BINS = 1_000_000
_WORD = re.compile(r"[^\W\d_]+")


class Source:
    """A column with the views of it that learning and encoding share."""

    def __init__(self, column: Column) -> None:
        self.column = column
        # Not cached_property: in Python 3.11 all instances share its lock, so columns would wait for each other.
        self._numbers: Dense | None = None
        self._categories: tuple[Dense, Column] | None = None

    @property
    def numbers(self) -> Dense:
        if self._numbers is None:
            self._numbers = self.column.numbers()
        return self._numbers

    @property
    def categories(self) -> tuple[Dense, Column]:
        """As `Column.factorize`, with empty text counted as missing."""
        if self._categories is None:
            places, distinct = self.column.factorize()
            if distinct.is_text and (empty := distinct.values == "").any():
                renumbered, distinct = distinct.without(empty).factorize()
                places = np.append(renumbered, -1)[places]
            self._categories = places, distinct
        return self._categories

    def per_row(self, per_category: Dense | list[float]) -> Dense:
        return np.append(per_category, math.nan)[self.categories[0]]


class Block(NamedTuple):
    """The cells of a run of output columns. Without `rows`, there is one cell in each row."""

    width: int
    values: Dense
    offsets: Dense | int = 0
    rows: Dense | None = None


class Coder:
    """Passes numbers through. Its subclasses give codes from 1 to `size`, or NaN."""

    size = 0
    is_categorical = False

    def learn(self, source: Source) -> None:
        pass

    def cells(self) -> list[str]:
        return []

    def load(self, cells: list[str]) -> None:
        pass

    def encode(self, source: Source) -> Dense:
        try:
            return source.numbers
        except DMLError as error:
            raise DMLError(f"{error.cause}; list the column under recode or dummycode in the spec") from None

    def decode(self, codes: Dense) -> Column:
        return Column("FP64", codes.copy())

    def places(self, codes: Dense) -> Dense:
        """Codes as positions from 0, with -1 for any that is out of range."""
        codes = codes + NUDGE
        return np.where((codes >= 1) & (codes < self.size + 1), codes, 0).astype(np.intp) - 1


class Recode(Coder):
    """Numbers the categories in order of first appearance."""

    is_categorical = True

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self._teacher: Source | None = None

    def learn(self, source: Source) -> None:
        self._number(tokens_of(source.categories[1]))
        self._teacher = source

    def _number(self, tokens: list[str]) -> None:
        self.codes = dict(zip(tokens, range(1, len(tokens) + 1), strict=True))
        self.size = len(tokens)

    def add(self, token: str) -> None:
        self.size += 1
        self.codes[token] = self.size

    def cells(self) -> list[str]:
        return [f"{token}{MARK}{code}" for token, code in self.codes.items()]

    def load(self, cells: list[str]) -> None:
        for cell in cells:
            token, mark, code = cell.rpartition(MARK)
            if not (mark and code.isdecimal() and len(code) <= 10 and 1 <= int(code) <= MAX_SIDE):
                raise _mismatch(cell, f"token{MARK}code")
            self.codes[token] = int(code)
        self.size = max(self.codes.values(), default=0)

    def encode(self, source: Source) -> Dense:
        distinct = source.categories[1]
        if source is self._teacher:
            return source.per_row(np.arange(1.0, len(distinct) + 1))
        codes = [self.codes.get(token, math.nan) for token in tokens_of(distinct)]
        if not distinct.is_text and math.nan in codes:
            # A number is the same category however it was spelt: 3, 3.0 or 3.00.
            by_value: dict[object, float] = {number_in(token): code for token, code in reversed(self.codes.items())}
            codes = [by_value.get(cell, code) for cell, code in zip(distinct.cells(), codes, strict=True)]
        return source.per_row(codes)

    def decode(self, codes: Dense) -> Column:
        tokens = {code - 1: token for token, code in self.codes.items()}
        return Column("INT64", self.places(codes)).map(tokens.get, "STRING")


class BagOfWords(Recode):
    """Counts each word, a word being a run of letters in lower case."""

    is_categorical = False

    def learn(self, source: Source) -> None:
        self._number(list(dict.fromkeys(word for words in self._documents(source) for word in words)))

    def counts(self, source: Source) -> Block:
        known = [[self.codes[word] - 1 for word in words if word in self.codes] for words in self._documents(source)]
        rows = np.repeat(np.arange(len(known)), [*map(len, known)])
        offsets = np.array([offset for offsets in known for offset in offsets], np.intp)
        return Block(self.size, np.ones(len(rows)), offsets, rows)

    @staticmethod
    def _documents(source: Source) -> list[list[str]]:
        return [_WORD.findall(text.lower()) if text else [] for text in source.column.texts()]


class Hash(Coder):
    is_categorical = True

    def __init__(self, size: int) -> None:
        self.size = size

    def cells(self) -> list[str]:
        return [str(self.size)]

    def encode(self, source: Source) -> Dense:
        # Whole numbers hash alike in every type of column.
        cells = [int(cell) if type(cell) is float and cell % 1 == 0 else cell for cell in source.categories[1].cells()]
        return source.per_row([abs(hash_code(cell)) % self.size + 1 for cell in cells])


class Bins(Coder):
    """Each bin takes the values above its lower edge, up to and including its upper one."""

    def __init__(self, count: int, equal_width: bool) -> None:
        self.size = count
        self._equal_width = equal_width
        self._edges = np.empty(0)

    def learn(self, source: Source) -> None:
        values = source.numbers[np.isfinite(source.numbers)]
        if not len(values):
            raise DMLError("there are no finite numbers to make bins from")
        steps = np.arange(self.size + 1)
        if not self._equal_width:
            self._edges = np.sort(values)[np.maximum(-(-len(values) * steps // self.size) - 1, 0)]
            return
        low, high = values.min(), values.max()
        if not math.isfinite((high - low) * self.size):
            raise DMLError("the values are too far apart for bins of equal width; use equi-height")
        self.size = self.size if low < high else 1
        self._edges = np.append(low + steps[: self.size] * (high - low) / self.size, high)

    def cells(self) -> list[str]:
        return [MARK.join(pair) for pair in pairwise(map(double_text, self._edges.tolist()))]

    def load(self, cells: list[str]) -> None:
        if not cells:
            raise DMLError("the meta frame has no bins; was it made with the same spec?")
        edges: list[float] = []
        for cell in cells:
            low, _, high = (number_in(part) for part in cell.partition(MARK))
            if low is None or high is None or not low <= high or (edges and not math.isclose(low, edges[-1])):
                raise _mismatch(cell, f"low{MARK}high, starting where the bin before it ends")
            edges += [high] if edges else [low, high]
        self._edges, self.size = np.array(edges, np.float64), len(cells)

    def encode(self, source: Source) -> Dense:
        values, low, high = source.numbers, self._edges[0], self._edges[-1]
        if self._equal_width and low < high:
            return np.ceil((values - low) / (high - low) * self.size).clip(1, self.size)
        return np.where(np.isnan(values), math.nan, np.searchsorted(self._edges[1:-1], values) + 1)

    def decode(self, codes: Dense) -> Column:
        middles = self._edges[:-1] + np.diff(self._edges) / 2
        return Column("FP64", np.append(middles, math.nan)[self.places(codes)])


def tokens_of(distinct: Column) -> list[str]:
    """Categories as text. Whole numbers lose their '.0', so that they match the same column read from a file."""
    if distinct.type in FLOAT_TYPES:
        with suppress(DMLError):
            distinct = distinct.cast("INT64")
    return distinct.cast("STRING").values.tolist()


def _mismatch(cell: str, form: str) -> DMLError:
    return DMLError(f"the meta frame has {describe(cell)} in place of {form}; was it made with the same spec?")
