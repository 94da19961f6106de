"""What the learned metrics add to the predictors, and what sharing between tasks adds.

Each figure is the loss without that part, over the loss with it: RMSE, or log loss. It runs on the
first split of the tables of `sites` and `predictors`, and needs ``--data`` and the ``bench`` extra.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from mtml._members.kernel import selection
from mtml._members.process.priors import Prior

from . import data, site_jobs, sites, tables
from .measure import table
from .predictors import log_loss
from .site_jobs import Job
from .tables import Part


@contextmanager
def without_metrics() -> Iterator[None]:
    """The process has one length for all columns, and the heads stay Euclidean."""
    add = Prior._add

    def add_all_but_metric(prior: Prior, rows: np.ndarray, width: float, curvature: float) -> None:
        is_kept = ~np.isin(rows, prior.at.metric) | np.array_equal(rows, prior.at.metric)
        add(prior, rows[is_kept], np.broadcast_to(width, len(rows))[is_kept], curvature)

    with (
        mock.patch.object(Prior, "_add", add_all_but_metric),
        mock.patch.object(selection, "metric_names", return_value=()),
    ):
        yield


def total_loss(job: Job, train: np.ndarray, test: np.ndarray) -> float:
    """The squared error or the log loss, summed over the test rows."""
    model = sites.fitted(job, train, test)
    part = job.whole[test]
    if job.are_numbers:
        return float(np.sum((model.predict(part.X, part.task) - part.y) ** 2))
    return len(test) * log_loss(model.classes_, model.predict_proba(part.X, part.task), part)


def ratios(job: Job) -> list[str]:
    train, test = job.splits[0]
    task = job.whole.task
    power = 0.5 if job.are_numbers else 1
    has_new_tasks = not np.isin(task[test], task[train]).any()
    if not has_new_tasks:
        test = test[np.isin(task[test], task[train])]
    whole = total_loss(job, train, test)
    with without_metrics():
        losses = [total_loss(job, train, test)]
    if not has_new_tasks:  # alone, a new task has nothing to learn from
        parts = ([rows[task[rows] == t] for rows in (train, test)] for t in np.unique(task[test]))
        losses.append(sum(total_loss(job, *rows) for rows in parts))
    return [f"{(loss / whole) ** power:.2f}" for loss in losses] + [""] * has_new_tasks


def table_jobs(directory: Path) -> Iterator[Job]:
    for kind, names in tables.MAIN.items():
        for name in (*names, *tables.UNSEEN[kind]):
            [(train, test)] = tables.splits(name, directory, 1, tune=False)
            join = pd.concat if hasattr(train.X, "iloc") else np.vstack
            y = np.append(train.y, test.y)
            y = y.astype(float) if kind == "numbers" else np.unique(y, return_inverse=True)[1]
            whole = Part(join([train.X, test.X]), y, np.append(train.task, test.task))
            yield Job(name, whole, [tuple(np.split(np.arange(len(y)), [len(train.y)]))])


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs = (*site_jobs.jobs(), *table_jobs(args.data))
    rows = [[job.name, *ratios(job)] for job in jobs if job.name in (args.sets or [job.name])]
    print(table(["", "without learned metrics", "each task alone"], rows))


if __name__ == "__main__":
    main()
