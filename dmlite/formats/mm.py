"""Matrix Market: real, integer and pattern matrices, as coordinates or as an array."""

from __future__ import annotations

import re
from typing import IO, Any, NamedTuple

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.formats.assembling import assembled, check_claimed_shape
from dmlite.formats.cells import cell_lines, number_lines, write_cells
from dmlite.formats.options import Options
from dmlite.formats.pieces import count_non_zeros
from dmlite.formats.storage import BOM, in_part, opened, parts
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.values import Dense, Matrix, Shape, shape_text

_BANNER = re.compile(
    rb"%%matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+(general|symmetric|skew-symmetric)"
)
_MIRROR = {b"general": 0, b"symmetric": 1, b"skew-symmetric": -1}
_MAX_HEADER_BYTES = 1 << 22


class _Header(NamedTuple):
    # The words that name the numbers on each line.
    form: str
    # What a cell is multiplied by across the diagonal, or 0 if both halves are given.
    mirror: int
    shape: Shape
    count: int  # type: ignore[assignment]
    offset: int
    line: int


def _header(file: IO[bytes]) -> _Header:
    lines = file.read(_MAX_HEADER_BYTES).splitlines(keepends=True) or [b""]
    banner = _BANNER.match(lines[0].removeprefix(BOM).lower())
    if not banner or (banner[1], banner[2]) == (b"array", b"pattern"):
        shown = lines[0].strip()[:80].decode(errors="replace")
        raise DMLError(f"line 1 should declare a Matrix Market matrix of real, integer or pattern cells, not {shown!r}")
    at = next((at for at, line in enumerate(lines) if at and line.strip() and not line.lstrip().startswith(b"%")), 0)
    listed, mirror = banner[1] == b"coordinate", _MIRROR[banner[3]]
    words = lines[at].split()
    if len(words) != 2 + listed or not all(word.isdigit() and len(word) < 20 for word in words):
        raise DMLError(
            f"line {at + 1} should give the numbers of rows{', columns and cells' if listed else ' and columns'}"
        )
    rows, columns, *claimed = map(int, words)
    if mirror and rows != columns:
        raise DMLError(f"a {shape_text((rows, columns))} matrix cannot be symmetric")
    form = "value" if not listed else "row column" if banner[2] == b"pattern" else "row column value"
    count = claimed[0] if listed else rows * (rows + mirror) // 2 if mirror else rows * columns
    return _Header(form, mirror, (rows, columns), count, sum(map(len, lines[: at + 1])), at + 2)


def read_matrix(options: Options) -> Matrix:
    first, *others = parts(options.path)
    with in_part(options.path, first), opened(first, options.encoding) as file:
        header = _header(file)
    options.check_shape(header.shape)
    check_claimed_shape(header.shape)
    found = [np.empty((0, len(header.form.split())))]
    for part in (first, *others):
        with in_part(options.path, part), opened(part, options.encoding) as file:
            start = (header.offset, header.line) if part == first else (0, 1)
            if header.form == "value":
                found += [numbers for _, numbers in number_lines(file, *start, header.form)]
            else:
                found += cell_lines(file, *start, header.form, header.shape)
    numbers = np.concatenate(found)
    found.clear()
    if len(numbers) != header.count:
        raise DMLError(f"it lists {plural(len(numbers), 'cell')}, but its header promises {header.count}")
    if header.form == "value" and not header.mirror:
        return numbers.reshape(header.shape[::-1]).T.copy()
    return _from_listed(numbers, header)


def _from_listed(numbers: Dense, header: _Header) -> Matrix:
    if header.form == "value":
        columns, rows = np.triu_indices(header.shape[0], int(header.mirror < 0))
    else:
        rows, columns = numbers[:, 0] - 1, numbers[:, 1] - 1
    values = numbers[:, -1] if header.form.endswith("value") else np.ones(len(numbers))
    if header.mirror:
        off = rows != columns
        rows, columns = np.append(rows, columns[off]), np.append(columns, rows[off])
        values = np.append(values, header.mirror * values[off])
    return assembled(rows, columns, values, header.shape)


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    rows, columns = matrix.shape
    file.write(f"%%MatrixMarket matrix coordinate real general\n{rows} {columns} {count_non_zeros(matrix)}\n".encode())
    return {"nnz": write_cells(matrix, file)}
