"""The predictors on grouped tables: new sites, new subjects, later years, rare and skewed outcomes.

The loss is RMSE, or log loss. The best peer is picked on the test rows.
It needs the bench extra.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

import mtml

from . import site_jobs, site_peers
from .measure import table
from .site_jobs import Job
from .tables import Part

LEAST_PROBABILITY = 1e-3
SHOWN = ["mixed model", "GPBoost", "CatBoost"]


def loss(predicted: np.ndarray, y: np.ndarray, are_numbers: bool) -> float:
    if are_numbers:
        return float(np.sqrt(np.mean((predicted - y) ** 2)))
    given = np.where(y == 1, predicted, 1 - predicted)
    return float(-np.log(np.clip(given, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)).mean())


def fitted(job: Job, train: np.ndarray, test: np.ndarray) -> Any:
    """With no argument but those that the job has."""
    part = job.whole[train]
    has_new_tasks = not np.isin(job.whole.task[test], part.task).all()
    make = mtml.MultiTaskRegressor if job.are_numbers else mtml.MultiTaskClassifier
    model = make(unseen_tasks="shared" if has_new_tasks else "raise")
    groups = None if job.groups is None else job.groups[train]
    return model.fit(part.X, part.y, task=part.task, groups=groups, time=job.time)


def ours(job: Job, train: np.ndarray, test: np.ndarray) -> list[float]:
    """The loss, the per cent that the 90 % intervals or sets cover, and the seconds of the fit."""
    began = time.perf_counter()
    model = fitted(job, train, test)
    seconds = time.perf_counter() - began
    part = job.whole[test]
    if job.are_numbers:
        predicted = model.predict(part.X, part.task)
        low, high = model.predict_quantiles(part.X, [0.05, 0.95], part.task).T
        is_covered = (low <= part.y) & (part.y <= high)
    else:
        predicted = model.predict_proba(part.X, part.task)[:, 1]
        is_covered = model.predict_set(part.X, part.task)[np.arange(len(test)), part.y]
    return [loss(predicted, part.y, job.are_numbers), 100 * is_covered.mean(), seconds]


def peer_losses(
    train: Part, test: Part, are_numbers: bool, groups: list[np.ndarray]
) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        found = site_peers.predictions(train, test, are_numbers, groups)
    return {name: loss(predicted, test.y, are_numbers) for name, predicted in found.items()}


def row(job: Job, memory: joblib.Memory) -> list[str]:
    others = pd.DataFrame(
        memory.cache(peer_losses)(
            *(job.whole[rows] for rows in split),
            job.are_numbers,
            [] if job.groups is None else [job.groups[rows] for rows in split],
        )
        for split in job.splits
    ).mean()
    found, covered, seconds = np.mean([ours(job, *split) for split in job.splits], axis=0)
    losses = [f"{value:.4g}" for value in (found, *others[SHOWN], others.min())]
    ratio = f"{found / others.min():.3f}"
    return [job.name, *losses, others.idxmin(), ratio, f"{covered:.0f}", f"{seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+")
    parser.add_argument("--cache", type=Path, help="a directory in which to keep the peers' losses")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    memory = joblib.Memory(args.cache, verbose=0)
    rows = [row(job, memory) for job in site_jobs.jobs() if job.name in (args.jobs or [job.name])]
    header = ["", "mtml", *SHOWN, "best peer", "which", "ratio", "90 % covers", "seconds"]
    print(f"{table(header, rows)}\nMean ratio {np.mean([float(line[-3]) for line in rows]):.3f}")


if __name__ == "__main__":
    main()
