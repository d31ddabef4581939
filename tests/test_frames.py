"""Frames below the language: pyarrow storage, specs and lambdas."""

import math
import os
import pickle
import random
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from direct import run_fixture

from dmlite.errors import DMLError
from dmlite.natives.encoding import meta_folder, tokens, transform
from dmlite.natives.lambdas import methods
from dmlite.natives.lambdas.mapping import map_frame
from dmlite.runtime.arrow import ArrowText
from dmlite.runtime.columns import Column
from dmlite.runtime.frames import Frame
from dmlite.runtime.matrices import dense

in_a_run = run_fixture()


def content(frame):
    return frame.names, frame.schema, [column.texts() for column in frame.columns]


def test_every_type_survives_arrow_and_pickle():
    table = pa.table(
        {
            "text": ["Zoë", None, ""],
            "long": [2**63 - 1, None, -(2**53) - 1],
            "int": pa.array([1, 2, None], pa.int32()),
            "double": [0.1, None, math.inf],
            "float": pa.array([0.5, 1, None], pa.float32()),
            "flag": [None, True, False],
        }
    )
    for part in (table, table.slice(1), table.slice(3), pa.concat_tables([table] * 1000).slice(5)):
        frame = pickle.loads(pickle.dumps(Frame.from_arrow(part)))
        assert frame.schema == ["STRING", "INT64", "INT32", "FP64", "FP32", "BOOLEAN"]
        assert frame.to_arrow().equals(part)


def test_what_a_frame_cannot_hold_is_refused():
    for array in (pa.array([2**64 - 1], pa.uint64()), pa.array([[1]])):
        with pytest.raises(DMLError, match="in column 'x', a frame cannot hold"):
            Frame.from_arrow(pa.table({"x": array}))


@pytest.mark.parametrize("seed", range(4))
def test_arrow_text_behaves_as_python_text(seed):
    draw = random.Random(seed)
    numbers = ["1", "-2.5", "1e3", "NaN", "inf", None, *[" 4 ", "TRUE", ""][:seed]]
    cells = [draw.choices(pool, k=5000) for pool in (["a", "é", "", None, "c"], numbers, numbers[:3])]
    plain = Frame([Column.of(each, "STRING") for each in cells])
    chunked = [pa.chunked_array([[], each[:7], each[7:], []], pa.string()) for each in cells]
    stored = Frame.from_arrow(pa.table(chunked, names=plain.names))
    assert all(type(column) is ArrowText for column in stored.columns)
    spec = "{ids:true, dummycode:[1], bin:[{id:3, numbins:3}], impute:[{id:1, method:global_mode}]}"
    rows = np.array(draw.choices(range(5000), k=3000))
    for change in (
        lambda frame: frame,
        lambda frame: frame.slice(slice(3, 4000), slice(0, 3)),
        lambda frame: frame.take(rows, 0),
        lambda frame: Frame.bind([frame, frame], 0),
        lambda frame: frame.replace("a", "z"),
    ):
        (X, meta), (Y, other) = (transform.encode(change(frame), spec, None, None) for frame in (plain, stored))
        np.testing.assert_array_equal(X, Y)
        assert content(meta) == content(other)
        assert content(change(plain)) == content(change(stored))


@pytest.mark.parametrize("text", ["0x10", "1d", "1,5", "\u0661", "NA"])
def test_both_storages_refuse_the_same_numbers(text):
    for rows in (1, 3000):
        with pytest.raises(DMLError, match="is not a number"):
            Frame.from_arrow(pa.table({"x": [text] * rows})).to_matrix()


def test_only_large_frames_import_pyarrow_and_none_imports_pandas():
    script = """if True:
        import sys
        from dmlite.natives.encoding.transform import encode
        from dmlite.runtime.context import Settings, running
        from dmlite.runtime.frames import Frame
        with running(Settings()):
            frame = Frame.from_row(["a", "1", None]).take([0] * 3000, 0)
            encode(frame, "{recode:[C1]}", None, None)
            assert "pyarrow" not in sys.modules
            frame = Frame.from_arrow(frame.to_arrow()).take(range(2500), 0)
            encode(frame, "{recode:[C1]}", None, None)
            assert "pandas" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("rows", [30, 3000])
def test_apply_repeats_encode_and_decode_undoes_it(rows):
    draw = random.Random(rows)
    texts = [Column.of([draw.choice([None, f"k{draw.randrange(rows)}"]) for _ in range(rows)]) for _ in range(2)]
    frame = Frame([*texts, Column.of([draw.choice([0.0, math.nan, draw.random()]) for _ in range(rows)])])
    spec = "{ids:true, dummycode:[1], recode:[2]}"
    X, meta = transform.encode(frame, spec, None, None)
    assert isinstance(X, np.ndarray) == (rows == 30)
    np.testing.assert_array_equal(dense(transform.apply(frame, spec, meta, None, None)), dense(X))
    assert content(transform.decode(X, spec, meta)) == content(frame)


def test_a_spec_as_windows_saves_it():
    X, _ = transform.encode(
        Frame.from_row(["a"]), '\ufeff{\r\n\t"ids": true,\r\n\trecode: [1\r\n]\r\n}\r\n', None, None
    )
    assert X.tolist() == [[1]]


def test_a_folder_of_metadata():
    files = {"column.names": "k,n", "Recode/k.map": '"a,b",1,9\n', "Bin/n.bin": "2,1,9,4,2", "Impute/n.impute": "2,7.5"}
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    spec = "{recode:[k], bin:[{name:n, numbins:2}], impute:[{name:n, method:global_mean}]}"
    meta = meta_folder.read_meta(spec, Path(), ",")
    assert content(meta)[2] == [["a,b·1", None, None], ["1.0·5.0", "5.0·9.0", "7.5·imputed"]]


LAMBDAS = [
    ("x.trim().substring(1, 3) + x.length()", " Fox ", "ox5"),
    ("1 + 2 + x + 1 + 2", "a", "3a12"),
    ('-7 / 2 + " " + -7 % 2 + " " + 7 / 2.0 + " " + 1e7', "", "-3 -1 3.5 1.0E7"),
    ("x.charAt(0) + 1", "a", "98"),
    ("(char) (x.charAt(0) + 1)", "a", "b"),
    ("(int) Double.parseDouble(x) * 2", "-2.9", "-4"),
    ('Math.round(-2.5) + " " + Math.max(1, 2.0) + " " + Math.sqrt(-1) + " " + Math.abs(-3)', "", "-2 2.0 NaN 3"),
    ("x.isEmpty() || x.charAt(0) == 'a'", "", "true"),
    ('x.length() > 2 ? "long" : x.length() > 1 ? "two" : null', "a", None),
    ('x.split(",").length + " " + x.split(",", -1).length + " " + x.split(",", 2)[1]', "a,b,,", "2 4 b,,"),
    ('String.join("-", x.split(""))', "abc", "a-b-c"),
    ('String.join("-", x.split("(,)"))', ",a,b", "-a-b"),
    (r'x.replaceAll("[^\\p{Alnum}]+", " ")', "a-é_1", "a 1"),
    (r'x.replaceAll("[^\p{Alnum}\s]", "")', "a, b", "a b"),
    (r'x.replaceAll("\\P{L}", "")', "é1ß", "éß"),
    (r'x.replaceAll("(?<y>\\d+)-(\\d+)", "$2\\$${y}$10")', "1-2", "2$110"),
    (r'x.replaceAll("[a-z&&[^aeiou]]", "_")', "bead 1", "_ea_ 1"),
    (r'x.replaceFirst("\\Q.*\\E", "")', "a.*.*", "a.*"),
    ('x.replace(".", "$1")', "a.b", "a$1b"),
    ('x.matches("[0-9]+") & !x.startsWith("0")', "12a", "false"),
    ('String.format("%05.1f|%s", Double.valueOf(x), x)', "2.25", "002.3|2.25"),
    ("x.hashCode()", "polygenelubricants", "-2147483648"),
    ("Integer.valueOf(UtilFunctions.splitRecodeEntry(x)[1])", "a·b·12", "12"),
    ("UtilFunctions.getAsciiAtIdx(x, 1) + UtilFunctions.getAsciiAtIdx(x, 2)", "A", "65"),
    ("\"__import__('os')\" + x", "!", "__import__('os')!"),
]


@pytest.mark.parametrize(("body", "cell", "result"), LAMBDAS)
def test_lambda(body, cell, result):
    assert map_frame(Frame.from_scalars([cell, None]), f"x -> {body}", 0).columns[0].cells() == [result, None]


def test_stems():
    words = "caresses ponies agreed hopping filing happy relational hopefulness adoption controlling is catalog"
    stems = map_frame(Frame.from_scalars(words.split()), "x -> PorterStemmer.stem(x)", 0).columns[0].cells()
    assert " ".join(stems) == "caress poni agre hop file happi relat hope adopt control is catalog"


def test_lambdas_and_specs_past_their_limits():
    frame = Frame.from_row(["a"])
    assert map_frame(frame, "x -> 1" + " + 1" * 4000, 0).cell(0, 0) == "4001"
    for body in ("(" * 200 + "x" + ")" * 200, "!" * 200 + "x", "x" + "+x" * 6000, "x.repeat(2000000000)"):
        with pytest.raises(DMLError, match=r"limit|nested"):
            map_frame(frame, f"x -> {body}", 0)
    with pytest.raises(DMLError, match="nested"):
        transform.encode(frame, "[" * 100_000, None, None)


def fuzz(examples, words, attempt):
    """Mutate examples: only DML errors may come of it. DMLITE_FUZZ_SECONDS makes this run for longer."""
    draw = random.Random(1)
    pieces = [re.findall(r"\w+|.", example) for example in examples]
    words = [*words, *"\\\"'{}[]():,.-$ \n\0é²", "0", "9" * 30, "9" * 5000, *[word for each in pieces for word in each]]
    end = time.monotonic() + float(os.environ.get("DMLITE_FUZZ_SECONDS", "0"))
    tried = accepted = 0
    while tried < 3000 or time.monotonic() < end:
        mutant = draw.choice(pieces).copy()
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(mutant) + 1)
            mutant[at : at + draw.randint(0, 1)] = draw.choices(words, k=draw.randint(0, 1))
        tried += 1
        try:
            with suppress(DMLError):
                attempt("".join(mutant))
                accepted += 1
        except Exception as error:
            pytest.fail(f"{''.join(mutant)[:300]!r} raised {error!r}")
    assert 0 < accepted < tried


AWKWARD = Frame(
    [Column.of(["a b", None, "", "1·2"]), Column.of([1.5, math.nan, math.inf, 0.0]), Column.of([1, None, 2, 2])]
)


def test_fuzz_transform_specs():
    def attempt(spec):
        X, meta = transform.encode(AWKWARD, spec, None, None)
        transform.apply(AWKWARD, spec, meta, None, None)
        transform.decode(X, spec, meta)

    examples = [
        '{"ids": true, "recode": [1], "dummycode": [2, 3], "bin": [{"id": 2, "method": "equi-width", "numbins": 3}]}',
        "{ids:true,hash:[1,2],K:4,omit:[3],impute:[{id:2,method:global_mean},{id:1,method:constant,value:z}]}",
        "{bag_of_words:[C1],bin:[{name:C3,method:equi-height,numbins:2}],impute:[{name:C3,method:global_mode}]}",
    ]
    fuzz(examples, ["word_embedding", "attributes"], attempt)


def test_fuzz_tokenize_specs():
    examples = [
        r'{algo:split,algo_params:{regex:"[\s,]+|(a)"},out:position,format_wide:true,id_cols:[2,3],tokenize_col:1}',
        "{algo:ngram,algo_params:{min_gram:1,max_gram:3,ngram_type:token},out:count,id_cols:[],tokenize_col:2}",
        "{algo:ngram,out:hash,out_params:{num_features:5},apply_padding:true,id_cols:[1],tokenize_col:1}",
    ]
    fuzz(examples, [], lambda spec: tokens.tokenize(AWKWARD, spec, 3))


def test_fuzz_lambdas():
    examples = [f"x -> {body}" for body, _, _ in LAMBDAS] + ["(x, y) -> x + y", "x -> new String[]{x[0], x[1]}"]

    def attempt(text):
        with suppress(DMLError):
            map_frame(AWKWARD, text, 1)
        map_frame(Frame.from_scalars(["1", "22"]), text, 0)

    fuzz(examples, [*methods.INSTANCE, *methods.STATIC, *methods.CONSTANTS], attempt)


def test_every_method_on_awkward_values():
    values = ['""', '"a("', "'ß'", "-1", "9223372036854775807", "-0.5", "Double.NaN", "1/0.0", "null", 'x.split("")']
    lists = ["", *values, *[f"{first}, {second}" for first in values for second in values]]
    for name in (*[f"x.{name}" for name in methods.INSTANCE], *methods.STATIC):
        accepted = 0
        for arguments in (*lists, "0", "0, 1", "x", "x, x", "x, 1"):
            with suppress(DMLError):
                map_frame(Frame.from_row(["1"]), f"x -> {name}({arguments}) == null", 0)
                accepted += 1
        assert accepted or name.endswith(("Value", "Entry")), name
