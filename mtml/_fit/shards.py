"""All the tasks of a shared-subspace fit, in one shard or in several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

import numpy as np

from .._types import Array
from .shard import Shard

Evaluation = tuple[float, Array, Array]


class Workload(Protocol):
    """What a fit asks of its tasks, wherever they are held. A `Shard` is one."""

    @property
    def n_features(self) -> int: ...

    @property
    def sizes(self) -> Array: ...

    @property
    def weights(self) -> Array: ...

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> Iterable[Array]:
        """``statistic(shard, *arguments)`` for each shard, in task order."""
        ...

    def __call__(self, L0: Array, R: Array) -> Evaluation:
        """The data term and its gradients."""
        ...

    def expire(self, final: bool, trust: float) -> bool:
        """As for a loss."""
        ...

    def retargeted(self, L0: Array, R: Array) -> "Workload":
        """The same tasks, with target neighbours chosen under the maps R_t L0."""
        ...


@dataclass(frozen=True)
class ShardPerTask:
    """Tasks whose matrices must not be joined into one."""

    shards: Sequence[Shard]

    @property
    def n_features(self) -> int:
        return self.shards[0].n_features

    @property
    def sizes(self) -> Array:
        return np.concatenate([shard.sizes for shard in self.shards])

    @property
    def weights(self) -> Array:
        return np.concatenate([shard.weights for shard in self.shards])

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> Iterable[Array]:
        return (statistic(shard, *arguments) for shard in self.shards)

    def __call__(self, L0: Array, R: Array) -> Evaluation:
        own = [slice(t, t + 1) for t in range(len(R))]
        found = (shard(L0, R[task]) for shard, task in zip(self.shards, own, strict=True))
        return add_evaluations(own, found, L0, R)

    def expire(self, final: bool, trust: float) -> bool:
        # Not any(), which would stop before every shard has been told.
        return sum(shard.expire(final, trust) for shard in self.shards) > 0

    def retargeted(self, L0: Array, R: Array) -> "ShardPerTask":
        return ShardPerTask([s.retargeted(L0, R[t : t + 1]) for t, s in enumerate(self.shards)])


def add_evaluations(
    tasks: Iterable[slice], found: Iterable[Evaluation], L0: Array, R: Array
) -> Evaluation:
    """The data term at (L0, R), from that of each part and the tasks that the part holds."""
    value, dL0, dR = 0.0, np.zeros_like(L0), np.zeros_like(R)
    for held, (part_value, part_dL0, part_dR) in zip(tasks, found, strict=True):
        value += part_value
        dL0 += part_dL0
        dR[held] += part_dR
    return value, dL0, dR


def summed(work: Workload, statistic: Callable[..., Array], *arguments: Any) -> Array:
    """The sum of a statistic over all shards. Its terms may be too many to hold at once."""
    return reduce(np.add, work.each(statistic, *arguments))
