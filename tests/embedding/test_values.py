"""Values on their way between Python and DML."""

import collections
import fractions
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import dmlite
from dmlite import DMLError

TYPED = dmlite.load("""
matrixOf = function(Matrix[Double] x) return (Matrix[Double] x) {}
frameOf = function(Frame[Unknown] x) return (Frame[Unknown] x) {}
listOf = function(List[Unknown] x) return (List[Unknown] x) {}
integerOf = function(Integer x) return (Integer x) {}
doubleOf = function(Double x) return (Double x) {}
stringOf = function(String x) return (String x) {}
same = function(Unknown x) return (Unknown x) {}
""")
GRID = np.arange(12.0).reshape(3, 4)


def large_sparse():
    return sp.random_array((2000, 1000), density=0.002, format="csr", rng=np.random.default_rng(1))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4", "f8", ">f8", ">i4", "g", "O"])
def test_any_dtype_is_a_matrix(dtype):
    given = GRID.astype(dtype)
    result = dmlite.run("Y = X + 1", {"X": given})["Y"]
    assert result.dtype == np.float64
    assert_array_equal(result, given.astype(float) + 1)


@pytest.mark.parametrize("rows", [6, 60_000])
def test_any_strides(rows):
    base = np.random.default_rng(0).normal(size=(rows, 8))
    unaligned = np.zeros(base.shape, [("pad", "u1"), ("x", "f8")])["x"]
    unaligned[:] = base
    for X in (
        np.asfortranarray(base),
        base[::-1, ::-1],
        base[::2, 1::2],
        np.broadcast_to(base[0], base.shape),
        unaligned,
    ):
        result = dmlite.run("G = t(X) %*% X; S = rowSums(X * 2); X[1, 1] = as.scalar(X[1, 1]) + 1", {"X": X})
        assert_allclose(result["G"], X.T @ X, atol=1e-7)
        assert_allclose(result["S"], 2 * X.sum(1, keepdims=True), atol=1e-12)
        assert result["X"][0, 0] == X[0, 0] + 1


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.array([1, 2]), [[1], [2]]),
        ([1, 2.5], [[1], [2.5]]),
        ((1, None), [[1], [np.nan]]),
        (range(2), [[0], [1]]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        (3, [[3]]),
        (np.float32(0.5), [[0.5]]),
        (np.ma.array([1, 2], mask=[0, 1]), [[1], [np.nan]]),
        (np.ma.array([[1.0, 2.0]], mask=[[1, 0]]), [[np.nan, 2]]),
        (pd.Series([1, None], dtype="Int64"), [[1], [np.nan]]),
        (pd.DataFrame({"a": [1, 2], "b": [True, False]}), [[1, 1], [2, 0]]),
        (sp.coo_array(([1, 2], ([0, 0], [1, 1])), shape=(2, 2)), [[0, 3], [0, 0]]),
        (sp.coo_array(np.array([0, 5])), [[0], [5]]),
        (da.ones(2), [[1], [1]]),
        (np.empty((0, 3)), np.empty((0, 3))),
    ],
)
def test_conversion_to_a_declared_matrix(given, expected):
    assert_array_equal(TYPED.matrixOf(given), np.array(expected, float), strict=True)


def test_a_converted_input_comes_back_writable():
    for given in ([1.0, 2.0], np.arange(2), pd.DataFrame({"a": [1.0], "b": [2]})):
        assert TYPED.matrixOf(given).flags.writeable


def test_scalars():
    cases = [(np.int8(3), 3), (np.float32(0.5), 0.5), (np.True_, True), (np.str_("a"), "a"), (Path("a"), "a")]
    for given, expected in [*cases, (np.array(2), 2), (fractions.Fraction(1, 4), 0.25), (2**63 - 1, 2**63 - 1)]:
        result = TYPED.same(given)
        assert (type(result), result) == (type(expected), expected)
    assert repr([TYPED.integerOf(3.0), TYPED.doubleOf(3), TYPED.doubleOf(np.ones((1, 1)))]) == "[3, 3.0, 1.0]"
    assert TYPED.doubleOf(10**30) == 1e30


@pytest.mark.parametrize(
    ("function", "given", "message"),
    [
        ("matrixOf", np.zeros((2, 2, 2)), r"'x' of matrixOf: .* has the shape \(2, 2, 2\)"),
        ("matrixOf", np.array([1j]), "no complex numbers"),
        ("matrixOf", [[1, 2], [3]], "rows of this list differ in length"),
        ("matrixOf", pd.DataFrame({"kind": ["cat"]}), "in column 'kind', the string 'cat' is not a number"),
        ("matrixOf", object(), "must be a matrix, but it is a Python object"),
        ("matrixOf", None, "needs the argument 'x'"),
        ("integerOf", 2.5, "must be an integer, but it is 2.5"),
        ("integerOf", np.float32(2.5), "must be an integer, but it is 2.5"),
        ("integerOf", 2**63, "does not fit in 64 bits"),
        ("listOf", {1: 2}, "keys of a dict must be strings"),
        ("frameOf", pd.DataFrame({"n": [2**63]}), "in column 'n'"),
    ],
)
def test_what_cannot_convert_is_refused(function, given, message):
    with pytest.raises(DMLError, match=message):
        getattr(TYPED, function)(given)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(DMLError, match="nested more than"):
        TYPED.listOf(loop)


def test_lists_dicts_and_objects():
    thing = object()
    given = {"a": 1, "b": ["x", True, 2.5], "c": {"d": thing}, "e": [], "f": None}
    assert TYPED.same(given) == given
    assert TYPED.listOf([1, 2]) == TYPED.same((1, 2)) == [1, 2]
    assert TYPED.same(collections.OrderedDict(a=1)) == {"a": 1}
    assert TYPED.same(dmlite.Opaque(GRID)) is GRID
    assert dmlite.run("L = append(list(a=1), 2)")["L"] == {"a": 1, 2: 2}


def test_a_list_of_numbers_is_a_column_wherever_one_is_needed():
    script = """
    total = function(Matrix[Double] w) return (Double s) { s = sum(w) }
    a = sum(v); b = as.scalar(eval("total", named)); c = sum(as.matrix(nested[2]))
    """
    result = dmlite.run(script, {"v": [1, 2], "named": {"w": [3, 4]}, "nested": [[0.5], [5, 6.5]]})
    assert (result["a"], result["b"], result["c"]) == (3, 7, 11.5)


@pytest.mark.parametrize("repeats", [1, 1000])
def test_tables_keep_names_missing_values_and_integers(repeats):
    table = pd.DataFrame(
        {
            "id": np.array([2**62 + 1, -(2**63), 7]),
            "gaps": pd.array([2**62 + 1, None, 1], "Int64"),
            "size": [1.5, np.nan, 3],
            "small": np.array([0.1, 2, 3], np.float32),
            "ok": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "név <b>": ["Zoë", None, ""],
        }
    )
    table = pd.concat([table] * repeats, ignore_index=True)
    pd.testing.assert_frame_equal(TYPED.same(table), table)


def test_other_columns_become_their_values_or_text():
    table = pd.DataFrame(
        {
            "kind": pd.Categorical(["b", None]),
            "level": pd.Categorical([30, 10]),
            "mixed": [1, "a"],
            "day": pd.to_datetime(["2020-01-02", None]),
            "bin": pd.cut([1, 5], [0, 2, 9]),
        },
        index=[7, 3],
    )
    result = TYPED.same(table).fillna("-")
    assert result.pop("day").str[:10].tolist() == ["2020-01-02", "-"]
    assert result.to_numpy().tolist() == [["b", 30, "1", "(0, 2]"], ["-", 10, "a", "(2, 9]"]]
    assert TYPED.same(np.array([["a", "b"]])).to_dict("list") == {"C1": ["a"], "C2": ["b"]}
    assert TYPED.frameOf(np.array([2**62 + 1])).iloc[0, 0] == 2**62 + 1
    assert TYPED.frameOf([["a", 1], ["b", 2]]).to_dict("list") == {"C1": ["a", "b"], "C2": [1, 2]}
    assert list(TYPED.same(pd.DataFrame([[1, 2]], columns=["a", "a"]))) == ["a", "a"]


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array])
def test_sparse_stays_sparse(form):
    S = large_sparse()
    result = dmlite.run("T = t(S) * 2; G = t(S) %*% S; s = sum(S[1:9, 2:500] != 0)", {"S": form(S)})
    assert type(result["T"]) is sp.csr_array
    assert (result["T"] != 2 * S.T).nnz == 0
    assert_allclose(result["G"].sum(), (S.T @ S).sum())
    assert result["s"] == S[:9, 1:500].nnz


def test_inputs_are_not_modified_frozen_or_copied():
    X, S, F = np.ones((1000, 200)), large_sparse(), pd.DataFrame({"a": [1.0, 2.0]})
    S.data[0] = 0
    before = S.copy()
    script = "V = t(X); G = t(X) %*% X; W = X; X[1, 1] = 5; S[1, 1] = 5; K = F; F[1, 1] = 5"
    result = dmlite.run(script, {"X": X, "S": S, "F": F})
    result["K"].iloc[1, 0] = 9
    assert X.flags.writeable and X.min() == X.max() == 1 and F["a"].tolist() == [1, 2]
    assert S.data.flags.writeable and S.nnz == before.nnz and (before != S).nnz == 0
    for view in (result["V"], result["W"], TYPED.matrixOf(X)):
        assert np.shares_memory(view, X) and not view.flags.writeable
    clean = large_sparse()
    assert np.shares_memory(TYPED.same(clean).data, clean.data)


@pytest.mark.parametrize("rows", [4, 1000])
def test_results_are_writable_and_apart(rows):
    script = f"""
    A = rand(rows={rows}, cols=200, seed=1); B = A; C = t(A); D = A[1:2, ]; E = A + 1; L = list(A, E, E)
    G = t(A) %*% A; H = t(A) %*% A; ones = matrix(1, {rows}, 200); T = S * 2; U = T; W = -T
    """
    S = large_sparse()
    result = dmlite.run(script, {"S": S})
    arrays = [*result["L"], *(result[name] for name in [*"ABCDEGH", "ones"])]
    arrays += [getattr(result[name], part) for name in "TUW" for part in ("data", "indices", "indptr")]
    for position, array in enumerate(arrays):
        assert type(array) is np.ndarray and array.flags.writeable
        assert not any(np.may_share_memory(array, other) for other in [*arrays[:position], S.data, S.indices])


def test_changing_an_input_or_a_result_gives_nothing_stale():
    gram = dmlite.load("gram = function(Matrix[Double] X) return (Matrix[Double] G) { G = t(X) %*% X }").gram
    X = np.ones((100_000, 4))
    gram(X)[:] = 0
    assert gram(X)[0, 0] == 100_000
    doubled = dmlite.run("Y = X * 2", {"X": X})["Y"]
    X[:] = 3
    assert gram(X)[0, 0] == 900_000 and doubled.max() == 2


@pytest.mark.parametrize("chunks", [(7000, 4), (60_000, 10)])
def test_a_dask_array_beyond_memory_streams_in_and_out(chunks):
    X = np.random.default_rng(2).normal(size=(60_000, 10))
    w = np.ones(10)
    script = "G = t(X) %*% X; m = colMeans(X); Y = X * t(w) + m; part = X[6990:7010, 2]"
    result = dmlite.run(script, {"X": da.from_array(X, chunks), "w": w}, memory="4MB", workers=2)
    assert_allclose(result["G"], X.T @ X, atol=1e-7)
    assert_array_equal(result["part"], X[6989:7010, 1:2])
    assert isinstance(result["Y"], da.Array) and result["Y"].numblocks[0] > 8
    w[:], result["m"][:] = 0, 0
    assert_allclose(result["Y"].compute(), X + X.mean(0), atol=1e-12)


def test_each_dask_chunk_is_computed_once_in_a_pass():
    computed = []

    def noted(block):
        computed.append(len(block))
        return block

    X = da.ones((200_000, 10), chunks=(5000, 10), dtype=np.int32).map_blocks(noted, meta=np.empty((0, 0), np.int32))
    assert dmlite.run("s = sum(X * 2)", {"X": X}, outputs="s", memory="8MB", workers=1) == {"s": 4e6}
    assert computed == [5000] * 40


def test_a_failing_dask_array_is_a_dml_error():
    X = da.ones((200_000, 10), chunks=5000).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0)))
    for memory in ("4MB", None):
        with pytest.raises(DMLError, match="Dask array raised ZeroDivisionError") as caught:
            dmlite.run("s = sum(X)", {"X": X}, memory=memory)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
