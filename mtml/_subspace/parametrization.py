"""Fits the shared-subspace model to one loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .._fit.monitor import Progress
from .._fit.shard import Shard
from .._fit.shards import Workload, summed
from .._linalg.principal import WIDEST_EXACT
from .._solvers.descent import GradientDescent
from .._solvers.lbfgs import LBFGS
from .._types import Array
from .maps import SubspaceObjective

SCATTER_ROWS_PER_COLUMN = 16
# Added to the preconditioner's scatter, as a share of its mean eigenvalue, so that directions
# which few close pairs span are not stretched without limit.
SCATTER_FLOOR = 1e-3


@dataclass(frozen=True)
class Settings:
    alpha: float
    coupling: float
    solver: str
    tol: float
    n_refreshes: int
    n_threads: int


def fit_subspace(
    work: Workload,
    anchor: Array,
    L0: Array,
    R: Array,
    settings: Settings,
    progress: Progress,
    free_shared: bool = True,
) -> tuple[Array, Array]:
    """Minimise from the start (L0, R), and return the factors. L0 moves only if it is free."""
    traces = work.weights * np.concatenate(list(work.each(Shard.close_traces)))
    ridge = settings.alpha * traces / (2 * work.n_features)
    tie = settings.coupling * work.weights * work.sizes / len(L0)
    # A lone task's R would only repeat L0.
    free_own = len(R) > 1 or not free_shared
    if not free_own:
        L0, R = R[0] @ L0, np.eye(len(L0))[None]
    objective = SubspaceObjective(work, ridge, tie, anchor, L0, R, free_shared, free_own)
    precondition = None if settings.solver == "gd" else _preconditioner(objective, work, traces)
    first_stage, x = progress.first_stage(objective.pack(L0, R))
    for stage in range(first_stage, 1 + settings.n_refreshes):
        if stage:
            work = work.retargeted(*objective.unpack(x))
            objective = replace(objective, data_term=work)
        method = LBFGS(precondition, settings.n_threads) if precondition else GradientDescent()
        x, converged = progress.minimize(objective, x, method, settings.tol, work.expire, stage)
        if not converged:
            break
    L0, R = objective.unpack(x)
    return _pin(L0, R) if free_shared and free_own and not settings.coupling else (L0, R)


def _preconditioner(
    objective: SubspaceObjective, work: Workload, traces: Array
) -> Callable[[Array], Array]:
    """The inverse Hessian of the pull term and the penalties: L0 as a block, each R_t as a number.

    For L0 that is the inverse scatter of the close pairs, or of its diagonal if the data is wide.
    """
    L0, (rank, n_features) = objective.L0, objective.L0.shape
    is_wide = n_features > WIDEST_EXACT
    sampled = min(1, SCATTER_ROWS_PER_COLUMN * max(n_features, 64) / work.sizes.sum())
    scatter = summed(work, Shard.close_scatter, sampled, is_wide)
    mean_scatter = traces.sum() / n_features
    shift = 2 * objective.ridge.sum() + SCATTER_FLOOR * mean_scatter or 1
    if is_wide:
        inverse, along_rows = 1 / (scatter + shift + mean_scatter), np.vdot(L0 * scatter, L0)
    else:
        inverse = linalg.cho_solve(
            linalg.cho_factor(scatter + shift * np.eye(n_features)), np.eye(n_features)
        )
        along_rows = np.vdot(L0 @ scatter, L0)
    # Each task is taken to see, in the subspace, the same share of its scatter as all tasks do.
    own = along_rows * traces / (traces.sum() or 1) + 2 * objective.ridge * np.vdot(L0, L0)
    own = own / rank + 2 * objective.tie + SCATTER_FLOOR * work.weights

    def precondition(gradient: Array) -> Array:
        dL0, dR = objective.unpack(gradient)
        return objective.pack(dL0 * inverse if is_wide else dL0 @ inverse, dR / own[:, None, None])

    return precondition


def _pin(L0: Array, R: Array) -> tuple[Array, Array]:
    """The same maps R_t L0, with the mean of R_t'R_t equal to I, so that L0 means something."""
    scales, axes = linalg.eigh(np.mean(R.mT @ R, axis=0))
    root = (axes * np.sqrt(np.maximum(scales, 0))) @ axes.T
    return root @ L0, R @ linalg.pinvh(root)
