"""The metrics M_0 + M_t of multi-task LMNN (Parameswaran and Weinberger 2010), in factored form.

    γ_0 |M_0 - I|² + Σ_t [ γ_t |M_t|² + ε_t(M_0 + M_t) ]

Strict: every M_s is A_s'A_s. Relaxed: N_t = M_0 + M_t is B_t'B_t, and the best M_0 is then the
weighted mean of I and the N_t.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._fit import statistics
from .._fit.backend import Shards
from .._fit.parametrization import Backward, MapGradients, TaskMaps, Workspace
from .._types import Array


class WholeMaps(TaskMaps):
    """``own`` holds each task's whole map: (n_tasks, n_features, n_features). None is shared."""

    def embed(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        rows = workspace.rows

        def backward(dZ: Array) -> MapGradients:
            gradients = rows.back_project_segments(dZ, workspace.starts)
            return np.zeros_like(self.shared), workspace.task_weights[:, None, None] * gradients

        room = workspace.buffer("Z", self.own.shape[1], dtype)
        return rows.project_segments(self.own.astype(dtype), workspace.starts, room), backward


@dataclass(frozen=True)
class SumOfMetrics:
    """The vector x holds A_0 and every A_t, or every B_t. They act on the rows over ``unit``."""

    shards: Shards
    unit: float
    gamma_shared: float
    gamma_task: float
    strict: bool

    @property
    def n_tasks(self) -> int:
        return len(self.shards.extent.sizes)

    @property
    def n_features(self) -> int:
        return self.shards.extent.n_features

    def start(self) -> Array:
        # A factor of zero would never move.
        scales = [1.0] + [0.1] * self.n_tasks if self.strict else [1.0] * self.n_tasks
        return np.multiply.outer(scales, np.eye(self.n_features)).ravel()

    def _factors(self, x: Array) -> Array:
        return x.reshape(-1, self.n_features, self.n_features)

    def _joined(self, x: Array) -> Array:
        """A_0 above each A_t: a factor of N_t, of shape (n_tasks, 2 n_features, n_features)."""
        factors = self._factors(x)
        return np.concatenate(np.broadcast_arrays(factors[:1], factors[1:]), axis=1)

    def metrics(self, x: Array) -> tuple[Array, Array]:
        """M_0, of shape (n_features, n_features), and M_0 + M_t for each task."""
        factors = self._factors(x)
        squares = factors.mT @ factors
        if self.strict:
            return squares[0], squares[0] + squares[1:]
        total = self.gamma_shared * np.eye(self.n_features) + self.gamma_task * squares.sum(axis=0)
        return total / (self.gamma_shared + self.gamma_task * self.n_tasks), squares

    def maps(self, x: Array) -> WholeMaps:
        # The triangle of a QR has the same metric as the joined factor, in half the dimensions.
        maps = np.linalg.qr(self._joined(x)).R if self.strict else self._factors(x)
        return WholeMaps(np.empty(0), maps / self.unit)

    def objective(self, x: Array, loss: float, gradients: MapGradients) -> tuple[float, Array]:
        M0, N = self.metrics(x)
        own = N - M0
        departure = M0 - np.eye(self.n_features)
        value = loss + self.gamma_shared * np.sum(departure**2) + self.gamma_task * np.sum(own**2)
        gradient = gradients[1] / self.unit
        slopes = 4 * self.gamma_task * own
        if self.strict:
            # The loss sees only the metric, so its gradient turns with the factor.
            turned = np.linalg.qr(self._joined(x)).Q @ gradient
            of_shared, of_own = np.split(turned, 2, axis=1)
            gradient = np.concatenate([[of_shared.sum(axis=0)], of_own])
            slopes = np.concatenate([[4 * self.gamma_shared * departure], slopes])
        return float(value), (gradient + self._factors(x) @ slopes).ravel()

    def preconditioner(self) -> Callable[[Array], Array]:
        """For each factor, the inverse Hessian of the pull term and its penalty near the identity.

        Every task is taken to have a share of one scatter of close pairs.
        """
        traces = statistics.close_traces(self.shards)
        shares = traces / (traces.sum() or 1)
        gammas = np.full(self.n_tasks, self.gamma_task)
        if self.strict:
            shares = np.append(1, shares)
            gammas = np.append(self.gamma_shared, gammas)
        scatter = statistics.close_scatter(self.shards, diagonal=False) / self.unit**2
        variances, axes = np.linalg.eigh(scatter)
        curvatures = np.outer(shares, np.maximum(variances, 0)) + 8 * gammas[:, None]
        return lambda gradient: (
            self._factors(gradient) @ axes / curvatures[:, None] @ axes.T
        ).ravel()
