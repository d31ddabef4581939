"""Sorting, selecting, joining and grouping against plain NumPy, at the sizes where their methods change."""

import numpy as np
import pytest

from dmlite.natives import all_natives
from dmlite.natives.bind import cbind, rbind
from dmlite.natives.construct import diag, lower_tri, matrix, seq, upper_tri
from dmlite.natives.cumulative import cummax, cummin, cumprod, cumsum, cumsumprod, rowcumsum
from dmlite.natives.grouping import aggregate, table
from dmlite.natives.random import rand
from dmlite.natives.reorganize import contains, remove_empty, replace, rev, roll
from dmlite.natives.sorting import count_distinct, order, unique
from dmlite.runtime.context import Settings, running
from dmlite.runtime.deferred import Deferred
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import dense, sparse
from dmlite.runtime.pipeline import blocks
from dmlite.runtime.values import is_sparse

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "with gaps": lambda cells: np.hstack([cells, cells])[:, : cells.shape[1]],
    "sparse": sparse,
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
shapes = pytest.mark.parametrize("shape", [(1, 1), (1, 6), (9, 4), (140_000, 1), (50_000, 6), (500, 600)], ids=str)


@pytest.fixture(autouse=True)
def run():
    with running(Settings(workers=2)):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def cells(rng, shape):
    """Small whole numbers, most of them zero, and a few NaNs."""
    return rng.choice([0, -2, 1, 3, np.nan], shape, p=[0.7, 0.1, 0.1, 0.09, 0.01])


def assert_equal(got, want):
    if is_sparse(got):
        assert got.has_canonical_format
    got = np.concatenate([block.copy() for block in blocks(got)]) if type(got) is Deferred else dense(got)
    np.testing.assert_array_equal(got, want, strict=True)


def stable_positions(column, decreasing):
    ranks = np.unique(column, return_inverse=True)[1]
    return np.argsort(-ranks if decreasing else ranks, kind="stable")


@pytest.mark.parametrize("decreasing", [False, True])
@pytest.mark.parametrize("rows", [50, 2048, 5000, 530_000])
def test_order_is_stable_for_hard_keys(rng, rows, decreasing):
    special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, -5e-324, 1.7e308, 0.1, -0.1]
    for column in (
        rng.normal(size=rows),
        rng.integers(-5, 5, rows) * 1.0,
        rng.choice(special, rows),
        rng.choice([-1, 1], rows) * (1 + rng.integers(0, 300, rows) * 2.0**-52),
    ):
        positions = stable_positions(column, decreasing)
        assert_equal(order(column[:, None], 1.0, decreasing, True), positions[:, None] + 1.0)
        assert_equal(order(column[:, None], 1.0, decreasing), column[positions, None])


@layouts
@shapes
def test_order_by_two_columns(rng, layout, shape):
    X = cells(rng, shape)
    by_second = X[stable_positions(X[:, 0], True)]
    want = by_second[stable_positions(by_second[:, -1], True)]
    assert_equal(order(layout(X), np.array([[shape[1], 1.0]]), True), want)


@layouts
@shapes
def test_moving_and_selecting(rng, layout, shape):
    X = cells(rng, shape)
    X[:, 1:2] = 0
    given = layout(X)
    assert_equal(rev(given), X[::-1])
    assert_equal(roll(given, -11), np.roll(X, -11, 0))
    assert_equal(matrix(given, shape[1], shape[0]), X.reshape(shape[::-1]))
    assert_equal(matrix(given, shape[1], shape[0], False), X.reshape(shape[::-1], order="F"))
    assert_equal(lower_tri(given, True, True), np.tril(X))
    assert_equal(upper_tri(given), np.triu(np.ones(shape), 1))
    assert_equal(replace(given, np.nan, 0), np.nan_to_num(X))
    assert_equal(replace(given, 0, 7), np.where(X == 0, 7, X))
    for axis, margin in enumerate(["rows", "cols"]):
        select = cells(rng, (shape[axis], 1))
        assert_equal(remove_empty(given, margin, None, False), X.compress((X != 0).any(1 - axis), axis))
        assert_equal(remove_empty(given, margin, select, False), X.compress(select[:, 0] != 0, axis))


@layouts
@shapes
def test_joining(rng, layout, shape):
    X, Y = cells(rng, shape), cells(rng, shape)
    assert_equal(rbind(layout(X), Y[:0], Y[:1], layout(Y)), np.vstack([X, Y[:1], Y]))
    assert_equal(cbind(Y[:, :1].copy(), layout(X), Y[:, :0], layout(Y)), np.hstack([Y[:, :1], X, Y]))


def test_joining_huge_sparse_matrices_with_dense_ones():
    D = diag(seq(1, 200_000))
    joined = rbind(cbind(D, np.ones((200_000, 1))), np.full((1, 200_001), 2.0))
    assert is_sparse(joined)
    assert joined.sum() == D.sum() + 200_000 + 400_002


def test_append_changes_only_a_list_that_it_owns():
    append, entries = all_natives()["append"].in_place, List([1])
    assert append(False, entries, 2).entries == [1, 2]
    assert entries.entries == [1]
    assert append(True, entries, 3) is entries
    assert entries.entries == [1, 3]


@layouts
@shapes
def test_finding(rng, layout, shape):
    X = cells(rng, shape)
    given = layout(X)
    assert_equal(unique(given), np.unique(X)[:, None])
    assert count_distinct(given) == len(np.unique(X))
    for pattern in (0.0, 1.0, 2.0):
        assert contains(given, pattern) is (pattern in X)
    assert contains(given, np.nan) is bool(np.isnan(X).any())
    assert contains(given, X[-1:])
    assert not contains(given, np.nan_to_num(X[-1:]) + np.eye(1, shape[1]) / 2)


@layouts
def test_distinct_values_of_each_line(rng, layout):
    X = cells(rng, (40, 5))
    X[0] = [1, 2, 3, 4, 5]
    lines = [np.unique(row) for row in X]
    counts = np.array([[len(line)] for line in lines], float)
    padded = np.array([np.pad(line, (0, 5 - len(line))) for line in lines])
    assert_equal(count_distinct(layout(X), "r"), counts)
    assert_equal(count_distinct(layout(X.T), "c"), counts.T)
    assert_equal(unique(layout(X), "r"), padded)
    assert_equal(unique(layout(X.T), "c"), padded.T)


@shapes
def test_running_totals(rng, shape):
    X = rng.normal(size=shape)
    X[-1, 0] = np.nan
    for native, combine in ((cumsum, np.add), (cumprod, np.multiply), (cummin, np.minimum), (cummax, np.maximum)):
        assert_equal(native(X), combine.accumulate(X, 0))
    assert_equal(rowcumsum(X), X.cumsum(1))


def test_a_long_recurrence(rng):
    X = rng.uniform(-1, 1, (40_000, 2))
    z = cumsumprod(X)[:, 0]
    np.testing.assert_allclose(z, X[:, 0] + X[:, 1] * np.append(0, z[:-1]), atol=1e-14)


@pytest.mark.parametrize(("pairs", "side"), [(30, 4), (5000, 1500), (530_000, 1700), (200_000, 30)])
def test_table(rng, pairs, side):
    A, B = rng.uniform(1, side + 1, (2, pairs, 1))
    for weights in (2.0, 0.0, rng.integers(-1, 2, (pairs, 1)) * 1.0):
        want = np.zeros((side, side))
        np.add.at(want, (A.astype(int) - 1, B.astype(int) - 1), weights)
        assert_equal(table(A, B, weights), want[: int(A.max()), : int(B.max())])
        assert_equal(table(A, B, weights, side - 2, side - 1), want[:-2, :-1])


@layouts
@pytest.mark.parametrize("fn", ["count", "sum", "mean", "variance", "centralmoment", "min", "max"])
def test_aggregate_weights_count_repeats(rng, layout, fn):
    X, groups = np.nan_to_num(cells(rng, (60, 3))), rng.integers(1, 6, (60, 1)) * 1.0
    X[:, 2] = np.abs(X[:, 2]) + 1
    repeats = rng.integers(0, 4, 60)
    summary = {
        "count": lambda rows: np.full(3, len(rows)),
        "variance": lambda rows: rows.var(0, ddof=1),
        "centralmoment": lambda rows: ((rows - rows.mean(0)) ** 3).mean(0),
    }.get(fn, lambda rows: getattr(rows, fn)(0))
    long_X, long_groups = X.repeat(repeats, 0), groups.repeat(repeats, 0)
    want = [summary(long_X[long_groups[:, 0] == group]) for group in (1, 2, 3, 4)]
    np.testing.assert_allclose(aggregate(layout(X), groups, fn, repeats[:, None] * 1.0, 4, 3), want, atol=1e-12)
    np.testing.assert_allclose(aggregate(layout(long_X), long_groups, fn, None, 4, 3), want, atol=1e-12)


def test_matrices_beyond_the_budget_stream(rng):
    select = (rng.random((60_000, 1)) < 0.6) * 1.0
    select[10_000:40_000] = 0

    def results():
        X = rand(60_000, 8, sparsity=0.3, seed=1)
        wide = cbind(matrix(1, 60_000, 3), X, select, matrix(0, 60_000, 1))
        return [
            X,
            wide,
            rbind(X, np.ones((2, 8)), np.ones((0, 8)), sparse(np.eye(8)), X),
            remove_empty(X, "rows"),
            remove_empty(wide, "rows", select),
            remove_empty(wide, "cols"),
            remove_empty(rbind(X, X), "rows"),
            seq(0.5, 50_000, 0.25),
        ]

    whole = results()
    with running(Settings(memory=2 << 20)):
        for streamed, want in zip(results(), whole, strict=True):
            assert type(streamed) is Deferred
            assert_equal(streamed, want)
