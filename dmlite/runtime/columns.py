"""One column of a frame, and the conversions between the types of column.

A cell is a Python scalar, or None where it is missing. Work on text is done once for each distinct value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from dmlite.errors import DMLError, suggestion
from dmlite.runtime.scalars import INTEGER_LIMIT, INTEGER_TEXT
from dmlite.runtime.values import Dense, Scalar, describe, double_text

Cell: TypeAlias = Scalar | None

# From the narrowest to the widest.
DTYPES: dict[str, Any] = {
    "BOOLEAN": np.bool_,
    "INT32": np.int32,
    "INT64": np.int64,
    "FP32": np.float32,
    "FP64": np.float64,
    "CHARACTER": object,
    "STRING": object,
}
TEXT_TYPES = ("STRING", "CHARACTER")
FLOAT_TYPES = ("FP64", "FP32")
_SCALAR_TYPES = {bool: "BOOLEAN", int: "INT64", float: "FP64", str: "STRING"}
_ALIASES = {"INT": "INT64", "INTEGER": "INT64", "LONG": "INT64", "DOUBLE": "FP64", "FLOAT": "FP32", "BOOL": "BOOLEAN"}
_TRUTH = {"true": True, "false": False, "t": True, "f": False}


def type_named(name: str) -> str:
    """The column type that a schema means by this word."""
    # SystemDS marks the type of a column that has gaps.
    word = name.strip().removesuffix("·n").upper()
    if (word := _ALIASES.get(word, word)) not in DTYPES:
        hint = suggestion(word, DTYPES) or f"; the types are {', '.join(DTYPES)}"
        raise DMLError(f"'{name}' is not a type of column{hint}")
    return word


def common_type(types: Iterable[str]) -> str:
    """The narrowest type that suits values of all these types."""
    found = set(types)
    if len(found) == 1:
        return found.pop()
    if not found or not found.isdisjoint(TEXT_TYPES):
        return "STRING"
    widest = max(found, key=list(DTYPES).index)
    return "FP64" if widest == "FP32" else widest


def cell_text(cell: Scalar) -> str:
    """A value as a STRING column holds it."""
    return double_text(cell) if type(cell) is float else str(cell).lower() if type(cell) is bool else str(cell)


def parse(text: str) -> int | float | bool:
    """The number or truth value that the text spells. Blank text is NaN."""
    word = text.strip()
    if INTEGER_TEXT.fullmatch(word) and -INTEGER_LIMIT <= int(word) < INTEGER_LIMIT:
        return int(word)
    if word.isascii() and "_" not in word:
        with suppress(ValueError):
            return float(word or "nan")
    if word.lower() not in _TRUTH:
        raise DMLError(f"{describe(text)} is not a number")
    return _TRUTH[word.lower()]


def number_in(text: str) -> int | float | bool | None:
    """As `parse`, with None for other text."""
    try:
        return parse(text)
    except DMLError:
        return None


class Column:
    """Values of one type. A missing one is None in text, NaN in floats, and otherwise a zero flagged in `mask`."""

    def __init__(self, type: str, values: Dense, mask: Dense | None = None) -> None:
        self.type = type
        self.values = values
        self.mask = mask

    @staticmethod
    def of(cells: Sequence[Cell], as_type: str | None = None) -> Column:
        """A column of this type, or else of the one that suits the cells."""
        found = [_SCALAR_TYPES[each] for each in set(map(type, cells)) if each is not type(None)]
        natural = common_type(found or ["BOOLEAN" if as_type else "STRING"])
        if as_type in TEXT_TYPES or natural == "STRING":
            texts = [cell if cell is None or type(cell) is str else cell_text(cell) for cell in cells]
            column = Column("STRING", np.array(texts, dtype=object))
        elif natural == "FP64" or None not in cells:
            column = Column(natural, np.array(cells, dtype=DTYPES[natural]))
        else:
            values = np.array([cell or 0 for cell in cells], dtype=DTYPES[natural])
            column = Column(natural, values, np.array([cell is None for cell in cells]))
        return column.cast(as_type or natural)

    @staticmethod
    def joined(columns: Sequence[Column]) -> Column:
        """The columns end to end, in the type that suits them all."""
        filled = [column for column in columns if len(column)] or columns[:1]
        target = common_type(column.type for column in filled)
        first, *rest = [column.cast(target) for column in filled]
        return first.followed_by(rest)

    def followed_by(self, others: Sequence[Column]) -> Column:
        """The others are of this column's type."""
        parts = [self, *others]
        masked = any(part.mask is not None for part in parts)
        mask = np.concatenate([part.missing() for part in parts]) if masked else None
        return Column(self.type, np.concatenate([part.values for part in parts]), mask)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_text(self) -> bool:
        return self.type in TEXT_TYPES

    def cell(self, row: int) -> Cell:
        if self.mask is not None and self.mask[row]:
            return None
        return self.values.item(row)

    def cells(self) -> list[Cell]:
        """Every cell. NaN stays NaN."""
        return (self.values if self.mask is None else np.where(self.mask, np.array(None), self.values)).tolist()

    def missing(self) -> Dense:
        if self.is_text:
            return np.equal(self.values, np.array(None))
        if self.type in FLOAT_TYPES:
            return np.isnan(self.values)
        return np.zeros(len(self), bool) if self.mask is None else self.mask

    def take(self, rows: slice | Dense) -> Column:
        """These rows. A slice shares their storage."""
        return Column(self.type, self.values[rows], None if self.mask is None else self.mask[rows])

    def copy(self) -> Column:
        return Column(self.type, self.values.copy(), None if self.mask is None else self.mask.copy())

    def without(self, rows: Dense) -> Column:
        """The column with the flagged rows made missing."""
        if not rows.any():
            return self
        values = self.values.copy()
        if self.is_text or self.type in FLOAT_TYPES:
            values[rows] = None
            return Column(self.type, values)
        values[rows] = 0
        return Column(self.type, values, rows | self.missing())

    def put(self, rows: slice | Dense, source: Column) -> Column:
        """Overwrite rows, in place if the type can hold the new values. A source of one row fills them all."""
        fitted = source._exactly_as(self.type)
        if fitted is None:
            wider = common_type((self.type, source.type))
            return self.cast(wider).copy().put(rows, source.cast(wider))
        self.values[rows] = fitted.values
        if fitted.mask is not None and self.mask is None:
            self.mask = np.zeros(len(self), bool)
        if self.mask is not None:
            self.mask[rows] = fitted.missing()
        return self

    def factorize(self) -> tuple[Dense, Column]:
        """The distinct values in order of first appearance, and each row's place among them: -1 if it is missing."""
        if self.is_text:
            cells = self.values.tolist()
            distinct = [cell for cell in dict.fromkeys(cells) if cell is not None]
            places = {None: -1, **dict(zip(distinct, range(len(distinct)), strict=True))}
            codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
            return codes, Column(self.type, np.array(distinct, dtype=object))
        present = ~self.missing()
        values, first, inverse = np.unique(self.values[present], return_index=True, return_inverse=True)
        order = np.argsort(first)
        codes = np.full(len(self), -1, np.intp)
        codes[present] = np.argsort(order)[inverse]
        return codes, Column(self.type, values[order])

    def map(self, function: Callable[[Any], Cell], as_type: str | None = None) -> Column:
        """A pure function of each cell. Missing cells stay missing."""
        codes, distinct = self.factorize()
        return Column.of([*map(function, distinct.cells()), None], as_type).take(codes)

    def numbers(self) -> Dense:
        """The cells as doubles, with NaN for the missing. The result may be the column's own storage."""
        if self.is_text:
            return self.map(lambda text: float(parse(text)), "FP64").values
        values = self.values.astype(np.float64, copy=False)
        return values if self.mask is None else np.where(self.mask, math.nan, values)

    def texts(self) -> list[str | None]:
        """Every cell as text. NaN is 'NaN'."""
        return self.cast("STRING").values.tolist()

    def cast(self, target: str) -> Column:
        """The same values in another type. Only floats may round; any other loss is an error."""
        if target == self.type:
            return self
        if target in TEXT_TYPES:
            return self._as_text(target)
        if target in FLOAT_TYPES:
            return Column(target, self.numbers().astype(DTYPES[target], copy=False))
        if self.is_text:
            numbers = self.numbers()
            rounded = (np.abs(numbers) >= 2**53).any()
            return (self.map(_whole_number, "INT64") if rounded else Column("FP64", numbers)).cast(target)
        missing = self.missing()
        wanted = np.where(missing, 0, self.values)
        with np.errstate(invalid="ignore"):
            values = wanted.astype(DTYPES[target])
        if (lost := values != wanted).any():
            raise DMLError(f"a column of type {target} cannot hold {describe(wanted[lost].item(0))}")
        return Column(target, values, missing if missing.any() else None)

    def _as_text(self, target: str) -> Column:
        if self.is_text:
            values = self.values
        elif self.type == "FP32":
            # The digits that identify the value among 32-bit floats, not among doubles.
            values = np.array([double_text(float(str(value))) for value in self.values], dtype=object)
        else:
            values = Column.of(self.cells(), "STRING").values
        if target == "CHARACTER" and (long := next((text for text in values if text and len(text) > 1), None)):
            raise DMLError(f"a column of type CHARACTER cannot hold {describe(long)}")
        return Column(target, values)

    def _exactly_as(self, target: str) -> Column | None:
        try:
            result = self.cast(target)
        except DMLError:
            return None
        rounded = target == "FP32" and not np.array_equal(result.values, self.numbers(), equal_nan=True)
        return None if rounded else result


def _whole_number(text: str) -> int | None:
    number = parse(text)
    if number != number:
        return None
    if not -INTEGER_LIMIT <= number < INTEGER_LIMIT or number % 1:
        raise DMLError(f"{describe(text)} is not a whole number that fits in 64 bits")
    return int(number)
