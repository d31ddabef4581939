"""Every format: round trips, .mtd files, folders, and the sizes that headers claim."""

import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from direct import refused, run_fixture
from processes import python
from scipy.io import mmread, mmwrite
from scipy.sparse import coo_array, csr_array, random_array

from dmlite.formats import printing, read_table, write_output
from dmlite.natives.files import read, write
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import dense, sparse
from dmlite.runtime.values import double_text, is_sparse

FORMATS = ["csv", "text", "mm", "libsvm", "binary", "parquet", "npy"]
TEXTS = ["a,b", 'say "hi"', "two\nlines", "cr\r\nlf", " padded ", "NA", "a;b\tc|d", "Zoë 👨‍💻", "\0", '"', "1", "x::y:"]
TEXTS += ["#Meta·MV", "sep=;", "\ufeffmark", None]


in_a_run = run_fixture()


def awkward_numbers(count, seed=1):
    random = np.random.default_rng(seed)
    scaled = np.round(random.normal(size=count), 3) * 10.0 ** random.integers(-9, 13, count)
    edges = [0, 1, 1e-3, 1e7, 9999999.5, 1e-6, 1e10, 1e21, 5e-324, np.finfo(float).max, np.nan, np.inf, -np.inf]
    return np.concatenate([edges, scaled, random.integers(0, 2**63, count).view(float), random.integers(-3, 3, count)])


def cells(frame):
    return frame.names, frame.schema, [[repr(cell) for cell in column.cells()] for column in frame.columns]


def test_numbers_are_written_as_they_print():
    numbers = np.append(awkward_numbers(3000), -0.0)
    assert printing.doubles(numbers).to_pylist() == [double_text(number) for number in numbers.tolist()]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("shape", [(30, 7), (1, 1), (1, 9), (1100, 1), (2, 1001), (0, 3), (3, 0), (0, 0)])
def test_a_matrix_reads_back_exactly(form, shape):
    matrix = np.random.default_rng(2).choice(awkward_numbers(20), shape)
    if form in ("libsvm", "parquet") and not shape[1]:
        with refused("no columns"):
            write(matrix, "m", format=form)
        return
    for each in (matrix, np.asfortranarray(matrix), np.zeros(shape), sparse(matrix)):
        write(each, "m", format=form)
        np.testing.assert_array_equal(read("m"), dense(each), strict=True)


@pytest.mark.parametrize("form", ["text", "mm", "libsvm", "binary"])
def test_a_huge_sparse_matrix_stays_sparse(form):
    matrix = sparse(random_array((30_000, 1_000_001), density=1e-8, rng=3))
    write(matrix, "m", format=form)
    back = read("m")
    assert is_sparse(back) and back.shape == matrix.shape and (back != matrix).nnz == 0


def test_zeros_that_no_disk_holds_are_refused():
    with refused("leave zeros out"):
        write(csr_array((10**6, 10**9)), "m.npy")


@pytest.mark.parametrize("sep", [",", ";", "\t", " ", "::", "·"])
@pytest.mark.parametrize("matrix", [[[0, 1.5, 0], [np.nan, 0, 0], [0, 0, 0]], [[0], [2], [0], [0]]])
def test_csv_with_the_zeros_left_out(sep, matrix):
    write(np.array(matrix, float), "m.csv.gz", sep=sep, sparse=True, header=True)
    assert b"0" not in gzip.decompress(Path("m.csv.gz").read_bytes()).replace(b"2.0", b"")
    np.testing.assert_array_equal(read("m.csv.gz"), matrix)


@pytest.mark.parametrize("how", [{"sep": sep} for sep in (",", "\t", " ", "::")] + ["text", "binary", "parquet"])
@pytest.mark.parametrize("seed", range(8))
def test_a_frame_reads_back_exactly(how, seed):
    random = np.random.default_rng(seed)
    pools = {
        "STRING": TEXTS + [""] * (how != "binary"),
        "INT64": [2**63 - 1, -(2**53) - 1, 0, None],
        "INT32": [7, 0, None],
        "FP64": [0.1, 1e-300, -0.0, np.inf, None],
        "FP32": [0.1, 3e20, None],
        "BOOLEAN": [True, False, None],
    }
    rows = [1, 3, 40, 2100][seed % 4]
    types = ["STRING"] if seed < 4 else ["STRING", *random.permutation(list(pools)).tolist()]
    columns = [
        Column.of([pools[each][at] for at in random.integers(0, len(pools[each]), rows)], each) for each in types
    ]
    frame = Frame(columns, None if how == "text" else TEXTS[seed : seed + len(types)])
    write(frame, "f", **({"format": how} if isinstance(how, str) else {"format": "csv", "header": True, **how}))
    assert cells(read("f", data_type="frame")) == cells(frame)


@pytest.mark.parametrize("value", [2**63 - 1, -0.1, np.inf, True, False, "", " two\r\nlines\n", "Zoë"])
def test_a_scalar_reads_back_exactly(value):
    write(value, "s")
    assert repr(read("s")) == repr(value)


@pytest.mark.parametrize("form", ["text", "csv", "binary", "parquet"])
def test_a_list_reads_back_with_any_names(form):
    names = ["../up", "null", "a.mtd", "50%2F", *"abcdefgh"]
    frame = Frame([Column.of(["x", "y"])], None if form == "text" else ["name"])
    inner = List([np.eye(2), List([])])
    for _ in range(2):
        write(List([inner, frame, *range(10)], names), "l", format=form)
    back = read("l")
    assert back.names == names and back.entries[2:] == list(range(10)) and cells(back.entries[1]) == cells(frame)
    assert back.entries[0].names is None and (back.entries[0].entries[0] == np.eye(2)).all()
    Path("l/5_b").unlink()
    with refused("one is missing"):
        read("l")


def test_a_folder_of_parts_may_repeat_its_header():
    Path("d").mkdir()
    for name, text in {
        "part-0": "",
        "part-1": "a,b\n1,2\n",
        "part-2": "a,b\n3,4\n",
        "part-3": "5,6",
        "_OK": "x",
    }.items():
        Path("d", name).write_text(text)
    assert read("d").tolist() == [[1, 2], [3, 4], [5, 6]]
    Path("d/part-4").write_text("b,a\n7,8\n")
    with refused("in part-4, the columns are in another order"):
        read("d")


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("listed", [True, False])
def test_matrix_market_agrees_with_scipy(symmetry, listed):
    half = np.tril(np.arange(16.0).reshape(4, 4))
    matrix = {"general": half[:, :3], "symmetric": half + half.T, "skew-symmetric": half - half.T}[symmetry]
    mmwrite("m.mtx", coo_array(matrix) if listed else matrix, symmetry=symmetry)
    assert (read("m.mtx") == matrix).all()
    write(matrix, "w.mtx")
    assert (mmread("w.mtx").toarray() == matrix).all()


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i2", "u8", "?", "f2"])
@pytest.mark.parametrize("shape", [(), (5,), (4, 3)])
def test_npy_of_any_real_type(dtype, shape):
    array = np.random.default_rng(4).integers(0, 9, shape).astype(dtype, order="F")
    np.save("a.npy", array)
    np.testing.assert_array_equal(read("a.npy"), array.reshape((*shape, 1, 1)[:2]).astype(float), strict=True)


def test_npy_is_never_unpickled():
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    np.save("a.npy", np.array([Trap()]), allow_pickle=True)
    with refused("never unpickled"):
        read("a.npy")
    assert not Path("sprung").exists()


def test_parquet_from_other_programs():
    table = {"n": [1, None], "b": [True, False], "t": ["1.5", "x"], "__index_level_0__": [7, 9]}
    pq.write_table(pa.table(table), "t.parquet")
    assert read("t.parquet", data_type="frame").names == ["n", "b", "t"]
    np.testing.assert_array_equal(read_table("t.parquet", False, "-t"), [[1, 1], [np.nan, 0]])
    with refused("row 2, column 't' holds 'x'"):
        read("t.parquet")


MM = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("name", "content", "described", "cause"),
    [
        ("a.csv", "1,2\n3,4\n", {"rows": 3}, "it has 2 rows, but the call or the .mtd file says rows=3"),
        ("a.csv", "1,2\n3,4\n", {"cols": 1}, "it has 2 columns"),
        ("a.csv", "1,2\n", {"rows": 2**31 - 1, "cols": 2**31 - 1}, "it has 1 row"),
        ("a.csv", "1,2\n", {"heder": True}, "did you mean 'header'"),
        ("a.csv", "1,2\n", {"rows": 1.5}, "'rows' cannot be 1.5"),
        ("a.csv", "1,2\n", {"sep": [1]}, "'sep' cannot be ["),
        ("a.csv", "1,2\n", {"format": "hdf5"}, 'format="hdf5" is not supported'),
        ("a.csv", "1,2\n", [], "expected a JSON object"),
        ("a.csv", "1,x\n", {"schema": "int,int", "header": False}, "row 1, column 2 (C2) holds 'x'"),
        ("a.csv", "PK\x03\x04", None, ".xlsx"),
        ("a", "1 1 2\n2 1 3\n", None, 'pass format="text"'),
        ("a.ijv", "1 1 2\n", None, "pass rows= and cols="),
        ("a.ijv", "1 1 2\n\n3 1 5\n", {"rows": 2, "cols": 2}, "line 3 is for row 3, column 1"),
        ("a.ijv", "1 1 2\n0 1 5\n", {"rows": 2, "cols": 2}, "both count from 1"),
        ("a.ijv", "1 1 2\n2 2\n2 1 1\n", {"rows": 2, "cols": 2}, "line 2 should be"),
        ("a.ijv", "1 1 2\n1 1 3\n", {"rows": 2, "cols": 2}, "row 1, column 1 is given more than once"),
        ("a.ijv", "1 1 2\n", {"rows": 2, "cols": 2, "nnz": 2}, "says nnz=2"),
        ("a.ijv", "1 1 2\n", {"rows": 10**12, "cols": 2}, "past the limit"),
        ("a.ijv", "1 1 2\n", {"rows": 10**9, "cols": 10**6, "data_type": "frame"}, "frame needs"),
        ("a.mtx", MM + "2 2 999999999999\n1 1 1\n", None, "its header promises 999999999999"),
        ("a.mtx", MM + "99999999999 2 1\n1 1 1\n", None, "past the limit"),
        ("a.mtx", MM.replace("coordinate", "array") + "999999 999999\n1\n", None, "it lists 1 cell"),
        ("a.mtx", MM.replace("real", "complex") + "1 1 1\n1 1 1 1\n", None, "line 1 should declare"),
        ("a.libsvm", "1 1:2\n1 0:2\n", None, "line 2 should be"),
        ("a.libsvm", "1 1:2\n1 5:2\n", {"cols": 3}, "row 2 has the index 5"),
        ("a.npy", "1,2\n", None, "not a .npy file"),
        ("a.parquet", "1,2\n", None, "is not Parquet"),
        ("a.bin", "1,2\n", None, "not in SystemDS's binary format"),
        ("a", "2.5", {"data_type": "scalar", "value_type": "int"}, "'2.5', which is no int"),
    ],
)
def test_bad_files_are_refused(name, content, described, cause):
    Path(name).write_text(content)
    if described is not None:
        Path(name + ".mtd").write_text(json.dumps(described))
    with refused(cause) as caught:
        read(name)
    assert caught.value.cause.startswith(f"cannot read {name}: ")


def test_a_claimed_npy_shape_is_checked_against_the_file():
    with open("a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**6)})
    with refused("promises a 1000000000x1000000 array"):
        read("a.npy")


def test_a_binary_file_shows_its_shape_only_if_every_block_is_there():
    write(np.eye(2), "a.bin")
    Path("a.bin.mtd").unlink()
    assert (read("a.bin") == np.eye(2)).all()
    data = bytearray(Path("a.bin").read_bytes())
    data[data.rindex(bytes(7) + b"\1" + bytes(7) + b"\1") + 5] = 10
    Path("a.bin").write_bytes(data)
    with refused("pass rows= and cols="):
        read("a.bin")


@pytest.mark.parametrize(
    "described",
    [
        '// by hand\n{"format": "csv", "sep": "#", "rows": 2, "nnz": null}',
        "{format: csv /* not text */, sep: '#', rows: 2 // two\n}",
        '{"format": "csv", "sep": "\\u0023", "naStrings": ["//", "null"],}',
    ],
)
def test_a_mtd_may_be_as_lax_as_systemds_allows(described):
    Path("a").write_text("1#2\n3#4\n")
    Path("a.mtd").write_text(described)
    assert read("a").tolist() == [[1, 2], [3, 4]]


def test_the_call_must_agree_with_the_mtd():
    write(np.eye(2), "a", format="csv")
    with refused('the call says sep=";", but a.mtd says ","'):
        read("a", sep=";")
    with refused("there is no such file; did you mean 'a'?"):
        read("A")


def test_a_matrix_file_reads_as_a_frame():
    write(np.array([[0, 1.5]]), "a.csv", sparse=True)
    assert [column.cells() for column in read("a.csv", data_type="frame").columns] == [["0.0"], ["1.5"]]


def test_writing_to_standard_output(capfd):
    write(np.eye(2), "/dev/stdout", format="csv")
    assert capfd.readouterr().out == "1.0,0\n0,1.0\n"


def test_columns_are_chosen_by_name():
    Path("t.csv").write_text('town,2020,price\n"Ur,\nIraq",1,2.5\nRome,3,4\n')
    assert read_table("t.csv", False, "-town").tolist() == [[1, 2.5], [3, 4]]
    assert read_table("t.csv", False, "price").tolist() == [[2.5], [4]]
    assert read_table("t.csv", True, "-price").names == ["town", "2020"]
    Path("u.csv").write_text("town,price\nUr,1\n")
    for as_frame in (True, False):
        with refused("no column 'prize'; did you mean 'price'?"):
            read_table("u.csv", as_frame, "prize")
    np.save("a.npy", np.eye(2))
    assert read_table("a.npy", False, "C2").tolist() == [[0], [1]]


def test_an_output_has_no_mtd_and_leaves_no_stale_one():
    write(np.ones((5, 5)), "o.csv")
    write_output(np.array([[0, 1.5]]), "o.csv")
    assert Path("o.csv").read_text() == "0,1.5\n" and not Path("o.csv.mtd").exists()
    frame = Frame([Column.of(["NA", "a;b", None]), Column.of(["1", "NA", "2"])], ["code", "n"])
    write_output(frame, "o.tsv")
    assert cells(read("o.tsv", data_type="frame", header=True)) == cells(frame)
    write_output(0.5, "s.txt")
    assert Path("s.txt").read_text() == "0.5\n"
    assert sorted(path.name for path in Path().iterdir()) == ["o.csv", "o.tsv", "s.txt"]


def test_small_files_do_not_import_pandas():
    script = f"""
import sys
from dmlite.natives.files import read, write
from dmlite.runtime.context import Settings, running
open("t.csv", "w").write("a,b\\n1,NA\\n2,3\\n")
with running(Settings()):
    X = read("t.csv")
    assert "pyarrow.compute" not in sys.modules
    F = read("t.csv", data_type="frame")
    for form in {FORMATS}:
        for value in [X] if form in ("mm", "libsvm", "npy") else [X, F]:
            write(value, form, format=form)
            read(form, data_type="matrix" if value is X else "frame")
            assert "pandas" not in sys.modules, form
"""
    python(script)


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("data/houses", "; did you mean 'data/houses.csv'?"),
        ("data/huoses.csv", "; did you mean 'data/houses.csv'?"),
        ("date/houses.csv", ", nor a folder date"),
    ],
)
def test_a_missing_file_gets_a_hint(path, hint):
    write(np.eye(2), "data/houses.csv")
    with refused(f"there is no such file{hint}"):
        read(path)
