"""From a path to a value: which format the file has, and what kind of value it holds."""

from __future__ import annotations

import os
import re
from importlib import import_module
from urllib.parse import unquote

from dmlite.errors import DMLError, plural
from dmlite.formats.metadata import described
from dmlite.formats.options import SEEKING_FORMATS, Options
from dmlite.formats.replacing import finish_interrupted
from dmlite.formats.storage import BOM, check_exists, extension, is_compressed, opened, parts, read_text
from dmlite.runtime.casts import SCALAR_CASTS
from dmlite.runtime.columns import parse
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.pipeline import collect
from dmlite.runtime.values import Kind, Scalar, Value

EXTENSIONS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".mtx", ".mm"), "mm"),
    **dict.fromkeys((".libsvm", ".svm"), "libsvm"),
    ".ijv": "text",
    ".bin": "binary",
    ".parquet": "parquet",
    ".npy": "npy",
}
# An entry of a list is a file named by its position from 0 and its name.
ENTRY = re.compile(r"([0-9]{1,9})_(.*)", re.DOTALL)
UNNAMED = "null"
MAX_LIST_DEPTH = 32

_SIGNATURES = {b"%%MatrixMarket": "mm", b"SEQ\x06": "binary", b"PAR1\x15": "parquet", b"\x93NUMPY": "npy"}
_FOREIGN = {
    b"PK\x03\x04": "a zip archive, such as an .xlsx or .npz file",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"\x89HDF": "an HDF5 file",
}


def load(options: Options) -> Value:
    return _value(_completed(options), 0)


def load_table(options: Options, data_type: str) -> Value:
    """A matrix or a frame, whichever of them the file is said to hold."""
    try:
        options = _completed(options)
        if options.data_type in ("scalar", "list"):
            raise DMLError(f"it holds a {options.data_type}, not a {data_type}")
        form = _format(options)
        if form in ("csv", "parquet") and (options.data_type != "matrix" or data_type == "matrix"):
            return _read(options._replace(data_type=data_type), form)
        value = _value(options._replace(columns=None), 0)
    except DMLError as error:
        hint = f" (arguments go in {options.path}.mtd, as JSON)" if re.search(r"pass \w+=", error.cause) else ""
        raise DMLError(error.cause + hint) from None
    if options.columns is None and (type(value) is Frame) == (data_type == "frame"):
        return value
    frame = Frame.of(collect(value, "choosing columns"))
    frame = frame.take(options.chosen(frame.names), 1)  # type: ignore[arg-type]
    return frame if data_type == "frame" else frame.to_matrix()


def _completed(options: Options) -> Options:
    finish_interrupted(options.path)
    check_exists(options.path)
    options = described(options)
    is_folder = options.data_type is None and os.path.isdir(options.path)
    if is_folder and any(name.startswith("0_") and name.endswith(".mtd") for name in os.listdir(options.path)):
        return options._replace(data_type="list")
    return options


def _value(options: Options, depth: int) -> Value:
    if options.data_type == "list":
        return _list(options, depth)
    if options.data_type is None and extension(options.path) == ".json" and options.author is None:
        return _scalar(options._replace(value_type=options.value_type or "string"))
    if options.data_type == "scalar":
        return _scalar(options)
    form, data_type = _format(options), options.data_type
    if data_type is None and form == "binary":
        from dmlite.formats.binary import sequence

        data_type = sequence.data_type(parts(options.path)[0])
    return _read(options._replace(data_type=data_type or ("matrix" if options.schema is None else "frame")), form)


def _read(options: Options, form: str) -> Value:
    if form in SEEKING_FORMATS and is_compressed(parts(options.path)[0]):
        raise DMLError(f'format="{form}" cannot be read from gzip; decompress the file first')
    module = import_module(f"dmlite.formats.{form}")
    if options.data_type == "matrix":
        return module.read_matrix(options)
    if hasattr(module, "read_frame"):
        return module.read_frame(options)
    return Frame.from_matrix(collect(module.read_matrix(options), "a frame"))


def _format(options: Options) -> str:
    """The stated format, or else the one that the first bytes or the name show."""
    with opened(parts(options.path)[0]) as file:
        start = file.read(32).removeprefix(BOM)
    shown = next((form for signature, form in _SIGNATURES.items() if start.startswith(signature)), None)
    if shown and options.format not in (None, shown) and (shown, options.format) != ("mm", "text"):
        raise DMLError(f'it is in format="{shown}", not "{options.format}"')
    for signature, what in _FOREIGN.items():
        if start.startswith(signature):
            raise DMLError(f"it is {what}; save it as CSV, Parquet or .npy")
    form = shown or options.format or EXTENSIONS.get(extension(options.path))
    return form or ("text" if None not in (options.rows, options.cols) and options.header is None else "csv")


def _scalar(options: Options) -> Scalar:
    text = "".join(read_text(part, options.encoding) for part in parts(options.path))
    if options.value_type == "string":
        return text if options.ours else re.sub(r"\r\n?", "\n", text).removesuffix("\n")
    wanted = options.value_type or "double"
    try:
        value = parse(text) if text.strip() else None
    except DMLError:
        value = None
    if value is None or (wanted == "int" and value % 1 != 0) or (wanted == "boolean" and value not in (0, 1)):
        raise DMLError(f'it holds {text.strip()[:60]!r}, which is no {wanted}; pass value_type="string" to read text')
    return SCALAR_CASTS[{"double": Kind.DOUBLE, "int": Kind.INTEGER, "boolean": Kind.BOOLEAN}[wanted]](value)


def _list(options: Options, depth: int) -> List:
    if not os.path.isdir(options.path):
        raise DMLError("a list is a folder of entries, and this is a file")
    if depth >= MAX_LIST_DEPTH:
        raise DMLError(f"its lists are nested past the limit of {MAX_LIST_DEPTH}")
    matches = [ENTRY.fullmatch(name) for name in os.listdir(options.path) if not name.endswith(".mtd")]
    found = sorted((int(match[1]), match[2], match[0]) for match in matches if match)
    if [position for position, _, _ in found] != list(range(len(found))):
        raise DMLError("its entries are not numbered 0, 1, 2 and so on: one is missing or repeated")
    if options.rows not in (None, len(found)):
        raise DMLError(f"it has {plural(len(found), 'entry', 'entries')}, but should have {options.rows}")
    entries = []
    for _, _, file in found:
        try:
            entries.append(_value(_completed(Options(os.path.join(options.path, file))), depth + 1))
        except DMLError as error:
            raise DMLError(f"in {file}, {error.cause}") from None
    if all(name == UNNAMED for _, name, _ in found):
        return List(entries)
    return List(entries, [unquote(name) if options.ours else name for _, name, _ in found])
