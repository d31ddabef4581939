"""Lines of separated fields, cut into chunks of whole rows for pyarrow to parse.

pyarrow neither trims fields nor notices a quote that is never closed, so both are seen to here first.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dmlite.errors import DMLError, plural
from dmlite.formats.storage import BOM, NOT_UTF8
from dmlite.runtime import limits
from dmlite.runtime.values import Dense

CHUNK_BYTES = 1 << 23
MAX_ROW_BYTES = 1 << 28
# As a separator: any run of spaces and tabs.
BLANKS = ""

_QUOTED = re.compile(rb'"[^"]*(?:""[^"]*)*')
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
# pyarrow splits at one byte, so this stands in for a longer separator.
_STAND_IN = b"\x1f"


class Record(NamedTuple):
    """One row, split in Python: for looking at the top of a file, and for finding a fault."""

    line: int
    end: int
    cells: list[str]
    quoted: list[bool]

    @property
    def blank(self) -> bool:
        return self.cells == [""] and not self.quoted[0]


def records(text: str, sep: str, line: int = 1, start: int = 0) -> Iterator[Record]:
    blanks = " \t".replace(sep, "") if sep else " \t"
    split = re.escape(sep) if sep else r"[ \t]+"
    field = re.compile(rf'[{blanks}]*(?:"([^"]*(?:""[^"]*)*)")?([^\r\n]*?)(?:({split})|\r\n?|\n|\Z)')
    while start < len(text) and (found := _LINE.match(text, start)):
        if '"' not in found[1]:
            cells = [cell.strip(blanks) for cell in found[1].split(sep or None)] or [""]
            record = Record(line, found.end(), cells, [False] * len(cells))
            line += 1
        else:
            end, cells, quoted = start, [], []
            while found := field.match(text, end):
                end = found.end()
                cells.append((found[1] or "").replace('""', '"') + found[2].rstrip(blanks))
                quoted.append(found[1] is not None)
                if not found[3]:
                    break
            if not sep and not cells[-1] and not quoted[-1]:
                del cells[-1], quoted[-1]
            record = Record(line, end, cells, quoted)
            line += count_lines(text[start:end].encode())
        start = record.end
        yield record


def count_lines(data: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    return feeds + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


class Chunk(NamedTuple):
    """Whole rows without padding, and where in the file they were."""

    data: bytes
    sep: str
    line: int
    offset: int
    size: int

    def records(self) -> Iterator[Record]:
        try:
            return records(self.data.decode(), self.sep, self.line)
        except UnicodeError:
            raise DMLError(NOT_UTF8) from None

    def table(
        self,
        width: int,
        kind: pa.DataType,
        missing: Sequence[str] = (),
        *,
        wanted: Sequence[int] | None = None,
        keep_blank: bool = False,
        quoted_missing: bool = True,
        decimal: str = ".",
    ) -> pa.Table | None:
        """The wanted columns, all of one type, or None if a row or a value does not fit."""
        names = [str(position) for position in range(width)]
        quotes = b'"' in self.data
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.sep, newlines_in_values=quotes, ignore_empty_lines=not keep_blank
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, kind),
            include_columns=names if wanted is None else [names[position] for position in wanted],
            null_values=list(missing),
            strings_can_be_null=True,
            quoted_strings_can_be_null=quoted_missing,
            decimal_point=decimal,
        )
        whole = len(self.data) + 1
        # No row may be longer than a block, and pyarrow loses the \n of a quoted \r\n that lies across two.
        usual = whole if quotes and b"\r" in self.data else min(whole, max(1 << 20, width << 12))
        for block in sorted({usual, whole}):
            reading = pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=block < whole)
            try:
                return pyarrow.csv.read_csv(pa.BufferReader(_owned(self.data)), reading, parsing, converting)
            except pa.ArrowInvalid:
                continue
        return None

    def ragged(self, width: int, first_row: int) -> str:
        """Why the chunk is no table of text."""
        for row, record in enumerate((each for each in self.records() if width == 1 or not each.blank), first_row):
            if len(record.cells) != width:
                return f"row {row} (line {record.line}) has {plural(len(record.cells), 'field')} instead of {width}"
        return f"the rows from line {self.line} on cannot be split into {plural(width, 'field')}"


def _owned(data: bytes) -> pa.Buffer:
    """pyarrow's threads let go of their input late, which aborts an exiting process if Python owns it."""
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer


def whole_lines(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """The rest of a file that has no quoting, as runs of whole lines, each with the number of its first line."""
    line, rest = 1, b""
    while True:
        more = file.read(max(CHUNK_BYTES, len(rest)))
        data = rest + more
        cut = last_line_end(data, len(data)) if more else len(data)
        if cut:
            yield (data[:cut].removeprefix(BOM) if line == 1 else data[:cut]), line
        if not more:
            return
        line, rest = line + count_lines(data[:cut]), _unfinished(data[cut:], line)


def chunks(file: IO[bytes], sep: str, offset: int, line: int) -> Iterator[Chunk]:
    """The file from a byte on, which is the start of the numbered line."""
    file.seek(offset)
    rest = b""
    while True:
        asked = max(CHUNK_BYTES, len(rest))
        more = file.read(asked)
        data, last = rest + more, len(more) < asked
        chunk = cut_chunk(data if last else data[: last_line_end(data, len(data))], sep, offset, line, last)
        if chunk.size:
            yield chunk
        if last:
            return
        offset, line = offset + chunk.size, line + count_lines(data[: chunk.size])
        rest = _unfinished(data[chunk.size :], line)


def _unfinished(rest: bytes, line: int) -> bytes:
    if len(rest) > MAX_ROW_BYTES:
        raise DMLError(f"the row at line {line} is past the limit of {limits.size_text(MAX_ROW_BYTES)}")
    return rest


def last_line_end(data: bytes, stop: int) -> int:
    # A \r at the very end may be half of a \r\n.
    return max(data.rfind(b"\n", 0, stop), data.rfind(b"\r", 0, min(stop, len(data) - 1))) + 1


def cut_chunk(raw: bytes, sep: str, offset: int, line: int, last: bool) -> Chunk:
    """The whole rows among whole lines. Unless these are the last, a quoted field may run on past them."""
    given = sep.encode() or b" "
    mark = given if len(given) == 1 else _STAND_IN
    ended = raw if raw.endswith((b"\n", b"\r")) else raw + b"\n"
    data = ended if mark == given else ended.replace(given, mark.ljust(len(given)))
    quotes = _quotes(data, mark if sep else b" \t", line)
    if len(quotes) % 2:
        if last:
            raise _unclosed(data, int(quotes[-1]), line)
        cut = len(data)
        while (before := int(np.searchsorted(quotes, cut))) % 2:
            cut = last_line_end(data, int(quotes[before - 1]))
        return cut_chunk(raw[:cut], sep, offset, line, True)
    if mark != given and len(quotes):
        inside = np.searchsorted(quotes, np.arange(len(data))) % 2 == 1
        data = np.where(inside, np.frombuffer(ended, np.uint8), np.frombuffer(data, np.uint8)).tobytes()
    return Chunk(_unpadded(data, quotes, mark if sep else b""), mark.decode(), line, offset, len(raw))


def _among(members: bytes) -> Dense:
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


def _quotes(data: bytes, seps: bytes, line: int) -> Dense:
    """The positions of the quotes that open and close fields, in turn. `data` ends with a line end."""
    if b'"' not in data:
        return np.empty(0, np.intp)
    codes = np.frombuffer(data, np.uint8)
    every = np.flatnonzero(codes == ord('"'))
    borders = _among(seps + b'\r\n"')
    if borders[codes[every[0::2] - 1]].all() and borders[codes[every[1::2] + 1]].all():
        return every
    # Some are padded, or are plain characters, as in 5" nails.
    blanks, ends = b" \t".translate(None, seps), seps + b"\r\n"
    found: list[int] = []
    position = 0
    while (opening := data.find(b'"', position)) >= 0:
        position, before = opening + 1, opening - 1
        while data[before] in blanks:
            before -= 1
        if data[before] in ends and (body := _QUOTED.match(data, opening)):
            if body.end() == len(data):
                return np.array([*found, opening])
            found += opening, body.end()
            position = after = body.end() + 1
            while data[after] in blanks:
                after += 1
            if data[after] not in ends and count_lines(body[0]):
                raise _unclosed(data, opening, line)
    return np.array(found, np.intp)


def _unclosed(data: bytes, opening: int, line: int) -> DMLError:
    return DMLError(f"a quote on line {line + count_lines(data[:opening])} is never closed")


def _unpadded(data: bytes, quotes: Dense, sep: bytes) -> bytes:
    """Drop the blanks around fields. With no `sep`, each run of blanks between fields becomes one space."""
    blanks = [blank for blank in b" \t".translate(None, sep) if blank in data]
    if not blanks:
        return data
    codes: Any = np.frombuffer(data, np.uint8)
    at = np.flatnonzero((codes == blanks[0]) | (codes == blanks[-1]))
    if len(quotes):
        at = at[np.searchsorted(quotes, at) % 2 == 0]
    begins = np.diff(at, prepend=-2) > 1
    firsts = np.flatnonzero(begins)
    lengths = np.diff(firsts, append=len(at))
    borders = _among(sep + b"\r\n")
    dropped = np.repeat(borders[codes[at[firsts] - 1]] | borders[codes[at[firsts] + lengths]], lengths)
    if not sep:
        codes = codes.copy()
        codes[at] = ord(" ")
        dropped |= ~begins
    return np.delete(codes, at[dropped]).tobytes() if dropped.any() or not sep else data
