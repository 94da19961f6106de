"""Whether new maps give rows that no fit has seen better neighbours than the old maps did."""

from dataclasses import replace

import numpy as np

from .._linalg.segments import task_of_rows
from .._search.neighbors import SMALL_GROUP_ROWS, nearest_in_groups
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ..losses._mlkr import standardised
from ..losses._protocol import BoundLoss, Loss, LossData
from ..losses._sampling import Sampling
from .backend import Backend
from .parametrization import TaskMaps
from .shard import Features, ShardSettings
from .training import TrainingTask

N_NEIGHBORS = 3
# The error must fall by this share of itself, and by this much. Less is within its noise.
LEAST_RELATIVE_GAIN = 0.01
LEAST_GAIN = 0.001


class NeighbourError(Loss):
    """The share of a row's nearest rows that are of another class, or their mean y's squared error.

    It has no gradient. As a loss, it is summed wherever the rows are held.
    """

    def bind(self, data: LossData) -> BoundLoss:
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        are_numbers = data.tasks[0].values is not None
        y = standardised(data.y, weights, data.starts) if are_numbers else data.y

        def evaluate(Z: Array, request: Request) -> Evaluation[Array, Array]:
            rows = np.arange(len(Z))
            near = y[nearest_in_groups(Z, rows, data.starts, N_NEIGHBORS, data.n_threads)[1]]
            errors = (near.mean(axis=1) - y) ** 2 if are_numbers else (y != near.T).mean(axis=0)
            by_task = np.bincount(task_of_rows(data.starts), weights * errors)
            return Evaluation(by_task, np.zeros_like(Z))

        return evaluate


def has_improved(
    backend: Backend,
    held_out: dict[int, TrainingTask],
    features: Features | None,
    centre: Array,
    old: TaskMaps,
    new: TaskMaps,
) -> bool:
    """``held_out`` is keyed by each task's place in the maps. ``centre`` is (n_features,)."""
    # The targets are not used, so they are sought in the smallest of runs.
    settings = ShardSettings(NeighbourError(), 1, Sampling(SMALL_GROUP_ROWS, 0), features)
    shards = backend.shards(list(held_out.values()), settings, centre)
    total = shards.extent.task_weights @ shards.extent.sizes
    before, after = (
        shards.evaluate(replace(maps, own=maps.own[list(held_out)]), Request()).value / total
        for maps in (old, new)
    )
    return bool(before - after > max(LEAST_RELATIVE_GAIN * before, LEAST_GAIN))
