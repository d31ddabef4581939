"""Each native builtin that computes on data, beside the bare NumPy, SciPy or pandas call.

    python benchmarks/natives.py [NAME ...]

It prints dmlite's time over the bare call's, for small and large dense input and for large sparse input where SciPy
has such a call. Both have the same cores. Last it names the natives that have no bare counterpart here.
"""

import re
import sys
import tempfile
import timeit
from contextlib import chdir

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp
import scipy.special
import scipy.stats
from numpy.lib.stride_tricks import sliding_window_view

from dmlite.api.tables import frame_of
from dmlite.compile.program import Program, Recipe
from dmlite.errors import Source
from dmlite.natives import all_natives
from dmlite.runtime.context import Settings, running
from dmlite.runtime.pipeline import collect
from dmlite.runtime.reuse import Memory

# X and Y are tall, A is square and positive definite, v is a column, g a column of group numbers, and P holds images.
# F is a frame of words, numbers and numbers as text, which the bare calls get as a DataFrame.
UFUNCS = {"abs": "abs", "sqrt": "sqrt", "exp": "exp", "log": "log", "sin": "sin", "cos": "cos", "tan": "tan"}
UFUNCS |= {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "sinh": "sinh", "cosh": "cosh", "tanh": "tanh"}
UFUNCS |= {"sign": "sign", "floor": "floor", "ceil": "ceil", "round": "rint"}
FOLDS = {"Sums": "sum", "Means": "mean", "Mins": "min", "Maxs": "max", "Prods": "prod", "Vars": "var", "Sds": "std"}
BITS = {"And": "bitwise_and", "Or": "bitwise_or", "Xor": "bitwise_xor", "ShiftL": "left_shift", "ShiftR": "right_shift"}
IMAGE = "input_shape=[nrow(P), 4, 16, 16], padding=[0, 0]"
POOL = f"{IMAGE}, pool_size=[2, 2], stride=[2, 2]"
FILTER = f"{IMAGE}, filter_shape=[2, 4, 3, 3], stride=[1, 1]"
NORM = "v[1:4], v[1:4], v[1:4], v[1:4]"
RECODE = '"{ids: true, recode: [1, 3]}"'
SCHEMA = 'list("STRING", "FP64", "FP64")'
DISTRIBUTIONS = {
    "pnorm(0.3)": "ndtr(0.3)",
    "qnorm(0.3)": "ndtri(0.3)",
    'cdf(0.3, "normal")': "ndtr(0.3)",
    'icdf(0.3, "normal")': "ndtri(0.3)",
    "pt(0.3, 5)": "stdtr(5, 0.3)",
    "qt(0.3, 5)": "stdtrit(5, 0.3)",
    "pf(0.3, 5, 7)": "fdtr(5, 7, 0.3)",
    "qf(0.3, 5, 7)": "fdtri(5, 7, 0.3)",
    "pchisq(0.3, 5)": "chdtr(5, 0.3)",
    "qchisq(0.3, 5)": "chdtri(5, 0.7)",
    "pexp(0.3)": "expm1(-0.3)",
    "qexp(0.3)": "log1p(-0.3)",
}
# DML, the bare dense call, and the bare sparse call if there is one.
CASES = [
    *[(f"{name}(X)", f"np.{bare}(X)", f"X.{bare}()" * hasattr(sp.csr_array, bare)) for name, bare in UFUNCS.items()],
    *[
        (f"{side}{name}(X)", f"X.{bare}({axis})", f"X.{bare}({axis})" * hasattr(sp.csr_array, bare))
        for name, bare in FOLDS.items()
        for side, axis in (("row", 1), ("col", 0))
    ],
    *[(f"{name}(X)", f"X.{name}()", f"X.{name}()") for name in ("sum", "mean", "min", "max")],
    *[(f"bitw{name}(g, 3)", f"np.{bare}(g.astype(np.int32), 3) + 0.0", "") for name, bare in BITS.items()],
    ("prod(X)", "X.prod()", ""),
    ("var(X)", "X.var()", ""),
    ("sd(X)", "X.std()", ""),
    ("trace(A)", "A.trace()", ""),
    ("rowIndexMax(X)", "X.argmax(1) + 1.0", "X.argmax(1)"),
    ("rowIndexMin(X)", "X.argmin(1) + 1.0", "X.argmin(1)"),
    ("is.nan(X)", "np.isnan(X).astype(float)", ""),
    ("is.infinite(X)", "np.isinf(X).astype(float)", ""),
    ("max(X, Y)", "np.maximum(X, Y)", "X.maximum(Y)"),
    ("ifelse(X, Y, 1)", "np.where(X, Y, 1)", ""),
    ("xor(X, Y)", "np.logical_xor(X, Y).astype(float)", ""),
    ('ppred(X, Y, ">")', "(X > Y).astype(float)", "(X > Y).astype(float)"),
    ('outer(A[, 1], A[1, ], "+")', "A[:, :1] + A[:1]", ""),
    ("X + Y", "X + Y", "X + Y"),
    ("X * Y", "X * Y", "X * Y"),
    ("t(X) %*% v", "X.T @ v", "X.T @ v"),
    ("A %*% A", "A @ A", ""),
    ("t(X)", "X.T", "X.T.tocsr()"),
    ("rbind(X, Y)", "np.concatenate([X, Y])", "sp.vstack([X, Y])"),
    ("cbind(X, Y)", "np.concatenate([X, Y], 1)", "sp.hstack([X, Y])"),
    ("append(X, Y)", "np.concatenate([X, Y], 1)", ""),
    ("matrix(2, nrow(X), ncol(X))", "np.full(X.shape, 2.0)", ""),
    ("matrix(X, ncol(X), nrow(X))", "X.reshape(X.shape[::-1])", "X.reshape(X.shape[::-1]).tocsr()"),
    ("seq(1, length(X))", "np.arange(1.0, X.size + 1)", ""),
    ("diag(A)", "A.diagonal().copy()", ""),
    ("lower.tri(target=A, values=TRUE)", "np.tril(A, -1)", ""),
    ("upper.tri(target=A, values=TRUE)", "np.triu(A, 1)", ""),
    ("cumsum(X)", "X.cumsum(0)", ""),
    ("cumprod(X)", "X.cumprod(0)", ""),
    ("cummin(X)", "np.minimum.accumulate(X)", ""),
    ("cummax(X)", "np.maximum.accumulate(X)", ""),
    ("rowcumsum(X)", "X.cumsum(1)", ""),
    ("rev(X)", "X[::-1].copy()", "X[::-1]"),
    ("roll(X, 3)", "np.roll(X, 3, 0)", "sp.vstack([X[-3:], X[:-3]])"),
    ('removeEmpty(target=X, margin="rows", select=v > 0.5)', "X[v[:, 0] > 0.5]", "X[v[:, 0] > 0.5]"),
    ("replace(target=X, pattern=NaN, replacement=0)", "np.where(np.isnan(X), 0, X)", ""),
    ("contains(target=X, pattern=2)", "(X == 2).any()", ""),
    ("order(target=X, by=2)", 'X[X[:, 1].argsort(kind="stable")]', ""),
    ("unique(g)", "np.unique(g)", ""),
    ("countDistinct(g)", "len(np.unique(g))", ""),
    ("table(g, 1)", "np.bincount(g[:, 0].astype(int)) + 0.0", ""),
    ('aggregate(target=v, groups=g, fn="sum")', "np.bincount(g[:, 0].astype(int), v[:, 0])", ""),
    ("median(v)", "np.median(v)", ""),
    ("quantile(v, 0.3)", "np.quantile(v, 0.3)", ""),
    ("interQuartileMean(v)", "np.partition(v[:, 0], [q := len(v) // 4, 3 * q])[q : 3 * q].mean()", ""),
    ("moment(v, 2)", "v.var()", ""),
    ("cov(v, g)", "np.cov(v[:, 0], g[:, 0])", ""),
    ("rand(rows=nrow(X), cols=ncol(X))", "draw.random(X.shape)", ""),
    ('rand(rows=nrow(X), cols=ncol(X), pdf="normal")', "draw.standard_normal(X.shape)", ""),
    ("sample(nrow(v), nrow(v))", "draw.permutation(len(v)) + 1.0", ""),
    ("solve(A, A[, 1])", "np.linalg.solve(A, A[:, :1])", ""),
    ("inv(A)", "np.linalg.inv(A)", ""),
    ("det(A)", "np.linalg.det(A)", ""),
    ("cholesky(A)", "np.linalg.cholesky(A)", ""),
    ("eigen(A)", "np.linalg.eigh(A)", ""),
    ("svd(A)", "np.linalg.svd(A)", ""),
    ("qr(A)", 'np.linalg.qr(A, "raw")', ""),
    ("lu(A)", "scipy.linalg.lu(A)", ""),
    ("sqrtMatrixJava(A)", "scipy.linalg.sqrtm(A)", ""),
    ('einsum("ij,ij->i", X, Y)', 'np.einsum("ij,ij->i", X, Y)', ""),
    ("fft(P)", "np.fft.fft2(P)", ""),
    ("ifft(P, P)", "np.fft.ifft2(P + 1j * P)", ""),
    ("fft_linearized(P)", "np.fft.fft(P)", ""),
    ("ifft_linearized(P, P)", "np.fft.ifft(P + 1j * P)", ""),
    ("bias_add(P, v[1:4])", "P.reshape(len(P), 4, -1) + v[:4]", ""),
    ("bias_multiply(P, v[1:4])", "P.reshape(len(P), 4, -1) * v[:4]", ""),
    (f"max_pool(P, {POOL})", "P.reshape(-1, 8, 2, 8, 2).max((2, 4))", ""),
    (f"avg_pool(P, {POOL})", "P.reshape(-1, 8, 2, 8, 2).mean((2, 4))", ""),
    (
        f"conv2d(P, P[1:2, 1:36], {FILTER})",
        "windows(P.reshape(-1, 4, 16, 16), (4, 3, 3), (1, 2, 3)).reshape(-1, 36) @ P[:2, :36].T",
        "",
    ),
    (f"avg_pool_backward(P, P[, 1:256], {POOL})", "(P[:, :256] / 4).reshape(-1, 8, 8).repeat(2, 1).repeat(2, 2)", ""),
    (
        f"max_pool_backward(P, P[, 1:256], {POOL})",
        "((Q := P.reshape(-1, 8, 2, 8, 2)) == Q.max((2, 4), keepdims=True)) * P[:, :256].reshape(-1, 8, 1, 8, 1)",
        "",
    ),
    (
        f"conv2d_backward_data(P[1:2, 1:36], P[, 1:392], {FILTER})",
        "windows(np.pad(P[:, :392].reshape(-1, 2, 14, 14), [(0, 0), (0, 0), (2, 2), (2, 2)]), (2, 3, 3), (1, 2, 3))"
        ".reshape(-1, 18) @ P[:2, :36].reshape(18, 4)",
        "",
    ),
    (
        f"conv2d_backward_filter(P, P[, 1:392], {FILTER})",
        "P[:, :392].reshape(2, -1) @ windows(P.reshape(-1, 4, 16, 16), (4, 3, 3), (1, 2, 3)).reshape(-1, 36)",
        "",
    ),
    (
        f'batch_norm2d(P, {NORM}, "train", 1e-5, 0.9)',
        "scipy.stats.zscore(P.reshape(-1, 4, 256), (0, 2)) * v[:4] + v[:4]",
        "",
    ),
    ("rowCountDistinct(X)", "(np.diff(np.sort(X, 1), axis=1) != 0).sum(1) + 1.0", ""),
    ("colCountDistinct(X)", "(np.diff(np.sort(X, 0), axis=0) != 0).sum(0) + 1.0", ""),
    ("countDistinctApprox(g)", "len(np.unique(g))", ""),
    ("interQuantile(v, 0.25)", "np.sort(v[:, 0])[len(v) // 4 : -len(v) // 4]", ""),
    ("quantize_compress(X, 10)", "np.floor(X * 10)", "(X * 10).floor()"),
    ("sobol(128 * nrow(P), 8, 1)", "scipy.stats.qmc.Sobol(8, rng=1).random(128 * len(P))", ""),
    ("as.matrix(as.frame(X))", "pd.DataFrame(X).to_numpy()", ""),
    (f"applySchema(F, {SCHEMA})", "F.astype({'text': float})", ""),
    (f"dropInvalidType(F, {SCHEMA})", "F.assign(text=F.text.where(pd.to_numeric(F.text, 'coerce').notna()))", ""),
    ("detectSchema(F)", "[pd.to_numeric(F[name], 'coerce').isna().any() for name in F]", ""),
    ("dropInvalidLength(F[, 1], as.matrix(5))", "F.word.where(F.word.str.len() <= 5)", ""),
    ('map(F[, 1], "x -> x.toUpperCase()")', "F.word.str.upper()", ""),
    (f"transformencode(target=F, spec={RECODE})", "np.c_[F.word.factorize()[0], F.number, F.text.factorize()[0]]", ""),
    ('read("X.csv")', 'pd.read_csv("X.csv", header=None, engine="pyarrow").to_numpy()', ""),
    ('read("X.npy")', 'np.load("X.npy")', ""),
    *[(call, f"scipy.special.{bare}", "") for call, bare in DISTRIBUTIONS.items()],
]
MODULES = {"np": np, "pd": pd, "sp": sp, "scipy": scipy, "windows": sliding_window_view}


def inputs(rows, columns, side, images, density=None):
    draw = np.random.default_rng(1)
    X, Y = (
        sp.random_array((rows, columns), density=density, format="csr", rng=draw)
        if density
        else draw.random((rows, columns))
        for _ in range(2)
    )
    half = draw.random((side, side))
    v, g = draw.random((rows, 1)), draw.integers(1, 20, (rows, 1)) + 0.0
    A, P = half @ half.T + np.eye(side), draw.random((images, 1024))
    F = pd.DataFrame(
        {"word": [f"kind{n:.0f}" for n in g[:, 0]], "number": v[:, 0], "text": v[:, 0].round(3).astype(str)}
    )
    return {"X": X, "Y": Y, "A": A, "v": v, "g": g, "P": P, "F": F}


def least_seconds(call):
    count = max(1, int(0.003 / min(timeit.repeat(call, number=1, repeat=2))))
    return min(timeit.repeat(call, number=count, repeat=5)) / count


def ratio(expression, bare, values, run):
    names = [name for name in values if re.search(rf"\b{name}\b", expression)]
    parameters = ", ".join(f"{'Frame[Unknown]' if name == 'F' else 'Matrix[Double]'} {name}" for name in names)
    if expression.startswith("read"):
        np.save("X.npy", values["X"])
        np.savetxt("X.csv", values["X"], "%.6f", ",")
    program = Program(
        Recipe(Source("natives", f"f = function({parameters}) return (Unknown r) {{ r = {expression} }}"))
    )
    function = program.compiled(program.main.functions["f"], (0,)).function
    arguments = [frame_of(values[name], np.asarray) if name == "F" else values[name] for name in names]
    forget = run.resource(Memory).close
    ours = least_seconds(lambda: (collect(function(*arguments)), forget()))
    return ours / least_seconds(eval(f"lambda: {bare}", {**MODULES, **values, "draw": np.random.default_rng(2)}))


if __name__ == "__main__":
    sizes = [inputs(10, 10, 10, 2), inputs(400_000, 20, 800, 2048), inputs(200_000, 5000, 2, 2, density=0.002)]
    print(f"{'':56} {'small':>6} {'large':>6} {'sparse':>6}")
    over = []
    with running(Settings()) as run, tempfile.TemporaryDirectory() as folder, chdir(folder):
        for expression, dense, sparse in CASES:
            if sys.argv[1:] and not any(name in expression for name in sys.argv[1:]):
                continue
            ratios = [
                ratio(expression, bare, values, run)
                for bare, values in zip((dense, dense, sparse), sizes, strict=True)
                if bare
            ]
            over += [expression] * (max(ratios[1:]) > 1.3 and expression not in DISTRIBUTIONS)
            print(f"{expression[:56]:56}", *(f"{each:6.2f}" for each in ratios), flush=True)
    print(f"\n{len(over)} of {len(CASES) - len(DISTRIBUTIONS)} are over 1.3 on large input: {'; '.join(over)}")
    timed = set(re.findall(r"[\w.]+(?=\()", " ".join(case[0] for case in CASES)))
    print("\nNot timed:", *sorted({each.name for each in all_natives().values() if not each.unsupported} - timed))
