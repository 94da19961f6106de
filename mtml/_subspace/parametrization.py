"""The shared subspace (Yang, Huang and Liu 2012), with two penalties of our own.

Task t maps x to L_t x with L_t = R_t L0, and the objective is

    Σ_t [ w_t ε_t(L_t) + ridge_t |L_t - A|² + tie_t |R_t - I|² ]

where the prior A is a fixed map.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._fit import statistics
from .._fit.backend import Shards
from .._fit.parametrization import MapGradients
from .._fit.penalties import Penalties
from .._kernels.own_maps import penalise
from .._kernels.vectors import divide_rows
from .._linalg.principal import WIDEST_EXACT
from .._types import Array
from .maps import SubspaceMaps

# Added to the preconditioner's scatter, as a share of its mean eigenvalue, so that directions
# which few close pairs span are not stretched without limit.
SCATTER_FLOOR = 1e-3


class Subspace:
    """The vector x holds those of L0 and R that are free.

    ``prior`` and the start ``L0`` are (rank, n_features), and the start ``R`` is
    (n_tasks, rank, rank). A factor that is not free stays at its start.
    """

    def __init__(
        self,
        shards: Shards,
        penalties: Penalties,
        prior: Array,
        L0: Array,
        R: Array,
        free_shared: bool = True,
        n_threads: int = 1,
    ) -> None:
        self.shards = shards
        self.prior = prior
        self.n_threads = n_threads
        self.traces = statistics.close_traces(shards)
        self.ridge, self.tie = penalties.weights(self.traces, shards.extent, len(L0))
        self.free_shared = free_shared
        # A lone task's R would only repeat L0.
        self.free_own = len(R) > 1 or not free_shared
        self.L0 = L0 if self.free_own else R[0] @ L0
        self.R = R if self.free_own else np.eye(len(L0))[None]
        self.R = np.ascontiguousarray(self.R)

    def _room(self) -> tuple[Array, Array, Array]:
        """A new vector, and its parts like L0 and R. A part that is not free lies outside it."""
        x = np.empty(self.L0.size * self.free_shared + self.R.size * self.free_own)
        L0, R = self._unpack(x)
        return x, L0 if self.free_shared else L0.copy(), R if self.free_own else R.copy()

    def _unpack(self, x: Array) -> tuple[Array, Array]:
        L0 = x[: self.L0.size].reshape(self.L0.shape) if self.free_shared else self.L0
        R = x[-self.R.size :].reshape(self.R.shape) if self.free_own else self.R
        return L0, R

    def start(self) -> Array:
        x, L0, R = self._room()
        L0[:] = self.L0
        R[:] = self.R
        return x

    def maps(self, x: Array) -> SubspaceMaps:
        return SubspaceMaps(*self._unpack(x))

    def objective(self, x: Array, loss: float, gradients: MapGradients) -> tuple[float, Array]:
        L0, R = self._unpack(x)
        gradient, dL0, dR = self._room()
        # The ridge is expanded so that no L_t is formed: together they may be gigabytes.
        A = self.prior
        gram = L0 @ L0.T
        overlap = A @ L0.T
        squares, total, tied = penalise(
            R, self.ridge, self.tie, gram, overlap, gradients[1], dR, self.n_threads
        )
        dL0[:] = gradients[0] + 2 * (squares @ L0 - total.T @ A)
        value = np.vdot(squares, gram) - 2 * np.vdot(total, overlap)
        value += self.ridge.sum() * np.vdot(A, A)
        return float(loss + value + tied), gradient

    def preconditioner(self) -> Callable[[Array], Array]:
        """The inverse Hessian of the pull term and the penalties: L0's block, and a number for R_t.

        For L0 that is the inverse scatter of the close pairs, or of its diagonal for wide data.
        """
        L0 = self.L0
        rank, n_features = L0.shape
        is_wide = n_features > WIDEST_EXACT
        scatter = statistics.close_scatter(self.shards, diagonal=is_wide)
        mean_scatter = self.traces.sum() / n_features
        shift = 2 * self.ridge.sum() + SCATTER_FLOOR * mean_scatter or 1
        if is_wide:
            inverse = 1 / (scatter + shift + mean_scatter)
            along_rows = np.vdot(L0 * scatter, L0)
        else:
            identity = np.eye(n_features)
            inverse = linalg.cho_solve(linalg.cho_factor(scatter + shift * identity), identity)
            along_rows = np.vdot(L0 @ scatter, L0)
        # Each task is taken to see, in the subspace, the same share of its scatter as all do.
        own = along_rows * self.traces / (self.traces.sum() or 1)
        own = (own + 2 * self.ridge * np.vdot(L0, L0)) / rank
        own = own + 2 * self.tie + SCATTER_FLOOR * self.shards.extent.task_weights

        def precondition(gradient: Array) -> Array:
            dL0, dR = self._unpack(gradient)
            result, shared, each = self._room()
            shared[:] = dL0 * inverse if is_wide else dL0 @ inverse
            divide_rows(dR.reshape(len(own), -1), own, each.reshape(len(own), -1), self.n_threads)
            return result

        return precondition

    def factors(self, x: Array) -> tuple[Array, Array]:
        """L0, of shape (rank, n_features), and R, of shape (n_tasks, rank, rank), to be reported.

        Without a tie only their products are defined, so the mean of R_t'R_t is made I.
        """
        L0, R = self._unpack(x)
        if self.tie.any() or not (self.free_shared and self.free_own):
            return L0.copy(), R
        scales, axes = linalg.eigh(np.mean(R.mT @ R, axis=0))
        root = (axes * np.sqrt(np.maximum(scales, 0))) @ axes.T
        return root @ L0, R @ linalg.pinvh(root)
