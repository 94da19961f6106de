"""Class statistics from soft labels, and the whitening and prior that they give a task."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from .._types import Array, Matrix

# These constants were set by hand, judged by `bench.transfer --tune` and `bench.harm --tune`.
LEAST_SHRINKAGE = 0.1
ROWS_PER_FEATURE = 2  # at which a scatter is half believed
# The prior favours axes along which classes differ, but only mildly, and drops none outright.
TOTAL_SHARE = 0.1
PRIOR_POWER = 0.15
# Root-mean-square distance under the prior, beside the loss's threshold of 1.
PRIOR_DISTANCE = 1.4


def one_hot(labels: Array, weights: Array | None = None) -> Matrix:
    """From labels and weights of shape (n_samples,), a sparse (n_samples, n_classes)."""
    values = np.ones(len(labels)) if weights is None else weights
    return sparse.csr_array((values, (np.arange(len(labels)), labels)))


@dataclass(frozen=True)
class Scatter:
    within: Array  # shrunk towards a sphere, so always invertible
    means: Array
    shares: Array
    n_samples: int

    @classmethod
    def of(
        cls, parts: list[tuple[Array, Matrix]], least_shrinkage: float = LEAST_SHRINKAGE
    ) -> "Scatter":
        """From rows, each with a weight for every class.

        The rows are (n_samples, n_features), and the weights (n_samples, n_classes).
        """
        counts = np.maximum(sum(Q.sum(axis=0) for _, Q in parts), 1e-12)
        means = sum(Q.T @ X for X, Q in parts) / counts[:, None]
        second = np.sum([(X.T * Q.sum(axis=1)) @ X for X, Q in parts], axis=0)
        within = (second - (means.T * counts) @ means) / counts.sum()
        n_samples = sum(len(X) for X, _ in parts)
        floor = 1e-6 * np.trace(second) / counts.sum()
        return cls(
            shrunk(within, n_samples, floor, least_shrinkage),
            means,
            counts / counts.sum(),
            n_samples,
        )

    def between(self) -> Array:
        """The scatter of the class means, of shape (n_features, n_features)."""
        centred = self.means - self.shares @ self.means
        return (centred.T * self.shares) @ centred

    def classifier(self) -> Array:
        """Linear discriminant scores of features that end in a 1.

        It is (n_features + 1, n_classes).
        """
        weights = linalg.cho_solve(linalg.cho_factor(self.within), self.means.T)
        return np.vstack([weights, -np.sum(self.means.T * weights, axis=0) / 2])


def _doubt(n_features: int, n_samples: int) -> float:
    """From 1, where a scatter rests on no rows, to 0, where it rests on very many."""
    return ROWS_PER_FEATURE * n_features / (ROWS_PER_FEATURE * n_features + n_samples)


def shrunk(
    scatter: Array, n_samples: int, floor: float = 0, least: float = LEAST_SHRINKAGE
) -> Array:
    """The fewer rows a scatter rests on, the nearer to a sphere it is made.

    It is (n_features, n_features).
    """
    n_features = len(scatter)
    share = max(least, _doubt(n_features, n_samples))
    variance = max(np.trace(scatter), floor) / n_features or 1
    return (1 - share) * scatter + share * variance * np.eye(n_features)


def whitening(within: Array, total: Array) -> Array:
    """The symmetric map that makes ``within`` a sphere, and the mean squared length 1.

    All three are (n_features, n_features).
    """
    variances, axes = linalg.eigh(within)
    root = (axes / np.sqrt(variances)) @ axes.T
    return root / np.sqrt(np.vdot(root @ total, root) or 1)


def prior_factor(between: Array, total: Array, rank: int, n_samples: int) -> Array:
    """Where a factor starts and is drawn to: the axes that part the classes, then the widest.

    It is (n_features, rank), from scatters of shape (n_features, n_features).
    """
    variances, axes = linalg.eigh(between + TOTAL_SHARE * total)
    variances = np.where(variances > 1e-12 * variances[-1], variances, 0)
    power = PRIOR_POWER * (1 - _doubt(len(total), n_samples) / 2)
    A = (axes * variances**power)[:, ::-1][:, :rank]
    A *= PRIOR_DISTANCE / np.sqrt(2 * np.vdot(total @ A, A) or 1)
    return np.pad(A, ((0, 0), (0, rank - A.shape[1])))
