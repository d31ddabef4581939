"""The examples in scripts/, checked against the same sums in NumPy."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, command, output


@pytest.fixture(autouse=True)
def scripts(scratch_folder):
    shutil.copytree(ROOT / "scripts", "scripts")


def script(name, *arguments):
    status, out, err = command("run", f"scripts/{name}.dml", *arguments)
    assert (status, err) == (0, "")
    return out


def table(name):
    return np.loadtxt(f"scripts/data/{name}.csv", delimiter=",", skiprows=1)


def column(expression, name):
    """The value of an expression in which y is the table's last column."""
    output(f'D = read("scripts/data/{name}.csv")\ny = D[, ncol(D)]\nwrite({expression}, "column.npy")')
    return np.load("column.npy").ravel()


def test_grid_search_reports_the_saved_models_error_on_unseen_rows():
    out = script("gridSearch")
    trials = pd.read_csv("out/trials.csv")
    assert (len(trials), set(trials.status)) == (12, {"ok"})
    assert trials.loc[trials.loss.idxmin(), ["icpt", "reg"]].tolist() == [2, 10]

    data, held_out = table("diabetes"), column("createFolds(y, k=5, shuffle=TRUE)", "diabetes") == 1
    X, y = data[~held_out, :-1], data[~held_out, -1]
    Z = (data[:, :-1] - X.mean(0)) / X.std(0, ddof=1)
    slopes = np.linalg.solve(Z[~held_out].T @ Z[~held_out] + 10 * np.eye(10), Z[~held_out].T @ y)
    fit = Z @ slopes + y.mean()
    model = np.loadtxt("out/model.csv")
    np.testing.assert_allclose(data[:, :-1] @ model[:-1] + model[-1], fit)
    assert f"on 89 held-out rows: {np.sqrt(np.mean((fit - data[:, -1])[held_out] ** 2)):#.4g} " in out


def test_grid_search_takes_another_table_and_target():
    rows = [f"{i % 7},{3 * (i % 7) - i * i % 11 + 5},{i * i % 11}" for i in range(60)]
    Path("mine.csv").write_text("\n".join(["a,price,b", *rows]))
    script("gridSearch", "X=mine.csv", "target=2")
    np.testing.assert_allclose(np.loadtxt("out/model.csv"), [3, -1, 5], atol=0.01)


def test_latin_hypercube_pools_r2_over_the_folds():
    out = script("latinHypercube", "plots=FALSE", "seeds=3")
    assert not Path("out").exists()

    data, folds = table("boston"), column("createFolds(y, k=10, shuffle=TRUE, seed=2019)", "boston")
    X, y = (data[:, :-1] - data[:, :-1].mean(0)) / data[:, :-1].std(0, ddof=1), data[:, -1]
    distances = np.where(folds == folds[:, None], np.inf, ((X - X[:, None]) ** 2).sum(2))
    distances -= distances.min(1, keepdims=True)

    def r2(sigma):
        weights = np.exp(-distances / (2 * sigma**2))
        return 1 - np.mean((weights @ y / weights.sum(1) - y) ** 2) / y.var()

    samplers = ["latinHypercube(10, 1, {})", "sobol(10, 1, {})", "rand(rows=10, cols=1, seed={})"]
    for sampler, line in zip(samplers, out.splitlines()[1:], strict=True):
        best = [max(map(r2, 0.1 + 0.9 * column(sampler.format(seed), "boston"))) for seed in (1, 2, 3)]
        assert line.split()[-2:] == [f"{np.mean(best):.6f}", f"{np.var(best, ddof=1):.1e}"]


def test_latin_hypercube_draws_its_pictures():
    script("latinHypercube", "seeds=2", "k=2")
    assert {path.name: path.read_bytes()[1:4] for path in Path("out").iterdir()} == {
        "samplers.png": b"PNG",
        "r2.png": b"PNG",
    }


def test_penguins_are_named_from_the_saved_model():
    right, held_out = map(int, re.search(r"Right on (\d+) of (\d+)", script("penguins")).groups())
    assert held_out == 86
    assert right >= 83

    birds = pd.read_csv("scripts/data/penguins.csv")
    script("penguinsPredict")
    named = pd.read_csv("out/species.csv")
    assert (named.species == birds.species).mean() > 0.98
    assert named.probability.between(1 / 3, 1).all()

    # A few birds in another order, of unknown species, get the same codes, means and scales.
    few = [343, 3, 200]
    birds.iloc[few].assign(species=None).to_csv("birds.csv", index=False)
    script("penguinsPredict", "X=birds.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out/species.csv"), named.iloc[few].reset_index(drop=True))
