"""``kernel="rbf"`` beside the linear metric. Every figure is held-out 1-NN error in per cent.

``--tune`` tries other bandwidths, ranks and priors, on the rows that are kept for tuning.
``--classifier`` asks on those rows whether `MultiTaskClassifier` would gain by trying it too.
"""

import time
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from sklearn.datasets import make_circles

import mtml
from mtml._predict import selection, spaces

from . import data, tasks
from .measure import table


def rings(seed: int) -> tuple[tasks.Part, tasks.Part]:
    """Two tasks of concentric rings, beside eight columns of noise as wide as the rings."""
    X, y = make_circles(3000, noise=0.08, factor=0.5, random_state=seed)
    noise = X.std() * np.random.default_rng(seed).standard_normal((len(X), 8))
    rows = tasks.Part(np.hstack([X, noise]), y, np.arange(len(X)) % 2, np.arange(len(X)))
    return rows[np.arange(1000)], rows[np.arange(1000, 3000)]


def letters(directory: Path | None, seed: int, tune: bool) -> tuple[tasks.Part, tasks.Part]:
    """The 26 letters, with 2,000 rows in each of two folds of words."""
    file = data.load("ocr_letters", directory)
    rows = tasks.Part(file["X"].astype(float), file["y"], file["fold"], file["word_id"])
    rng = np.random.default_rng(seed)
    parts = [rng.permutation(np.flatnonzero(rows.task == t)) for t in ((8, 9) if tune else (0, 1))]
    train = np.concatenate([own[:2000] for own in parts])
    return rows[train], rows[np.concatenate([own[2000:] for own in parts])]


def jobs(
    directory: Path | None, n_splits: int, tune: bool
) -> Iterator[tuple[str, list[tuple[tasks.Part, tasks.Part]]]]:
    seeds = range(n_splits)
    yield "rings with noise", [rings(seed + 100 * tune) for seed in seeds]
    yield "26 letters, 2 × 2,000", [letters(directory, seed, tune) for seed in seeds]
    for name in ("wine", "usps", "coil", "isolet"):
        yield name, list(tasks.splits(name, directory, seeds, tune=tune))


def classifier_error(with_kernel: bool, train: tasks.Part, test: tasks.Part) -> float:
    usual = spaces._new_metric

    def new_metric(name: str, *others: Any) -> Any:
        return mtml.MultiTaskLMCA(kernel="rbf") if name == "rbf" else usual(name, *others)

    more = mock.patch.object(
        selection, "metric_names", lambda *a: (*spaces.metric_names(*a), "rbf")
    )
    with (
        mock.patch.object(spaces, "_new_metric", new_metric),
        more if with_kernel else nullcontext(),
    ):
        model = mtml.MultiTaskClassifier().fit(train.X, train.y, task=train.task)
    return 100 * (1 - model.score(test.X, test.y, task=test.task))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--classifier", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    metrics = {"Euclidean": None, "LMCA": mtml.MultiTaskLMCA()}
    metrics["LMCA, rbf"] = mtml.MultiTaskLMCA(kernel="rbf")
    if args.tune:
        trials = [{"bandwidth": 0.5}, {"bandwidth": 2}, {"alpha": 0.2}, {"alpha": 20}]
        metrics |= {str(trial): mtml.MultiTaskLMCA(kernel="rbf", **trial) for trial in trials}
    else:
        metrics |= {"NCA": mtml.MultiTaskNCA(), "NCA, rbf": mtml.MultiTaskNCA(kernel="rbf")}
    score = tasks.error
    if args.classifier:
        metrics = {"as it is": False, "with rbf": True}
        score = classifier_error
    rows = []
    for name, splits in jobs(args.data, args.splits, args.tune or args.classifier):
        rows.append([name])
        for metric in metrics.values():
            began = time.perf_counter()
            error = np.mean([score(metric, *split) for split in splits])
            rows[-1].append(f"{error:.1f} ({(time.perf_counter() - began) / len(splits):.1f} s)")
    print(table(["", *metrics], rows))


if __name__ == "__main__":
    main()
