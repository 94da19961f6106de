"""The two penalties of a shared part and the tasks' own parts, free of the data's unit."""

from dataclasses import dataclass

from .._types import Array
from .._validation.parameters import check_number
from .backend import Extent

# Set by hand, judged by `bench.harm --tune`.
ALPHA_PER_FEATURE = 20.0


@dataclass(frozen=True)
class Penalties:
    """How strongly each task's map is drawn to a prior, and its own part to the identity."""

    alpha: float
    coupling: float

    def weights(self, traces: Array, extent: Extent, rank: int) -> tuple[Array, Array]:
        """The factors on those two squared distances, each of shape (n_tasks,).

        ``traces`` holds each task's weighted Σ|δ|² over its close pairs.
        """
        ridge = self.alpha * traces / (2 * extent.n_features)
        tie = self.coupling * extent.task_weights * extent.sizes / rank
        return ridge, tie


def read_alpha(alpha: float | str) -> float | None:
    """None stands for "auto"."""
    is_auto = isinstance(alpha, str) and alpha == "auto"
    return None if is_auto else check_number("alpha (unless 'auto')", alpha)


def fading_alpha(n_features: int, n_samples: int) -> float:
    """An ``alpha`` under which the prior weighs the same however many rows there are."""
    return ALPHA_PER_FEATURE * n_features / n_samples
