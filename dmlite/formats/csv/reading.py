"""Reading CSV as a matrix or a frame."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmlite.errors import DMLError
from dmlite.formats.csv.layout import MISSING, NUMBER, Layout, find_layout, start_of_part
from dmlite.formats.delimited import Chunk, chunks, count_lines, cut_chunk
from dmlite.formats.options import Options
from dmlite.formats.storage import check_claim, in_part, is_compressed, opened, parts
from dmlite.formats.streaming import matrix_from, stacked, stamp
from dmlite.formats.tables import first_refused, matrix_of, table_of, typed
from dmlite.runtime.arrow import from_arrow
from dmlite.runtime.columns import Column
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame
from dmlite.runtime.matrices import check_shape
from dmlite.runtime.pipeline import fits_memory
from dmlite.runtime.values import Dense, Shape, double_text

_ENDING_BYTES = 4096


class _Parser(NamedTuple):
    """Turns one file's chunks into values. `row` is always the number of the chunk's first row."""

    options: Options
    layout: Layout
    wanted: list[int]

    def table(self, chunk: Chunk, kind: pa.DataType, missing: Sequence[str], decimal: str = ".") -> pa.Table | None:
        options, layout = self.options, self.layout
        # Quotes keep "NA" and "" as text, unless they are on every field, or are all that shows a row to be there.
        in_quotes = options.data_type == "matrix" or layout.quotes_everything or options.naStrings is not None
        in_quotes |= layout.width == 1 and not options.exact
        return chunk.table(
            layout.width,
            kind,
            missing,
            wanted=self.wanted,
            keep_blank=layout.width == 1,
            quoted_missing=in_quotes,
            decimal=decimal,
        )

    def texts(self, chunk: Chunk, row: int, missing: Sequence[str]) -> pa.Table:
        table = self.table(chunk, pa.string(), missing)
        if table is None:
            cause = chunk.ragged(self.layout.width, row)
            hint = "; if lines above the table are not part of it, pass skip="
            raise DMLError(cause + hint * cause.startswith("row 1 "))
        return table

    def numbers(self, chunk: Chunk, row: int) -> Dense:
        options = self.options
        missing = ("", *MISSING, *(options.naStrings or ()))
        table = self.table(chunk, pa.float64(), missing, options.decimal or ".")
        values = self._numbers_from_text(chunk, row, missing) if table is None else matrix_of(table)
        filler = _filler(options)
        if (filler is not None or options.fill is False) and np.isnan(values).any():
            flags = [column.is_null().cast(pa.float64()) for column in self.texts(chunk, row, [""]).columns]
            empty = matrix_of(table_of(flags)) == 1
            if options.fill is False and empty.any():
                place = self._place(chunk, row, *map(int, np.argwhere(empty)[0]))
                raise DMLError(f"{place} is empty, which fill=FALSE forbids")
            if filler is not None:
                values[empty] = filler
        return values

    def _numbers_from_text(self, chunk: Chunk, row: int, missing: Sequence[str]) -> Dense:
        """The slower way, which knows TRUE and FALSE, and can say what is wrong."""
        found, faults = [], []
        for position, array in enumerate(self.texts(chunk, row, missing).columns):
            given = column = from_arrow(array)
            if self.options.decimal == ",":
                column = column.map(lambda text: text.translate({ord(","): ".", ord("."): ","}), "STRING")
            try:
                found.append(column.numbers())
            except DMLError:
                at = first_refused(column, "FP64")
                faults.append((at, position, str(given.cell(at))))
        if faults:
            at, position, text = min(faults)
            place = self._place(chunk, row, at, position)
            raise DMLError(f"{place} holds {text[:60]!r}, which is not a number; {self._cure(text, row + at)}")
        return np.column_stack(found)

    def _place(self, chunk: Chunk, row: int, at: int, position: int) -> str:
        layout, field = self.layout, self.wanted[position]
        record = next(islice((each for each in chunk.records() if layout.width == 1 or not each.blank), at, None))
        name = f" ({layout.names[field]})" if layout.header else ""
        return f"row {row + at} (line {record.line}), column {field + 1}{name}"

    def _cure(self, text: str, row: int) -> str:
        if self.options.decimal == ",":
            return 'with decimal="," a number has no point, and no separator of thousands'
        if re.fullmatch(r"[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?", text):
            return 'pass decimal="," if that is a decimal comma, or save the file without separators of thousands'
        if self.layout.width == 1 and (other := re.search(r"[,;\t| ]", text)) and re.match(NUMBER, text):
            return f'pass sep="{other[0]}" if that is the separator'.replace("\t", "\\t")
        if row == 1 and self.layout.header is None:
            return 'pass header=TRUE if that row holds names, skip= to ignore lines, or data_type="frame" to read text'
        return 'list it in naStrings= if it marks a missing value, or pass data_type="frame" to read text'


def _filler(options: Options) -> float | None:
    """What an empty field stands for, if not a missing value. A count of non-zeros shows that zeros were left out."""
    if options.fill is False or "" in (options.naStrings or ()):
        return None
    if options.default is not None:
        return options.default
    return 0.0 if options.fill or options.sparse or (options.nnz is not None and options.author is not None) else None


class _Body:
    """The data rows of all the parts, chunk by chunk."""

    def __init__(self, options: Options) -> None:
        found = parts(options.path)
        self._parts = [part for part in found if os.path.getsize(part)] or found[:1]
        with in_part(options.path, self._parts[0]), opened(self._parts[0], options.encoding) as file:
            layout = find_layout(file, options)
        first = int(layout.labelled)
        wanted = [first + position for position in options.chosen(layout.names[first:])]
        self.parser = _Parser(options, layout, wanted)
        # The rows with nothing in them at the end of what has been read.
        self._bare = 0

    def __iter__(self) -> Iterator[tuple[str, Chunk]]:
        options, layout, _ = self.parser
        for part in self._parts:
            with in_part(options.path, part), opened(part, options.encoding) as file:
                start = (layout.offset, layout.line) if part == self._parts[0] else start_of_part(file, layout)
                for chunk in chunks(file, layout.sep, *start):
                    self._count_bare(chunk)
                    yield part, chunk

    def _count_bare(self, chunk: Chunk) -> None:
        options, layout, _ = self.parser
        bare = chunk.sep.encode() + b"\r\n"
        # Stripping copies, so of a table it takes only the end if that will do.
        ending = chunk.data[-_ENDING_BYTES:]
        data = ending if layout.width > 1 and ending.strip(bare) else chunk.data
        filled = data.rstrip(bare)
        tail = data[len(filled) :].splitlines()[bool(filled) :]
        settled = options.rows is not None or _filler(options) is not None or "" in (options.naStrings or ())
        if layout.width == 1 and filled and not settled:
            line = chunk.line - 1 if self._bare else None
            if filled[0] in b"\r\n" or any(pair in filled for pair in (b"\n\n", b"\n\r", b"\r\r")):
                last = chunk.line + count_lines(filled)
                line = next((each.line for each in chunk.records() if each.blank and each.line < last), line)
            if line is not None:
                raise DMLError(
                    f"line {line} is blank, which in a file of one column may be a missing value or nothing; "
                    'pass naStrings=[""] if it is a missing value, or delete the line'
                )
        self._bare = (0 if filled else self._bare) + sum(layout.width == 1 or bool(line) for line in tail)

    @property
    def firm_width(self) -> int:
        """The wanted columns that are more than a separator at the end of each line."""
        _, layout, wanted = self.parser
        return max(1, sum(field < layout.width - layout.spare for field in wanted))

    def shape(self, rows: int, used_width: int) -> Shape:
        """The shape without the empty rows and columns at the edge, unless those are stated to belong."""
        options, layout, wanted = self.parser
        height = options.rows if options.rows is not None and rows - self._bare <= options.rows <= rows else None
        width = options.cols if options.cols is not None and used_width <= options.cols <= len(wanted) else None
        shape = rows - self._bare if height is None else height, used_width if width is None else width
        if not shape[0] and options.rows is None and not (options.header and layout.header):
            raise DMLError("it has a header and no rows of data" if layout.header else "it has no rows of data")
        if options.columns is None:
            unstated = options.header is None and options.rows == shape[0] - 1
            options.check_shape(shape, "; pass header=TRUE if the first row holds names" * unstated)
        return shape


def _has_no_columns(options: Options) -> bool:
    if options.cols != 0:
        return False
    check_shape((options.rows or 0, 0))
    with opened(parts(options.path)[0]) as file:
        return not file.read(1 << 16).strip()


def read_matrix(options: Options) -> AnyMatrix:
    if _has_no_columns(options):
        return np.empty((options.rows or 0, 0))
    taken, body = stamp(options.path), _Body(options)
    pieces: list[Dense] | None = []
    sections, starts = [], []
    rows, width = 0, body.firm_width
    for part, chunk in body:
        with in_part(options.path, part):
            piece = body.parser.numbers(chunk, rows + 1)
        width += int(np.flatnonzero(~np.isnan(piece[:, width:]).all(axis=0)).max(initial=-1)) + 1
        sections.append((os.path.abspath(part), chunk._replace(data=b"")))
        starts.append(rows)
        rows += len(piece)
        if pieces is not None:
            pieces.append(piece)
            if not fits_memory((rows, piece.shape[1])):
                _check_seekable(options)
                pieces = None
    shape = body.shape(rows, width)
    if pieces is None:
        return matrix_from(options, taken, partial(_section, body.parser, sections, shape[1]), starts, shape)
    # Each piece is let go as it is copied, so that the matrix is not in memory twice.
    pieces.reverse()
    return stacked((pieces.pop() for _ in range(len(pieces))), shape)


def _check_seekable(options: Options) -> None:
    if options.encoding is not None or any(map(is_compressed, parts(options.path))):
        raise DMLError(
            "the matrix is too large for the memory budget (see --memory), "
            "and only a file that is uncompressed and in UTF-8 can be read in pieces"
        )


def _section(parser: _Parser, sections: list[tuple[str, Chunk]], width: int, number: int) -> Iterator[Dense]:
    part, place = sections[number]
    with open(part, "rb") as file:
        file.seek(place.offset)
        chunk = cut_chunk(file.read(place.size), parser.layout.sep, place.offset, place.line, True)
    piece = parser.numbers(chunk, 1)[:, :width]
    del chunk
    yield piece


def read_frame(options: Options) -> Frame:
    if _has_no_columns(options):
        return Frame([], rows=options.rows or 0)
    body = _Body(options)
    parser = body.parser
    stated = ("", *(options.naStrings or ()))
    guessing = options.naStrings is None and not options.exact
    held, tables = [], []
    rows = size = 0
    for part, chunk in body:
        check_claim(size := size + 3 * len(chunk.data), "a frame of so much text")
        with in_part(options.path, part):
            tables.append(parser.texts(chunk, rows + 1, (*stated, *MISSING) if guessing else stated))
        held.append(chunk)
        rows += len(tables[-1])
    names = [parser.layout.names[field] for field in parser.wanted]
    if not rows:
        frame = Frame([Column.of([], "STRING") for _ in names], names)
    else:
        table = pa.concat_tables(tables)
        if guessing and not parser.layout.quotes_text and any(column.null_count for column in table.columns):
            table = _with_own_spellings(parser, held, table)
        frame = Frame([from_arrow(_with_points(array, options)) for array in table.columns], names)
    columns, width = frame.columns, len(names)
    while width > body.firm_width and columns[width - 1].missing().all():
        width -= 1
    shape = body.shape(rows, width)
    frame = frame.slice(slice(shape[0]), slice(shape[1]))
    if parser.layout.header is None and options.columns is None:
        frame = Frame(frame.columns)
    if _filler(options) or options.sparse:
        filler = Column.of([double_text(options.default or 0.0)])
        frame = frame.with_columns([column.copy().put(column.missing(), filler) for column in frame.columns])
    if options.schema is None:
        return frame
    first = int(parser.layout.labelled)
    types = options.column_types(shape[1] if options.columns is None else parser.layout.width - first)
    return typed(frame, [types[field - first] for field in parser.wanted[: shape[1]]])


def _with_own_spellings(parser: _Parser, held: list[Chunk], generous: pa.Table) -> pa.Table:
    """NA may be Namibia, so a word is missing only in a file that also has it in a column of numbers."""

    def parsed(missing: Sequence[str]) -> pa.Table:
        return pa.concat_tables([parser.texts(chunk, 1, missing) for chunk in held])

    plain = parsed([""])
    spellings: set[str | None] = set()
    for strict, lenient in zip(plain.columns, generous.columns, strict=True):
        if len(strict) > lenient.null_count > strict.null_count and _all_numbers(lenient):
            spellings.update(strict.filter(lenient.is_null()).unique().to_pylist())
    return parsed(["", *filter(None, spellings)]) if spellings else plain


def _all_numbers(array: pa.ChunkedArray) -> bool:
    import pyarrow.compute as pc

    return pc.all(pc.match_substring_regex(array, f"^(?i:{NUMBER})$")).as_py()


def _with_points(array: pa.ChunkedArray, options: Options) -> pa.ChunkedArray:
    """A column of numbers with decimal commas, respelled so that `as.matrix` can read it."""
    if options.decimal != "," or not _all_numbers(array):
        return array
    import pyarrow.compute as pc

    points = array.filter(pc.match_substring(array, "."))
    if len(points):
        raise DMLError(f'it holds {points[0].as_py()!r}, but with decimal="," a number has no point')
    return pc.replace_substring(array, ",", ".")
