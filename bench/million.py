"""The defaults, given only n_components=32, on 100,000 and a million rows.

The rows are 55,000 Fashion-MNIST images and their shifted copies, on 128 principal axes. The other
5,000 training images test a 3-NN vote among all the rows. --tune scores on the 10,000 images of
the test file instead, and is what constants are chosen on.
"""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

import mtml
from mtml._search.neighbors import nearest_rows

from . import data
from .measure import measure, table

N_IMAGES = 55_000
LEARNERS = ["LMNN", "MultiTaskLMCA", "NCA", "MultiTaskNCA"]
OTHERS = ["SharedSubspace", "MultiTaskLMNN", "MultiTaskDiagonal"]
HEADER = ["", "rows", "threads", "seconds", "CPU seconds", "peak MB", "rows used", "steps", "3-NN"]


def job(directory: Path | None, n_rows: int, tune: bool) -> tuple[np.ndarray, ...]:
    """X and y, then the held-out rows and their labels."""
    file = data.load("fashion_mnist_train", directory)
    held = {name: file[name][N_IMAGES:] for name in "Xy"}
    if tune:
        held = data.load("fashion_mnist_test", directory)
    images = file["X"][:N_IMAGES]
    pca = PCA(128, svd_solver="covariance_eigh").fit(images / 255)
    padded = np.pad(images.reshape(-1, 28, 28), ((0, 0), (2, 2), (2, 2)))
    shifts = sorted(np.ndindex(5, 5), key=lambda s: np.hypot(s[0] - 2, s[1] - 2))
    X = np.empty((n_rows, 128))
    for first, (i, j) in zip(range(0, n_rows, N_IMAGES), shifts, strict=False):
        shifted = padded[: n_rows - first, i : i + 28, j : j + 28]
        X[first : first + len(shifted)] = pca.transform(shifted.reshape(-1, 784) / 255)
    y = np.resize(file["y"][:N_IMAGES].astype(int), n_rows)
    return X, y, pca.transform(held["X"] / 255), held["y"].astype(int)


def accuracy(Z: np.ndarray, y: np.ndarray, Z_test: np.ndarray, y_test: np.ndarray) -> float:
    """Three different labels give the least, as in scikit-learn's vote."""
    low, middle, high = np.sort(y[nearest_rows(Z_test, Z, 3, os.cpu_count() or 1)[1]]).T
    return float(np.mean(np.where(middle == high, middle, low) == y_test))


def run(name: str, threads: int, X: np.ndarray, y: np.ndarray, *test: np.ndarray) -> list[object]:
    rank = {} if name == "MultiTaskDiagonal" else {"n_components": 32}
    model = getattr(mtml, name)(**rank, n_jobs=threads)
    began = time.process_time()
    _, seconds, peak = measure(lambda: model.fit(X, y))
    costs = [f"{seconds:.1f}", f"{time.process_time() - began:.1f}", f"{peak:.0f}"]
    used = model.history_.get("n_samples", [len(X)])[-1]
    score = accuracy(model.transform(X), y, model.transform(test[0]), test[1])
    return [name, f"{len(X):,}", threads, *costs, f"{used:,.0f}", model.n_iter_, f"{score:.2%}"]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS + OTHERS, default=LEARNERS)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--threads", nargs="+", type=int, default=[2])
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    if max(args.rows) > 25 * N_IMAGES:
        parser.error(f"the 25 shifts give at most {25 * N_IMAGES:,} rows")
    X, y, *test = job(args.data, max(args.rows), args.tune)
    rows = [
        run(name, threads, X[:n_rows], y[:n_rows], *test)
        for name in args.learners
        for n_rows in args.rows
        for threads in args.threads
    ]
    print(table(HEADER, rows))


if __name__ == "__main__":
    main()
