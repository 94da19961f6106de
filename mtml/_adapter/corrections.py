"""Fits the corrections in W_t = I + B_0 + B_t: first the shared one, and then each task's own.

Each minimises the loss plus a multiple of |B|². Taking the tasks one by one holds only one of
their corrections at full rank, and makes a task that is added later like any other.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._fit.run import Run
from .._fit.solving import Stage, solve, warn_if_unfinished
from .._linalg.matrices import evenly_spaced
from .._solvers.evaluation import always_exact
from .._solvers.lbfgs import LBFGS
from .._solvers.minimize import Status
from .._types import Array
from .groups import Group
from .objective import GroupedLoss, Piece, Source
from .rounds import Problem, fit_in_rounds

# Rows that stand for all in a second moment.
SAMPLED_ROWS = 4096
# The loss's curvature, as a multiple of the rows' second moment. From 1 to 3 is quickest.
CURVATURE = 2.0
# Past this many rows, a pass over all of them is too dear for one step.
MOST_EXACT_ROWS = 1 << 15


@dataclass(frozen=True)
class TrainingSet:
    """One task's rows, and the groups that its loss is summed over."""

    source: Source
    groups: list[Group]
    weight: float


def fit_correction(
    training_sets: list[TrainingSet],
    base: Array | None,
    ridge: float,
    run: Run,
    may_sample: bool,
    n_threads: int,
) -> tuple[Array, Array | None, Status]:
    """The correction to ``base``, of shape (n_features, n_features); None is the identity.

    It comes as B and V, and is ``B @ V``, where V spans the rows; or is B, if V is None.
    Last comes how the fit ended.
    """
    sources = [training.source for training in training_sets]
    n_samples = sum(len(source.index) for source in sources)
    n_features = sources[0].X.shape[1]
    axes = None
    mapped = sources
    start = np.eye(n_features) if base is None else base
    if n_samples < 0.75 * n_features:
        # The gradient is a sum of rows, so nothing outside their span ever changes.
        basis, coordinates = linalg.qr(sample_rows(sources).T, mode="economic", check_finite=False)
        axes = basis.T.astype(float)
        start = axes.T if base is None else base @ axes.T
        ends = np.cumsum([len(source.index) for source in sources])
        mapped = [Source(coordinates.T, rows) for rows in np.split(np.arange(n_samples), ends[:-1])]
    pieces = [
        Piece(
            group, group.weight * (training.weight if base is None else 1), source, training.source
        )
        for training, source in zip(training_sets, mapped, strict=True)
        for group in training.groups
    ]
    n_grouped = sum(piece.n_rows for piece in pieces)
    is_sampled = may_sample and min(n_samples, n_grouped) > MOST_EXACT_ROWS
    sample = sample_rows(mapped)
    n_rows = n_grouped if is_sampled else n_samples
    hessian = CURVATURE * n_rows / len(sample) * (sample.T @ sample).astype(float)
    hessian += (2 * ridge + 1e-3 * np.trace(hessian) / len(hessian)) * np.eye(len(hessian))
    inverse = linalg.inv(hessian, check_finite=False).astype(np.float32)
    problem = Problem(pieces, start, ridge, hessian, inverse, n_threads)
    B, status = (fit_in_rounds if is_sampled else _fit_exactly)(problem, run)
    warn_if_unfinished(run, status)
    return B, axes, status


def _fit_exactly(problem: Problem, run: Run) -> tuple[Array, Status]:
    start, ridge, inverse = problem.start, problem.ridge, problem.inverse
    loss = GroupedLoss(problem.pieces, problem.n_threads)

    def objective(x: Array) -> tuple[float, Array]:
        value, gradient = loss(start + x.reshape(start.shape))
        return value + ridge * float(x @ x), gradient.ravel() + 2 * ridge * x

    def precondition(gradient: Array) -> Array:
        return (gradient.reshape(start.shape).astype(np.float32) @ inverse).astype(float).ravel()

    solver = LBFGS(precondition, problem.n_threads)
    x, status = solve(run, Stage(0, np.zeros(start.size)), always_exact(objective), solver)
    return x.reshape(start.shape), status


def sample_rows(sources: list[Source]) -> Array:
    """Evenly spaced rows at unit length, or all if they are few: (n_sampled, n_features)."""
    sizes = [len(source.index) for source in sources]
    return np.vstack([s.take(rows) for s, rows in zip(sources, sampled(sizes), strict=True)])


def sampled(sizes: list[int]) -> list[Array]:
    """Which rows of each task stand for all."""
    ends = np.cumsum(sizes)
    chosen = evenly_spaced(ends[-1], SAMPLED_ROWS)
    parts = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    return [rows - first for rows, first in zip(parts, ends - sizes, strict=True)]


def truncated(B: Array, axes: Array | None, source: Source, rank: int) -> Array:
    """The correction of at most that rank which moves the task's rows most nearly as B does.

    It is ``result[0].T @ result[1]``, where the result is (2, rank, n_features).
    """
    sample = sample_rows([source])
    B = B.astype(np.float32)
    moves = (sample if axes is None else sample @ axes.T.astype(np.float32)) @ B.T
    outputs = principal_axes(moves, min(rank, *moves.shape))
    inputs = outputs @ B
    return np.array([outputs, inputs if axes is None else inputs @ axes], dtype=np.float32)


def principal_axes(Z: Array, rank: int) -> Array:
    """Z's leading axes about the origin, from (n_samples, n_features) to (rank, n_features)."""
    if rank <= len(Z) < Z.shape[1]:
        return linalg.svd(Z, full_matrices=False, check_finite=False)[2][:rank]
    return linalg.eigh((Z.T @ Z).astype(float), check_finite=False)[1].T[::-1][:rank]
