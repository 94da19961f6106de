"""Tasks whose columns are shifted, as by an instrument or a batch, while their law is the same."""

from collections.abc import Iterator

import numpy as np

from ..._types import Array
from ..protocol import Problem

# Shifts are tried if, in half of the columns, the tasks' means hold this fraction of the variance.
LEAST_BETWEEN = 0.25
FEWEST_ROWS = 8  # in the usual task, to find its means


def task_shifts(problem: Problem) -> Array:
    """Each task's mean less that of all, and zeros for a new task: (n_tasks + 1, n_cells).

    Only numbers are shifted, but for the time and those that only describe the task.
    """
    shifts = np.zeros((len(problem.data.ids) + 1, len(problem.roles)))
    for cell, means, _ in _between_tasks(problem):
        shifts[:-1, cell] = means
    return shifts


def updated_shifts(problem: Problem, shifts: Array, task: int) -> Array:
    """Only ``task``, which may be new, is centred again, and onto the same mean as the others."""
    found = task_shifts(problem)
    other = int(task == 0)
    shifts = np.vstack([shifts, shifts[[-1] * (len(found) - len(shifts))]])
    shifts[task] = found[task] - found[other] + shifts[other]
    return shifts


def are_shifted(problem: Problem) -> bool:
    if len(problem.data.ids) < 2 or np.median(np.bincount(problem.data.task)) < FEWEST_ROWS:
        return False
    fractions = [fraction for _, _, fraction in _between_tasks(problem)]
    return len(fractions) > 1 and bool(np.median(fractions) > LEAST_BETWEEN)


def _between_tasks(problem: Problem) -> Iterator[tuple[int, Array, float]]:
    """Each cell that varies in a task, its tasks' centred means, and their part of its variance."""
    n_tasks = len(problem.data.ids)
    features = problem.features
    for cell, deviation in zip(features.numeric, features.deviations, strict=True):
        rows = np.flatnonzero(~np.isnan(problem.cells[:, cell]))
        if cell == problem.time_cell or problem.roles[cell] != "number" or len(rows) <= n_tasks:
            continue
        task = problem.data.task[rows]
        values = np.clip(problem.cells[rows, cell] / deviation, -1e100, 1e100)
        values -= values.mean()
        means = np.bincount(task, values, n_tasks) / np.maximum(np.bincount(task, None, n_tasks), 1)
        within = np.sum((values - means[task]) ** 2) / (len(rows) - n_tasks)
        if within > 1e-6 * values.var() > 0:
            yield cell, deviation * means, 1 - within / values.var()
