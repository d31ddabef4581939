"""Whole frames to matrices and back, by a plan."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from dmlite.errors import DMLError, plural
from dmlite.natives.encoding.coders import BagOfWords, Block, Source
from dmlite.natives.encoding.plan import Plan, Treatment
from dmlite.runtime.calls import Scope, evaluate
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.matrices import canonical, check_dense, check_shape, dense, from_cells, prefers_sparse
from dmlite.runtime.pipeline import collect
from dmlite.runtime.threads import in_parallel
from dmlite.runtime.values import Dense, Matrix, describe, is_matrix, is_sparse

# Columns are interleaved this many rows at a time, so that the rows stay in the cache until they are whole.
_CACHED_ROWS = 4096


def encode(frame: Frame, spec: str, scope: Scope, embedding: Dense | None) -> tuple[Matrix, Frame]:
    treatments = Plan(spec, frame.names).treatments
    matrix = _encoded(frame, treatments, scope, embedding, learn=True)
    return matrix, meta_frame([treatment.cells() for treatment in treatments], frame.names)


def apply(frame: Frame, spec: str, meta: Frame, scope: Scope, embedding: Dense | None) -> Matrix:
    plan = Plan(spec, frame.names)
    names, columns = frame.names, meta.columns
    named = dict(zip(meta.names, columns, strict=True))
    # A meta frame that was saved without a header has lost its names.
    lost_names = not meta.has_names and any(name not in named for name in plan.listed_names)
    by_name = bool(plan.listed_names) and not lost_names and len(named) == len(columns)
    learnt = [named.get(name) for name in names] if by_name else [*columns, *[None] * len(names)]
    frame.each_column(lambda position, _: plan.treatments[position].load(learnt[position]))
    return _encoded(frame, plan.treatments, scope, embedding, learn=False)


def decode(matrix: Matrix, spec: str, meta: Frame) -> Frame:
    """The matrix may lack the last of the original columns."""
    treatments = loaded(spec, meta)
    starts = [0, *accumulate(treatment.width for treatment in treatments)]
    if matrix.shape[1] not in starts:
        raise DMLError(
            f"the spec and meta frame describe {plural(starts[-1], 'column')}, but 'target' is {describe(matrix)}"
        )
    by_column = matrix.tocsc() if is_sparse(matrix) else matrix  # type: ignore[union-attr]
    columns = []
    for name, treatment, start in zip(meta.names, treatments, starts, strict=False):
        if start + treatment.width > matrix.shape[1]:
            break
        if treatment.embedded or treatment.function or treatment.method == "bag_of_words":
            raise DMLError(f"column '{name}' cannot be decoded: embeddings, bags of words and udfs go one way only")
        block = by_column[:, start : start + treatment.width]
        if treatment.dummy:
            codes = np.full(matrix.shape[0], np.nan)
            rows, offsets = block.nonzero()
            codes[rows] = offsets + 1
        else:
            codes = dense(block)[:, 0]
        columns.append(treatment.coder.decode(codes))
    return Frame(columns, meta.names[: len(columns)], matrix.shape[0])


def loaded(spec: str, meta: Frame) -> list[Treatment]:
    treatments = Plan(spec, meta.names).treatments
    meta.each_column(lambda position, column: treatments[position].load(column))
    return treatments


def meta_frame(cells: list[list[str]], names: list[str]) -> Frame:
    rows = max(map(len, cells), default=0)
    return Frame([Column.of([*each, *[None] * (rows - len(each))], "STRING") for each in cells], names)


def _encoded(frame: Frame, treatments: list[Treatment], scope: Scope, embedding: Dense | None, learn: bool) -> Matrix:
    if any(treatment.embedded for treatment in treatments) != (embedding is not None):
        raise DMLError("word_embedding in the spec and the argument 'embedding' must be given together")
    dropped = []

    def blocks_of(position: int, column: Column) -> list[Block]:
        treatment, source = treatments[position], Source(column)
        if learn:
            treatment.learn(source)
        if isinstance(treatment.coder, BagOfWords):
            blocks = [treatment.coder.counts(source)]
        else:
            blocks = treatment.spread(treatment.codes(source), embedding)
        if treatment.omit:
            dropped.append(treatment.missing(source))
        return blocks

    blocks = []
    for treatment, made in zip(treatments, frame.each_column(blocks_of), strict=True):
        blocks += [_through(scope, treatment.function, made[0].values)] if treatment.function else made
    matrix = _side_by_side(blocks, frame.shape[0])
    return matrix[np.flatnonzero(~np.logical_or.reduce(dropped))] if dropped else matrix


def _through(scope: Scope, function: str, values: Dense) -> Block:
    _, results = evaluate(scope, function, [values.reshape(-1, 1).copy()])
    if not results or not is_matrix(results[0]) or results[0].shape != (len(values), 1):
        given = describe(results[0]) if results else "nothing"
        raise DMLError(f"the udf {function} must give a {len(values)}x1 matrix, but it gave {given}")
    return Block(1, dense(collect(results[0]))[:, 0])


def _side_by_side(blocks: list[Block], height: int) -> Matrix:
    *starts, width = [0, *accumulate(block.width for block in blocks)]
    shape = (height, width)
    check_shape(shape)
    placed = list(zip(starts, blocks, strict=True))
    every_row = np.arange(height)
    if any(block.rows is not None for block in blocks):
        rows = [every_row if block.rows is None else block.rows for block in blocks]
        columns = [np.broadcast_to(start + block.offsets, len(block.values)) for start, block in placed]
        values = np.concatenate([block.values for block in blocks], dtype=np.float64)
        return from_cells(np.concatenate(rows), np.concatenate(columns), values, shape)
    if prefers_sparse(shape, height * len(blocks)):
        return _sparse_by_row(placed, shape)
    check_dense(shape)
    transposed = np.zeros((width, height))
    for start, block in placed:
        transposed[start if block.width == 1 else (start + block.offsets, every_row)] = block.values
    return transposed.T


def _sparse_by_row(placed: list[tuple[int, Block]], shape: tuple[int, int]) -> Matrix:
    """Each block has one cell in each row, so the rows are in order without sorting."""
    from scipy.sparse import csr_array

    values = np.empty((shape[0], len(placed)))
    index_type = np.int32 if values.size < 2**31 else np.int64
    columns = np.empty(values.shape, index_type)

    def fill(first_row: int) -> None:
        rows = slice(first_row, first_row + _CACHED_ROWS)
        for position, (start, block) in enumerate(placed):
            values[rows, position] = block.values[rows]
            columns[rows, position] = start if isinstance(block.offsets, int) else start + block.offsets[rows]

    in_parallel(fill, range(0, shape[0], _CACHED_ROWS))
    starts = np.arange(0, values.size + 1, len(placed), dtype=index_type)
    result = csr_array((values.ravel(), columns.ravel(), starts), shape=shape)
    result.eliminate_zeros()
    return canonical(result)
