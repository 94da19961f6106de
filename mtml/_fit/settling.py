"""Ending a fit once its steps no longer change who is whose neighbour.

At a high rank the objective goes on falling for hundreds of steps after held-out accuracy has
stopped rising, and each step is dear.
"""

import numpy as np

from .._linalg.matrices import evenly_spaced
from .._search.neighbors import Heaps
from .._solvers.evaluation import Point
from .._types import Array
from .backend import Shards
from .parametrization import Parametrization, TaskMaps
from .shard import Shard

WATCHED_ROWS = 384
# A step is calm if it changes under these shares of the objective and of the nearest neighbours.
CALM_FALL = 0.02
CALM_CHANGE = 0.06
CALM_STEPS = 2


class Settling:
    """Is shown each step of a fit of one task, and says whether the last few were calm."""

    def __init__(self, shards: Shards, parametrization: Parametrization) -> None:
        self.shards = shards
        self.parametrization = parametrization
        self.value = np.inf
        self.nearest: Array | None = None
        self.n_calm = 0

    def __call__(self, point: Point) -> bool:
        earlier = self.nearest
        self.nearest = None
        if self.value - point.value < CALM_FALL * abs(point.value):
            maps = self.parametrization.maps(point.x)
            self.nearest = next(iter(self.shards.each(_nearest, maps)))
        self.value = point.value
        is_known = earlier is not None and self.nearest is not None
        is_calm = is_known and np.mean(earlier != self.nearest) < CALM_CHANGE
        self.n_calm = self.n_calm + 1 if is_calm else 0
        return self.n_calm >= CALM_STEPS


def _nearest(shard: Shard, maps: TaskMaps) -> Array:
    """The nearest other row to each of a sample, of shape (n_watched,)."""
    Z = shard.estimated(maps)
    watched = Z[evenly_spaced(len(Z), WATCHED_ROWS)]
    heaps = Heaps(len(watched), 2)
    # For so few queries, putting the rows in tree order would cost more than it saves.
    heaps.offer(watched, np.arange(len(watched)), Z, np.arange(len(Z)), shard.rows.n_threads)
    return heaps.result()[1][:, 1]
