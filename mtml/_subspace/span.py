"""The objective of `one_map` for fewer rows than features, solved in the rows' span.

The loss sees L only through the rows X, so at a minimum L - A lies in the span of X S⁻¹, where S
is the ridge's stiffness. With U a basis of that span such that U S U' = I,

    L = A + B U,     X L' = X A' + (X U') B',     |L - A|²_S = |B|²

If A is a multiple c of the identity, the outputs stay in the span of X too. With Q an orthonormal
basis of that, L = c I + Q' B U, and nothing of size n_features² is needed until the end.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._fit.backend import Shards
from .._fit.parametrization import Backward, MapGradients, TaskMaps, Workspace
from .._fit.shard import Shard
from .._linalg.rows import Rows
from .._linalg.scatter import pair_scatter
from .._types import Array
from .one_map import NO_OWN_PART, Ridge, times_inverse

# Finding the span costs n² D, and a step outside it n D rank. This many steps repay it.
ROWS_PER_RANK = 20


def is_smaller(n_samples: int, n_features: int, rank: int) -> bool:
    """Whether the span is the cheaper place to work."""
    return n_samples < 0.75 * n_features and n_samples <= ROWS_PER_RANK * rank


@dataclass(frozen=True)
class SpanMaps(TaskMaps):
    """``shared`` is B, of shape (rank, n_axes)."""

    at_prior: Array  # (n_samples, rank) X A'
    coordinates: Rows  # (n_samples, n_axes) X U'

    def embed(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        def backward(dZ: Array) -> MapGradients:
            return workspace.task_weights[0] * self.coordinates.back_project(dZ), NO_OWN_PART

        room = workspace.buffer("Z", len(self.shared), dtype)
        Z = self.coordinates.project(self.shared.astype(dtype, copy=False), room)
        Z += self.at_prior
        return Z, backward


class Span:
    """The vector x is B, and starts at the prior: a map of shape (rank, n_features), or c."""

    def __init__(self, shards: Shards, ridge: Ridge, prior: Array | float, n_threads: int) -> None:
        self.shards = shards
        self.ridge = ridge
        self.prior = prior
        self.n_threads = n_threads
        [X] = shards.each(_all_rows)
        roots = np.sqrt(ridge.stiffness)
        self.U = _basis(X / roots) / roots
        self.Q = None
        if isinstance(prior, float):
            self.Q = _basis(X) if np.ndim(roots) else self.U
            self.at_prior = prior * X @ self.Q.T
        else:
            self.at_prior = X @ prior.T
        self.coordinates = Rows(X @ self.U.T, np.arange(len(X)), np.zeros(len(self.U)), n_threads)
        self.shape = (self.at_prior.shape[1], len(self.U))

    def start(self) -> Array:
        return np.zeros(self.shape).ravel()

    def matrix(self, x: Array) -> Array:
        """L, of shape (rank, n_features)."""
        change = x.reshape(self.shape) @ self.U
        if self.Q is None:
            return self.prior + change
        L = self.Q.T @ change
        L.flat[:: len(L) + 1] += self.prior
        return L

    def maps(self, x: Array) -> SpanMaps:
        return SpanMaps(x.reshape(self.shape), NO_OWN_PART, self.at_prior, self.coordinates)

    def objective(self, x: Array, loss: float, gradients: MapGradients) -> tuple[float, Array]:
        weight = self.ridge.weight
        return loss + weight * float(x @ x), gradients[0].ravel() + 2 * weight * x

    def preconditioner(self) -> Callable[[Array], Array]:
        [scatter] = self.shards.each(_close_scatter, self.coordinates)
        return times_inverse(scatter + self.ridge.curvature * np.eye(len(scatter)), self.n_threads)


def _all_rows(shard: Shard) -> Array:
    return shard.rows.take(np.arange(shard.rows.shape[0])).astype(float, copy=False)


def _close_scatter(shard: Shard, coordinates: Rows) -> Array:
    weights = shard.layout.task_weights[0] * shard.close_weights()
    return pair_scatter(coordinates, shard.close_pairs, weights)


def _basis(X: Array) -> Array:
    """Orthonormal rows that span those of X: (at least 1 and at most n_samples, n_features)."""
    _, sizes, axes = linalg.svd(X, full_matrices=False, check_finite=False)
    return axes[: max(1, np.sum(sizes > 1e-13 * sizes[0]))]
