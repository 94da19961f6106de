"""Multi-task discriminant analysis."""

from typing import Self

import numpy as np
from scipy import linalg

from .._base.stored import StoredMaps
from .._io import checks
from .._io.state import Field, saved
from .._threads import serial_blas
from .._types import Array, TaskIds, TaskMatrices, TaskValues
from .._validation.parameters import check_number, read_rank
from ._dense import class_means, read_dense

MAX_ROUNDS = 100


def maximise_trace_ratio(
    between: list[Array], total: list[Array], rank: int
) -> tuple[list[Array], list[float]]:
    """Orthonormal U_m that maximise Σ tr(U'BU) / Σ tr(U'TU), and that ratio at each round.

    Each scatter is (n_features, n_features), and each U_m (n_features, rank).
    """
    ratios = [0.0]
    for _ in range(MAX_ROUNDS):
        differences = (B - ratios[-1] * T for B, T in zip(between, total, strict=True))
        axes = [linalg.eigh(M)[1][:, ::-1][:, :rank] for M in differences]
        top, bottom = (
            sum(np.vdot(S @ U, U) for S, U in zip(side, axes, strict=True))
            for side in (between, total)
        )
        ratios.append(top / (bottom or 1))
        if ratios[-1] - ratios[-2] < 1e-8:
            break
    return axes, ratios[1:]


@saved("mtml.baselines.MTDA", history=Field("history_", checks.history))
class MTDA(StoredMaps):
    """Multi-task discriminant analysis (Zhang and Yeung 2011), for tasks with different features.

    It maximises one ratio of between-class to total scatter, summed over tasks. We could not
    check the formulas against the paper, so the objective is our reading. Under it the paper's
    shared matrix and intermediate dimension do not affect the optimum, and tasks interact only
    through the ratio. Outputs of different tasks are not comparable.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        At most the narrowest task's width. "auto" is the most classes in a task, less one.
    ridge : float, default=1e-3
        Added to each total scatter, as a share of its mean eigenvalue. With few labels the ratio
        otherwise reaches 1.

    Attributes
    ----------
    history_ : dict
        "ratio" after each round.
    """

    def __init__(self, n_components: int | str | None = "auto", *, ridge: float = 1e-3) -> None:
        self.n_components = n_components
        self.ridge = ridge

    def fit(
        self, X: TaskMatrices, y: TaskValues | None = None, *, task: TaskIds | None = None
    ) -> Self:
        """Fit to labelled rows, given as for `~mtml.HMTML`. Label sets may differ."""
        ridge = check_number("ridge", self.ridge)
        data, tasks = read_dense(X, y, task, "its principal axes")
        rank = read_rank(
            self.n_components, min(t.X.shape[1] for t in tasks), max(t.labels.max() for t in tasks)
        )
        between = []
        total = []
        with serial_blas():
            for t in (t for t in tasks if t.teaches):
                means = class_means(t.X, t.labels)
                T = t.X.T @ t.X / len(t.X)
                between.append(means.T @ means / len(means))
                total.append(T + ridge * np.trace(T) / len(T) * np.eye(len(T)))
            axes, ratios = maximise_trace_ratio(between, total, rank)
            found = iter(axes)
            maps = [
                next(found).T if t.teaches else linalg.eigh(-t.X.T @ t.X)[1].T[:rank] for t in tasks
            ]
        self.history_ = {"ratio": np.array(ratios)}
        return self._store(data, maps, [t.mean for t in tasks])
