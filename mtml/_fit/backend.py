"""What a back end is: the place where a fit's rows are held, and its sums are taken."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np

from .._data.dataset import Dataset
from .._solvers.evaluation import Evaluation, Request
from .._types import Array, Matrix
from .parametrization import MapGradients, TaskMaps
from .shard import ShardSettings
from .training import Inspector, TrainingTask


class Backend(Inspector, Protocol):
    """The rows that were passed, checked and grouped by task."""

    @property
    def data(self) -> Dataset:
        """Their tasks, positions and columns. Only a back end may read the matrices in it."""
        ...

    @property
    def n_samples_here(self) -> int:
        """How many of them take up this machine's memory."""
        ...

    def with_data(self, data: Dataset) -> Self:
        """The same matrices, divided into other tasks."""
        ...

    def take(self, tasks: list[int], rows: list[Array]) -> Matrix:
        """A few ``rows`` of each of ``tasks``, one task below another."""
        ...

    def shards(
        self, tasks: list[TrainingTask], settings: ShardSettings, centre: Array | None
    ) -> "Shards":
        """Assign the tasks to shards. ``centre`` is (n_features,); None means the rows' mean."""
        ...


@dataclass(frozen=True)
class Extent:
    """The size of a fit, whose tasks are counted in the order of their shards."""

    centre: Array  # (n_features,) subtracted from every row
    sizes: Array  # (n_tasks,) rows in each task
    task_weights: Array  # (n_tasks,)
    is_sampled: bool = False

    @classmethod
    def of(cls, tasks: list[TrainingTask], centre: Array) -> Self:
        sizes = np.array([len(task.rows) for task in tasks])
        return cls(centre, sizes, np.array([task.weight for task in tasks]), tasks[0].is_sampled)

    @property
    def n_samples(self) -> int:
        return int(self.sizes.sum())

    @property
    def n_features(self) -> int:
        return len(self.centre)


class Shards(Protocol):
    """All the tasks of a fit. Sums add up over shards, so they are the same anywhere."""

    @property
    def extent(self) -> Extent: ...

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> Iterable[Array]:
        """``statistic(shard, *arguments)`` for each shard, in task order."""
        ...

    def evaluate(self, maps: TaskMaps, request: Request) -> Evaluation[float, MapGradients]:
        """As for one `Shard`."""
        ...

    def retargeted(self, maps: TaskMaps) -> "Shards":
        """As for one `Shard`."""
        ...


def one_below_another(parts: list[Array]) -> list[Array]:
    """Where the entries of each part stand, once the parts are joined."""
    ends = np.cumsum(list(map(len, parts)))
    return np.split(np.arange(ends[-1]), ends[:-1])


def summed(shards: Shards, statistic: Callable[..., Array], *arguments: Any) -> Array:
    """The sum of a statistic over all shards. Its terms may be too many to hold at once."""
    return reduce(np.add, shards.each(statistic, *arguments))


def add_evaluations(
    maps: TaskMaps, parts: Iterable[tuple[slice, Evaluation[float, MapGradients]]]
) -> Evaluation[float, MapGradients]:
    """The evaluation of all tasks, from that of each part and the tasks that the part holds."""
    value = 0.0
    shared = np.zeros_like(maps.shared)
    own = np.zeros_like(maps.own)
    is_exact = True
    is_stale = False
    for tasks, part in parts:
        value += part.value
        shared += part.gradient[0]
        own[tasks] += part.gradient[1]
        is_exact &= part.is_exact
        is_stale |= part.is_stale
    return Evaluation(value, (shared, own), is_exact, is_stale)
