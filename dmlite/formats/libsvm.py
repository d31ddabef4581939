"""libsvm: a line "label index:value ..." for each row. The label is the matrix's last column."""

from __future__ import annotations

from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlite.errors import DMLError
from dmlite.formats import printing
from dmlite.formats.assembling import assembled, check_claimed_shape
from dmlite.formats.delimited import whole_lines
from dmlite.formats.options import Options
from dmlite.formats.pieces import non_zeros
from dmlite.formats.storage import in_part, opened, parts
from dmlite.runtime.arrow import from_arrow
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.values import Dense, Matrix

_NUMBER = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity|nan)"
_ROW = rf"(?i)^({_NUMBER}([ \t]+0*[1-9][0-9]{{0,9}}:{_NUMBER})*)?$"


def read_matrix(options: Options) -> Matrix:
    counts, numbers = [np.empty(0, np.int64)], [np.empty(0)]
    for part in parts(options.path):
        with in_part(options.path, part), opened(part, options.encoding) as file:
            for data, line in whole_lines(file):
                lengths, every = _split(data, line, options)
                counts.append(lengths)
                numbers.append(every)
    lengths, every = np.concatenate(counts), np.concatenate(numbers)
    label_at = np.cumsum(lengths) - lengths
    columns, values = np.delete(every, label_at).reshape(-1, 2).T
    rows = np.repeat(np.arange(len(lengths)), lengths // 2)

    features = int(columns.max(initial=0)) if options.cols is None else options.cols
    if options.exact and not options.ours and options.sep is None:
        # SystemDS counts the label when it writes, though not when it reads.
        features -= 1
    if (beyond := columns > features).any():
        at = beyond.argmax()
        raise DMLError(f"row {rows[at] + 1} has the index {int(columns[at])}, but cols= allows {features} features")
    if features < 0 or (not len(lengths) and options.rows is None):
        raise DMLError("it has no rows of data")
    options._replace(cols=None).check_shape(shape := (len(lengths), features + 1))
    check_claimed_shape(shape)
    rows, columns = np.append(rows, np.arange(len(lengths))), np.append(columns - 1, np.full(len(lengths), features))
    return assembled(rows, columns, np.append(values, every[label_at]), shape)


def _split(data: bytes, line: int, options: Options) -> tuple[Dense, Dense]:
    """How many numbers each row has, and all of them in order."""
    plain = data.replace((options.indSep or ":").encode(), b"\x1f").replace((options.sep or ",").encode(), b" ")
    text = plain.replace(b"\x1f", b":").replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode(errors="replace")
    lines = pc.split_pattern(printing.words(text), "\n").flatten()
    lines = pc.ascii_trim_whitespace(pc.replace_substring_regex(lines, "#.*", "") if "#" in text else lines)
    if not pc.all(fine := pc.match_substring_regex(lines, _ROW)).as_py():
        at = fine.to_pylist().index(False)
        shown = data.splitlines()[at].strip()[:60].decode(errors="replace")
        raise DMLError(f'line {line + at} should be "label index:value ...", with indexes from 1, not {shown!r}')
    lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
    words = pc.ascii_split_whitespace(pc.replace_substring(lines, ":", " "))
    lengths, numbers = pc.list_value_length(words).cast(pa.int64()), words.flatten().cast(pa.float64())
    return from_arrow(pa.chunked_array([lengths])).values, from_arrow(pa.chunked_array([numbers])).values


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    sep, mark = options.sep or " ", options.indSep or ":"
    features = matrix.shape[1] - 1
    if features < 0:
        raise DMLError("libsvm takes the last column as the label, and this matrix has no columns")
    if sep in mark or mark in sep:
        raise DMLError("'sep' and 'indSep' must differ")
    for run, rows, columns, values in non_zeros(matrix):
        labels, is_label = np.zeros(len(run)), columns == features
        labels[rows[is_label] - run.start] = values[is_label]
        rows, columns, values = rows[~is_label], columns[~is_label], values[~is_label]
        pairs = [printing.word(sep), printing.integers(columns + 1), printing.word(mark), printing.doubles(values)]
        bounds = np.searchsorted(rows, np.arange(run.start, run.stop + 1))
        rest = printing.grouped(printing.joined(pairs, ""), bounds, "")
        file.write(printing.lines(printing.joined([printing.doubles(labels), rest], "")))
    return {"cols": features, "sep": sep, "indSep": mark}
