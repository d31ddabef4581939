"""gridSearch beside scikit-learn's GridSearchCV, as whole processes: 20 settings by 5 folds, with an intercept.

    python benchmarks/against_scikit_learn.py

Both read the same .npy files and print the best mean loss. scikit-learn has the better of 1 and 2 jobs.
"""

import sys
import tempfile

import numpy as np
from timing import best, script

OURS = """
X = read("{folder}/X.npy"); y = read("{folder}/y.npy")
[B, opt, trials] = gridSearch(X=X, y=y, train="{train}", predict="{train}Loss", params=list("reg"),
  paramValues=list(2^seq(-5, 14)), trainArgs=list(icpt=1), cv=TRUE, verbose=FALSE)
print(min(as.matrix(trials[, 2])))
"""
THEIRS = """
import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
X, y, reg = np.load("{folder}/X.npy"), np.load("{folder}/y.npy").ravel(), 2.0 ** np.arange(-5, 15)
if "{train}" == "lm":
    search = GridSearchCV(Ridge(), dict(alpha=reg), scoring="neg_mean_squared_error", n_jobs={jobs})
else:
    search = GridSearchCV(LogisticRegression(), dict(C=1 / reg), scoring="neg_log_loss", n_jobs={jobs})
print(-search.fit(X, y).best_score_)
"""

for train, rows, columns in (("lm", 100_000, 150), ("multiLogReg", 40_000, 60), ("lm", 442, 10)):
    draw = np.random.default_rng(1)
    X = draw.uniform(-1, 1, (rows, columns))
    y = X @ draw.uniform(-1, 1, (columns, 1)) + draw.normal(1, 2, (rows, 1))
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X)
        np.save(f"{folder}/y.npy", y if train == "lm" else 1.0 + (y > 0))
        theirs = min(best([sys.executable, "-c", THEIRS.format(folder=folder, train=train, jobs=n)]) for n in (1, 2))
        ours = script(OURS.format(folder=folder, train=train))
    print(
        f"{train:12} {rows:7} x {columns:<4} scikit-learn {theirs.seconds:.2f} s, dmlite {ours.seconds:.2f} s, "
        f"{theirs.seconds / ours.seconds:.1f}x;"
        f"  losses {theirs.numbers[0]:.7f} {ours.numbers[0]:.7f}"
    )
