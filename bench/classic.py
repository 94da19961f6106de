"""`mtml.classic` beside metric-learn, which runs in an environment of its own.

Learners from tuples get the same tuples. Accuracy is held-out 1-NN, in per cent; for MLKR, whose
target is the class number, it is 100 R² of 5-NN regression. Objectives are computed here.
"""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale

from mtml import classic

from . import data, exact, reference
from .measure import table

SEEDED = {"random_state": 0}
# At metric-learn's default balance, SDML's objective has no minimum on most of these sets.
SOLVABLE = {"balance_param": 1e-5}
SETTINGS: dict[str, dict[str, Any]] = {
    "Covariance": {}, "RCA": {}, "LFDA": {}, "ITML": {}, "SDML": SOLVABLE, "LSML": {}, "MMC": {},
    "SCML": SEEDED, "LMNN": {}, "NCA": {}, "MLKR": {},
    "RCA_Supervised": SEEDED | {"n_chunks": 30}, "ITML_Supervised": SEEDED,
    "SDML_Supervised": SEEDED | SOLVABLE, "LSML_Supervised": SEEDED, "MMC_Supervised": SEEDED,
    "SCML_Supervised": SEEDED,
}  # fmt: skip
# At 5,000 rows metric-learn needs many minutes for its default number of these steps.
LARGE_STEPS = {"LMNN": 30, "NCA": 10, "MLKR": 10, "ITML": 100}


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray
    n_tuples: int

    def arguments(self, name: str) -> list[np.ndarray]:
        X = self.X
        constraints = classic.Constraints(self.y)
        is_pairs = name in ("ITML", "MMC", "SDML")
        a, b, c, d = constraints.positive_negative_pairs(self.n_tuples // (1 + is_pairs), True, 0)
        if is_pairs:
            return [X[np.c_[np.r_[a, c], np.r_[b, d]]], np.repeat([1, -1], len(a))]
        if name == "LSML":
            return [X[np.c_[a, b, c, d]]]
        if name == "SCML":
            triplets = constraints.generate_knntriplets(X, 3, 10)
            return [X[np.random.default_rng(0).permutation(triplets)[: self.n_tuples]]]
        return [X, constraints.chunks(len(X) // 5, 4, 0) if name == "RCA" else self.y]

    def accuracy(self, name: str, L: np.ndarray) -> float:
        Z, Z_test = self.X @ L.T, self.X_test @ L.T
        if name == "MLKR":
            return 100 * KNeighborsRegressor().fit(Z, self.y).score(Z_test, self.y_test)
        return 100 * exact.accuracy(Z, self.y, Z_test, self.y_test, 1)


def objective(name: str, L: np.ndarray, given: list[np.ndarray]) -> float:
    """The published objective, to be minimised; NaN where there is none to compare."""
    Z = given[0] @ L.T

    def squares(first: int, second: int) -> np.ndarray:
        return np.sum((Z[:, first] - Z[:, second]) ** 2, axis=1)

    if name == "MMC":
        is_similar = given[1] == 1
        spread = np.sqrt(squares(0, 1)[~is_similar]).mean()
        return np.sqrt(squares(0, 1)[is_similar].mean()) / spread
    if name == "LSML":
        excess = np.maximum(np.sqrt(squares(0, 1)) - np.sqrt(squares(2, 3)), 0)
        return np.mean(excess**2) + np.sum(L**2) - 2 * np.linalg.slogdet(L)[1]
    if name == "SCML":
        return np.maximum(1 + squares(0, 1) - squares(0, 2), 0).mean() + 1e-5 * np.sum(L**2)
    if name == "LMNN":
        return exact.large_margin_loss(Z, given[1], exact.find_targets(*given, 3))
    if name in ("NCA", "MLKR"):
        y = given[1]
        P = softmax(-cdist(Z, Z, "sqeuclidean") - np.diag(np.full(len(Z), np.inf)), axis=1)
        return np.sum(P * (y[:, None] != y)) if name == "NCA" else np.sum((P @ y - y) ** 2)
    return np.nan


def small_sets(directory: Path | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    sets = {"iris": datasets.load_iris(return_X_y=True)}
    sets["raw wine"] = datasets.load_wine(return_X_y=True)
    X, y = datasets.load_breast_cancer(return_X_y=True)
    sets["cancer"] = scale(X), y
    X, y = datasets.load_digits(return_X_y=True)
    sets["digits"] = PCA(20, random_state=0).fit_transform(X / 16), y
    file = data.load("wine_quality", directory)
    sets["wine quality"] = scale(file["X"].astype(float)), np.clip(file["y"].astype(int), 5, 7)
    file = data.load("fashion_mnist_test", directory)
    sets["Fashion"] = PCA(16, random_state=0).fit_transform(file["X"] / 255), file["y"].astype(int)
    return sets


def fit_all(python: Path | str, module: str, jobs: list[tuple]) -> list[tuple[Any, float]]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    done = subprocess.run(
        [python, "-m", "bench.classic_fits", module],
        input=pickle.dumps(jobs), stdout=subprocess.PIPE, cwd=reference.ROOT, env=environment,
        check=True,
    )  # fmt: skip
    return pickle.loads(done.stdout)


def compared(
    python: Path, name: str, splits: list[Split], settings: dict[str, Any], limit: int
) -> tuple[np.ndarray, list[str]]:
    """For each split: both accuracies, objectives and times, and how far the matrices differ."""
    given = [split.arguments(name) for split in splits]
    jobs = [(name, settings, arguments, limit) for arguments in given]
    sides = fit_all(sys.executable, "mtml.classic", jobs), fit_all(python, "metric_learn", jobs)
    found = np.full((len(splits), 7), np.nan)
    failures = []
    for i, split in enumerate(splits):
        matrices = []
        for side, (library, results) in enumerate(zip(("mtml", "peer"), sides, strict=True)):
            result, seconds = results[i]
            if isinstance(result, str):
                failures.append(f"{library}: {result}")
                continue
            L = np.array(result)
            matrices.append(L.T @ L)
            found[i, side:6:2] = split.accuracy(name, L), objective(name, L, given[i]), seconds
        if len(matrices) == 2:
            found[i, 6] = np.linalg.norm(np.subtract(*matrices)) / np.linalg.norm(matrices[1])
    return found, failures


def few_rows(python: Path, directory: Path | None, names: list[str], n_splits: int) -> None:
    sets = small_sets(directory)
    splits = []
    for X, y in sets.values():
        sizes = {"train_size": min(len(y) // 2, 200), "test_size": min(len(y) // 2, 2000)}
        for seed in range(n_splits):
            splits.append(
                Split(*train_test_split(X, y, stratify=y, random_state=seed, **sizes), 200)
            )
    rows = []
    for name in names:
        found, failures = compared(python, name, splits, SETTINGS[name], limit=20)
        is_paired = np.isfinite(found[:, 6])
        cells = []
        for own, both in zip(
            np.split(found, len(sets)), np.split(is_paired, len(sets)), strict=True
        ):
            ours, theirs = own[both if both.any() else ~both, :2].mean(axis=0)
            cells.append(f"{ours:.1f} / {theirs:.1f}")
        found = found[is_paired if is_paired.any() else ~is_paired]
        ratios = (found[:, 2] + 1e-3) / (found[:, 3] + 1e-3)
        rows.append([
            name, *cells, f"{np.mean(found[:, 0] - found[:, 1]):+.1f}",
            f"{np.median(ratios):.3f}, {ratios.max():.3f}",
            f"{np.median(found[:, 6]):.0e}, {found[:, 6].max():.0e}",
            f"{found[:, 5].sum() / found[:, 4].sum():.1f}",
            ", ".join(f"{kind} × {failures.count(kind)}" for kind in sorted(set(failures))),
        ])  # fmt: skip
        print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ["ours / peer", *sets, "mean lead", "objective ratio: median, most"]
    print(table([*header, "matrix difference: median, most", "speed-up", "failures"], rows))


def many_rows(python: Path, directory: Path | None, names: list[str]) -> None:
    X, y, X_test, y_test = reference.fashion(directory)
    split = Split(X[:5000, :32], X_test[:, :32], y[:5000], y_test, 5000)
    rows = []
    for name in names:
        steps = LARGE_STEPS.get(name.removesuffix("_Supervised"))
        settings = SETTINGS[name] | ({"max_iter": steps} if steps else {})
        [found], failures = compared(python, name, [split], settings, limit=120)
        rows.append([
            name, steps or "default", "{:.1f} / {:.1f}".format(*found[:2]),
            "{:.5g} / {:.5g}".format(*found[2:4]), "{:.2f} / {:.2f}".format(*found[4:6]),
            f"{found[5] / found[4]:.1f}", ", ".join(failures),
        ])  # fmt: skip
        print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ["5,000 × 32", "steps", "accuracy", "objective", "seconds", "speed-up", "failures"]
    print(table(header, rows))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--names", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="time 5,000 rows or tuples")
    parser.add_argument("--peer-env", type=Path, default=reference.ROOT / ".venv-peers")
    args = parser.parse_args()
    python = reference.peer_python(args.peer_env)
    if args.large:
        many_rows(python, args.data, args.names)
    else:
        few_rows(python, args.data, args.names, args.splits)


if __name__ == "__main__":
    main()
