"""Held-out R² of five-neighbour regression under the MLKR loss, within each task.

``--tune`` scores several scales of the loss, on a third of the rows that the plain run never tests.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import mtml
from mtml.losses import _mlkr

from . import data
from .measure import table

Table = tuple[np.ndarray, np.ndarray, np.ndarray]


def tables(directory: Path | None) -> Iterator[tuple[str, Table, int]]:
    """Each set's name, its X, y and tasks, and how many rows of a task train."""
    wine = data.load("wine_quality", directory)
    yield "wine", (wine["X"], wine["y"], wine["task"]), 150
    coil = data.load("coil2000", directory)
    # Each task takes customers of its own, so that none trains one task and tests another.
    own = coil["source_row"] % 5 == np.unique(coil["task"], return_inverse=True)[1]
    yield "CoIL", (coil["X"][own], coil["y"][own], coil["task"][own]), 150
    if directory is not None:
        school = data.load("school", directory)
        large = np.bincount(school["task"])[school["task"]] >= 120
        yield "school", (school["X"][large], school["y"][large], school["task"][large]), 20
    X, y = load_diabetes(return_X_y=True)
    yield "diabetes", (X, y, X[:, 1] > 0), 35
    X, y = make_friedman1(4000, 20, noise=1, random_state=0)
    task = np.arange(len(y)) % 4
    yield "Friedman", (X, y + 4 * task * X[np.arange(len(y)), 5 + task] / 3, task), 80


def score(metric: Any, table: Table, n_train: int, seed: int, tune: bool) -> float:
    X, y, task = table
    for_tuning = np.random.default_rng(0).random(len(y)) < 1 / 3
    order = np.random.default_rng(seed).permutation(np.flatnonzero(for_tuning == tune))
    members = [order[task[order] == t] for t in np.unique(task)]
    train = np.concatenate([rows[:n_train] for rows in members])
    Z = StandardScaler().fit(X[train]).transform(X)
    if metric is not None:
        Z = metric.fit(Z[train], y[train], task=task[train]).transform(Z, task=task)
    residual = total = 0.0
    for rows in members:
        own, test = rows[:n_train], rows[n_train:]
        predicted = KNeighborsRegressor(5).fit(Z[own], y[own]).predict(Z[test])
        residual += np.sum((predicted - y[test]) ** 2)
        total += np.sum((y[test] - y[test].mean()) ** 2)
    return 1 - residual / total


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = list(tables(args.data))
    metrics = {
        "Euclidean": None,
        "SharedSubspace, each task alone": mtml.baselines.PerTask(mtml.SharedSubspace(loss="mlkr")),
        "SharedSubspace, pooled": mtml.baselines.Pooled(mtml.SharedSubspace(loss="mlkr")),
        "SharedSubspace": mtml.SharedSubspace(loss="mlkr"),
        "MultiTaskDiagonal": mtml.MultiTaskDiagonal(loss="mlkr"),
    }
    rows = []
    for name, metric in metrics.items():
        for scale in (0.5, 1, 2, 4, 10) if args.tune and metric else (_mlkr.SCALE,):
            with mock.patch.object(_mlkr, "SCALE", scale):
                means = [
                    np.mean([score(metric, found, n, seed, args.tune) for seed in range(5)])
                    for _, found, n in sets
                ]
            title = f"{name}, scale {scale}" if args.tune and metric else name
            rows.append([title, *(f"{mean:.3f}" for mean in (*means, np.mean(means)))])
    print(table(["", *(name for name, _, _ in sets), "mean"], rows))


if __name__ == "__main__":
    main()
