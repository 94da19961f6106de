"""The centre and scale of y. A task whose y is plainly in another unit has its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.dataset import Dataset
from .._io import checks
from .._io.state import Field, saved
from .._types import Array

APART = 8.0  # times the usual spread, in a task's level or as a factor of its spread
FEWEST_ROWS = 5  # that can show a task's spread


@saved(
    "mtml.predictor.Units",
    centres=Field("centres", checks.floats("n_tasks")),
    scales=Field("scales", checks.floats("n_tasks")),
)
@dataclass(frozen=True)
class Units:
    centres: Array  # (n_tasks + 1,) the last is the common one, so UNSEEN finds it
    scales: Array  # (n_tasks + 1,)

    @classmethod
    def of(cls, data: Dataset) -> Self:
        # Working in the largest value keeps the squares in range.
        y, weights, task = np.asarray(data.y), np.asarray(data.weight), data.task
        peak = np.abs(y).max() or 1
        y = y / peak
        means, spreads = _moments(y, task, weights)
        is_telling = (np.bincount(task) >= FEWEST_ROWS) & (spreads > 1e-9 * np.abs(means))
        usual = _middle(spreads[is_telling]) if is_telling.any() else 0.0
        factors = np.where(is_telling, spreads / (usual or 1), 1)
        is_rescaled = np.abs(np.log(factors)) > np.log(APART)
        offsets = np.abs(means - _middle(means))
        is_apart = is_rescaled | (
            (offsets > APART * np.hypot(usual, np.median(offsets))) & (usual > 0)
        )
        rows = ~is_apart[task] | is_apart.all()
        [centre], [scale] = _moments(y[rows], 0 * task[rows], weights[rows])
        scale = scale if scale > 1e-12 * abs(centre) else 1.0
        centres = np.append(np.where(is_apart, means, centre), centre)
        scales = np.append(np.where(is_rescaled, factors, 1), 1) * scale
        return cls(peak * centres, peak * scales)

    def standardised(self, y: Array, tasks: Array) -> Array:
        return (y - self.centres[tasks]) / self.scales[tasks]

    @property
    def typical_means(self) -> Array:
        """The centres, for a y that is never below zero. None is zero."""
        common = self.centres[-1] if self.centres[-1] > 0 else self.scales[-1]
        return np.where(self.centres > 0, self.centres, common)

    def updated(self, found: Self, task: int) -> Self:
        """Only ``task``, which may be new, takes after the units ``found`` with its added rows."""
        is_new = task == len(self.scales) - 1
        centres, scales = (np.append(v, v[[-1] * is_new]) for v in (self.centres, self.scales))
        centres[task] = (
            centres[-1] if found.centres[task] == found.centres[-1] else found.centres[task]
        )
        scales[task] = scales[-1] * found.scales[task] / found.scales[-1]
        return type(self)(centres, scales)

    def _verify_saved(self) -> None:
        checks.require(self.scales.min() > 0, "has a scale that is not positive")


def _moments(y: Array, task: Array, weights: Array) -> tuple[Array, Array]:
    """Each task's mean and standard deviation."""
    totals = np.bincount(task, weights)
    means = np.bincount(task, weights * y) / totals
    return means, np.sqrt(np.bincount(task, weights * (y - means[task]) ** 2) / totals)


def _middle(values: Array) -> float:
    """The median, as one of the values: of two tasks, the first is the usual one."""
    ranked = np.argsort(values, kind="stable")
    return float(values[min(ranked[(len(values) - 1) // 2], ranked[len(values) // 2])])
