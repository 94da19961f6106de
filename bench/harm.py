"""Does any default metric do worse than none? Held-out 1-NN accuracy less Euclidean distance's.

Each cell is a data set, a number of labels in each class of each task, and a flaw of the training
rows. Both sides get the same flawed rows.
"""

import ast
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.base import clone
from sklearn.preprocessing import scale
from sklearn.utils.validation import has_fit_parameter

import mtml

from . import data
from .measure import table

N_LABELS = (3, 6, 20)
MOST_TEST_ROWS = 600
ESTIMATORS = (
    "LMNN", "NCA", "MultiTaskLMCA", "MultiTaskNCA", "MultiTaskLMNN", "MultiTaskDiagonal", "HMTML",
    "HMTMLCV",
)  # fmt: skip
# Defaults were chosen on a third of the rows of these, from which no test row comes.
TUNING_SETS = ("digits", "usps", "letters", "fourier", "scenes", "banking", "pairs", "quality")
# The last three of these played no part in any choice.
OTHER_SETS = ("wine", "isolet", "raw cancer", "zernike", "land use")


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    y: np.ndarray
    task: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X[rows], self.y[rows], self.task[rows])


def _one_task(X: np.ndarray, y: np.ndarray) -> Rows:
    return Rows(X.astype(float), y, np.zeros(len(y), dtype=int))


@cache
def load(name: str, directory: Path | None) -> Rows:
    bundled = {"digits": "digits", "wine": "wine", "raw cancer": "breast_cancer"}
    if name in bundled:
        X, y = getattr(datasets, f"load_{bundled[name]}")(return_X_y=True)
        return _one_task(scale(X) if name == "wine" else X, y)
    file_name, key, n_classes, n_tasks = {
        "usps": ("usps", "X", 10, 1),
        "letters": ("ocr_letters", "X", 15, 1),
        "fourier": ("mfeat", "X_fou", 10, 1),
        "zernike": ("mfeat", "X_zer", 10, 1),
        "scenes": ("scene15", "X_lbp", 15, 1),
        "land use": ("landuse21", "X_gist", 10, 1),
        "banking": ("banking77_minilm", "X", 10, 1),
        "pairs": ("ocr_letter_pairs", "X", 2, 4),
        "quality": ("wine_quality", "X", 8, 2),
        "isolet": ("isolet", "X", 6, 2),
    }[name]
    file = data.load(file_name, directory)
    rows = _one_task(scale(file[key]) if name == "quality" else file[key], file["y"])
    if n_tasks > 1:
        rows = replace(rows, task=np.unique(file["task"], return_inverse=True)[1])
    least = 5 if name == "quality" else 0  # other grades are too rare
    return rows[(least <= rows.y) & (rows.y < n_classes) & (rows.task < n_tasks)]


def split(rows: Rows, n_labels: int, rng: np.random.Generator, pool: np.ndarray) -> list[Rows]:
    """``n_labels`` of each class of each task train. Up to 600 others of the ``pool`` test."""
    order = rng.permutation(len(rows.y))
    cells = (rows.task * (rows.y.max() + 1) + rows.y)[order]
    members = [order[cells == cell] for cell in np.unique(cells)]
    train = np.concatenate([own[: min(n_labels, 2 * len(own) // 3)] for own in members])
    test = order[pool[order] & ~np.isin(order, train)][:MOST_TEST_ROWS]
    return [rows[train], rows[test]]


def outlier(train: Rows, test: Rows, rng: np.random.Generator) -> list[Rows]:
    X = train.X.copy()
    X[rng.integers(len(X))] = -999 * max(1, X.std())
    return [replace(train, X=X), test]


def repeated(train: Rows, test: Rows, rng: np.random.Generator) -> list[Rows]:
    """Each row three times: exactly, or in half of the splits with 1 % of noise."""
    copies = train[np.tile(np.arange(len(train.y)), 3)]
    noise = 0.01 * rng.integers(2) * train.X.std(axis=0) * rng.standard_normal(copies.X.shape)
    return [replace(copies, X=copies.X + noise), test]


def wrong_labels(train: Rows, test: Rows, rng: np.random.Generator) -> list[Rows]:
    y = train.y.copy()
    for row in rng.permutation(len(y))[: max(1, round(0.1 * len(y)))]:
        y[row] = rng.choice(np.setdiff1d(train.y[train.task == train.task[row]], y[row]))
    return [replace(train, y=y), test]


def noise_columns(train: Rows, test: Rows, rng: np.random.Generator) -> list[Rows]:
    """As many again, up to 64, each as wide as the median column."""
    width = np.median(train.X.std(axis=0))
    count = min(train.X.shape[1], 64)
    return [
        replace(part, X=np.hstack([part.X, width * rng.standard_normal((len(part.y), count))]))
        for part in (train, test)
    ]


FLAWS: dict[str, Callable[..., list[Rows]]] = {
    "clean": lambda train, test, rng: [train, test],
    "outlier": outlier,
    "repeated": repeated,
    "wrong labels": wrong_labels,
    "noise columns": noise_columns,
}


def default(name: str, **changes: Any) -> Any:
    model = getattr(mtml, name)(**changes)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model if has_fit_parameter(model, "task") else mtml.baselines.PerTask(model)


def accuracy(metric: Any, train: Rows, test: Rows) -> float:
    model = mtml.MultiTaskKNN(metric and clone(metric), 1)
    with warnings.catch_warnings(action="ignore"):
        return 100 * model.fit(train.X, train.y, task=train.task).score(
            test.X, test.y, task=test.task
        )


def splits(
    rows: Rows, n_labels: int, flaw: str, n_splits: int, tested: str
) -> Iterator[list[Rows]]:
    """``tested`` is "all", "rest" to test on none of the third kept for tuning, or "tuning"."""
    for_tuning = np.random.default_rng(0).random(len(rows.y)) < 1 / 3
    rows = rows[for_tuning] if tested == "tuning" else rows
    pool = ~for_tuning if tested == "rest" else np.ones(len(rows.y), dtype=bool)
    for seed in range(n_splits):
        rng = np.random.default_rng([seed, tested == "tuning"])
        yield FLAWS[flaw](*split(rows, n_labels, rng, pool), rng)


def gains(metrics: Sequence[Any], rows: Rows, *cell: Any) -> np.ndarray:
    """Each metric's accuracy less Euclidean distance's, averaged over the cell's `splits`."""
    scores = [[accuracy(m, *parts) for m in (None, *metrics)] for parts in splits(rows, *cell)]
    means = np.mean(scores, axis=0)
    return means[1:] - means[0]


def report(names: Sequence[str], cells: list[tuple[Any, ...]], found: np.ndarray) -> None:
    groups = {"mean": np.ones(len(cells), dtype=bool)}
    for column in (1, 2, 0):
        values = [cell[column] for cell in cells]
        groups |= {value: np.equal(values, value) for value in dict.fromkeys(values)}
    rows = [
        [title, *(f"{v:+.1f}" for v in found[own].mean(axis=0))] for title, own in groups.items()
    ]
    rows.insert(1, ["worst cell", *(f"{v:+.1f}" for v in found.min(axis=0))])
    rows.insert(2, ["cells under -3", *np.sum(found < -3, axis=0)])
    print(table(["", *names], rows), end="\n\n")
    worst = zip(*np.unravel_index(np.argsort(found, axis=None)[:10], found.shape), strict=True)
    rows = [[names[m], *cells[c], f"{found[c, m]:+.1f}"] for c, m in worst]
    print(table(["the worst cells", "set", "labels", "flaw", "gain"], rows))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--estimators", nargs="+", default=ESTIMATORS, metavar="NAME[:KEY=VALUE,…]")
    parser.add_argument("--sets", nargs="+", choices=TUNING_SETS + OTHER_SETS)
    parser.add_argument("--flaws", nargs="+", choices=FLAWS, default=list(FLAWS))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--tune", action="store_true", help="score on the rows kept for tuning")
    args = parser.parse_args()
    metrics = []
    for name, _, changes in (text.partition(":") for text in args.estimators):
        pairs = (change.split("=") for change in changes.split(",") if change)
        metrics.append(default(name, **{key: ast.literal_eval(value) for key, value in pairs}))
    sets = args.sets or TUNING_SETS + OTHER_SETS * (not args.tune)
    cells = list(product(sets, N_LABELS, args.flaws))
    tested = dict.fromkeys(TUNING_SETS, "tuning" if args.tune else "rest")
    found = Parallel(-1)(
        delayed(gains)(metrics, load(name, args.data), *rest, args.splits, tested.get(name, "all"))
        for name, *rest in cells
    )
    report(args.estimators, cells, np.array(found))


if __name__ == "__main__":
    main()
