"""The tasks that one process holds, with their loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np

from .._kernels.ordering import tree_order
from .._kernels.simd import BLOCK_ROWS
from .._linalg.matrices import evenly_spaced
from .._linalg.rows import RepeatedRows, Rows
from .._search.neighbors import nearest_in_groups
from .._solvers.evaluation import Evaluation, Request
from .._types import Array, Matrix
from .._validation.parameters import check_integer
from ..losses._protocol import BoundLoss, Loss, LossData, target_pairs
from ..losses._sampling import Sampling
from .layout import Layout
from .parametrization import MapGradients, TaskMaps, Workspace

# Lists of candidate pairs hold rows as int32, which halves the memory that they take.
MOST_ROWS = 2**31 - 1
# Larger classes are laid out in tree order, so that rows which interact lie near in memory.
LOCAL_CLASS_ROWS = 512
# Rows this many times longer than their distance to a target keep four digits of it in float32.
LONGEST_SINGLE = 1e3

# From rows and a number of threads, to the features on which the maps act in their place.
Features: TypeAlias = Callable[[Matrix, int], Array]


@dataclass(frozen=True)
class ShardSettings:
    """What is the same for every shard of a fit."""

    loss: Loss
    n_neighbors: int
    sampling: Sampling | None
    features: Features | None = None


@dataclass(frozen=True)
class _Caches:
    loss: BoundLoss
    workspace: Workspace
    estimate_dtype: type


@dataclass(frozen=True)
class Shard:
    rows: Rows  # (n_samples, n_features), in the order of the layout
    layout: Layout
    settings: ShardSettings
    targets: Array  # (n_samples, n_neighbors) positions, padded with -1

    @classmethod
    def build(
        cls, X: Matrix, centre: Array, layout: Layout, settings: ShardSettings, n_threads: int
    ) -> Self:
        """Find the target neighbours of the rows of X, of shape (n, n_features), in ``layout``."""
        check_integer("The number of rows on one machine", len(layout.index), 1, MOST_ROWS)
        largest_group = np.diff(layout.group_starts).max()
        n_neighbors = max(1, min(settings.n_neighbors, largest_group - 1))
        in_tree_order = largest_group > LOCAL_CLASS_ROWS and isinstance(X, np.ndarray)
        in_tree_order &= not any(known.has_tuples for known in layout.supervision)
        if in_tree_order:
            layout = layout.reordered(tree_order(X, layout.index, layout.group_starts, n_threads))
        groups = _target_groups(layout.group_starts, settings.sampling)
        has_repeats = len(layout.starts) > 2 and np.bincount(layout.index).max() > 1
        # A search takes each row of X once.
        runs = pairwise(layout.starts) if has_repeats else [(0, len(layout.index))]
        targets = np.empty((len(layout.index), n_neighbors), np.int64)
        for first, stop in runs:
            bounds = groups[(first <= groups) & (groups <= stop)] - first
            _, found = nearest_in_groups(
                X, layout.index[first:stop], bounds, n_neighbors, n_threads, in_tree_order
            )
            targets[first:stop] = np.where(found < 0, -1, first + found)
        rows = (RepeatedRows if has_repeats else Rows)(X, layout.index, centre, n_threads)
        return cls(rows, layout, settings, targets)

    def evaluate(self, maps: TaskMaps, request: Request) -> Evaluation[float, MapGradients]:
        """The weighted sum of the tasks' losses, and its gradients in their maps."""
        caches = self._caches
        dtype = np.float64 if request.exact else caches.estimate_dtype
        Z, backward = maps.embed(caches.workspace, dtype)
        found = caches.loss(Z, request)
        _check_shapes(found, Z, len(maps.own), self.settings.loss)
        return Evaluation(
            float(self.layout.task_weights @ found.value),
            backward(np.ascontiguousarray(found.gradient, dtype)),
            found.is_exact and dtype is np.float64,
            found.is_stale,
        )

    def estimated(self, maps: TaskMaps) -> Array:
        """The rows under ``maps``, (n_samples, n_components), until the next evaluation."""
        return maps.embed(self._caches.workspace, self._caches.estimate_dtype)[0]

    def retargeted(self, maps: TaskMaps) -> Self:
        """The same rows, with target neighbours chosen under ``maps``."""
        # The room is not kept, as the new shard has its own.
        room = Workspace(self.rows, self.layout.starts, self.layout.task_weights)
        Z, _ = maps.embed(room, np.float64)
        groups = _target_groups(self.layout.group_starts, self.settings.sampling)
        n_neighbors = self.targets.shape[1]
        _, targets = nearest_in_groups(
            Z, np.arange(len(Z)), groups, n_neighbors, self.rows.n_threads
        )
        return replace(self, targets=targets)

    def with_anchors(self, part: int, n_parts: int) -> Self:
        """The same rows, of which only one share keeps its targets."""
        n_samples = len(self.targets)
        block = min(BLOCK_ROWS, -(-n_samples // n_parts))
        is_anchor = np.arange(n_samples) // block % n_parts == part
        return replace(self, targets=np.where(is_anchor[:, None], self.targets, -1))

    @cached_property
    def close_pairs(self) -> Array:
        """The pairs that the loss holds together, as positions of shape (n_pairs, 2)."""
        given = [
            first + pairs
            for first, known in zip(self.layout.starts, self.layout.supervision, strict=False)
            if known.has_tuples
            for pairs in (known.similar, known.triplets[:, :2])
        ]
        return np.vstack([target_pairs(self.targets), *given])

    def close_weights(self) -> Array:
        """The weight of each close pair in its task, which is that of its first row: (n_pairs,)."""
        weights = self.layout.weights()
        if weights is None:
            return np.broadcast_to(1.0, len(self.close_pairs))
        return weights[self.close_pairs[:, 0]]

    @cached_property
    def _caches(self) -> _Caches:
        layout = self.layout
        loss = self.settings.loss
        data = LossData(
            layout.starts,
            layout.y(),
            self.targets,
            layout.weights(),
            layout.row_numbers,
            self.rows.n_threads,
            layout.supervision,
            self.settings.sampling,
            self.rows.shape[1],
        )
        # float32 halves the arithmetic and the memory traffic of an estimate.
        is_single = loss.allows_float32(data) and self._survives_rounding()
        return _Caches(
            loss.bind(data),
            Workspace(self.rows.revisited(), layout.starts, layout.task_weights),
            np.float32 if is_single else np.float64,
        )

    def _survives_rounding(self) -> bool:
        """Whether float32 has the range for the rows, and the digits for their close pairs."""
        sample = evenly_spaced(len(self.targets), 1 + (1 << 14) // self.rows.shape[1])
        sample = sample[self.targets[sample, 0] >= 0]
        anchors = self.rows.take(sample)
        length = np.linalg.norm(anchors)
        close = np.linalg.norm(anchors - self.rows.take(self.targets[sample, 0]))
        return bool(close > 1e-12 and length < min(LONGEST_SINGLE * close, 1e12))

    def __getstate__(self) -> dict[str, Any]:
        """Dask pickles a shard to move or spill it. The caches stay behind."""
        return {name: value for name, value in vars(self).items() if name != "_caches"}


def _check_shapes(found: Evaluation[Array, Array], Z: Array, n_tasks: int, loss: Loss) -> None:
    expected = ((n_tasks,), Z.shape)
    is_record = isinstance(found, Evaluation)
    shapes = (np.shape(found.value), np.shape(found.gradient)) if is_record else type(found)
    if shapes != expected:
        raise ValueError(
            f"{type(loss).__name__} must return an Evaluation with a value for each task and a "
            f"gradient like Z, of shapes {expected}; got {shapes}."
        )


def _target_groups(group_starts: Array, sampling: Sampling | None) -> Array:
    """When sampling, a large class is searched in runs of its tree order, in linear time."""
    if sampling is None:
        return group_starts
    runs = (
        np.linspace(first, stop, 1 - (first - stop) // sampling.batch_size).astype(np.int64)
        for first, stop in pairwise(group_starts)
        if stop - first > sampling.batch_size
    )
    return np.unique(np.concatenate([group_starts, *runs]))
