"""`MultiTaskKNN.predict` beside faiss's flat search, and with many tasks. It needs ``faiss-cpu``.

Each side runs in a process of its own, as their two OpenMP runtimes would starve each other.
"""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from . import data
from .measure import best_seconds, table

N_VOTERS = 3
N_SINGLE = 300
N_BATCH = 2000


def fashion(directory: Path | None, width: int) -> tuple[np.ndarray, ...]:
    """The 60,000 training images, their classes, and queries with theirs, in float32."""
    train, test = (data.load(f"fashion_mnist_{part}", directory) for part in ("train", "test"))
    pca = PCA(width, svd_solver="covariance_eigh").fit(train["X"][:10_000] / 255)
    X, Q = (pca.transform(X / 255).astype(np.float32) for X in (train["X"], test["X"][:N_BATCH]))
    return np.ascontiguousarray(X), train["y"], np.ascontiguousarray(Q), test["y"][:N_BATCH]


def timings(name: str, X: np.ndarray, y: np.ndarray, Q: np.ndarray) -> tuple[float, float, Any]:
    """The median seconds for one query, the best for all, and each one's nearest row."""
    ask: Callable[[np.ndarray], Any]
    if name == "faiss":
        import faiss

        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        ask, nearest = lambda rows: index.search(rows, N_VOTERS), index.search(Q, 1)[1]
    else:
        import mtml

        model = mtml.MultiTaskKNN(n_neighbors=N_VOTERS).fit(X, y)
        ask, nearest = model.predict, model.kneighbors(Q, 1, return_distance=False)
    times = []
    for row in range(N_SINGLE):
        began = time.perf_counter()
        ask(Q[row : row + 1])
        times.append(time.perf_counter() - began)
    return float(np.median(times)), best_seconds(lambda: ask(Q), 3), nearest[:, 0]


def many_tasks(n_tasks: int) -> float:
    """The seconds to predict one row for each task, of 20 training rows."""
    import mtml

    X = np.random.default_rng(0).standard_normal((20 * n_tasks, 16))
    task = np.arange(len(X)) % n_tasks
    model = mtml.MultiTaskKNN(mtml.MultiTaskLMCA(8, max_iter=2, tol=1))
    model.fit(X, np.arange(len(X)) // n_tasks % 2, task=task)
    return best_seconds(lambda: model.predict(X[:n_tasks], task[:n_tasks]), 3)


def main() -> None:
    args = data.parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for width in 32, 384:
        X, y, Q, truth = fashion(args.data, width)
        for name in "mtml", "faiss":
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                one, batch, nearest = pool.submit(timings, name, X, y, Q).result()
            right = f"{np.mean(y[nearest] == truth):.2%}"
            rows.append([width, name, f"{1000 * one:.2f}", f"{1000 * batch:.0f}", right])
    print(table(["width", "", "ms for one", f"ms for {N_BATCH}", "1-NN accuracy"], rows))
    print()
    print(table(["tasks", "seconds"], [[n, f"{many_tasks(n):.3f}"] for n in (800, 8000)]))


if __name__ == "__main__":
    main()
