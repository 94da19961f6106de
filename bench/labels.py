"""Several labels a row: held-out neighbours and peak memory, beside a stacked copy of X.

Each label is scored by the AUC of a ten-neighbour vote, over five folds. Columns are z-scored.
"""

import tracemalloc
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import mtml
from mtml.datasets import one_task_per_label

from . import data
from .measure import table

LEARNERS = [mtml.MultiTaskLMCA(), mtml.MultiTaskNCA()]


def auc(Z: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    votes = KNeighborsRegressor(10).fit(Z[train], y[train]).predict(Z[test])
    return 100 * roc_auc_score(y[test], votes)


def scores(X: np.ndarray, Y: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    X = StandardScaler().fit(X[train]).transform(X)
    labels = range(Y.shape[1])
    spaces = {"Euclidean": [X] * len(labels)}
    for learner in LEARNERS:
        name = type(learner).__name__
        model = clone(learner).fit(X[train], Y[train])
        spaces[name] = [model.transform(X, task=t) for t in labels]
        spaces[f"{name}, shared space"] = [model.transform(X)] * len(labels)
        spaces[f"{name}, each label alone"] = [
            clone(learner).fit(X[train], y).transform(X) for y in Y[train].T
        ]
    return {
        name: np.mean([auc(Z, y, train, test) for Z, y in zip(each, Y.T, strict=True)])
        for name, each in spaces.items()
    }


def peak_megabytes(learner: Any, X: np.ndarray, Y: np.ndarray, stack: bool) -> str:
    """Of the arrays: fits this small are lost in the resident size."""
    tracemalloc.start()
    if stack:
        stacked = one_task_per_label(X, Y)
        clone(learner).fit(stacked.X, stacked.y, task=stacked.task)
    else:
        clone(learner).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}"


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["emotions", "yeast"])
    args = parser.parse_args()
    for name in args.sets:
        file = data.load(f"targets_{name}", args.data)
        X, Y = file["X"].astype(float), file["Y"]
        folds = [scores(X, Y, *fold) for fold in KFold(5, shuffle=True, random_state=0).split(X)]
        rows = [[title, f"{np.mean([own[title] for own in folds]):.1f}"] for title in folds[0]]
        print(table([name, "AUC"], rows), end="\n\n")
        X = StandardScaler().fit_transform(X)
        rows = [
            [
                type(learner).__name__,
                *(peak_megabytes(learner, X, Y, stack) for stack in (False, True)),
            ]
            for learner in LEARNERS
        ]
        print(table([name, "MB", "stacked"], rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
