"""Default LMNN and NCA beside the tools that they replace, and what their safety costs.

Every figure is held-out 1-NN accuracy in per cent.
"""

import io
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NeighborhoodComponentsAnalysis

import mtml

from . import data, exact, reference, tasks
from .measure import table

METRIC_LEARN = """
import io, sys, warnings, numpy as np, metric_learn
warnings.simplefilter("ignore")
job = np.load(io.BytesIO(sys.stdin.buffer.read()))
model = metric_learn.LMNN(n_components=int(job["rank"]) or None, random_state=0)
result = io.BytesIO()
np.save(result, model.fit(job["X"], job["y"]).components_)
sys.stdout.buffer.write(result.getvalue())
"""


def metric_learn_map(python: Path, X: np.ndarray, y: np.ndarray, rank: int | None) -> np.ndarray:
    job = io.BytesIO()
    np.savez(job, X=X, y=y, rank=rank or 0)
    done = subprocess.run(
        [python, "-c", METRIC_LEARN], input=job.getvalue(), stdout=subprocess.PIPE, check=True
    )
    return np.load(io.BytesIO(done.stdout))


def score(L: np.ndarray, X: np.ndarray, X_test: np.ndarray, y: np.ndarray, truth: Any) -> float:
    return 100 * exact.accuracy(X @ L.T, y, X_test @ L.T, truth, 1)


def against_peers(python: Path, n_splits: int) -> str:
    jobs = [(f"{n} digits", load_digits, n, None) for n in (50, 100, 200, 1000)]
    jobs += [(f"raw wine, rank {rank or 13}", load_wine, 100, rank) for rank in (1, 2, None)]
    rows = []
    for name, load, n_train, rank in jobs:
        X, y = load(return_X_y=True)
        scores = []
        # Wine has only 78 test rows, so it gets more splits.
        for seed in range(n_splits * (4 if load is load_wine else 1)):
            parts = train_test_split(X, y, train_size=n_train, stratify=y, random_state=seed)
            train = parts[0], parts[2]
            maps = [
                np.eye(X.shape[1]),
                NeighborhoodComponentsAnalysis(rank, random_state=0).fit(*train).components_,
                mtml.NCA(rank).fit(*train).components_,
                metric_learn_map(python, *train, rank),
                mtml.LMNN(n_components=rank).fit(*train).components_,
            ]
            scores.append([score(L, *parts) for L in maps])
        rows.append([name, *(f"{mean:.1f}" for mean in np.mean(scores, axis=0))])
    return table(["", "Euclidean", "scikit-learn NCA", "NCA()", "metric-learn", "LMNN()"], rows)


def many_rows(directory: Path | None, n_splits: int) -> str:
    sets = {"Fashion-MNIST, 128 axes": reference.fashion(directory)[:2]}
    for name in ("usps", "ocr_letters") if directory else ("usps",):
        file = data.load(name, directory)
        sets[name] = file["X"].astype(float), file["y"]
    models = [make(alpha=alpha) for make in (mtml.LMNN, mtml.NCA) for alpha in (0, "auto")]
    rows = []
    for name, (X, y) in sets.items():
        scores = []
        for seed in range(n_splits):
            n_test = min(len(y) - 5000, 20_000)
            parts = train_test_split(X, y, train_size=5000, test_size=n_test, random_state=seed)
            maps = [np.eye(X.shape[1]), *(m.fit(parts[0], parts[2]).components_ for m in models)]
            scores.append([score(L, *parts) for L in maps])
        plain, *learned = np.mean(scores, axis=0)
        rows.append([name, f"{plain:.1f}", *(f"{own - plain:+.2f}" for own in learned)])
    header = ["5,000 rows", "Euclidean", "LMNN(alpha=0)", "LMNN()", "NCA(alpha=0)", "NCA()"]
    return table(header, rows)


def flawed_isolet(directory: Path | None, n_splits: int) -> str:
    metrics = {"Euclidean": None, "MultiTaskLMCA()": mtml.MultiTaskLMCA()}
    metrics["MultiTaskNCA()"] = mtml.MultiTaskNCA()
    scores = []
    for train, test in tasks.splits("isolet", directory, range(n_splits)):
        outliers = replace(train, X=np.where(np.arange(len(train.X))[:, None] == 0, -999, train.X))
        copies = train[np.tile(np.arange(len(train.X)), 3)]
        noise = 0.01 * np.random.default_rng(0).standard_normal(copies.X.shape)
        flawed = (train, outliers, copies, replace(copies, X=copies.X + noise))
        scores.append(
            [[100 - tasks.error(m, own, test) for own in flawed] for m in metrics.values()]
        )
    means = np.mean(scores, axis=0)
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, row in zip(metrics, means, strict=True)]
    return table(["Isolet", "clean", "one row of -999", "threefold", "with noise"], rows)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--peer-env", type=Path, default=reference.ROOT / ".venv-peers")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(against_peers(reference.peer_python(args.peer_env), args.splits), end="\n\n", flush=True)
    print(many_rows(args.data, min(args.splits, 3)), end="\n\n", flush=True)
    print(flawed_isolet(args.data, args.splits))


if __name__ == "__main__":
    main()
