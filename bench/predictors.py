"""The classifier and the regressor beside their best peer, which is picked on the test rows.

It needs ``--data`` and the ``bench`` extra. The error of classes is the mean over tasks, in %.
"""

import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import mtml

from . import data, peers, tables
from .measure import table
from .tables import Part

HEADERS = {
    "classes": ["error", "best peer", "ratio", "which", "log loss", "pooled logistic", "seconds"],
    "numbers": ["RMSE", "best peer", "ratio", "which", "90 % interval covers", "seconds"],
}


def error(predicted: np.ndarray, test: Part, are_numbers: bool) -> float:
    if are_numbers:
        return float(np.sqrt(np.mean((predicted - test.y) ** 2)))
    return 100 * pd.Series(predicted != test.y).groupby(test.task).mean().mean()


def log_loss(classes: np.ndarray, probabilities: np.ndarray, test: Part) -> float:
    """A class that the model rules out, or never saw, counts as given 1e-4."""
    right = np.sum(probabilities * (test.y[:, None] == classes), axis=1)
    return float(-np.log(np.maximum(right, 1e-4)).mean())


def peer_errors(train: Part, test: Part, are_numbers: bool) -> dict[str, float]:
    found = peers.predictions(train, test, are_numbers)
    errors = {name: error(predicted, test, are_numbers) for name, predicted in found}
    if not are_numbers:
        errors["log loss"] = log_loss(*peers.pooled_logistic(train, test), test)
    return errors


def ours(train: Part, test: Part, are_numbers: bool) -> list[float]:
    """The error; the log loss or the coverage; and the seconds of the fit."""
    model = mtml.MultiTaskRegressor() if are_numbers else mtml.MultiTaskClassifier()
    began = time.perf_counter()
    model.fit(train.X, train.y, task=train.task)
    seconds = time.perf_counter() - began
    if are_numbers:
        predicted, std = model.predict(test.X, test.task, return_std=True)
        quality = 100 * np.mean(np.abs(predicted - test.y) <= 1.645 * std)
    else:
        probabilities = model.predict_proba(test.X, test.task)
        predicted = model.classes_[probabilities.argmax(axis=1)]
        quality = log_loss(model.classes_, probabilities, test)
    return [error(predicted, test, are_numbers), quality, seconds]


def row(splits: list[tuple[Part, Part]], are_numbers: bool, memory: joblib.Memory) -> list[str]:
    jobs = (joblib.delayed(memory.cache(peer_errors))(*parts, are_numbers) for parts in splits)
    others = pd.DataFrame(joblib.Parallel(-1)(jobs)).mean()
    found = np.array([ours(*parts, are_numbers) for parts in splits])
    own, quality, _ = found.mean(axis=0)
    qualities = (
        [f"{quality:.1f}"] if are_numbers else [f"{quality:.3f}", f"{others.pop('log loss'):.3f}"]
    )
    against = [f"{own:.4g}", f"{others.min():.4g}", f"{own / others.min():.3f}", others.idxmin()]
    return [*against, *qualities, f"{found[:, 2].max():.1f}"]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=HEADERS, default=list(HEADERS))
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--tune", action="store_true", help="score on the rows kept for tuning")
    parser.add_argument("--cache", type=Path, help="a directory in which to keep the peers' scores")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    memory = joblib.Memory(args.cache, verbose=0)
    for kind in args.kinds:
        for names in tables.MAIN[kind], (tables.TUNING if args.tune else tables.UNSEEN)[kind]:
            rows = [
                [
                    name,
                    *row(
                        list(tables.splits(name, args.data, args.splits, args.tune)),
                        kind == "numbers",
                        memory,
                    ),
                ]
                for name in names
                if name in (args.sets or names)
            ]
            if rows:
                mean = np.mean([float(own[3]) for own in rows])
                print(f"{table(['', *HEADERS[kind]], rows)}\nMean ratio {mean:.3f}\n", flush=True)


if __name__ == "__main__":
    main()
