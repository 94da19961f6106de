"""The multi-task protocol: a few random rows of each task train, and up to 2,000 others test."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from mtml import MultiTaskKNN

from . import data

MOST_TEST_ROWS = 2000


@dataclass(frozen=True)
class Spec:
    file: str
    rank: int
    share: float = 0.05
    standardise: bool = False
    shares_labels: bool = False  # whether a label means the same in every task


SETS = {
    "wine": Spec("wine_quality", 5, standardise=True, shares_labels=True),
    "letters": Spec("ocr_letter_pairs", 20),
    "usps": Spec("usps", 20),
    "coil": Spec("coil2000", 10, standardise=True),
    "isolet": Spec("isolet", 30, share=0.1, shares_labels=True),
    "landmine": Spec("landmine", 5, share=0.1, standardise=True, shares_labels=True),
    # These two played no part in choosing any default.
    "fashion": Spec("fashion_mnist_test", 20),
    "folds": Spec("ocr_letters", 20, shares_labels=True),
}
GARMENT_PAIRS = [(0, 6), (2, 4), (2, 6), (4, 6), (3, 4), (5, 7), (7, 9)]


@dataclass(frozen=True)
class Part:
    X: np.ndarray
    y: np.ndarray
    task: np.ndarray
    source: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Part":
        return Part(self.X[rows], self.y[rows], self.task[rows], self.source[rows])


def _pool(name: str, directory: Path | None) -> dict[str, Any]:
    file = data.load(SETS[name].file, directory)
    if name == "folds":  # all 26 letters, with each standard fold of words as a task
        return file | {"task": file["fold"]}
    if name == "fashion":  # pairs of garments that are easily confused
        parts = [np.flatnonzero(np.isin(file["y"], pair)) for pair in GARMENT_PAIRS]
        source, task = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        X = file["X"][source] / 255  # on raw pixels, scikit-learn's NCA stops at its first step
        return {"X": X, "y": file["y"][source], "task": task, "source_row": source}
    if name != "usps":
        return file
    # Ten one-against-rest tasks on the standard training images.
    X, y = file["X"][~file["is_test"]], file["y"][~file["is_test"]]
    task, source = np.divmod(np.arange(10 * len(y)), len(y))
    return {"X": X[source], "y": y[source] == task, "task": task, "source_row": source}


def splits(
    name: str,
    directory: Path | None,
    seeds: range,
    share: float | None = None,
    tune: bool = False,
    raw: bool = False,
) -> Iterator[tuple[Part, Part]]:
    """Training and test parts. Where tasks share source rows, none trains one and tests another.

    A fixed third of the source rows is kept for choosing defaults: with ``tune`` both parts come
    from it, and without it no test row does.
    """
    spec, file = SETS[name], _pool(name, directory)
    X, y, task = file["X"].astype(float), file["y"], file["task"]
    source = file.get("source_row", np.arange(len(y)))
    for_tuning = (np.random.default_rng(0).random(source.max() + 1) < 1 / 3)[source]
    for seed in seeds:
        rng = np.random.default_rng(seed)
        members = [rng.permutation(np.flatnonzero(task == t)) for t in np.unique(task)]
        train = np.concatenate(
            [
                rows[for_tuning[rows] | (not tune)][: round((share or spec.share) * len(rows))]
                for rows in members
            ]
        )
        is_free = ~np.isin(source, source[train]) & (for_tuning == tune)
        test = np.concatenate([rows[is_free[rows]][:MOST_TEST_ROWS] for rows in members])
        scale = (
            np.where(X[train].std(axis=0) > 0, X[train].std(axis=0), 1)
            if spec.standardise and not raw
            else 1
        )
        yield tuple(
            Part(X[rows] / scale, y[rows], task[rows], source[rows]) for rows in (train, test)
        )


def error(metric: Any, train: Part, test: Part, neighbors: str = "own") -> float:
    """1-NN error in per cent, averaged over tasks."""
    model = MultiTaskKNN(metric and clone(metric), 1, neighbors=neighbors)
    wrong = model.fit(train.X, train.y, task=train.task).predict(test.X, task=test.task) != test.y
    return 100 * np.mean([wrong[test.task == t].mean() for t in np.unique(test.task)])


def chosen_by_cv(candidates: list[Any], train: Part) -> Any:
    """The metric with the least error over three folds of the training rows."""
    folds = list(GroupKFold(3, shuffle=True, random_state=0).split(train.X, groups=train.source))
    return min(candidates, key=lambda m: sum(error(m, train[a], train[b]) for a, b in folds))
