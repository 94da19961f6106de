"""Checks a shared-subspace fit's rank, start and memory, before any long work."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._fit.backend import Backend
from .._fit.training import TrainingTask
from .._types import Array
from .._validation.matrices import read_matrix
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, read_rank
from . import starts

# Like the other defaults, set by hand and judged by `bench.accuracy --tune`.
AUTO_RANK = 48


@dataclass(frozen=True)
class WarmStart:
    L0: Array  # (rank, n_features)
    R: Array  # (n_tasks, rank, rank)


def read_rank_and_start(
    n_features: int,
    tasks: list[TrainingTask],
    n_components: int | str | None,
    init: str | ArrayLike,
    warm: WarmStart | None,
) -> tuple[int, str | Array]:
    """The rank, and the start of L0: a name, or an array of shape (rank, n_features)."""
    start = read_init(init) if warm is None else warm.L0
    if isinstance(start, str):
        n_samples = sum(len(task.rows) for task in tasks)
        rank = read_rank(n_components, n_features, min(AUTO_RANK, n_samples - 1))
    else:
        rank = read_rank("auto" if n_components is None else n_components, n_features, len(start))
        if start.shape != (rank, n_features) or not start.any():
            raise ValueError(
                f"{'init' if warm is None else 'With warm_start, the last fit'} must be a non-zero "
                f"map of shape (n_components, n_features) = {(rank, n_features)}; it has shape "
                f"{start.shape}."
            )
    return rank, start


def check_fit_memory(backend: Backend, rank: int, n_neighbors: int, n_held: int) -> None:
    """``n_held`` counts the values that the parametrization and its solver hold."""
    per_row = 4 * rank + 8 * min(n_neighbors, backend.data.n_samples)
    check_memory(
        backend.n_samples_here * per_row + n_held,
        f"A fit of rank {rank}",
        "Lower n_components or n_neighbors, or fit fewer rows.",
    )


def read_init(init: str | ArrayLike) -> str | Array:
    if isinstance(init, str):
        check_choice("init (unless an array)", init, starts.NAMES)
        return init
    return np.array(read_matrix(init, "init")[0], dtype=float)
