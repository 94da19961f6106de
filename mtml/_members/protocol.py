"""What a predictor gives its members, and what it asks of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._data.dataset import Dataset
from .._linalg.matrices import evenly_spaced
from .._splits.splits import Split
from .._types import Array
from .features import SAMPLED_ROWS, Features
from .units import Units

# The situations in which a prediction is asked for. Each has its own splits and its own mixture.
SEEN_TASK = "seen task"
NEW_TASK = "new task"
FUTURE = "future"  # of a seen task
SITUATIONS = (SEEN_TASK, NEW_TASK, FUTURE)
MANY_COLUMNS = 24
MANY_FOR_CLASSES = 12  # where there are more than two
AMOUNT_SKEW = 0.6  # a y that is never negative, and more skewed than this, is counts or amounts


@dataclass(frozen=True)
class Targets:
    """What is known of the training rows, apart from their columns."""

    data: Dataset

    @property
    def y(self) -> Array:
        return np.asarray(self.data.y)

    @property
    def weights(self) -> Array:
        return np.asarray(self.data.weight)

    @property
    def are_numbers(self) -> bool:
        return self.data.classes is None

    @property
    def n_outputs(self) -> int:
        return 1 if self.data.classes is None else len(self.data.classes)

    @cached_property
    def relative_weights(self) -> Array:
        return self.weights / self.weights.mean()

    @cached_property
    def skewness(self) -> float:
        """Of y in the usual task, so that one in another unit changes nothing."""
        y = self.y / (np.abs(self.y).max() or 1)
        task = self.data.task
        totals = np.bincount(task, self.weights)
        means = np.bincount(task, self.weights * y) / totals
        usual = np.median(means[means > 0]) if means.max() > 0 else 0
        is_usual = (means <= 30 * usual)[task] | (usual == 0)
        y, weights = y[is_usual], self.weights[is_usual]
        deviations = y - np.average(y, weights=weights)
        second, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
        return float(third / second**1.5) if second > 1e-24 else 0.0

    @cached_property
    def are_amounts(self) -> bool:
        is_varied = self.are_numbers and len(np.unique(self.y)) > 2
        return bool(is_varied and self.y.min() >= 0 and self.skewness > AMOUNT_SKEW)

    @property
    def are_counts(self) -> bool:
        return self.are_amounts and not np.any(self.y % 1)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.data)

    def errors(self, rows: Array, mean: Array) -> Array:
        """Of forecasts for some rows, in each task's unit. Both are (n_rows, n_outputs)."""
        y = self.y[rows, None]
        if self.are_numbers:
            return (mean - y) / self.units.scales[self.data.task[rows], None]
        return mean - (y == np.arange(self.n_outputs))

    @cached_property
    def base_rates(self) -> Array:
        """Of the classes, of shape (n_classes,)."""
        return np.bincount(self.y, self.weights) / self.weights.sum()

    @cached_property
    def has_class(self) -> Array:
        """Whether each task has a row of each class, of shape (n_tasks, n_classes)."""
        found = np.zeros((len(self.data.ids), self.n_outputs), dtype=bool)
        found[self.data.task, self.y] = True
        return found


@dataclass(frozen=True)
class Problem(Targets):
    """The training set: rows of cells, task by task. A weight of 1 is one row's evidence."""

    features: Features
    roles: Array  # (n_cells,) as the schema has them
    sources: Array  # (n_cells,)
    time_cell: int | None
    seed: int = 0
    n_threads: int = 1

    @property
    def cells(self) -> Array:
        return self.data.as_one_matrix()

    @property
    def places(self) -> Array:
        """Of one among several targets: where its rows stand among all. It is (n_samples,)."""
        return self.data.sources[0].rows

    @property
    def sampled_cells(self) -> Array:
        return self.cells[evenly_spaced(len(self.cells), SAMPLED_ROWS)]

    @cached_property
    def numeric_units(self) -> Array:
        """An index for each numeric cell, which the cells of one vector share: (n_numeric,)."""
        numeric = self.features.numeric
        keys = np.where(self.roles[numeric] == "vector", -1 - self.sources[numeric], numeric)
        return np.unique(keys * (not self.features.are_directions), return_inverse=True)[1]

    @property
    def n_numbers(self) -> int:
        """Numeric columns, of which a vector is one."""
        return int(self.numeric_units.max(initial=-1) + 1)

    @property
    def is_wide(self) -> bool:
        """Whether its numbers are so many that a metric which mixes them may be needed."""
        is_many = self.n_numbers >= (MANY_COLUMNS if self.n_outputs <= 2 else MANY_FOR_CLASSES)
        return is_many or self.features.are_directions

    def times(self, cells: Array) -> Array:
        """Of shape (n_samples,). A missing one is the median."""
        [median] = self.features.fills[self.features.numeric == self.time_cell]
        return np.nan_to_num(cells[:, self.time_cell], nan=median)

    @cached_property
    def last_time(self) -> float:
        return self.times(self.cells).max()


@dataclass(frozen=True)
class Trial:
    """How members are tried. They may tune themselves on the splits."""

    splits: dict[str, list[Split]]  # for each situation that is to be served
    pools: bool | None  # whether tasks share their rows; None leaves it to each member
    wants_new_tasks: bool  # if not, only members that serve them at little cost do
    tick: Callable[[str], None]  # reports a step of the work
    # What the earlier families' searches gave, so that a later one can tell if it is worth trying.
    found: list[tuple["Member", dict[str, "Forecast"]]] = field(default_factory=list)

    def tested(self, situation: str) -> Array:
        """The held-out rows, split after split."""
        return np.concatenate([np.empty(0, int), *(s.test for s in self.splits[situation])])

    def loss(self, problem: Problem, forecast: "Forecast", situation: str = SEEN_TASK) -> float:
        """The squared error of a forecast for the held-out rows."""
        rows = self.tested(situation)
        return float(
            problem.weights[rows] @ np.sum(problem.errors(rows, forecast.mean) ** 2, axis=1)
        )


class Forecast(NamedTuple):
    mean: Array  # (n_samples, n_outputs) class probabilities, or one number in the unit of y
    std: Array | None = None  # (n_samples,) of a number's error, noise included

    @classmethod
    def joined(cls, parts: list["Forecast"], order: Array | slice = slice(None)) -> "Forecast":
        mean = np.concatenate([part.mean for part in parts])[order]
        stds = [part.std for part in parts if part.std is not None]
        return cls(mean, np.concatenate(stds)[order] if stds else None)


class Effects(NamedTuple):
    mean: Array  # (n_tasks, n_outputs) against the mean task; NaN if it cannot be told
    std: Array  # (n_tasks,)
    unit: str


class Member:
    """One model in a predictor's mixture. A family is a `saved` subclass, listed in the registry.

    In its methods ``cells`` is (n_samples, n_cells), and ``tasks`` (n_samples,) holds task indices
    or UNSEEN. A member is never changed in place.
    """

    title: str
    pools: bool  # whether a task's predictions draw on the rows of the others

    @classmethod
    def search(cls, problem: Problem, trial: Trial) -> Iterator[tuple[Self, dict[str, Forecast]]]:
        """Tuned members, each with its held-out forecast for the situations that it can serve."""
        raise NotImplementedError

    def credit(self, problem: Problem) -> float:
        """The weight to expect of it, beside 1 for a usual member, until held-out rows say more."""
        return 1.0

    def fit(self, problem: Problem) -> Self:
        """A member that `search` gave, fitted to all rows."""
        raise NotImplementedError

    def predict(self, problem: Problem, cells: Array, tasks: Array, with_std: bool) -> Forecast:
        raise NotImplementedError

    def update(self, problem: Problem, task: int, outputs: Array) -> Self:
        """After ``task``, which may be new, has gained rows.

        ``outputs``, of shape (n_outputs of before,), says where each earlier class now stands.
        """
        return self.fit(problem)

    def embed(self, problem: Problem, cells: Array, task: int) -> Array:
        """One task's rows under the member's metric, of shape (n_samples, n_components)."""
        return problem.features.plain(cells)

    def typicality(self, problem: Problem, cells: Array, task: int) -> Array | None:
        """How well each row fits its best class, of shape (n_samples,), if the member can say."""
        return None

    def task_effects(self, problem: Problem) -> Effects | None:
        """How each task differs from the others on the same rows, if the member can say."""
        return None

    def check_shapes(self, problem: Problem) -> None:
        """Raise ValueError unless a loaded member fits its training set."""
