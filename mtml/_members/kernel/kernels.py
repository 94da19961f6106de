"""Kernel ridge regression on embedded rows: exact for a few thousand, through landmarks beyond."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..._io import checks
from ..._io.state import Field, saved
from ..._kernels.batches import batches
from ..._linalg.matrices import dense, evenly_spaced
from ..._threads import in_threads
from ..._types import Array, Matrix

EXACT_ROWS = 3000
N_LANDMARKS = 1500
BLOCK_VALUES = 1 << 18  # of a kernel matrix at once, so that the passes over it stay in cache
SUMMED_ROWS = 4000  # in one thread's turn of a landmark fit


@saved(
    "mtml.predictor.Kernel",
    unit=Field("unit", checks.positive),
    width=Field("width", checks.optional(checks.positive)),
)
@dataclass(frozen=True)
class Kernel:
    """Matérn 3/2, or linear. It is scaled to fall by 1 over the ``unit``, a usual distance."""

    unit: float
    width: float | None  # in units; None is linear

    def __call__(self, A: Array, B: Array) -> Array:
        """From (n_a, rank) and (n_b, rank) to (n_a, n_b)."""
        return self.of_products(A @ B.T, A, B)

    def of_products(self, K: Array, A: Array, B: Array) -> Array:
        """The same, in place, from K = A Bᵀ."""
        if self.width is None:
            K *= 2 / self.unit**2
            return K
        rate = np.sqrt(3) / self.width
        fall = 1 - (1 + rate) * np.exp(-rate)
        halves = [np.einsum("ij,ij->i", Z, Z) / 2 for Z in (A, B)]
        for first, stop in batches(len(A), 1 + BLOCK_VALUES // (8 * len(B))):
            s = K[first:stop]
            s -= halves[0][first:stop, None]
            s -= halves[1]
            s *= -2 * (rate / self.unit) ** 2
            np.sqrt(np.maximum(s, 0, out=s), out=s)
            decay = np.exp(-s)
            s += 1
            s *= decay
            s /= fall
        return K


@saved(
    "mtml.predictor.Expansion",
    points=Field("points", checks.optional(checks.floats("n_points", "n_components"))),
    coefficients=Field("coefficients", checks.floats("n_points", "n_outputs")),
    intercept=Field("intercept", checks.floats("n_outputs")),
    outputs=Field("outputs", checks.array("i", "n_outputs")),
)
@dataclass(frozen=True)
class Expansion:
    """The function ``kernel(z, points) @ coefficients + intercept``, for some of the outputs."""

    points: Array | None  # (n_points, rank); None if the coefficients act on z itself
    coefficients: Array  # (n_points, n_outputs)
    intercept: Array  # (n_outputs,)
    outputs: Array  # (n_outputs,) which ones; for the others it is zero

    @classmethod
    def of(
        cls, kernel: Kernel, points: Array, coefficients: Array, intercept: Array, outputs: Array
    ) -> "Expansion":
        if kernel.width is not None:
            return cls(points, coefficients, intercept, outputs)
        return cls(None, 2 / kernel.unit**2 * points.T @ coefficients, intercept, outputs)

    @property
    def rank(self) -> int:
        return len(self.coefficients) if self.points is None else self.points.shape[1]

    def add_to(self, total: Array, kernel: Kernel, Z: Array) -> None:
        """Add its values at Z, (n_samples, rank), to ``total``, (n_samples, all outputs)."""
        for first, stop in batches(len(Z), 1 + 4 * BLOCK_VALUES // len(self.coefficients)):
            block = Z[first:stop]
            terms = block if self.points is None else kernel(block, self.points)
            total[first:stop, self.outputs] += terms @ self.coefficients + self.intercept


def ridge_coefficients(K: Array, ridge: float, weights: Array, Y: Array) -> Array:
    """(K + ridge / weights)⁻¹ Y, of shape (n_samples, n_outputs). K is overwritten."""
    K.flat[:: len(K) + 1] += ridge / weights
    return solve_positive(K, Y)


def solve_positive(K: Array, Y: Array) -> Array:
    """K⁻¹Y, for K of shape (n, n) that rounding may have left not quite positive definite."""
    diagonal = K.diagonal().copy()
    for jitter in 1e-13 * 100.0 ** np.arange(7):
        try:
            # Unlike SciPy's, NumPy's factorisation lets other threads run.
            return linalg.cho_solve((np.linalg.cholesky(K).T, False), Y, check_finite=False)
        except np.linalg.LinAlgError:
            np.fill_diagonal(K, diagonal + jitter * (diagonal.max() or 1))
    raise ValueError("A kernel matrix is not finite. Rescale the weights.")


def regress(
    kernel: Kernel, ridge: float, Z: Array, Y: Matrix, weights: Array, n_threads: int = 1
) -> Expansion:
    """Minimise Σ w |f(z) - y|² + ridge |f|², about the mean y.

    Z is (n_samples, rank), Y (n_samples, n_outputs) and ``weights`` (n_samples,).
    """
    outputs = np.flatnonzero(abs(Y).sum(axis=0))
    outputs = outputs if len(outputs) else np.array([0])
    Y = dense(Y[:, outputs])
    mean = weights @ Y / weights.sum()
    Y = Y - mean
    if kernel.width is None:
        centre = weights @ Z / weights.sum()
        Z = Z - centre
    if len(Z) <= (EXACT_ROWS if kernel.width else Z.shape[1]):
        points = Z
        coefficients = ridge_coefficients(kernel(Z, Z), ridge, weights, Y)
    else:
        points = Z[evenly_spaced(len(Z), N_LANDMARKS)] if kernel.width else np.eye(Z.shape[1])
        coefficients = _through_landmarks(kernel, ridge, points, Z, Y, weights, n_threads)
    found = Expansion.of(kernel, points, coefficients, mean, outputs)
    if kernel.width is None:
        found.intercept[:] -= centre @ found.coefficients
    return found


def _through_landmarks(
    kernel: Kernel, ridge: float, points: Array, Z: Array, Y: Array, weights: Array, n_threads: int
) -> Array:
    """The best coefficients on ``points`` alone, at a cost linear in the rows."""

    def sums(bounds: tuple[int, int]) -> Array:
        rows = slice(*bounds)
        roots = np.sqrt(weights[rows, None])
        K = kernel(Z[rows], points)
        K *= roots
        return np.hstack([K.T @ K, K.T @ (roots * Y[rows])])

    turns = list(batches(len(Z), SUMMED_ROWS))
    total = np.zeros((len(points), len(points) + Y.shape[1]))
    for first, stop in batches(len(turns), n_threads):
        for part in in_threads(sums, turns[first:stop], n_threads):
            total += part
    normal = total[:, : len(points)] + ridge * kernel(points, points)
    return solve_positive(normal, total[:, len(points) :])
