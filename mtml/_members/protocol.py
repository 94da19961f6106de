"""What a predictor gives its members, and what it asks of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._data.dataset import Dataset
from .._splits.splits import Split
from .._types import Array
from .features import Features

# The situations in which a prediction is asked for. Each has its own splits and its own mixture.
SEEN_TASK = "seen task"
NEW_TASK = "new task"
SITUATIONS = (SEEN_TASK, NEW_TASK)


@dataclass(frozen=True)
class Problem:
    """The training set: distinct rows of cells, task by task, with weights of about 1."""

    data: Dataset
    features: Features
    seed: int
    n_threads: int

    @property
    def cells(self) -> Array:
        return self.data.as_one_matrix()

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
    def has_class(self) -> Array:
        """Whether each task has a row of each class, of shape (n_tasks, n_classes)."""
        found = np.zeros((len(self.data.ids), self.n_outputs), dtype=bool)
        found[self.data.task, self.y] = True
        return found


@dataclass(frozen=True)
class Trial:
    """How members are tried. They may tune themselves on the splits."""

    splits: dict[str, list[Split]]  # for each situation that is to be served
    pools: bool | None  # whether tasks share their rows; None leaves it to each member
    tick: Callable[[str], None]  # reports a step of the work

    def tested(self, situation: str) -> Array:
        """The held-out rows, split after split."""
        return np.concatenate([np.empty(0, int), *(s.test for s in self.splits[situation])])


class Forecast(NamedTuple):
    mean: Array  # (n_samples, n_outputs) class probabilities, or one number in the unit of y
    std: Array | None = None  # (n_samples,) of a number's error, noise included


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

    def check_shapes(self, problem: Problem) -> None:
        """Raise ValueError unless a loaded member fits its training set."""
