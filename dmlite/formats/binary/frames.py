"""Frames as blocks of whole rows, each keyed by its first row."""

from __future__ import annotations

import re
import struct
from typing import IO, Any

import numpy as np

from dmlite.errors import DMLError
from dmlite.formats.binary.sequence import Cursor, Writer, damaged, records
from dmlite.formats.options import BLOCK_SIDE, Options
from dmlite.formats.pieces import slices
from dmlite.formats.storage import check_claim, in_part, parts
from dmlite.formats.tables import typed
from dmlite.runtime.columns import DTYPES, FLOAT_TYPES, TEXT_TYPES, Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.values import shape_text

_TYPES = {3: "FP32", 4: "FP64", 5: "INT32", 6: "INT64", 7: "BOOLEAN", 8: "STRING", 12: "CHARACTER"}
_TYPE_CODES = {name: code for code, name in _TYPES.items()}
# The kinds of array.
_STRINGS, _BITS, _CHARACTERS, _OPTIONAL = 0, 2, 7, 9
_PLAIN = {1: ("BOOLEAN", "u1"), 3: ("INT32", ">i4"), 4: ("INT64", ">i8"), 5: ("FP32", ">f4"), 6: ("FP64", ">f8")}
_PLAIN_KINDS = {name: (kind, dtype) for kind, (name, dtype) in _PLAIN.items()}
_MAX_TEXT_BYTES = 0xFFFF
_ASTRAL = re.compile("[^\0-\uffff]")


def read_frame(options: Options) -> Frame:
    blocks: list[tuple[int, Frame]] = []
    cells = 0
    for part in parts(options.path):
        with in_part(options.path, part), open(part, "rb") as file:
            for record in records(part, "frame", 8):
                cursor = record.load(file)
                first, rows, width, unnamed = cursor.unpack("qii?")
                if min(rows, width) < 0 or width > record.size:
                    raise damaged(f"a block cannot be {shape_text((rows, width))}")
                check_claim(16 * (cells := cells + rows * width), f"a frame of {cells} cells")
                named = [_column(cursor, rows, not unnamed) for _ in range(width)]
                cursor.finish()
                names = None if unnamed else [name for name, _ in named]
                blocks.append((first, Frame([column for _, column in named], names, rows)))
    blocks.sort(key=lambda block: block[0])
    rows = 0
    for first, block in blocks:
        if first != rows + 1 or block.shape[1] != blocks[0][1].shape[1]:
            raise damaged(f"the block from row {rows + 1} is missing, repeated or of another width")
        rows += block.shape[0]
    if not blocks:
        raise damaged("it has no blocks")
    frame = Frame.bind([block for _, block in blocks], 0)
    options.check_shape(frame.shape)
    return frame if options.schema is None else typed(frame, options.column_types(frame.shape[1]))


def _column(cursor: Cursor, rows: int, named: bool) -> tuple[str, Column]:
    (code,) = cursor.unpack("b")
    if abs(code) not in _TYPES:
        raise DMLError(f"it has a column of type {abs(code)}, which is not supported")
    name, kind = "", _TYPES[abs(code)]
    if named:
        name, _, _ = _text(cursor), cursor.unpack("q"), _text(cursor)
    if code > 0:
        return name, _array(cursor, rows, True)
    return name, Column(kind, np.full(rows, None) if kind in TEXT_TYPES else np.zeros(rows, DTYPES[kind]))


def _array(cursor: Cursor, rows: int, may_nest: bool) -> Column:
    (kind,) = cursor.unpack("B")
    if kind in _PLAIN:
        name, dtype = _PLAIN[kind]
        return Column(name, cursor.array(dtype, rows).astype(DTYPES[name]))
    if kind == _STRINGS:
        cursor.skip(8)
        return Column("STRING", np.array([_text(cursor) or None for _ in range(rows)], object))
    if kind == _CHARACTERS:
        codes = cursor.array(">u2", rows)
        if ((codes >= 0xD800) & (codes < 0xE000)).any():
            raise damaged("a column of characters holds half of one")
        return Column("CHARACTER", np.array([chr(code) if code else None for code in codes.tolist()], object))
    if kind == _BITS:
        words = cursor.array(">u8", cursor.unpack("ii")[1]).astype("<u8")
        if 64 * len(words) < rows:
            raise damaged("a column of booleans is too short")
        return Column("BOOLEAN", np.unpackbits(words.view(np.uint8), bitorder="little")[:rows].view(bool))
    if kind == _OPTIONAL and may_nest:
        values, present = _array(cursor, rows, False), _array(cursor, rows, False)
        if present.type != "BOOLEAN":
            raise damaged("a column does not say which of its cells are missing")
        return values.without(~present.values)
    raise DMLError(f"it has a column stored as kind {kind}, which is not supported")


def _text(cursor: Cursor) -> str:
    """Java's UTF-8 has two bytes for NUL, and spells each half of a surrogate pair by itself."""
    data = cursor.take(int.from_bytes(cursor.take(2)))
    try:
        return data.decode()
    except UnicodeError:
        try:
            halves = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
            return halves.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise damaged("it holds text that is not Unicode") from None


def _encoded(text: str) -> bytes:
    if not text.isascii():
        text = _ASTRAL.sub(lambda found: "".join(map(chr, struct.unpack(">HH", found[0].encode("utf-16-be")))), text)
    data = text.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(data) > _MAX_TEXT_BYTES:
        raise DMLError(
            f"a text of {len(data)} bytes is past the binary format's limit of {_MAX_TEXT_BYTES}; use Parquet"
        )
    return len(data).to_bytes(2) + data


def write_frame(frame: Frame, file: IO[bytes], options: Options) -> dict[str, Any]:
    writer = Writer(file, "frame")
    for start, block in slices(frame, BLOCK_SIDE) if frame.shape[0] else [(0, frame)]:
        content = [struct.pack(">ii?", *block.shape, False)]
        for name, column in zip(frame.names, block.columns, strict=True):
            content += bytes([_TYPE_CODES[column.type]]), _encoded(name), struct.pack(">q", -1), _encoded("")
            content.append(_array_bytes(column))
        writer.add(struct.pack(">q", start + 1), *content)
    return {}


def _array_bytes(column: Column) -> bytes:
    if column.type == "STRING":
        texts = b"".join([_encoded(text or "") for text in column.texts()])
        return struct.pack(">Bq", _STRINGS, len(texts)) + texts
    if column.type == "CHARACTER":
        codes = [ord(text or "\0") for text in column.texts()]
        if max(codes, default=0) > 0xFFFF:
            raise DMLError(f"the binary format cannot hold {chr(max(codes))!r} as a CHARACTER; make the column STRING")
        values = bytes([_CHARACTERS]) + np.array(codes, ">u2").tobytes()
    else:
        kind, dtype = _PLAIN_KINDS[column.type]
        values = bytes([kind]) + column.values.astype(dtype).tobytes()
    if column.type in FLOAT_TYPES or not (missing := column.missing()).any():
        return values
    return bytes([_OPTIONAL]) + values + _array_bytes(Column("BOOLEAN", ~missing))
