"""Writing CSV that reads back exactly."""

from __future__ import annotations

from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow.compute as pc

from dmlite.formats import printing
from dmlite.formats.csv.layout import META, MISSING, SEPARATORS
from dmlite.formats.options import Options
from dmlite.formats.pieces import slices
from dmlite.formats.storage import extension
from dmlite.runtime import limits
from dmlite.runtime.columns import Column
from dmlite.runtime.deferred import AnyMatrix
from dmlite.runtime.frames import Frame, default_names
from dmlite.runtime.pipeline import blocks
from dmlite.runtime.threads import free_cores, in_parallel
from dmlite.runtime.values import Dense


def _separator(options: Options) -> str:
    return options.sep or ("\t" if extension(options.path) == ".tsv" else ",")


def write_matrix(matrix: AnyMatrix, file: IO[bytes], options: Options) -> dict[str, Any]:
    sep, count = _separator(options), 0
    if matrix.shape[1]:
        if options.header:
            file.write(sep.join(default_names(matrix.shape[1])).encode() + b"\n")
        for block in blocks(matrix):
            shares = np.array_split(block, free_cores() if block.size >= limits.BLOCK_CELLS // 2 else 1)
            file.writelines(in_parallel(partial(_lines, sep, "" if options.sparse else "0"), shares))
            count += int(np.count_nonzero(block))
    return {"nnz": count, "header": bool(options.header), "sep": sep}


def _lines(sep: str, zero: str, rows: Dense) -> bytes:
    texts = printing.doubles(rows.ravel(), zero)
    return printing.lines(printing.grouped(texts, np.arange(0, rows.size + 1, rows.shape[1]), sep))


def write_frame(frame: Frame, file: IO[bytes], options: Options) -> dict[str, Any]:
    sep = _separator(options)
    risky = printing.any_of('"\r\n\x1f' + sep) + rf"|^[ \t\x{{feff}}]|[ \t]$|^$|^{META}"
    absent = ""
    if not options.ours:
        # With no .mtd file, nothing may look like another separator, a missing value or a blank line.
        risky += f"|{printing.any_of(SEPARATORS)}|^({'|'.join(MISSING)})$"
        absent = '""' * (frame.shape[1] == 1)
    if frame.shape[1]:
        if options.header:
            file.write(sep.join(printing.fields(Column.of(frame.names), risky).to_pylist()).encode() + b"\n")
        for _, rows in slices(frame):
            columns = [pc.coalesce(printing.fields(column, risky), printing.word(absent)) for column in rows.columns]
            file.write(printing.lines(printing.joined(columns, sep)))
    return {"header": bool(options.header), "sep": sep}
