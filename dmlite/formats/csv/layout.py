"""How a CSV file is laid out, from what is stated and from its first rows.

Nothing that could be data is skipped on a guess: where the rows allow two readings, the error names the argument.
"""

from __future__ import annotations

import codecs
import re
from collections import Counter
from itertools import islice, takewhile
from typing import IO, NamedTuple

from dmlite.errors import DMLError, plural
from dmlite.formats.delimited import BLANKS, CHUNK_BYTES, MAX_ROW_BYTES, Record, count_lines, last_line_end, records
from dmlite.formats.options import Options
from dmlite.formats.storage import BOM, NOT_UTF8
from dmlite.runtime.frames import default_names

MISSING = ("NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "null", "None")
SEPARATORS = ",;\t|"
NUMBER = r"[-+]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)"
# SystemDS puts two such rows above a transform's meta frame.
META = "#Meta·"

_SAMPLE_ROWS = 100
_TITLE_ROWS = 30
_VALUE = re.compile(f"{NUMBER}|true|false", re.IGNORECASE)
# A letter comes before any digit, and it is no spreadsheet error such as #DIV/0!.
_WORD = re.compile(r"(?!#[A-Z/0]+[!?]$)[\W_]*[^\W\d_]")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")


class Layout(NamedTuple):
    sep: str
    width: int
    # The names in the header row as they stand, if there is one.
    header: list[str] | None
    # A name for each field.
    names: list[str]
    # Where the data begins.
    offset: int
    line: int
    # Whether the first field only labels the rows.
    labelled: bool = False
    # How many of the last fields have no name, and no value in the first rows.
    spare: int = 0
    quotes_everything: bool = False
    quotes_text: bool = False


class _Head(NamedTuple):
    text: str
    mark_size: int

    def after(self, end: int) -> tuple[int, int]:
        """The byte and the line that follow so many characters."""
        before = self.text[:end].encode()
        return self.mark_size + len(before), 1 + count_lines(before)


def _head(file: IO[bytes], lines: int) -> _Head:
    """At least so many whole lines, and if it can be helped no half of a quoted field."""
    data, size = b"", 1 << 16
    while len(data := data + file.read(size - len(data))) == size:
        whole = data[: last_line_end(data, size)]
        enough = count_lines(whole.strip()) >= lines and (whole.count(b'"') % 2 == 0 or size >= CHUNK_BYTES)
        if enough or size >= MAX_ROW_BYTES:
            if not (data := whole):
                raise DMLError("its first line is too long to be a row")
            break
        size *= 2
    try:
        return _Head(codecs.decode(data, "utf-8-sig"), len(BOM) * data.startswith(BOM))
    except UnicodeError:
        raise DMLError(NOT_UTF8) from None


def _sample(text: str, sep: str, start: int) -> list[Record]:
    rows = records(text, sep, 1 + count_lines(text[:start].encode()), start)
    return list(islice((row for row in rows if not row.blank), _SAMPLE_ROWS))


def find_layout(file: IO[bytes], options: Options) -> Layout:
    head = _head(file, 8 + (options.skip or 0))
    text, start, sep = head.text, 0, options.sep
    for ending in islice(re.finditer(r"\r\n?|\n|\Z", text), min(options.skip or 0, len(text))):
        start = ending.end()
    if not options.exact and (hint := re.match(r'"?sep=([^\w\r\n".+-])"?[,;\t]*(\r\n?|\n)', text[start:])):
        start, sep = start + hint.end(), sep or hint[1]
    if sep is None:
        sep = "," if options.exact else _separator(text, start, options)
    elif sep == " " and options.data_type == "matrix" and not options.exact and options.fill is None:
        sep = BLANKS

    rows = _sample(text, sep, start)
    meta = [row for row in rows[:3] if row.cells[0].startswith(META) and not row.quoted[0]]
    rows = [row for row in rows if row not in meta]
    if title := _title_rows(rows, options):
        start, rows = rows[title - 1].end, rows[title:]
    header = None
    if rows and _has_header(rows, options):
        header, start, rows = rows[0], rows[0].end, rows[1:]
    start = max([start, *(row.end for row in meta)])

    width = _usual_width(rows) or (len(header.cells) if header else options.cols or 1)
    given = _names(header, rows, width, options) if header else [""] * width
    quoted_words = []
    if rows and options.data_type == "frame":
        _check_decimals(rows, sep, options)
        quoted_words = [row.quoted[at] for row in rows for at, cell in enumerate(row.cells) if _is_word(cell)]
    return Layout(
        sep,
        width,
        header.cells if header else None,
        [name or default for name, default in zip(given, default_names(width), strict=True)],
        *head.after(start),
        labelled=_is_labelled(given, rows, options),
        spare=_spare(given, rows, options),
        quotes_everything=bool(rows) and not options.ours and all(all(row.quoted) for row in rows),
        quotes_text=bool(header and quoted_words) and all(quoted_words),
    )


def start_of_part(file: IO[bytes], layout: Layout) -> tuple[int, int]:
    """Where the data begins in a later part. Some programs repeat the header in each, and others do not."""
    head = _head(file, 2)
    first = next((row for row in records(head.text, layout.sep) if not row.blank), None)
    if first is None or layout.header is None or sorted(first.cells) != sorted(layout.header):
        return head.after(0)
    if first.cells != layout.header:
        raise DMLError("the columns are in another order than in the first part")
    return head.after(first.end)


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _is_word(cell: str) -> bool:
    return bool(_WORD.match(cell)) and cell not in MISSING and not _is_value(cell)


def _filled(row: Record) -> int:
    return sum(map(bool, row.cells))


def _usual_width(rows: list[Record]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0


def _column(rows: list[Record], position: int, options: Options) -> list[str]:
    """The cells of a column that are not missing."""
    absent = {"", *MISSING, *(options.naStrings or ())}
    return [cell for row in rows if position < len(row.cells) and (cell := row.cells[position]) not in absent]


def _separator(text: str, start: int, options: Options) -> str:
    """The one that splits most rows alike, and of equals the one that leaves most numbers whole."""
    scores = {}
    commas_are_decimal = options.decimal == "," and not re.search(f'"{_DECIMAL_COMMA.pattern}"', text)
    for sep in SEPARATORS.replace(",", "") if commas_are_decimal else SEPARATORS:
        rows = _sample(text, sep, start) if sep in text else []
        if (width := _usual_width(rows[1:] or rows)) > 1:
            alike = sum(len(row.cells) == width for row in rows) / len(rows)
            scores[sep] = alike, sum(map(_is_value, rows[-1].cells)) / len(rows[-1].cells)
    if scores:
        return max(scores, key=scores.__getitem__)
    rows = [row for row in _sample(text, BLANKS, start) if not row.cells[0].startswith("#")]
    body = rows[1:] or rows
    if _usual_width(body) < 2 or not all(_is_value(cell) or cell in MISSING for cell in body[0].cells[1:]):
        return ";" if options.decimal == "," else ","
    if options.data_type == "frame" and not all(_is_value(row.cells[0]) for row in body):
        return ","
    if options.format is None and all(re.fullmatch(r"\d+ \d+ \S+", " ".join(row.cells)) for row in rows):
        raise DMLError(
            'its lines may be "row column value" or a table of three columns; '
            'pass format="text" with rows= and cols=, or format="csv"'
        )
    return BLANKS


def _tops_numbers(row: Record, below: list[Record], options: Options) -> bool:
    """Whether the row has a word above a column of numbers."""
    for position, cell in enumerate(row.cells):
        if _is_word(cell) and cell not in (options.naStrings or ()):
            column = _column(below, position, options)
            if column and all(map(_is_value, column)):
                return True
    return False


def _title_rows(rows: list[Record], options: Options) -> int:
    """How many rows above the table are a title or comments."""
    if options.exact or options.skip is not None or len(rows) < 2:
        return 0
    width = _usual_width(rows)
    narrower = 0
    for at, row in enumerate(rows[:_TITLE_ROWS] if options.header is not False else []):
        names = _filled(row) > narrower and not any(map(_is_value, row.cells)) and len(row.cells) >= width - 1
        if at and names and _filled(row) > 1 and _tops_numbers(row, rows[at + 1 :], options):
            for above in rows[:at]:
                prose = len(above.cells) < width or (width > 2 and not any(above.cells[1:]))
                if not prose or any(map(_is_value, above.cells)):
                    raise _header_lower_down(row)
            return at
        narrower = max(narrower, _filled(row))
    if options.header and width > 2 and not any(rows[0].cells[1:]) and len(rows[0].cells) == width:
        raise _header_lower_down(next((row for row in rows if all(row.cells)), rows[1]))
    comments = list(takewhile(lambda row: row.cells[0].startswith("# ") or row.cells[0] == "#", rows))
    if comments and options.data_type == "matrix" and options.columns is None:
        # NumPy writes the header as the last comment.
        return len(comments) - (len(comments[-1].cells) == width or bool(options.header))
    return 0


def _header_lower_down(row: Record) -> DMLError:
    return DMLError(
        f"the names of the columns seem to be on line {row.line}; "
        f"pass skip={row.line - 1} to ignore the lines above, or skip=0 to keep them"
    )


def _has_header(rows: list[Record], options: Options) -> bool:
    if options.header is not None or options.exact:
        return bool(options.header)
    first, below = rows[0], rows[1:]
    names = [cell for cell in first.cells if cell]
    if options.columns is not None and {options.columns, options.columns.removeprefix("-")} & set(names):
        return True
    if _numbers_its_columns(first, below):
        return True
    has_values = any(map(_is_value, names))
    has_words = any(_is_word(name) and name not in (options.naStrings or ()) for name in names)
    if options.data_type == "matrix":
        return has_words and not has_values
    if not has_words or options.rows is not None:
        return False
    if len(first.cells) == _usual_width(below) - 1:
        first = first._replace(cells=["", *first.cells])
    columns = [_column(below, position, options) for position in range(len(first.cells))]
    if _tops_numbers(first, below, options) or first.cells == default_names(len(first.cells)):
        certain = not has_values
    elif has_values or any(cell in column for cell, column in zip(first.cells, columns, strict=True)):
        return False
    else:
        # All is text. Only a word that stands above a few categories, and is none of them, shows a header.
        certain = any(len(column) >= 10 * len(set(column)) > 0 for column in columns)
        if not certain and options.format is not None:
            return False
    if certain and options.format is None:
        return True
    raise _may_be_header(rows[0])


def _numbers_its_columns(first: Record, below: list[Record]) -> bool:
    """pandas names columns 0, 1, 2 if they have no names, and writes its row numbers under an empty name."""
    numbers = [str(number) for number in range(max(len(first.cells), len(below)))]
    if len(first.cells) > 1 and first.cells == ["", *numbers[: len(first.cells) - 1]] and below:
        if [row.cells[0] for row in below] == numbers[: len(below)]:
            return True
        raise _may_be_header(first)
    counts_up = len(first.cells) > 1 and first.cells == numbers[: len(first.cells)]
    if counts_up and below and all("." in cell or not cell.isdigit() for row in below for cell in row.cells):
        raise _may_be_header(first)
    return False


def _may_be_header(row: Record) -> DMLError:
    shown = ", ".join(row.cells[:4])[:80] + ", ..." * (len(row.cells) > 4)
    return DMLError(f"line {row.line} ({shown}) may be names or data; pass header=TRUE or header=FALSE")


def _names(header: Record, rows: list[Record], width: int, options: Options) -> list[str]:
    """A name for each field, or "" for none."""
    names = header.cells
    if len(names) > width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(cell for row in rows for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names))
    # R's write.table has no name for its column of quoted row labels.
    if len(names) == width - 1 and (options.rowNames or all(row.quoted[0] for row in [header, *rows])):
        return ["", *names]
    if len(names) > width and names[0] == "#" and len(names) == width + 1:
        return names[1:]
    if len(names) != width:
        raise DMLError(
            f"the header on line {header.line} has {plural(len(names), 'field')}, but the rows below have {width}; "
            'pass skip= to ignore lines above the table, sep= for another separator, or decimal="," for decimal commas'
        )
    return names


def _is_labelled(names: list[str], rows: list[Record], options: Options) -> bool:
    """Whether to leave out the first column, where R and pandas put row labels under an empty name."""
    if options.rowNames is not None:
        if options.rowNames and len(names) < 2:
            raise DMLError("it has only one column, so rowNames=TRUE would leave none")
        return options.rowNames
    if names[0] or not any(names[1:]) or options.cols == len(names):
        return False
    counted = all(row.cells[0].isdigit() for row in rows)
    if options.data_type == "frame" and not counted:
        return False
    if options.cols is None and (options.format is not None or (not counted and _is_value(rows[0].cells[0]))):
        raise DMLError(
            "its first column has no name, like the row labels that R and pandas write; "
            "pass rowNames=TRUE to leave it out, or rowNames=FALSE to keep it"
        )
    return True


def _spare(names: list[str], rows: list[Record], options: Options) -> int:
    """How many columns at the right may be only the trace of a separator at the end of each line."""
    if options.cols is None and (options.fill is not None or options.default is not None):
        return 0
    used = len(names)
    while used and not names[used - 1] and not any(any(row.cells[used - 1 : used]) for row in rows):
        used -= 1
    return len(names) - used if used else 0


def _check_decimals(rows: list[Record], sep: str, options: Options) -> None:
    if options.decimal is not None or sep == "," or options.exact:
        return
    for position in range(len(rows[0].cells)):
        column = _column(rows, position, options)
        example = next(filter(_DECIMAL_COMMA.fullmatch, column), None)
        if example and all(map(_is_value, column)):
            raise DMLError(
                f"column {position + 1} holds {example!r}; "
                'pass decimal="," if that is a decimal comma, or decimal="." to keep it as text'
            )
