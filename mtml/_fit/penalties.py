"""The two penalties of a shared part and the tasks' own parts, free of the data's unit."""

from dataclasses import dataclass

from .._types import Array
from .backend import Extent


@dataclass(frozen=True)
class Penalties:
    """How strongly each task's map is drawn to a prior, and its own part to the identity."""

    alpha: float
    coupling: float

    @property
    def are_any(self) -> bool:
        return bool(self.alpha or self.coupling)

    def weights(self, traces: Array, extent: Extent, rank: int) -> tuple[Array, Array]:
        """The factors on those two squared distances, each of shape (n_tasks,).

        ``traces`` holds each task's weighted Σ|δ|² over its close pairs.
        """
        ridge = self.alpha * traces / (2 * extent.n_features)
        tie = self.coupling * extent.task_weights * extent.sizes / rank
        return ridge, tie
