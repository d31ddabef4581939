"""What a transform spec asks for each column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from dmlite.errors import DMLError, plural, suggestion
from dmlite.natives.encoding.coders import (
    MARK,
    MAX_BINS,
    BagOfWords,
    Bins,
    Block,
    Coder,
    Hash,
    Recode,
    Source,
    tokens_of,
)
from dmlite.natives.encoding.spec import Spec
from dmlite.runtime.columns import Column, number_in
from dmlite.runtime.context import warn
from dmlite.runtime.values import Dense, double_text

_KEYS = ("ids", "recode", "dummycode", "bin", "hash", "K", "impute", "omit", "bag_of_words", "word_embedding", "udf")
# Ends the meta cell that holds a learnt mean or mode.
IMPUTED = f"{MARK}imputed"


class Treatment:
    """One column's way into the matrix: its gaps are filled, it is coded, and the codes are perhaps spread out."""

    def __init__(self) -> None:
        self.coder = Coder()
        self.method = ""
        self.dummy = False
        self.embedded = False
        self.omit = False
        self.impute = ""
        self.filler: str | None = None
        self.function = ""

    @property
    def width(self) -> int:
        return self.coder.size if self.dummy or isinstance(self.coder, BagOfWords) else 1

    def learn(self, source: Source) -> None:
        self.coder.learn(source)
        if self.impute == "global_mean":
            self.filler = _mean(source)
        elif self.impute == "global_mode":
            self.filler = _mode(source if self.coder.is_categorical else Source(Column("FP64", source.numbers)))
        if type(self.coder) is Recode and self.filler and np.isnan(self._filler_code(source)):
            self.coder.add(self.filler)

    def cells(self) -> list[str]:
        learnt = [f"{self.filler}{IMPUTED}"] if self.impute.startswith("global") else []
        return self.coder.cells() + learnt

    def load(self, meta: Column | None) -> None:
        cells = [] if meta is None else [text for text in meta.texts() if text]
        if meta is None and self.method not in ("", "hash"):
            raise DMLError("the meta frame has no such column")
        self.coder.load([cell for cell in cells if not cell.endswith(IMPUTED)])
        if self.impute != "constant":
            self.filler = next((cell.removesuffix(IMPUTED) for cell in cells if cell.endswith(IMPUTED)), None)

    def missing(self, source: Source) -> Dense:
        return source.categories[0] < 0 if isinstance(self.coder, Recode | Hash) else np.isnan(source.numbers)

    def codes(self, source: Source) -> Dense:
        codes = self.coder.encode(source)
        if self.impute and (gaps := self.missing(source)).any():
            return np.where(gaps, self._filler_code(source), codes)
        return codes

    def spread(self, codes: Dense, embedding: Dense | None) -> list[Block]:
        """A missing or unseen category gives zeros."""
        if self.embedded and embedding is not None:
            if len(embedding) < self.coder.size:
                rows = plural(len(embedding), "row")
                raise DMLError(f"there are {self.coder.size} tokens, but 'embedding' has only {rows}")
            places = self.coder.places(codes)
            return [Block(1, np.append(vector, 0.0)[places]) for vector in embedding.T]
        if not self.dummy:
            return [Block(1, codes)]
        places = self.coder.places(codes)
        return [Block(self.width, places >= 0, np.maximum(places, 0).astype(np.int32))] if self.width else []

    def _filler_code(self, source: Source) -> float:
        if self.filler is None:
            raise DMLError(f"the meta frame does not hold the {self.impute}; make it again with transformencode")
        number = None if source.column.is_text else number_in(self.filler)
        return self.coder.encode(Source(Column.of([self.filler if number is None else number])))[0]


def _mean(source: Source) -> str:
    present = source.numbers[~np.isnan(source.numbers)]
    if not len(present):
        raise DMLError("every value is missing, so there is no mean to impute")
    return double_text(float(present.mean()))


def _mode(source: Source) -> str:
    """The first to appear of the most frequent values."""
    places, distinct = source.categories
    if not len(distinct):
        raise DMLError("every value is missing, so there is no mode to impute")
    return tokens_of(distinct)[np.bincount(places[places >= 0]).argmax()]


class Plan:
    """A spec, read against the names of a frame's columns."""

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self._spec = spec = Spec.parse(text).allow(_KEYS)
        self._names = names
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._positions.setdefault(name, []).append(position)
        self._by_number = spec.flag("ids")
        self.listed_names: set[str] = set()
        self.treatments = [Treatment() for _ in names]

        for position, _ in self._listed("recode"):
            self._code(position, "recode", Recode())
        for position, _ in self._listed("word_embedding"):
            self._code(position, "recode", Recode()).embedded = True
        for position, _ in self._listed("bag_of_words"):
            self._code(position, "bag_of_words", BagOfWords())
        for position, _ in self._listed("hash"):
            self._code(position, "hash", Hash(spec["K"].count()))
        for position, entry in self._listed("bin"):
            entry.allow(("id", "name", "method", "numbins"))
            method = entry.get("method", "equi-width").choice("equi-width", "equi-height", "equi-height-approx")
            self._code(position, "bin", Bins(entry["numbins"].count(MAX_BINS), method == "equi-width"))
        for position, _ in self._listed("dummycode"):
            if self.treatments[position].method not in ("bin", "hash"):
                self._code(position, "recode", Recode())
            self.treatments[position].dummy = True
        for position, _ in self._listed("omit"):
            self.treatments[position].omit = True
        for position, entry in self._listed("impute"):
            treatment = self.treatments[position]
            treatment.impute = entry["method"].choice("global_mean", "global_mode", "constant")
            treatment.filler = entry["value"].text() if treatment.impute == "constant" else None
        if "udf" in spec:
            for position, _ in self._columns(spec["udf"]["ids"], by_number=True):
                self.treatments[position].function = spec["udf"]["name"].text()
        for name, each in zip(names, self.treatments, strict=True):
            is_bag = each.method == "bag_of_words"
            if each.embedded + each.dummy + is_bag + bool(each.function) > 1 or (is_bag and each.impute):
                raise DMLError(f"the spec asks for treatments of column '{name}' that do not go together")

    def _code(self, position: int, method: str, coder: Coder) -> Treatment:
        treatment = self.treatments[position]
        if treatment.method not in ("", method):
            raise DMLError(
                f"the spec asks for both {treatment.method} and {method} of column '{self._names[position]}'"
            )
        treatment.method, treatment.coder = method, coder
        return treatment

    def _listed(self, key: str) -> Iterator[tuple[int, Spec]]:
        listed = self._spec.get(key, [])
        return self._columns(listed["attributes"] if listed.is_object else listed, self._by_number)

    def _columns(self, listed: Spec, by_number: bool) -> Iterator[tuple[int, Spec]]:
        """Each entry with the position of the column that it names."""
        for entry in listed.entries():
            column, numbered = entry, by_number
            if entry.is_object:
                numbered = "id" in entry if ("id" in entry) != ("name" in entry) else by_number
                column = entry["id" if numbered else "name"]
            position = column.count() - 1 if numbered else self._named(column.text())
            if position < len(self._names):
                yield position, entry
            else:
                # Scripts written for SystemDS use one spec for frames of several widths.
                warn(f"the spec lists column {position + 1}, but there is no such column, so that is ignored")

    def _named(self, name: str) -> int:
        positions = self._positions.get(name, [])
        if len(positions) > 1:
            raise DMLError(f"the spec lists '{name}', but {len(positions)} columns have that name; use ids:true")
        if not positions:
            hint = "; add ids:true to list columns by number" if name.isdecimal() else suggestion(name, self._names)
            hint = hint or f"; the columns are {', '.join(self._names[:20])}"
            raise DMLError(f"the spec lists '{name}', but no column has that name{hint}")
        self.listed_names.add(name)
        return positions[0]
