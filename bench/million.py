"""The defaults, given only n_components=32, on 100,000 and a million rows.

The rows are 55,000 Fashion-MNIST images and their shifted copies, on 128 principal axes. The other
5,000 training images test a 3-NN vote among all the rows. --tune scores on the 10,000 images of
the test file instead, and is what constants are chosen on. MLKR takes the class as a number.
"""

import os
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

import mtml
from mtml._search.neighbors import nearest_rows

from . import data
from .measure import elsewhere, measure, table

N_IMAGES = 55_000
LEARNERS = {
    "LMNN": partial(mtml.LMNN, n_components=32),
    "MultiTaskLMCA": partial(mtml.MultiTaskLMCA, 32),
    "NCA": partial(mtml.NCA, 32),
    "MultiTaskNCA": partial(mtml.MultiTaskNCA, 32),
    "MultiTaskLMNN": partial(mtml.MultiTaskLMNN, 32),
    "MultiTaskDiagonal": mtml.MultiTaskDiagonal,
    "MLKR": partial(mtml.SharedSubspace, 32, loss="mlkr"),
}
HEADER = ["rows", "threads", "seconds", "busy elsewhere", "peak MB", "rows used", "steps", "3-NN"]


def shifted(images: np.ndarray, n_rows: int) -> tuple[np.ndarray, PCA]:
    """The images under distinct shifts of up to 2 pixels, on the unshifted ones' principal axes."""
    if n_rows > 25 * len(images):
        raise ValueError(f"The 25 shifts give at most {25 * len(images):,} rows.")
    pca = PCA(128, svd_solver="covariance_eigh").fit(images / 255)
    padded = np.pad(images.reshape(-1, 28, 28), ((0, 0), (2, 2), (2, 2)))
    shifts = sorted(np.ndindex(5, 5), key=lambda s: np.hypot(s[0] - 2, s[1] - 2))
    X = np.empty((n_rows, 128))
    for first, (i, j) in zip(range(0, n_rows, len(images)), shifts, strict=False):
        moved = padded[: n_rows - first, i : i + 28, j : j + 28]
        X[first : first + len(moved)] = pca.transform(moved.reshape(-1, 784) / 255)
    return X, pca


def job(directory: Path | None, n_rows: int, tune: bool) -> tuple[np.ndarray, ...]:
    """X and y, then the held-out rows and their labels."""
    file = data.load("fashion_mnist_train", directory)
    held = {name: file[name][N_IMAGES:] for name in "Xy"}
    if tune:
        held = data.load("fashion_mnist_test", directory)
    X, pca = shifted(file["X"][:N_IMAGES], n_rows)
    y = np.resize(file["y"][:N_IMAGES].astype(int), n_rows)
    return X, y, pca.transform(held["X"] / 255), held["y"].astype(int)


def accuracy(Z: np.ndarray, y: np.ndarray, Z_test: np.ndarray, y_test: np.ndarray) -> float:
    """Three different labels give the least, as in scikit-learn's vote."""
    low, middle, high = np.sort(y[nearest_rows(Z_test, Z, 3, os.cpu_count() or 1)[1]]).T
    return float(np.mean(np.where(middle == high, middle, low) == y_test))


def run(model: Any, X: np.ndarray, y: np.ndarray, *test: np.ndarray) -> list[object]:
    (_, seconds, peak), busy = elsewhere(lambda: measure(lambda: model.fit(X, y)))
    used = model.history_.get("n_samples", [len(X)])[-1]
    score = accuracy(model.transform(X), y, model.transform(test[0]), test[1])
    costs = [f"{seconds:.2f}", f"{busy:.0%}", f"{peak:.0f}"]
    return [*costs, f"{used:,.0f}", model.n_iter_, f"{score:.2%}"]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--learners", nargs="*", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--threads", nargs="+", type=int, default=[2])
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    X, y, *test = job(args.data, max(args.rows), args.tune)
    rows = [
        ["Euclidean", f"{n:,}", *[""] * 6, f"{accuracy(X[:n], y[:n], *test):.2%}"]
        for n in args.rows
    ]
    for name, n, threads in product(args.learners, args.rows, args.threads):
        model = LEARNERS[name](n_jobs=threads)
        rows.append([name, f"{n:,}", threads, *run(model, X[:n], y[:n], *test)])
    print(table(["", *HEADER], rows))


if __name__ == "__main__":
    main()
