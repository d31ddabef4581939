"""Cutting a column of documents into tokens, and laying those out as a frame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives.encoding.spec import Spec
from dmlite.natives.lambdas.java import hash_code
from dmlite.natives.lambdas.patterns import pieces
from dmlite.runtime.columns import Cell, Column
from dmlite.runtime.frames import Frame, check_frame

# Where a token starts, from 1, and its text.
Token: TypeAlias = tuple[int, str]
Record: TypeAlias = tuple[Cell, Cell]

_KEYS = ("algo", "algo_params", "out", "out_params", "id_cols", "tokenize_col", "format_wide", "apply_padding")
# For each kind of output, the types of a record's two cells, and the record that pads.
_LAYOUTS: dict[str, tuple[tuple[str, str], Record]] = {
    "position": (("INT64", "STRING"), (-1, "")),
    "count": (("STRING", "INT64"), ("", -1)),
    "hash": (("INT64", "INT64"), (0, 0)),
}


def tokenize(frame: Frame, text: str, limit: int | None) -> Frame:
    spec = Spec.parse(text).allow(_KEYS)
    out, wide, padded = spec["out"].choice(*_LAYOUTS), spec.flag("format_wide"), spec.flag("apply_padding")
    if limit is None and (wide or padded):
        raise DMLError("tokenize needs 'max_tokens' for format_wide and apply_padding")
    if wide and out == "count":
        raise DMLError("format_wide goes with out:position or out:hash, not with out:count")
    ids = [_column(frame, entry) for entry in spec["id_cols"].entries()]
    cut, summarise = _cutter(spec), _summariser(out, spec.get("out_params", {}))
    documents = [summarise(cut(document or "")) for document in _column(frame, spec["tokenize_col"]).texts()]
    if limit is not None and wide:
        check_frame((len(documents), limit))
        return Frame.numbered([*ids, *_wide(documents, out, limit, padded)])

    types, padding = _LAYOUTS[out]
    kept = [list(islice(records, limit)) for records in documents]
    if limit is not None and padded:
        check_frame((len(kept) * limit, len(ids) + 2))
        kept = [records + [padding] * (limit - len(records)) for records in kept]
    rows = np.repeat(np.arange(len(kept)), [*map(len, kept)])
    pair = [Column.of([record[side] for records in kept for record in records], types[side]) for side in (0, 1)]
    return Frame.numbered([*[column.take(rows) for column in ids], *pair])


def _column(frame: Frame, number: Spec) -> Column:
    if number.count() > frame.shape[1]:
        raise DMLError(f"the spec lists column {number.count()}, but the frame has {plural(frame.shape[1], 'column')}")
    return frame.columns[number.count() - 1].cast("STRING")


def _cutter(spec: Spec) -> Callable[[str], Iterator[Token]]:
    options = spec.get("algo_params", {}).allow(("regex", "min_gram", "max_gram", "ngram_type"))
    separator = options.get("regex", r"\s+").text()
    shortest, longest = options.get("min_gram", "1").count(), options.get("max_gram", "2").count()
    within_words = options.get("ngram_type", "document").choice("document", "token") == "token"
    if shortest > longest:
        raise DMLError(f"min_gram is {shortest}, which is more than max_gram, {longest}")

    def words(document: str) -> Iterator[Token]:
        return ((start + 1, word) for start, word in pieces(document, separator) if word)

    def runs(items: Sequence[object]) -> Iterator[slice]:
        for size in range(shortest, min(longest, len(items)) + 1):
            yield from (slice(start, start + size) for start in range(len(items) - size + 1))

    def letter_grams(document: str) -> Iterator[Token]:
        return ((start + run.start, word[run]) for start, word in words(document) for run in runs(word))

    def word_grams(document: str) -> Iterator[Token]:
        tokens = list(words(document))
        for run in runs(tokens):
            gram = [word for _, word in tokens[run]]
            yield tokens[run.start][0], gram[0] if len(gram) == 1 else "\"('" + "', '".join(gram) + "')\""

    return words if spec["algo"].choice("split", "ngram") == "split" else letter_grams if within_words else word_grams


def _summariser(out: str, options: Spec) -> Callable[[Iterator[Token]], Iterator[Record]]:
    in_order = options.allow(("sort_alpha", "num_features")).flag("sort_alpha")
    features = options.get("num_features", str(2**20)).count()

    def counts(tokens: Iterator[Token]) -> Iterator[Record]:
        counted = Counter(word for _, word in tokens).items()
        return iter(sorted(counted) if in_order else counted)

    def hashes(tokens: Iterator[Token]) -> Iterator[Record]:
        return iter(sorted(Counter(hash_code(word) % features + 1 for _, word in tokens).items()))

    return counts if out == "count" else hashes if out == "hash" else iter


def _wide(documents: list[Iterator[Record]], out: str, width: int, padded: bool) -> list[Column]:
    """A row for each document: its first tokens, or the counts of the first hashes."""
    if out == "hash":
        counts = [dict(records) for records in documents]
        return [Column.of([each.get(feature + 1, 0) for each in counts], "INT64") for feature in range(width)]
    table = np.full((width, len(documents)), "" if padded else None, object)
    for row, records in enumerate(documents):
        words = [word for _, word in islice(records, width)]
        table[: len(words), row] = words
    return [Column("STRING", words) for words in table]
