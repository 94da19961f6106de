"""The predictors on tables with several targets, of which three in ten are hidden in training.

The loss is the mean over targets of 1 - AUC, or of the RMSE in standard deviations. Each peer is
fitted to each target apart, and the best is picked on the test rows. It needs the bench extra, and
``targets_<name>.npz`` with ``X`` and ``Y``: Mulan's tables, and Tox21 as 1,024 Morgan bits.
"""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import mtml

from . import data
from .measure import table

TRAINING_ROWS = {
    "jura": 120,
    "wq": 200,
    "enb": 100,
    "oes10": 120,
    "emotions": 150,
    "yeast": 200,
    "tox21": 600,
}
MOST_TESTED = 1500
HIDDEN = 0.3


def peers(are_bits: bool) -> dict[str, Any]:
    scaler = None if are_bits else StandardScaler()
    return {
        "ridge": make_pipeline(scaler, RidgeCV(np.logspace(-2, 4, 13))),
        "SVR": make_pipeline(scaler, SVR()),
        "forest": RandomForestRegressor(max_features=0.33, n_jobs=-1, random_state=0),
        "extra trees": ExtraTreesRegressor(max_features=0.33, n_jobs=-1, random_state=0),
        "LightGBM": LGBMRegressor(min_child_samples=5, verbose=-1),
    }


def are_labels(Y: np.ndarray) -> bool:
    return bool(np.isin(Y[~np.isnan(Y)], (0, 1)).all())


def loss(predicted: np.ndarray, Y: np.ndarray) -> float:
    losses = []
    for guess, y, is_measured in zip(predicted.T, Y.T, ~np.isnan(Y.T), strict=True):
        guess, y = guess[is_measured], y[is_measured]
        if not are_labels(Y):
            losses.append(np.sqrt(np.mean((guess - y) ** 2)) / y.std())
        elif np.ptp(y):
            losses.append(1 - roc_auc_score(y, guess))
    return float(np.mean(losses))


def fitted(X: np.ndarray, Y: np.ndarray) -> tuple[Any, float]:
    """The model, and its seconds."""
    began = time.perf_counter()
    model = (mtml.MultiTaskClassifier if are_labels(Y) else mtml.MultiTaskRegressor)().fit(X, Y)
    return model, time.perf_counter() - began


def predicted(model: Any, X: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    if isinstance(model, mtml.MultiTaskRegressor):
        return model.predict(X, known=known)
    return np.column_stack([part[:, -1] for part in model.predict_proba(X, known=known)])


def apart(peer: Any, X: np.ndarray, Y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    columns = []
    for y, rows in zip(Y.T, ~np.isnan(Y.T), strict=True):
        centre, scale = y[rows].mean(), y[rows].std() or 1
        found = peer.fit(X[rows], (y[rows] - centre) / scale).predict(X_test)
        columns.append(centre + scale * found)
    return np.column_stack(columns)


def losses(X: np.ndarray, Y: np.ndarray, n_train: int, seed: int, with_peers: bool) -> dict:
    rng = np.random.default_rng(seed)
    train, test = np.split(rng.permutation(len(X))[: n_train + MOST_TESTED], [n_train])
    seen = np.where(rng.random(Y[train].shape) < HIDDEN, np.nan, Y[train])
    model, seconds = fitted(X[train], seen)
    plain = predicted(model, X[test])
    is_asked = np.random.default_rng(9).random(Y[test].shape) < 0.5
    asked, known = (np.where(mask, Y[test], np.nan) for mask in (is_asked, ~is_asked))
    found = {"mtml": loss(plain, Y[test]), "seconds": seconds}
    found["known"] = loss(predicted(model, X[test], known), asked) / loss(plain, asked)
    for name, peer in peers(are_labels(X)).items() if with_peers else ():
        found[name] = loss(apart(peer, X[train], seen, X[test]), Y[test])
    return found


def accuracy(directory: Path, with_peers: bool) -> None:
    rows = []
    for name, n_train in TRAINING_ROWS.items():
        file = data.load(f"targets_{name}", directory)
        X, Y = file["X"].astype(float), file["Y"].astype(float)
        runs = [losses(X, Y, n_train, seed, with_peers) for seed in (0, 1)]
        means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        ours, seconds, known = (means.pop(key) for key in ("mtml", "seconds", "known"))
        best = min(means, key=means.__getitem__, default="")
        peer = means.get(best, np.nan)
        figures = (f"{value:.3f}" for value in (ours, peer, ours / peer, known))
        rows.append([name, Y.shape[1], best, *figures, f"{seconds:.1f}"])
    header = ["table", "targets", "best peer", "mtml", "peer", "ratio", "half known", "seconds"]
    print(table(header, rows))


def cost(directory: Path, with_peers: bool) -> None:
    """One target against twelve, on Tox21 and on planted tables."""
    file = data.load("targets_tox21", directory)
    X, Y = file["X"].astype(float), file["Y"].astype(float)
    rng = np.random.default_rng(0)
    test, train = np.split(rng.permutation(len(X)), [len(X) // 5])
    jobs = {"tox21, 600 rows": (X[train[:600]], Y[train[:600]]), "all of tox21": (X, Y)}
    for n_rows in 2000, 20_000:
        Z = rng.normal(size=(n_rows, 20))
        values = np.tanh(Z[:, :6]) @ rng.normal(size=(6, 12)) + rng.normal(size=(n_rows, 12))
        values[rng.random(values.shape) < HIDDEN] = np.nan
        jobs[f"planted, {n_rows:,} rows"] = Z, values
    rows = []
    for name, (cells, values) in jobs.items():
        one, twelve = fitted(cells, values[:, 0])[1], fitted(cells, values)[1]
        rows.append([name, f"{one:.1f}", f"{twelve:.1f}", f"{twelve / one:.1f}"])
    print(table(["table", "one target, s", "twelve, s", "ratio"], rows), flush=True)
    model, seconds = fitted(X[train], Y[train])
    print(
        f"A fifth held out: AUC {1 - loss(predicted(model, X[test]), Y[test]):.3f}, {seconds:.0f} s"
    )
    if with_peers:
        began = time.perf_counter()
        forest = RandomForestClassifier(300, n_jobs=-1, random_state=0)
        found = [
            forest.fit(X[train[at]], y[at]).predict_proba(X[test])[:, 1]
            for y, at in zip(Y[train].T, ~np.isnan(Y[train].T), strict=True)
        ]
        seconds = time.perf_counter() - began
        print(f"Forests: AUC {1 - loss(np.transpose(found), Y[test]):.3f}, {seconds:.0f} s")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--cost", action="store_true", help="time one target against twelve")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    (cost if arguments.cost else accuracy)(arguments.data, not arguments.no_peer)


if __name__ == "__main__":
    main()
