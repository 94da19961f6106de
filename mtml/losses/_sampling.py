"""A sample of the pairs: rows meet only the others in a random batch of their task.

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
    n_mates: int = 1  # a class too small to put this many in every batch is dealt so many at a time

    def batches(self, starts: Array, classes: Array | None = None) -> tuple[Array, Array]:
        """Each row's batch, and how many pairs of its task each pair in the batch stands for.

        Both are (n_samples,), as are the ascending codes of the ``classes``.
        """
        tasks = task_of_rows(starts)
        sizes = np.diff(starts)
        counts = -(-sizes // self.batch_size)
        rng = np.random.default_rng(self.seed)
        luck = rng.random(len(tasks))
        rows = np.arange(len(tasks))
        turns = rows % counts[tasks]
        if classes is not None and self.n_mates > 1:
            shuffled = np.lexsort((luck, classes))
            in_class = rows - np.searchsorted(classes, classes)
            is_small = np.bincount(classes)[classes] < self.n_mates * counts[tasks]
            luck[shuffled] = rng.random(len(rows))[rows - is_small * (in_class % self.n_mates)]
            turns = (rows - starts[tasks]) * counts[tasks] // sizes[tasks]
        batch = np.empty_like(tasks)
        batch[np.lexsort((luck, tasks))] = (np.cumsum(counts) - counts)[tasks] + turns
        return batch, (sizes[tasks] - 1) / (np.bincount(batch)[batch] - 1)
