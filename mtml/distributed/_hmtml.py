"""HMTML's couplings, sharded by unlabelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from distributed import Future

from .._data.aligned import aligned_groups, arranged, check_lengths
from .._data.outliers import warn_of_outliers
from .._data.reading import read_rows
from .._data.supervision import SideInformation
from .._hmtml.cleaning import aligned_name, others, outlier_rows
from .._hmtml.coupling import Group
from .._hmtml.data import ViewData, read_views
from .._hmtml.estimator import HMTML
from .._hmtml.moments import Moment
from .._hmtml.view import SAMPLE_ROWS, View
from .._linalg.matrices import evenly_spaced
from .._types import Array, Matrix
from ._cluster import Cluster, as_dask
from ._worker import shard_threads


def _group(rows: dict[int, Matrix], views: dict[int, View], n_jobs: int | None) -> Group:
    return Group.of(rows, views, shard_threads(n_jobs))


@dataclass(frozen=True)
class RemoteMoment:
    cluster: Cluster
    moments: list[Future]
    sizes: Array

    def products(self, factors: Sequence[Array], wanted: Sequence[int]) -> list[Array]:
        found = self.cluster.map(methodcaller("products", factors, wanted), self.moments)
        return [np.average(parts, axis=0, weights=self.sizes) for parts in zip(*found, strict=True)]


@dataclass(frozen=True)
class RemoteGroup(Group):
    """``views`` holds a sample; all rows are in ``parts``, one `Group` for each shard."""

    cluster: Cluster
    parts: list[Future]
    sizes: Array

    @property
    def n_samples(self) -> int:
        return int(self.sizes.sum())

    def _mean(self, name: str) -> dict[Any, Any]:
        found = self.cluster.map(attrgetter(name), self.parts)
        return {key: np.average([part[key] for part in found], 0, self.sizes) for key in found[0]}

    @cached_property
    def cross(self) -> dict[tuple[int, int], Array]:
        return self._mean("cross")

    @cached_property
    def powers(self) -> dict[int, float]:
        return self._mean("powers")

    def moment(self, tasks: tuple[int, ...], rank: int) -> Moment:
        moments = [
            self.cluster.submit(s, Group.moment, part, tasks, rank)
            for s, part in enumerate(self.parts)
        ]
        return RemoteMoment(self.cluster, moments, self.sizes)


def _bounds(cluster: Cluster, group: Mapping[Any, Any]) -> Array:
    """Where each shard's rows begin, of shape (n_shards + 1,)."""
    n_samples = next(iter(group.values())).shape[0]
    return np.unique(np.linspace(0, n_samples, cluster.n_shards + 1).astype(int))


def _without_outliers(
    cluster: Cluster, group: Mapping[Any, Any], number: int, n_groups: int
) -> Mapping[Any, Any]:
    bounds = _bounds(cluster, group)
    outliers = {}
    for task, U in group.items():
        name = aligned_name(number, n_groups, task)
        held = [
            cluster.hold(s, U[first:stop], f"{name}[{first}:{stop}]")
            for s, (first, stop) in enumerate(pairwise(bounds))
        ]
        found = cluster.map(outlier_rows, held, 1)
        outliers[name] = np.concatenate(
            [first + numbers for first, numbers in zip(bounds, found, strict=False)]
        )
    warn_of_outliers(outliers)
    kept = others(bounds[-1], list(outliers.values()))
    return group if len(kept) == bounds[-1] else {task: U[kept] for task, U in group.items()}


def read_remote_views(
    cluster: Cluster, X: Any, task: Any, side: SideInformation, unlabeled: Any, model: HMTML
) -> ViewData:
    """HMTML's input, of which the client holds the labelled rows and a sample of the others."""
    X, task = map(cluster.fetch, (X, task))
    labelled = None if X is None else read_rows(X, task)
    columns = dict(zip(labelled.ids, labelled.columns, strict=True)) if labelled else {}
    groups: list[Mapping[Any, Any]] = [
        {t: as_dask(U, f"unlabeled[{t!r}]")[0] for t, U in arranged(group, columns).items()}
        for group in aligned_groups(unlabeled)
    ]
    for group in groups:
        check_lengths({t: U.shape[0] for t, U in group.items()})
    given = groups
    if model.standardize:
        groups = [_without_outliers(cluster, group, g, len(given)) for g, group in enumerate(given)]
    samples = [
        {
            t: cluster.client.compute(U[evenly_spaced(U.shape[0], SAMPLE_ROWS)]).result()
            for t, U in g.items()
        }
        for g in groups
    ]
    data = read_views(X, task, side, samples, known={})

    def remote(g: int, sample: dict[int, Matrix], views: dict[int, View]) -> Group:
        bounds = _bounds(cluster, groups[g])
        parts = []
        for s, (first, stop) in enumerate(pairwise(bounds)):
            rows = {
                data.ids.index(t): cluster.hold(
                    s, U[first:stop], f"unlabeled[{t!r}][{first}:{stop}]"
                )
                for t, U in groups[g].items()
            }
            parts.append(cluster.submit(s, _group, dict(sorted(rows.items())), views, model.n_jobs))
        return RemoteGroup(dict(sorted(sample.items())), 1, cluster, parts, np.diff(bounds))

    hashes = (cluster.row_hashes(group[t]) for group in given for t in sorted(group))
    return replace(data, remote=remote, remote_hashes=hashes)
