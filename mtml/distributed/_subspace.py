"""The shared-subspace objective, sharded by task and, inside a large task, by anchor block."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from distributed import Future

from .._fit.layout import stack_tasks_by_class
from .._fit.monitor import Progress
from .._fit.shard import Shard
from .._fit.shards import Evaluation, add_evaluations
from .._linalg.matrices import row_hashes
from .._search import working_set
from .._subspace.estimator import SharedSubspace
from .._threads import serial_blas, thread_count
from .._types import Array, Matrix
from .._validation.supervision import read_supervision
from .._validation.tasks import read_rows
from .._validation.units import column_ranges, warn_if_ranges_differ
from ..losses._lmca import LargeMargin
from ._cluster import Cluster, as_dask


def _build(X: Matrix, n_jobs: int | None, *arguments: Any) -> Shard:
    return Shard.build(X, *arguments, thread_count(n_jobs))  # type: ignore[call-arg]


def _evaluate(shard: Shard, L0: Array, R: Array, exact: bool) -> Evaluation:
    # A copy starts without a working set, as does a shard that Dask has moved or made again.
    return (replace(shard) if exact else shard)(L0, R)


@dataclass
class RemoteShards:
    """Shard s holds the tasks ``bounds[s]:bounds[s + 1]``, in ``n_parts[s]`` anchor blocks."""

    cluster: Cluster
    shards: list[Future]
    bounds: list[int]
    n_parts: list[int]
    n_features: int
    sizes: Array
    weights: Array

    def __post_init__(self) -> None:
        self.must_be_exact = False
        self.pieces: list[tuple[slice, Future]] = []
        for s, (shard, count) in enumerate(zip(self.shards, self.n_parts, strict=True)):
            for part in range(count):
                piece = self.cluster.submit(
                    len(self.pieces), Shard.with_anchors, shard, part, count
                )
                self.pieces.append((slice(*self.bounds[s : s + 2]), piece))

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> list[Array]:
        return self.cluster.map(statistic, self.shards, *arguments)

    def __call__(self, L0: Array, R: Array) -> Evaluation:
        client, exact, self.must_be_exact = self.cluster.client, self.must_be_exact, False
        running = [
            client.submit(_evaluate, piece, L0, R[tasks], exact, pure=False)
            for tasks, piece in self.pieces
        ]
        return add_evaluations((tasks for tasks, _ in self.pieces), client.gather(running), L0, R)

    def expire(self, final: bool, trust: float) -> bool:
        if self.sizes.max() < working_set.LEAST_ROWS:
            return False
        # A piece that was made again has forgotten its estimate, so the end is always checked.
        self.must_be_exact = final
        pieces = [piece for _, piece in self.pieces]
        return any(self.cluster.map(Shard.expire, pieces, final, trust)) or final

    def retargeted(self, L0: Array, R: Array) -> "RemoteShards":
        shards = [
            self.cluster.submit(s, Shard.retargeted, self.shards[s], L0, R[first:stop])
            for s, (first, stop) in enumerate(pairwise(self.bounds))
        ]
        return replace(self, shards=shards)


def _divide(sizes: Array, n_shards: int, by_anchors: bool) -> tuple[list[int], list[int]]:
    """Runs of tasks with about equal work, and how many anchor blocks each run is worth."""
    work = sizes * (sizes + 4096.0)  # projecting a row costs about as much as 4,096 pairs
    work *= n_shards / work.sum()
    slots = np.floor(np.cumsum(work) - work / 2)
    bounds = [0, *(1 + np.flatnonzero(np.diff(slots))).tolist(), len(sizes)]
    shares = (round(work[a:b].sum()) for a, b in pairwise(bounds))
    return bounds, [max(1, share) if by_anchors else 1 for share in shares]


def fit_subspace(
    model: SharedSubspace, name: str, cluster: Cluster, X: Any, task: Any, *given: Any
) -> None:
    settings, progress = model._settings(), Progress(name, model.get_params())
    is_keyed = isinstance(X, Mapping)
    read = {
        t: as_dask(M, f"X[{t!r}]" if is_keyed else "X")
        for t, M in (X if is_keyed else {None: X}).items()
    }
    columns = next(iter(read.values()))[1]
    for t, (_, found) in read.items():
        columns.check(found, f"X[{t!r}]", "a fit with the other tasks")
    # Rows are grouped by task on a stand-in with one column.
    stand_ins = {t: np.zeros((M.shape[0], 1)) for t, (M, _) in read.items()}
    data = read_rows(stand_ins if is_keyed else stand_ins[None], cluster.fetch(task))
    supervision = read_supervision(data, *map(cluster.fetch, given))
    usable, weights = model._plan(data.ids, supervision, data.positions)
    init, R = model._start([data.ids[i] for i in usable], (data.n_samples, columns.count))
    shard_settings = model._shard_settings(progress)
    sizes = np.array([len(data.positions[i]) for i in usable])
    bounds, n_parts = _divide(sizes, cluster.n_shards, isinstance(shard_settings[0], LargeMargin))

    held, stacks = [], []
    for s, (first, stop) in enumerate(pairwise(bounds)):
        tasks, ends = usable[first:stop], np.cumsum(sizes[first:stop])
        if is_keyed:
            rows = da.concatenate([read[data.ids[i]][0] for i in tasks])
        else:
            rows = read[None][0][np.concatenate([data.positions[i] for i in tasks])]
        held.append(
            cluster.hold(s, rows, f"The part of X that starts with task {data.ids[tasks[0]]!r}")
        )
        stacks.append(
            stack_tasks_by_class(
                np.split(np.arange(ends[-1]), ends[:-1]), [supervision[i] for i in tasks]
            )
        )
    hashes = np.concatenate(cluster.map(row_hashes, held, 1))
    by_task = zip(usable, np.split(hashes, np.cumsum(sizes)[:-1]), strict=True)
    progress.check_data(a for i, own in by_task for a in (own, *supervision[i].arrays()))
    sums = cluster.map(lambda M: (M.sum(axis=0, dtype=float), M.dtype), held)
    mean = (sum(total for total, _ in sums) / sizes.sum()).astype(sums[0][1])
    warn_if_ranges_differ(cluster.map(column_ranges, held), columns)
    shards = [
        cluster.submit(
            s, _build, held[s], model.n_jobs, mean, stacks[s], weights[a:b], *shard_settings
        )
        for s, (a, b) in enumerate(pairwise(bounds))
    ]
    with progress, serial_blas():
        work = RemoteShards(cluster, shards, bounds, n_parts, columns.count, sizes, weights)
        factors = model._solve(work, init, R, settings, progress)
    model._store(data.ids, [columns] * len(data.ids), usable, mean, factors, progress)
