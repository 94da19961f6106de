"""What a worker needs to know of a shard: its threads, and its size."""

import os
from typing import Any

from dask.sizeof import sizeof

from .._fit.shard import Shard
from .._hmtml.coupling import Group
from .._threads import thread_count


def shard_threads(n_jobs: int | None) -> int:
    """A worker runs a shard on each of its own threads, so more are taken only if asked for."""
    is_asked = n_jobs is not None or os.environ.get("OMP_NUM_THREADS")
    return thread_count(n_jobs) if is_asked else 1


@sizeof.register(Shard)
def _shard_bytes(shard: Any) -> int:
    return sizeof([shard.rows.X, shard.rows.index, shard.targets])


@sizeof.register(Group)
def _group_bytes(group: Any) -> int:
    return sum(map(sizeof, group.views.values()))
