"""Every builtin, with one argument of a valid call spoilt at a time.

A call must succeed, or give a DML error that names the builtin or one of its arguments. The usual run takes a seeded
share of the calls; with DMLITE_FUZZ_SECONDS set, it takes them all.
"""

import os
import random
import re
import signal
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from dmlite.compile.program import Program, Recipe
from dmlite.errors import Source
from dmlite.natives import all_natives
from dmlite.resources import BUILTINS
from dmlite.runtime import limits
from dmlite.runtime.context import Settings, running
from dmlite.runtime.failures import located
from dmlite.runtime.pipeline import settle
from dmlite.runtime.values import Kind, kind_of

resource = pytest.importorskip("resource")

THOROUGH = "DMLITE_FUZZ_SECONDS" in os.environ
NAMES = sorted(
    {each.name for each in all_natives().values() if not each.unsupported}
    | {file.name.removesuffix(".dml") for file in BUILTINS.iterdir() if file.name.endswith(".dml")}
)

DATA = """
X = matrix("1 2 3 5 2 7 6 1 4 4 8 3", 6, 2); y = matrix("1 2 1 2 2 1", 6, 1); B = matrix("0.5 0.25", 2, 1)
S = matrix("4 1 1 3", 2, 2); row = t(B); image = matrix(seq(1, 8), 2, 4)
F = as.frame(cbind(y, y)); L = list(a=1, b=2); spec = "{ids: true, recode: [1]}"
[codes, meta] = transformencode(target=F, spec=spec)
kernel = grnn(X, y, 1); space = list(reg=B)
trials = as.frame(matrix("1 2 3 4", 2, 2), list("reg", "loss"))
"""
FUNCTIONS = """
twice = function(Double x) return (Double y) { y = 2 * x }
same = function(List[Unknown] model) return (List[Unknown] next) { next = model }
fit = function(Matrix[Double] X, Matrix[Double] y, Double reg = 1) return (Matrix[Double] B) { B = t(X) %*% y * reg }
"""
CALL_BY_NAME = ["eval", "evalList", "tryEval", "parametersOf", "asArgument", "paramserv", "gridSearch", "tune"]
WINDOW = "input_shape=list(2, 1, 2, 2); stride=list(1, 1); padding=list(0, 0)"
FILTER, POOL = f"{WINDOW}; filter_shape=list(1, 1, 2, 2)", f"{WINDOW}; pool_size=list(2, 2)"
LSTM = "X=S; W=image; b=image[1, ]; out0=B; c0=B"
# What a required parameter is given by its name or else its kind, unless `BASELINES` says otherwise.
BY_NAME = {"X": "X", "A": "S", "real": "S", "spec": "spec", "meta": "meta", "file": '"a.svg"', "function": '"twice"'}
BY_NAME |= {"schema": 'list("FP64", "FP64")', "B": "B", "W": "B", "Centering": "row", "ScaleFactor": "row"}
BY_NAME |= {"Clusters": "S", "imputedVec": "row", "lo": "1", "hi": "3", "op": '"<"', "train": '"fit"'}
BY_KIND = {Kind.MATRIX: "y", Kind.FRAME: "F", Kind.LIST: "L", Kind.DOUBLE: "0.5", Kind.INTEGER: "2"}
BY_KIND |= {Kind.STRING: '"a"', Kind.BOOLEAN: "TRUE"}
# Arguments without a name follow the fixed ones.
BASELINES = {
    "aggregate": 'fn="sum"',
    "append": "y",
    "as.double as.integer as.logical as.scalar": "x=1",
    "asArgument": 'parameter="x"; value=1',
    "avg_pool max_pool": f"X=image; {POOL}",
    "avg_pool_backward max_pool_backward": f"X=image; dout=B; {POOL}",
    "batch_norm2d": 'gamma=B; beta=B; ema_mean=B; ema_var=B; mode="train"',
    "batch_norm2d_backward": "dout=X; gamma=B; mean=B; inverse_sd=B",
    "bias_add bias_multiply": "bias=B",
    "cbind rbind max min": "y",
    "cdf icdf": 'target=0.5; dist="normal"',
    "conv2d": f"X=image; W=image[1, ]; {FILTER}",
    "conv2d_backward_data": f"W=image[1, ]; dout=B; {FILTER}",
    "conv2d_backward_filter": f"X=image; dout=B; {FILTER}",
    "cov interQuartileMean median toOneHot diag mae mape mse rmse": "X=y",
    "contains replace": "pattern=1",
    "createFolds kmeans": "k=2",
    "dropInvalidLength": "lengths=row * 8",
    "einsum": 'equation="ij,jk->ik"; X; S',
    "eval evalList": "1",
    "frame": 'data="1"',
    "freplicate": "row=F[1, ]",
    "gridSearch": 'predict="lmLoss"; params=list("reg"); paramValues=list(B)',
    "grnnLoss grnnPredict": "model=kernel",
    "hyperband": 'X_train=X; X_val=X; params=list("reg"); paramRanges=t(rev(B)); R=2',
    "imputeByMean": "mask=row * 0",
    "interQuantile quantile": "X=y; p=0.25",
    "kmeansPredict": "C=S",
    "list": "1",
    "lstm": LSTM,
    "lstm_backward": f"{LSTM}; given_sequences=FALSE; dout=B; dc=B",
    "map": 'function="x -> x"',
    "matrix": "data=S",
    "mergeLists": "L",
    "moment": "X=y; order=2",
    "naiveBayesPredict": "P=B; C=S",
    "namedList setColnames": 'names=list("a", "b")',
    "normalizeApply": "cmin=row; cmax=row * 2",
    "openJournal": 'path="new.journal"; settings=list(L); codes=list("a")',
    "paramserv": 'model=list(B); upd="same"; agg="same"',
    "pcaInverse": "Y=X",
    "plotTrials": "trials=trials",
    "print": 'x="%d"; 1',
    "read": 'file="in.csv"',
    "removeEmpty": 'margin="rows"',
    "solve": "b=B",
    "table": "A=y; B=y",
    "tokenize": 'spec="{algo: split, out: count, id_cols: [1], tokenize_col: 2}"',
    "trace": "X=S",
    "transformcolmap": "target=meta",
    "transformdecode": "target=codes",
    "transformmeta": 'spec="{}"; transformPath="."',
    "tryEval": "arguments=list(1)",
    "tune": 'predict="lmLoss"; space=space; budget=2; cvk=2',
    "write": 'file="out.csv"',
    "writeJournal": 'path="old.journal"',
}

ODD_NUMBERS = ["NaN", "Inf", "-Inf", "-1", "0", "1", "0.5", "2.5", "1e-320"]
HUGE_NUMBERS = ["2000000000", "9000000000000000000", "-9000000000000000000", "1e300"]
ODD_TEXTS = ['""', '"?"', "TRUE"]
ODD_MATRICES = [
    *(f"matrix(1, {shape})" for shape in ("0, 0", "0, 1", "0, 2", "1, 0", "6, 0", "1, 1", "1, 7", "7, 1", "5, 3")),
    "table(seq(1, 3), seq(1, 3), 1100, 1000)",
]
ODD_FRAMES = [f"as.frame(matrix(1, {shape}))" for shape in ("0, 0", "0, 2", "6, 0", "1, 1", "5, 3")]
ODD_FRAMES += ['frame("?", 6, 2)', "as.frame(X * NaN)"]
ODD_LISTS = ["list()", "list(1)", 'list("?", "?")', "list(X, F)", "list(list(), L)", "list(reg=F)", "list(NaN, -1)"]
ODD_LISTS += ["list(0, 0)", "list(2000000000, 2000000000)", "list(2, 1, 0, -1)", "list(reg=matrix(1, 0, 0))"]
ODD = {
    Kind.SCALAR: ODD_NUMBERS + HUGE_NUMBERS + ODD_TEXTS,
    Kind.MATRIX: ODD_MATRICES,
    Kind.FRAME: ODD_FRAMES,
    Kind.LIST: ODD_LISTS,
}
# A matrix keeps its valid shape, and has these for its cells.
SPOILT_CELLS = ["{} * NaN", "{} * Inf", "{} * 0", "-{}", "{} / 7", "{} * 1e9", "{} * 1e300"]
# A huge value here asks for that many passes, each of them small.
COUNTS_OF_PASSES = {("paramserv", "epochs")}
# How else a message may point to the argument of these parameters: by its role, or by what it holds.
OTHER_NAMES = {
    "function train predict upd agg": r"no function '|\b(twice|same|fit|lmLoss) (has|needs|takes|must) |' of twice",
    "train": "every trial failed|' of fit",
    "space paramValues": "for 'reg'|nothing to search",
    "spec": r"\bspec\b|the meta frame",
    "path transformPath": r"the journal '|cannot read \S*column\.names",
}
# How an exception that nothing foresaw reads, even when a search quotes it.
PYTHON_TEXT = r"[a-z](Error|Exception|Warning)\b|\berror: |out of memory"
# These fail in order to end a script.
MEANT_TO_FAIL = {"stop", "assert"}
# What is refused depends on the machine, so the test fixes its size.
MEMORY = 1 << 30


class Stuck(BaseException):
    pass


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    """Where the system allows it, an allocation that was not refused fails too, instead of exhausting the host."""
    monkeypatch.setattr(limits, "machine_memory", lambda: MEMORY)
    before, sizes = resource.getrlimit(resource.RLIMIT_AS), Path("/proc/self/statm")
    if sizes.exists() and before[0] == resource.RLIM_INFINITY:
        used = int(sizes.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2 * MEMORY, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


@contextmanager
def watched():
    """Fails what computes for far too long."""

    def stop(*_):
        raise Stuck

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 4)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def compiled(text, kinds, kept):
    program = Program(Recipe(Source("test.dml", text), inputs=kinds, kept=kept))
    program.check()
    return program


def run(program, inputs):
    return {name: settle(value) for name, value in program.run(inputs).items()}


@cache
def variables():
    return run(compiled(DATA, {}, None), {})


def run_with_data(text, kept=()):
    used = {name: each for name, each in variables().items() if re.search(rf"\b{name}\b", text)}
    return run(compiled(text, {name: kind_of(each) for name, each in used.items()}, kept), used)


@cache
def value(text):
    return run_with_data(f"value = {text}", ("value",))["value"]


@cache
def signature(name):
    if name in all_natives():
        return all_natives()[name].signature
    program = compiled("", {}, ())
    return program.file(program.main).function(name).signature


def script(name, arguments):
    """The text of a call, and the variables that take its results. An argument is a name, or None, with a text."""
    results = tuple(f"r{each}" for each in range(len(signature(name).results)))
    targets = f"[{', '.join(results)}] = " if len(results) > 1 else "r0 = " * len(results)
    given = ", ".join(f"{key}={text}" if key else text for key, text in arguments)
    return f"{targets}{name}({given})\n{FUNCTIONS * (name in CALL_BY_NAME)}", results


@cache
def for_any_kinds(name, keys):
    text, results = script(name, [(key, f"a{position}") for position, key in enumerate(keys)])
    return compiled(text, {f"a{position}": Kind.ANY for position in range(len(keys))}, results)


def with_kinds_hidden(name, arguments):
    program = for_any_kinds(name, tuple(key for key, _ in arguments))
    run(program, {f"a{position}": value(text) for position, (_, text) in enumerate(arguments)})


def as_written(name, arguments):
    run_with_data(*script(name, arguments))


def baseline(name, parameters):
    """The texts of a valid call's arguments: the fixed ones by name, and the further ones by position."""
    fixed = {
        each.name: BY_NAME.get(each.name) or next(text for kind, text in BY_KIND.items() if kind in each.kind)
        for each in parameters
        if each.default is None
    }
    stated = next((text.split("; ") for names, text in BASELINES.items() if name in names.split()), [])
    fixed |= dict(text.split("=", 1) for text in stated if "=" in text)
    return fixed | dict(enumerate(text for text in stated if "=" not in text))


def listed(given):
    by_position = 0 in given
    return [(None if by_position else key, text) for key, text in given.items()]


def spoilt(name, parameters, valid):
    """Each call that differs from the valid one in an argument, or in how many there are."""
    kinds = {each.name: each.kind for each in parameters} | {key: Kind.ANY for key in valid if type(key) is int}
    for key, accepted in kinds.items():
        texts = [text for kind, odd in ODD.items() for text in (odd if kind & accepted else odd[-1:])]
        if key in valid and kind_of(value(valid[key])) is Kind.MATRIX:
            texts += [form.format(f"({valid[key]})") for form in SPOILT_CELLS]
        elif key not in valid and Kind.MATRIX in accepted:
            texts += [form.format(text) for form in SPOILT_CELLS for text in ("y", "row")]
        for text in texts:
            if (name, key) not in COUNTS_OF_PASSES or text not in HUGE_NUMBERS:
                yield listed(valid | {key: text})
    matrices = [key for key, text in valid.items() if kind_of(value(text)) is Kind.MATRIX]
    for text in ODD_MATRICES if len(matrices) > 1 else ():
        yield listed(valid | dict.fromkeys(matrices, text))
    for key in valid:
        yield [pair for other, pair in zip(valid, listed(valid), strict=True) if other != key]
    yield [*listed(valid), ("unheardOf", "1")]
    yield [(None, text) for text in [*valid.values(), *["1"] * (len(parameters) + 1)]]


def complaint(call, name, parameters, arguments):
    """What is wrong with how the call ends, if anything."""
    try:
        with watched():
            call(name, arguments)
    except Stuck:
        return "it does not end"
    except Exception as failure:
        error = located(failure)
        if re.search(PYTHON_TEXT, error.cause):
            return f"Python's own error: {error.cause}"
        if name not in MEANT_TO_FAIL and not is_named(error.cause, name, {each.name for each in parameters}):
            return f"it names nothing: {error.cause}"
    return None


def is_named(cause, name, parameters):
    words = [rf"\b{re.escape(name)}\b", *(rf"'{each}'|\b{each}=" for each in parameters)]
    words += [pattern for names, pattern in OTHER_NAMES.items() if parameters & {*names.split()}]
    # "A 2x2 matrix" does not name the builtin matrix.
    return bool(re.search("|".join(words), re.sub(r"\ba (dense )?(\S+x\S+ )?(matrix|frame|list)\b", "", cause)))


def prepare(name):
    Path("in.csv").write_text("1,2\n3,4\n")
    Path("column.names").write_text("a,b")
    if name == "writeJournal":
        run_with_data('[scores, seed] = openJournal("old.journal", L, 1, list(), list())')


@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments_give_errors_that_name_them(name):
    parameters, draw = signature(name).parameters, random.Random(name)
    valid = baseline(name, parameters)
    shares = (
        {with_kinds_hidden: 2, as_written: 1} if name.startswith("plot") else {with_kinds_hidden: 20, as_written: 1}
    )
    with running(Settings(workers=1, memory=50_000_000, seed=1)):
        prepare(name)
        if name != "stop":
            with_kinds_hidden(name, listed(valid))
        calls = list(spoilt(name, parameters, valid))
        complaints = [
            f"{call.__name__}: {script(name, each)[0].splitlines()[0]}: {found}"
            for call, share in shares.items()
            for each in (calls if THOROUGH else draw.sample(calls, min(share, len(calls))))
            if (found := complaint(call, name, parameters, each))
        ]
    assert not complaints, "\n".join(complaints)
