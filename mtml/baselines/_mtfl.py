"""Multi-task feature learning, followed by a metric for each task."""

from typing import Self

import numpy as np
from scipy import linalg

from .._base.stored import StoredMaps
from .._io import checks
from .._io.state import Field, saved
from .._subspace.lmnn import LMNN
from .._threads import serial_blas
from .._types import Array, TaskIds, TaskMatrices, TaskValues
from .._validation.parameters import check_integer, check_number, read_rank
from .._warnings import gathered_warnings
from ._dense import read_dense

SMOOTHINGS = np.logspace(-1, -8, 8)
MAX_SWEEPS = 100


def learn_features(
    X: list[Array], Y: list[Array], gamma: float, smoothings: Array = SMOOTHINGS
) -> tuple[Array, list[float]]:
    """W that minimises Σ|X_t W_t - Y_t|² + γ|W|_*², and the smoothed objective at each sweep.

    Each X_t is (n_samples, n_features), and W (n_features, n_regressions).
    """
    grams = [rows.T @ rows for rows in X]
    moments = [rows.T @ targets for rows, targets in zip(X, Y, strict=True)]
    n_features = len(grams[0])
    Q = np.eye(n_features) / n_features
    values = []
    for smoothing in smoothings:
        for sweep in range(MAX_SWEEPS):
            parts = [
                # The same ridge regression, solved in whichever of rows and features is fewer.
                Q @ rows.T @ np.linalg.solve(rows @ Q @ rows.T + gamma * np.eye(len(rows)), targets)
                if len(rows) < n_features
                else np.linalg.solve(Q @ gram + gamma * np.eye(n_features), Q @ moment)
                for rows, targets, gram, moment in zip(X, Y, grams, moments, strict=True)
            ]
            W = np.hstack(parts)
            axes, sizes, _ = linalg.svd(W, full_matrices=False)
            floor = np.sqrt(smoothing)
            root = (
                floor * np.eye(n_features)
                + (axes * (np.sqrt(sizes**2 + smoothing) - floor)) @ axes.T
            )
            Q = root / np.trace(root)
            misfit = sum(
                np.sum((rows @ w - t) ** 2) for rows, w, t in zip(X, parts, Y, strict=True)
            )
            values.append(misfit + gamma * np.trace(root) ** 2)
            if sweep and values[-2] - values[-1] < 1e-6 * values[-1]:
                break
    return W, values


@saved(
    "mtml.baselines.MTFL",
    shared_components=Field("shared_components_", checks.floats("n_components", "n_features")),
)
class MTFL(StoredMaps):
    """Multi-task feature learning (Argyriou, Evgeniou and Pontil 2008), then LMNN in each task.

    The subspace is learned by regressing on each class, not for distances. How it joins to the
    metric is our own recipe: where the regressions span too few directions, principal axes fill up.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        "auto" is the number of regressions: one for a binary task, otherwise one for each class.
    gamma : float, default=1.0
        Weight of the squared trace norm, for features scaled together to a mean variance of 1.
    n_neighbors : int, default=3
    n_jobs : int, default=None

    Attributes
    ----------
    shared_components_ : ndarray of shape (n_components, n_features)
        The subspace, in orthonormal rows.
    """

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        gamma: float = 1.0,
        n_neighbors: int = 3,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(
        self, X: TaskMatrices, y: TaskValues | None = None, *, task: TaskIds | None = None
    ) -> Self:
        """Fit to labelled rows, given as for `~mtml.SharedSubspace`."""
        gamma = check_number("gamma", self.gamma, positive=True)
        k = check_integer("n_neighbors", self.n_neighbors, 1)
        metric = LMNN(n_neighbors=k, alpha=0, n_jobs=self._n_threads())
        with serial_blas(), gathered_warnings():
            data, tasks = read_dense(X, y, task, "the shared metric")
            data.check_same_columns()
            taught = [t for t in tasks if t.teaches]
            pooled = np.vstack([t.X for t in taught])
            targets = [
                np.eye(t.labels.max() + 1)[t.labels, int(t.labels.max() == 1) :] for t in taught
            ]
            rank = read_rank(self.n_components, pooled.shape[1], sum(Y.shape[1] for Y in targets))
            scaled = [t.X / (pooled.std() or 1) for t in taught]
            W = learn_features(scaled, [2 * (Y - Y.mean(axis=0)) for Y in targets], gamma)[0]
            learned = linalg.orth(W, rcond=1e-3)
            rest = linalg.null_space(learned.T) if learned.size else np.eye(len(W))
            filler = rest @ np.linalg.eigh(-(pooled @ rest).T @ (pooled @ rest))[1]
            P = np.hstack([learned, filler]).T[:rank]
        with gathered_warnings(ignoring=UserWarning):
            maps = [
                metric.fit(t.X @ P.T, t.labels).components_ @ P if t.teaches else P for t in tasks
            ]
        self.shared_components_ = P
        return self._store(data, maps, [t.mean for t in tasks])
