"""A single task's map L, under the objective  ε(L) + ridge |L - A|²  with a fixed prior A.

It is the shared subspace without R, which at full rank would cost more than the loss does.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._fit import statistics
from .._fit.backend import Shards
from .._fit.parametrization import Backward, MapGradients, TaskMaps, Workspace
from .._linalg import blocks
from .._linalg.principal import WIDEST_EXACT
from .._types import Array
from .parametrization import SCATTER_FLOOR

NO_OWN_PART = np.empty((1, 0))


@dataclass(frozen=True)
class OneMap(TaskMaps):
    """``shared`` is L, of shape (rank, n_features)."""

    def embed(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        rows = workspace.rows
        rank, n_features = self.shared.shape
        L: Array = self.shared.astype(dtype, copy=False)
        room = workspace.buffer("Z", rank, dtype)
        # At such a rank, a copy of the rows is not much larger than Z is.
        is_blocked = rank >= max(blocks.LEAST_SIDE, n_features / 4) and not rows.is_sparse
        X = workspace.dense_rows(dtype) if is_blocked else None

        def backward(dZ: Array) -> MapGradients:
            if X is None:
                gradient = rows.back_project(dZ)
            else:
                gradient = blocks.product(dZ.T, X, rows.n_threads).astype(float, copy=False)
            gradient *= workspace.task_weights[0]
            return gradient, NO_OWN_PART

        if X is None:
            return rows.project(L, room), backward
        return blocks.product(X, L.T, rows.n_threads, room), backward


@dataclass(frozen=True)
class Ridge:
    """The pull towards the prior."""

    weight: float
    stiffness: Array | float  # (n_features,) the weight of each column in it, or 1
    mean_scatter: float  # of the close pairs, in one column

    @classmethod
    def of(cls, shards: Shards, alpha: float) -> "Ridge":
        mean_scatter = statistics.close_traces(shards).sum() / shards.extent.n_features
        shares = None
        if alpha:
            shares = statistics.column_shares(statistics.close_scatter(shards, diagonal=True))
        return cls(alpha * mean_scatter / 2, 1.0 if shares is None else shares, mean_scatter)

    @property
    def curvature(self) -> float:
        """What the preconditioner adds to the close pairs' scatter, for a stiffness of 1."""
        return 2 * self.weight + SCATTER_FLOOR * self.mean_scatter or 1


def times_inverse(scatter: Array, n_threads: int) -> Callable[[Array], Array]:
    """Multiplies a flattened matrix of n columns by the inverse of ``scatter``: (n, n)."""
    inverse = linalg.cho_solve(linalg.cho_factor(scatter), np.eye(len(scatter)))

    def precondition(gradient: Array) -> Array:
        G = gradient.reshape(-1, len(inverse))
        is_large = min(G.shape) >= blocks.LEAST_SIDE
        return (blocks.product(G, inverse, n_threads) if is_large else G @ inverse).ravel()

    return precondition


class WholeMap:
    """The vector x is L. ``prior`` and ``start`` are (rank, n_features)."""

    def __init__(
        self, shards: Shards, ridge: Ridge, prior: Array, start: Array, n_threads: int
    ) -> None:
        self.shards = shards
        self.ridge = ridge
        self.prior = prior
        self.first = start
        self.n_threads = n_threads

    def start(self) -> Array:
        return self.first.flatten()

    def matrix(self, x: Array) -> Array:
        """L, of shape (rank, n_features)."""
        return x.reshape(self.prior.shape)

    def maps(self, x: Array) -> OneMap:
        return OneMap(self.matrix(x), NO_OWN_PART)

    def objective(self, x: Array, loss: float, gradients: MapGradients) -> tuple[float, Array]:
        gradient, _ = gradients
        if self.ridge.weight:
            departure = self.matrix(x) - self.prior
            pull = departure * (2 * self.ridge.weight * self.ridge.stiffness)
            loss += float(np.vdot(pull, departure)) / 2
            gradient += pull
        return loss, gradient.ravel()

    def preconditioner(self) -> Callable[[Array], Array]:
        """The inverse scatter of the close pairs, or of its diagonal for wide data."""
        ridge = self.ridge
        n_features = self.prior.shape[1]
        is_wide = n_features > WIDEST_EXACT
        scatter = statistics.close_scatter(self.shards, diagonal=is_wide)
        shift = ridge.stiffness * ridge.curvature
        if not is_wide:
            return times_inverse(scatter + shift * np.eye(n_features), self.n_threads)
        inverse = 1 / (scatter + shift + ridge.stiffness * ridge.mean_scatter)
        return lambda gradient: (self.matrix(gradient) * inverse).ravel()
