"""The private protocol between a loss and the objectives that use it."""

from typing import Protocol

import numpy as np

from .._fit.layout import Stack
from .._fit.sampling import Sampling
from .._types import Array
from .._validation.supervision import Supervision


class Loss(Protocol):
    # Whether the next call may be given float32 rows, since it is to be an estimate anyway.
    accepts_single: bool = False

    def __call__(self, Z: Array) -> tuple[Array, Array]:
        """Each task's value, and the gradient of their sum, for stacked and projected rows Z.

        The next call may overwrite the gradient.
        """
        ...

    def expire(self, final: bool, trust: float) -> bool:
        """Whether the last value was an estimate that the next call should make exact."""
        return False


class Recipe(Protocol):
    """A loss before it has met any data."""

    def learns_from(self, supervision: Supervision) -> bool: ...

    def build(
        self, stack: Stack, targets: Array, sampling: Sampling | None, n_threads: int
    ) -> Loss:
        """``targets`` holds each row's nearest rows of its class, padded with -1."""
        ...


def target_pairs(targets: Array) -> Array:
    """The pairs (i, j) in a table of each row's targets."""
    return np.column_stack([np.nonzero(targets >= 0)[0], targets[targets >= 0]])
