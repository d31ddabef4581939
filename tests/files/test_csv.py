"""CSV as people, spreadsheets, R and pandas save it."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from direct import refused, run_fixture

from dmlite.errors import DMLError
from dmlite.formats import delimited
from dmlite.natives.files import read
from dmlite.runtime.lists import List

NAN = np.nan
CLEAN = "name,age,height\nAnn Lee,31,1.75\nZoë,,0.5\nBo,4,1.25\n"
COLUMNS = [["Ann Lee", "Zoë", "Bo"], ["31", None, "4"], ["1.75", "0.5", "1.25"]]


in_a_run = run_fixture()


def saved(content, **arguments):
    Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read("t.csv", **arguments)


def frame(content, **arguments):
    found = saved(content, data_type="frame", **arguments)
    return found.names, [column.cells() for column in found.columns]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


WAYS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", " | "),
    "mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "doubled returns": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n"),
    "bare separators": lambda text: text + ",,\n,,\n\n",
    "padding": each_line(lambda line: " " + line.replace(",", " ,\t") + " "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padded quotes": each_line(lambda line: '"' + line.replace(",", '" , "') + '"'),
    "last separator": each_line(lambda line: line + ","),
    "title": lambda text: "Our survey\n\n" + text,
    "padded title": lambda text: "Our survey,,\n,,\n" + text,
    "comments": lambda text: "# made on Monday\n#\n" + text,
    "separator line": lambda text: "sep=;\r\n" + text.replace(",", ";"),
    "NA": lambda text: text.replace(",,", ",NA,"),
    "#N/A": lambda text: text.replace(",,", ",#N/A,"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_way_of_saving_makes_no_difference(way):
    assert frame(WAYS[way](CLEAN)) == (["name", "age", "height"], COLUMNS)
    assert frame(WAYS[way](CLEAN), format="csv", header=True) == (["name", "age", "height"], COLUMNS)
    numbers = WAYS[way]("a,b,c\n1,,2.5\n-3,4e2,5\n")
    np.testing.assert_array_equal(saved(numbers), [[1, NAN, 2.5], [-3, 400, 5]])


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ("1,2\n,\n3,4\n,\n", {}, [[1, 2], [NAN, NAN], [3, 4]]),
        ("1,2\n,\n", {"rows": 2}, [[1, 2], [NAN, NAN]]),
        ("1,\n2,\n", {"cols": 2}, [[1, NAN], [2, NAN]]),
        ("1,NA\n2,NA\n", {}, [[1, NAN], [2, NAN]]),
        ("1,\n" * 150 + "1,7\n", {}, [[1, NAN]] * 150 + [[1, 7]]),
        ("NA,NA\n1,2\n", {}, [[NAN, NAN], [1, 2]]),
        ("1,,NA\n", {"fill": True}, [[1, 0, NAN]]),
        ("1,-999,?\n", {"naStrings": List(["?", -999])}, [[1, NAN, NAN]]),
        ("a,b\nTRUE,False\n1,\n", {}, [[1, 0], [1, NAN]]),
        ("1,5;2\n", {"decimal": ","}, [[1.5, 2]]),
        ('"1,5",2\n', {"decimal": ","}, [[1.5, 2]]),
        ("y\n1,5\n2\n", {"decimal": ","}, [[1.5], [2]]),
        ("  1.0   2.0\n -3.5   4.0 \n", {}, [[1, 2], [-3.5, 4]]),
        ("# x y\n1 2\n3 4\n", {}, [[1, 2], [3, 4]]),
        ("1\n\n2\n\n\n", {"naStrings": ""}, [[1], [NAN], [2]]),
        ('y\n1\n""\n2\n\n', {}, [[1], [NAN], [2]]),
        ("2019,2020\n1,2\n", {"header": True}, [[1, 2]]),
        ("Rows,2\n1,2\n", {"skip": 1}, [[1, 2]]),
        ('"","x"\n"1",5\n"2",6\n', {}, [[5], [6]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {}, [[5, 6], [7, 8]]),
        (",x\n0,5\n", {"format": "csv", "rowNames": False}, [[0, 5]]),
        ("é,b\n1,2\n".encode("utf-16"), {"encoding": "utf-16"}, [[1, 2]]),
    ],
)
def test_matrices(content, arguments, expected):
    np.testing.assert_array_equal(saved(content, **arguments), expected)


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        ("a,b\n1,2\n\n3,x\n", {}, "row 2 (line 4), column 2 (b) holds 'x', which is not a number; list it in naS"),
        ("1,2\n3,4,5\n6,7\n", {}, "row 2 (line 2) has 3 fields instead of 2"),
        ("1\n2,3\n4,5\n", {}, "row 1 (line 1) has 1 field instead of 2"),
        ("1,x\n2,3\n", {}, "row 1 (line 1), column 2 holds 'x'"),
        ("12kg\n3\n", {}, "holds '12kg'"),
        ("1,5;2,5\n3,5;4,5\n", {}, 'pass decimal=","'),
        ("y\n1,5\n2,5\n", {}, 'decimal=","'),
        ("1.234;2,5\n", {"decimal": ","}, "a number has no point"),
        ("1;2\n", {"sep": ","}, 'pass sep=";"'),
        ("1\n\n2\n", {}, "line 2 is blank"),
        ("\n1\n2\n", {}, "line 1 is blank"),
        ("y\r\n\r\n2\r\n", {}, "line 2 is blank"),
        ("1,\n", {"fill": False}, "column 2 is empty"),
        ("é,b\n1,2\n".encode("cp1252"), {}, "encoding="),
        (b"1,2\n" * 30000 + b"1,\xe9\n", {}, "encoding="),
        ("1,2\n", {"encoding": "zip"}, "not the name of an encoding"),
        (gzip.compress(b"1,2\n" * 99)[:-9], {}, "cut short"),
        ("", {}, "no rows of data"),
        ("1,2\n", {"cols": 0}, "it has 2 columns"),
        ("Cy,\nAnn,old\nBo,4\n", {"data_type": "frame"}, "pass skip=1"),
        ("a,b\n", {}, "a header and no rows"),
        ("0,1\n0.5,1.5\n", {}, "pass header=TRUE or header=FALSE"),
        (",x\n0,5\n", {"format": "csv"}, "pass rowNames=TRUE"),
        ("Rows,2,\na,b,c\n1,2,3\n", {}, "pass skip=1"),
        ("Ann,1\nBo\nCy,2\n", {"data_type": "frame"}, "row 2 (line 2) has 1 field"),
        ('1,"a\n2,b\n3,c\n', {"data_type": "frame"}, "a quote on line 1 is never closed"),
        ('1,x\n2,"a\n3,"b\n', {"data_type": "frame"}, "a quote on line 2 is never closed"),
        (CLEAN, {"data_type": "frame", "format": "csv"}, "pass header=TRUE or header=FALSE"),
        ("Ann,Rome\nBo,Oslo\n", {"data_type": "frame"}, "pass header=TRUE or header=FALSE"),
        ("a;b\nx;1,5\n", {"data_type": "frame"}, 'pass decimal=","'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_wrong_or_ambiguous_is_named(content, arguments, cause):
    with refused(cause):
        saved(content, **arguments)


def test_text_in_frames():
    assert frame('n,size\n1,5" nail\n2," a, b "\n')[1][1] == ['5" nail', " a, b "]
    assert frame("a;b\nx,y;1,5\n", decimal=",")[1] == [["x,y"], ["1.5"]]
    assert frame("Ann,1\nBo,2\n") == (["C1", "C2"], [["Ann", "Bo"], ["1", "2"]])
    assert frame('#Meta·MV,null,3.0\n#Meta·ND,1,-1\n"a"·1,\n', cols=2, header=False)[1] == [["a·1"], [None]]


def test_a_field_may_be_longer_than_the_sample():
    assert frame('a,"' + "x\n" * 100_000 + '"\nb,c\n', header=False)[1] == [["a", "b"], ["x\n" * 100_000, "c"]]


def test_na_is_text_unless_the_file_uses_it_for_missing():
    assert frame("code,n\nNA,1\nZA,\n")[1][0] == ["NA", "ZA"]
    assert frame("code,n\nNA,1\nZA,NA\nNone,2\n")[1][0] == [None, "ZA", "None"]
    assert frame('"code","n"\n"NA",1\nNA,2\n"ZA",3\n')[1][0] == ["NA", None, "ZA"]


@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_what_pandas_writes(names):
    pd.DataFrame([[1.5, NAN], [3, 4]], columns=names).to_csv("p.CSV")
    np.testing.assert_array_equal(read("p.CSV"), [[1.5, NAN], [3, 4]])


@pytest.mark.parametrize("seed", range(40))
def test_chunks_may_end_anywhere(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", int(random.integers(1, 40)))
    rows = [["x" + "".join(random.choice(list('ab,"\r\n é'), 4)) + "y" for _ in range(3)] for _ in range(12)]
    with open("t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    found = read("t.csv", data_type="frame", header=False)
    assert [column.cells() for column in found.columns] == [list(column) for column in zip(*rows, strict=True)]
    with pytest.raises(DMLError, match="line 10 is blank"):
        saved("1\r\n" * 9 + "\r\n2\r\n")
    with pytest.raises(DMLError, match=r"row 21 \(line 41\), column 2"):
        saved("1,2\r\n\r\n" * 20 + "3,x\r\n")
