"""Matrices as a grid of blocks, each keyed by its row and column in the grid. Empty blocks may be left out."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import attrgetter
from typing import IO, Any, NamedTuple

import numpy as np

from dmlite.errors import DMLError
from dmlite.formats.assembling import assembled, check_claimed_shape, check_count
from dmlite.formats.binary.sequence import Cursor, Record, Writer, damaged, records
from dmlite.formats.options import BLOCK_SIDE, Options
from dmlite.formats.pieces import bands, non_zeros
from dmlite.formats.storage import check_claim, in_part, parts
from dmlite.formats.streaming import matrix_from, stamp
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.matrices import prefers_sparse
from dmlite.runtime.values import Dense, Shape, is_sparse, shape_text

_EMPTY, _CELLS, _SPARSE_ROWS, _DENSE = range(4)
_START = "qqiiB"
_START_SIZE = struct.calcsize(">" + _START)
_CELL = np.dtype([("row", ">i4"), ("column", ">i4"), ("value", ">f8")])
_PAIR = np.dtype([("index", ">i4"), ("value", ">f8")])


class _Block(NamedTuple):
    record: Record
    # Its first cell in the matrix.
    row: int
    column: int
    shape: Shape
    kind: int
    # The most non-zeros that it can have.
    room: int

    def cells(self, cursor: Cursor) -> tuple[Dense, Dense, Dense]:
        """The rows and columns within the block, and the values, of the cells that it stores."""
        if self.kind == _DENSE:
            values = self.dense(cursor)
            rows, columns = np.nonzero(values)
            return rows, columns, values[rows, columns]
        (count,) = cursor.unpack("q" if self.kind == _SPARSE_ROWS and self.shape[0] * self.shape[1] >= 2**31 else "i")
        if self.kind == _SPARSE_ROWS:
            runs = [cursor.take(_PAIR.itemsize * cursor.unpack("i")[0]) for _ in range(self.shape[0])]
            stored = np.frombuffer(b"".join(runs), _PAIR)
            rows, columns = (
                np.repeat(np.arange(len(runs)), [len(run) // _PAIR.itemsize for run in runs]),
                stored["index"],
            )
        elif self.shape[1] == 1:
            stored = cursor.array(_PAIR, count)
            rows, columns = stored["index"], np.zeros(count, np.int64)
        else:
            stored = cursor.array(_CELL, count)
            rows, columns = stored["row"], stored["column"]
        cursor.finish()
        if ((rows < 0) | (rows >= self.shape[0]) | (columns < 0) | (columns >= self.shape[1])).any():
            raise damaged(f"the block at row {self.row + 1}, column {self.column + 1} has a cell outside itself")
        return rows.astype(np.int64), columns.astype(np.int64), stored["value"]

    def dense(self, cursor: Cursor) -> Dense:
        values = cursor.array(">f8", self.shape[0] * self.shape[1])
        cursor.finish()
        return values.reshape(self.shape)


def _loaded(blocks: Iterable[_Block]) -> Iterator[tuple[_Block, Cursor]]:
    for part, run in groupby(blocks, attrgetter("record.part")):
        with open(part, "rb") as file:
            for block in run:
                cursor = block.record.load(file)
                cursor.skip(_START_SIZE)
                yield block, cursor


class _Grid(NamedTuple):
    shape: Shape
    height: int
    # The blocks with something in them, by their row of the grid.
    bands: dict[int, list[_Block]]

    def section(self, number: int) -> Iterator[Dense]:
        height, width = min(self.height, self.shape[0] - number * self.height), self.shape[1]
        check_claim(8 * height * width, "one row of its blocks")
        band = np.zeros((height, width))
        for block, cursor in _loaded(self.bands.get(number, ())):
            if block.kind == _DENSE:
                band[:, block.column : block.column + block.shape[1]] = block.dense(cursor)
            else:
                rows, columns, values = block.cells(cursor)
                band[rows, columns + block.column] = values
        yield band


def _blocks(options: Options, side: Shape) -> Iterator[_Block]:
    for part in parts(options.path):
        with in_part(options.path, part):
            for record in records(part, "matrix", 16):
                down, across, rows, columns, kind = Cursor(record.start).unpack(_START)
                if kind > _DENSE:
                    raise DMLError(f"it has a block of kind {kind}, which is not supported")
                size = record.size - _START_SIZE
                if min(down, across) < 1 or min(rows, columns) < 0 or (kind == _EMPTY and size):
                    raise damaged(f"the block at byte {record.offset - 8} makes no sense")
                room = size // (8 if kind == _DENSE else _PAIR.itemsize)
                yield _Block(record, (down - 1) * side[0], (across - 1) * side[1], (rows, columns), kind, room)


def _shape(options: Options, blocks: list[_Block], side: Shape) -> Shape:
    """The stated shape, or that of a complete grid whose last blocks are of less than full size."""
    sizes = [options.rows, options.cols]
    for block in blocks:
        for axis, first in enumerate((block.row, block.column)):
            if sizes[axis] is None and block.shape[axis] < side[axis]:
                sizes[axis] = first + block.shape[axis]
    shape = options._replace(rows=sizes[0], cols=sizes[1]).stated_shape()
    # With blocks absent, one damaged key could make up any shape.
    complete = len(blocks) == -(-shape[0] // side[0]) * -(-shape[1] // side[1])
    return shape if complete else options.stated_shape()


def read_matrix(options: Options) -> AnyMatrix:
    taken = stamp(options.path)
    height = options.rows_in_block or options.cols_in_block or BLOCK_SIDE
    side = height, options.cols_in_block or height
    blocks = sorted(_blocks(options, side), key=attrgetter("row", "column"))
    shape = _shape(options, blocks, side)
    check_claimed_shape(shape)
    for block in blocks:
        if (
            block.shape != (min(side[0], shape[0] - block.row), min(side[1], shape[1] - block.column))
            and 0 not in shape
        ):
            raise DMLError(
                f"it has a {shape_text(block.shape)} block at row {block.row + 1}, column {block.column + 1}, which "
                f"does not fit a {shape_text(shape)} matrix in blocks of {shape_text(side)}; check rows= and cols="
            )
    blocks = [block for block in blocks if block.kind != _EMPTY]
    if blocks and 0 in shape:
        raise DMLError(f"it has cells, which a {shape_text(shape)} matrix cannot have")
    for block, following in pairwise(blocks):
        if (block.row, block.column) == (following.row, following.column):
            raise damaged(f"the block at row {block.row + 1}, column {block.column + 1} is there twice")
    room = sum(block.room for block in blocks)
    if 0 in shape or prefers_sparse(shape, room):
        return _sparse(options, blocks, shape)
    grid = _Grid(shape, height, {row // height: list(run) for row, run in groupby(blocks, attrgetter("row"))})
    matrix = matrix_from(options, taken, grid.section, range(0, shape[0], height), shape)
    if type(matrix) is np.ndarray:
        check_count(options, int(np.count_nonzero(matrix)))
    elif room < (options.nnz or 0):
        check_count(options, room)
    return matrix


def _sparse(options: Options, blocks: list[_Block], shape: Shape) -> AnyMatrix:
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for block, cursor in _loaded(blocks):
        rows, columns, values = block.cells(cursor)
        found.append((rows + block.row, columns + block.column, values.astype(np.float64)))
    rows, columns, values = map(np.concatenate, zip(*found, strict=True))
    found.clear()
    check_count(options, int(np.count_nonzero(values)), len(values))
    return assembled(rows, columns, values, shape)


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    side = options.rows_in_block or options.cols_in_block or BLOCK_SIDE
    if options.cols_in_block not in (None, side):
        raise DMLError("'rows_in_block' and 'cols_in_block' must be equal")
    writer, count = Writer(file, "matrix"), 0
    height, width = matrix.shape

    def add(down: int, across: int, kind: int, *content: bytes) -> None:
        shape = min(side, height - down * side), min(side, width - across * side)
        writer.add(struct.pack(">qq", down + 1, across + 1), struct.pack(">iiB", *shape, kind), *content)

    def add_cells(down: int, across: int, rows: Dense, columns: Dense, values: Dense) -> None:
        narrow = min(side, width - across * side) == 1
        cells = np.rec.fromarrays([rows, values] if narrow else [rows, columns, values], _PAIR if narrow else _CELL)
        add(down, across, _CELLS, struct.pack(">i", len(cells)), cells.tobytes())

    if is_sparse(matrix):
        for run, rows, columns, values in non_zeros(matrix, side):
            order = np.argsort(columns // side, kind="stable")
            for at in np.split(order, np.flatnonzero(np.diff(columns[order] // side)) + 1) if len(order) else ():
                add_cells(
                    run.start // side, int(columns[at[0]]) // side, rows[at] % side, columns[at] % side, values[at]
                )
            count += len(values)
    else:
        for down, band in enumerate(bands(matrix, side)):
            for across, first in enumerate(range(0, width, side)):
                block = band[:, first : first + side]
                count += int(np.count_nonzero(block))
                add(down, across, _DENSE, block.astype(">f8", order="C").tobytes())
    if not count and (is_sparse(matrix) or 0 in matrix.shape):
        add(0, 0, _EMPTY)
    return {"nnz": count, "rows_in_block": side, "cols_in_block": side}
