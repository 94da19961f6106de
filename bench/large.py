"""Jobs unlike the reference job, on which the exact solver's constants were also chosen.

Unless said otherwise, each has that job's settings.
"""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy import sparse

from mtml import MultiTaskKNN, MultiTaskLMCA
from mtml._search.impostors import ImpostorSearch

from . import data, reference
from .measure import measure, table

HEADER = ["", "seconds", "peak MB", "sweeps", "first loss", "last loss", ""]
Rows = Iterator[list[str]]


def reference_model(**changes: Any) -> MultiTaskLMCA:
    settings = {"init": reference.START, "n_neighbors": 3, "max_iter": 30, "tol": 0}
    return MultiTaskLMCA(alpha=0, coupling=0, random_state=0, **(settings | changes))


def timed(name: str, model: MultiTaskLMCA, X: Any, y: Any, task: Any = None) -> list[str]:
    sweeps, sweep = [], ImpostorSearch.sweep
    with mock.patch.object(ImpostorSearch, "sweep", lambda *a: sweeps.append(1) or sweep(*a)):
        _, seconds, peak = measure(lambda: model.fit(X, y, task=task))
    values = [f"{value:,.0f}" for value in model.history_["objective"][[0, -1]]]
    return [name, f"{seconds:.2f}", f"{peak:.0f}", len(sweeps), *values]


def gaussians(
    n_rows: int, n_classes: int, spread: float, width: int = 128
) -> tuple[np.ndarray, ...]:
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = rng.standard_normal((n_rows, width))
    X += (spread * rng.standard_normal((n_classes, width)))[y]
    return X, y


def many_tasks(directory: Path | None) -> Rows:
    X, y, *_ = reference.fashion(directory, 1_000_000)
    task = np.random.default_rng(0).permutation(len(X)) % 100
    for n_jobs in (2, 1):
        yield timed(
            f"100 tasks of 10,000, {n_jobs} threads", reference_model(n_jobs=n_jobs), X, y, task
        )


def hard(directory: Path | None) -> Rows:
    """Pruning fails on both."""
    yield timed("200,000 overlapping Gaussians", reference_model(), *gaussians(200_000, 10, 0.5))
    yield timed("200,000 in 20,000 classes", reference_model(), *gaussians(200_000, 20_000, 1.5))


def small_tasks(directory: Path | None) -> Rows:
    """The best of three fits each, taken in turns."""
    X, y = gaussians(100_000, 5, 0.3, width=64)
    task = np.arange(len(X)) // 50
    models = {
        f"2,000 tasks of 50, {n} threads": MultiTaskLMCA(16, max_iter=100, tol=0, n_jobs=n)
        for n in (2, 1)
    }
    rounds = [[timed(name, model, X, y, task) for name, model in models.items()] for _ in range(3)]
    for rows in zip(*rounds, strict=True):
        yield min(rows, key=lambda row: float(row[1]))


def sparse_rows(directory: Path | None) -> Rows:
    """Each row has 50 of 50,000 words, ten from its class's own 500. Default penalties."""
    rng, n_rows, n_train = np.random.default_rng(0), 102_000, 100_000
    y, words = rng.integers(10, size=n_rows), rng.integers(50_000, size=(n_rows, 50))
    words[:, :10] = 500 * y[:, None] + rng.integers(500, size=(n_rows, 10))
    X = sparse.csr_array((rng.random(words.size), (np.arange(words.size) // 50, words.ravel())))
    model = MultiTaskLMCA(32, max_iter=30, tol=0, random_state=0)
    row = timed("100,000 x 50,000 sparse", model, X[:n_train], y[:n_train])
    scores = (
        MultiTaskKNN(n_neighbors=1).fit(M[:n_train], y[:n_train]).score(M[n_train:], y[n_train:])
        for M in (model.transform(X), X)
    )
    yield [*row, "1-NN {:.1%}; Euclidean {:.1%}".format(*scores)]


JOBS: dict[str, Callable[[Path | None], Rows]] = {
    job.__name__: job for job in (small_tasks, sparse_rows, many_tasks, hard)
}

if __name__ == "__main__":
    parser = data.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.only:
        rows = [[*row, ""][: len(HEADER)] for row in JOBS[name](args.data)]
        print(table(HEADER, rows), end="\n\n", flush=True)
