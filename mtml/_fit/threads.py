"""The back end that keeps the rows in this process, and shares the work among threads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._data.dataset import Dataset
from .._data.distinct import survey
from .._linalg.matrices import column_sums, join_rows, row_hashes
from .._solvers.evaluation import Evaluation, Request
from .._types import Array, Matrix
from .._validation.units import column_ranges, warn_if_ranges_differ
from .backend import Extent, add_evaluations, one_below_another
from .layout import Layout
from .parametrization import MapGradients, TaskMaps
from .shard import Shard, ShardSettings
from .training import TrainingTask


@dataclass(frozen=True)
class ThreadBackend:
    data: Dataset
    n_threads: int

    @property
    def n_samples_here(self) -> int:
        return self.data.n_samples

    def with_data(self, data: Dataset) -> Self:
        return replace(self, data=data)

    @cached_property
    def row_hashes(self) -> list[Array]:
        if self.data.shares_rows:
            return [row_hashes(self.data.sources[0], self.n_threads)] * len(self.data.ids)
        return self.data.by_task([row_hashes(X, self.n_threads) for X in self.data.sources])

    def survey(self, tasks: list[int], rows: list[Array], labels: list[Array]) -> list[Array]:
        sources = self.data.sources
        if len(sources) == 1:
            index = [self.data.positions[t][chosen] for t, chosen in zip(tasks, rows, strict=True)]
            return survey(sources[0], index, labels, self.n_threads)
        parts = zip(tasks, rows, labels, strict=True)
        return [survey(sources[t], [chosen], [y], self.n_threads)[0] for t, chosen, y in parts]

    def take(self, tasks: list[int], rows: list[Array]) -> Matrix:
        parts = zip(map(self.data.part, tasks), rows, strict=True)
        return join_rows([X[positions[chosen]] for (X, positions), chosen in parts])

    @cached_property
    def _joined(self) -> Dataset:
        data = self.data
        if data.shares_rows or data.must_stay_apart:
            return data
        return data.with_matrix(data.as_one_matrix(), data.columns[0])

    def shards(
        self, tasks: list[TrainingTask], settings: ShardSettings, centre: Array | None
    ) -> "ThreadShards":
        data = self._joined
        runs = [slice(t, t + 1) for t in range(len(tasks))]
        if len(data.sources) == 1 or data.shares_rows:
            runs = [slice(0, len(tasks))]
        matrices = [data.part(tasks[run.start].index)[0] for run in runs]
        rows = [data.part(task.index)[1][task.rows] for task in tasks]
        if settings.features is not None and tasks[0].is_sampled:
            # Features are dear and wide, so those of unused rows are not made.
            for s, run in enumerate(runs):
                matrices[s] = matrices[s][np.concatenate(rows[run])]
                rows[run] = one_below_another(rows[run])
        indices = [_in_summing_order(tasks[run], rows[run]) for run in runs if centre is None]
        if centre is None:
            warn_if_ranges_differ(list(map(column_ranges, matrices, indices)), data.columns[0])
        if settings.features is not None:
            matrices = [settings.features(X, self.n_threads) for X in matrices]
        if centre is None:
            total = np.sum(list(map(column_sums, matrices, indices)), axis=0)
            dtype = np.result_type(*(X.dtype for X in matrices))
            centre = (total / sum(map(len, rows))).astype(dtype)
        parts = [
            (
                run,
                Shard.build(X, centre, Layout.of(tasks[run], rows[run]), settings, self.n_threads),
            )
            for X, run in zip(matrices, runs, strict=True)
        ]
        return ThreadShards(Extent.of(tasks, centre), parts)


def _in_summing_order(tasks: list[TrainingTask], rows: list[Array]) -> Array:
    """The order of memory, unless weighted rows have been given one of their own."""
    index = np.concatenate(rows)
    return np.sort(index) if all(task.supervision.weights is None for task in tasks) else index


@dataclass(frozen=True)
class ThreadShards:
    """One shard or, where the tasks' matrices must not be joined, one for each task."""

    extent: Extent
    parts: list[tuple[slice, Shard]]  # each shard, after the tasks that it holds

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> Iterable[Array]:
        return (statistic(shard, *arguments) for _, shard in self.parts)

    def evaluate(self, maps: TaskMaps, request: Request) -> Evaluation[float, MapGradients]:
        found = ((run, shard.evaluate(maps.of_tasks(run), request)) for run, shard in self.parts)
        return next(found)[1] if len(self.parts) == 1 else add_evaluations(maps, found)

    def retargeted(self, maps: TaskMaps) -> Self:
        parts = [(run, shard.retargeted(maps.of_tasks(run))) for run, shard in self.parts]
        return replace(self, parts=parts)
