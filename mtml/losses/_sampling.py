"""The stochastic solver's sample: rows meet only the others in a random batch of their task.

The batches are drawn once, so the objective stays a fixed function and needs no step size.
"""

from dataclasses import dataclass

import numpy as np

from .._linalg.segments import task_of_rows
from .._types import Array


@dataclass(frozen=True)
class Sampling:
    batch_size: int
    seed: int

    def batches(self, starts: Array) -> tuple[Array, Array]:
        """Each row's batch, and how many pairs of its task each pair in the batch stands for.

        Both are (n_samples,).
        """
        tasks = task_of_rows(starts)
        sizes = np.diff(starts)
        counts = -(-sizes // self.batch_size)
        order = np.lexsort((np.random.default_rng(self.seed).random(len(tasks)), tasks))
        batch = np.empty_like(tasks)
        batch[order] = (np.cumsum(counts) - counts)[tasks] + np.arange(len(tasks)) % counts[tasks]
        return batch, (sizes[tasks] - 1) / (np.bincount(batch)[batch] - 1)
