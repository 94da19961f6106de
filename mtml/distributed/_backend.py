"""The back end that holds the rows on Dask workers: by task and, in a large task, by anchor."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import dask.array as da
import numpy as np
from distributed import Future

from .._data.dataset import Dataset
from .._data.distinct import survey
from .._data.reading import in_one_column_order, is_keyed, read_dataset
from .._fit.backend import Extent, add_evaluations, one_below_another
from .._fit.layout import Layout
from .._fit.parametrization import MapGradients, TaskMaps
from .._fit.shard import Features, Shard, ShardSettings
from .._fit.training import TrainingTask
from .._linalg.matrices import column_sums
from .._solvers.evaluation import Evaluation, Request
from .._types import Array, Matrix, TaskIds, TaskMatrices
from .._validation.units import column_ranges, warn_if_ranges_differ
from ._cluster import Cluster, as_dask
from ._worker import shard_threads

# Projecting a row costs about as much as this many pairs.
PAIRS_PER_PROJECTION = 4096.0


def _build(
    X: Matrix, centre: Array, layout: Layout, settings: ShardSettings, n_jobs: int | None
) -> Shard:
    return Shard.build(X, centre, layout, settings, shard_threads(n_jobs))


def _map(X: Matrix, features: Features, n_jobs: int | None) -> Array:
    return features(X, shard_threads(n_jobs))


def _survey(X: Matrix, labels: list[Array], n_jobs: int | None) -> list[Array]:
    return survey(X, one_below_another(labels), labels, shard_threads(n_jobs))


class DaskBackend:
    n_samples_here = 0

    def __init__(
        self, cluster: Cluster, X: TaskMatrices, task: TaskIds | None, n_jobs: int | None
    ) -> None:
        self.cluster = cluster
        self.n_jobs = n_jobs
        given = in_one_column_order(X) if is_keyed(X) else X
        self.data = read_dataset(given, cluster.fetch(task), as_dask)

    def with_data(self, data: Dataset) -> Self:
        other = copy(self)
        other.data = data
        vars(other).pop("row_hashes", None)
        return other

    @cached_property
    def row_hashes(self) -> list[Array]:
        return self.data.by_task([self.cluster.row_hashes(X) for X in self.data.sources])

    def survey(self, tasks: list[int], rows: list[Array], labels: list[Array]) -> list[Array]:
        runs, _ = _divide(np.array(list(map(len, rows))), self.cluster.n_shards, by_anchors=False)
        running = [
            self.cluster.submit(
                s, _survey, self._hold(s, tasks[run], rows[run]), labels[run], self.n_jobs
            )
            for s, run in enumerate(runs)
        ]
        return [verdicts for part in self.cluster.client.gather(running) for verdicts in part]

    def take(self, tasks: list[int], rows: list[Array]) -> Matrix:
        return self._hold(0, tasks, rows).result()

    def shards(
        self, tasks: list[TrainingTask], settings: ShardSettings, centre: Array | None
    ) -> "DaskShards":
        cluster = self.cluster
        sizes = np.array([len(task.rows) for task in tasks])
        runs, n_parts = _divide(sizes, cluster.n_shards, settings.loss.sums_over_anchors)
        indices = [task.index for task in tasks]
        rows = [task.rows for task in tasks]
        held = [self._hold(s, indices[run], rows[run]) for s, run in enumerate(runs)]
        if centre is None:
            warn_if_ranges_differ(cluster.map(column_ranges, held), self.data.columns[0])
        if settings.features is not None:
            held = [
                cluster.submit(s, _map, X, settings.features, self.n_jobs)
                for s, X in enumerate(held)
            ]
        if centre is None:
            is_single = all(X.dtype == np.float32 for X in self.data.sources)
            mean = np.sum(cluster.map(column_sums, held), axis=0) / sizes.sum()
            centre = mean.astype(np.float32 if is_single else np.float64)
        shards = []
        for s, run in enumerate(runs):
            layout = Layout.of(tasks[run], one_below_another(rows[run]))
            shards.append(cluster.submit(s, _build, held[s], centre, layout, settings, self.n_jobs))
        return DaskShards(cluster, Extent.of(tasks, centre), shards, runs, n_parts)

    def _hold(self, shard: int, tasks: list[int], rows: list[Array]) -> Future:
        """Gather some rows of each of ``tasks`` on the shard's worker, one task below another."""
        data = self.data
        chosen = zip(tasks, rows, strict=True)
        if len(data.sources) == 1:
            part = data.sources[0][
                np.concatenate([data.positions[t][picked] for t, picked in chosen])
            ]
        else:
            part = da.concatenate([data.sources[t][picked] for t, picked in chosen])
        name = f"The part of X that starts with task {data.ids[tasks[0]]!r}"
        return self.cluster.hold(shard, part, name)


@dataclass(frozen=True)
class DaskShards:
    """Shard s holds the tasks ``runs[s]``, and is evaluated in ``n_parts[s]`` blocks of anchors."""

    cluster: Cluster
    extent: Extent
    shards: list[Future]
    runs: list[slice]
    n_parts: list[int]

    @cached_property
    def _pieces(self) -> list[tuple[slice, Future]]:
        if max(self.n_parts) == 1:
            return list(zip(self.runs, self.shards, strict=True))
        pieces: list[tuple[slice, Future]] = []
        for shard, run, count in zip(self.shards, self.runs, self.n_parts, strict=True):
            for part in range(count):
                piece = self.cluster.submit(len(pieces), Shard.with_anchors, shard, part, count)
                pieces.append((run, piece))
        return pieces

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> list[Array]:
        return self.cluster.map(statistic, self.shards, *arguments)

    def evaluate(self, maps: TaskMaps, request: Request) -> Evaluation[float, MapGradients]:
        client = self.cluster.client
        running = [
            self.cluster.submit(s, Shard.evaluate, piece, maps.of_tasks(run), request)
            for s, (run, piece) in enumerate(self._pieces)
        ]
        runs = [run for run, _ in self._pieces]
        return add_evaluations(maps, zip(runs, client.gather(running), strict=True))

    def retargeted(self, maps: TaskMaps) -> Self:
        shards = [
            self.cluster.submit(s, Shard.retargeted, self.shards[s], maps.of_tasks(run))
            for s, run in enumerate(self.runs)
        ]
        return replace(self, shards=shards)


def _divide(sizes: Array, n_shards: int, by_anchors: bool) -> tuple[list[slice], list[int]]:
    """Runs of tasks with about equal work, and how many blocks of anchors each run is worth."""
    work = sizes * (sizes + PAIRS_PER_PROJECTION)
    work *= n_shards / work.sum()
    slots = np.floor(np.cumsum(work) - work / 2)
    bounds = [0, *(1 + np.flatnonzero(np.diff(slots))).tolist(), len(sizes)]
    runs = [slice(first, stop) for first, stop in pairwise(bounds)]
    return runs, [max(1, round(work[run].sum())) if by_anchors else 1 for run in runs]
