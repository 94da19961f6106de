"""Fits the corrections in W_t = I + B_0 + B_t, where B_t is a product of two thin factors.

Together they minimise the tasks' losses, plus alpha |B_0|², plus alpha × coupling × each |B_t|².
They take turns, each starting from where it was. So the solver only ever holds one of them, and a
task that is added later is fitted as any other was last.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import linalg
from tqdm import tqdm

from .._fit.monitor import Monitor
from .._fit.run import Run
from .._fit.solving import warn_if_unfinished
from .._solvers.minimize import Status
from .._types import Array
from .objective import GroupedLoss, Piece
from .rounds import fit_in_rounds
from .solving import Problem, factors_of, fit_factors, fit_whole
from .training import Sets, TrainingSet, in_their_span, sample_rows

# The loss's curvature, as a multiple of the rows' second moment. From 1 to 3 is quickest.
CURVATURE = 2.0
# Past this many rows, a pass over all of them is too dear for one step.
MOST_EXACT_ROWS = 1 << 15
# The turns end once one of B_0 lowers the objective by less than this many times `tol`.
TURN_TOLS = 20
MOST_TURNS = 10
NO_CHANGE = np.inf  # as a value of alpha


@dataclass(frozen=True)
class Corrections:
    shared: Array  # (n_features, n_features) I + B_0
    # For a task's index, (2, rank, n_features): B_t is the first, transposed, times the second.
    own: dict[int, Array] = field(default_factory=dict)

    def pieces(self, sets: Sets) -> list[Piece]:
        """The tasks' groups, each with its own correction."""
        return [
            Piece(group, group.weight * task.weight, task.source, task.source, self.own.get(t))
            for t, task in sets.items()
            for group in task.groups
        ]

    def outside(self, axes: Array | None) -> Self:
        """From the coordinates of ``axes``, of shape (n_axes, n_features), to the features."""
        if axes is None:
            return self
        B = axes.T @ (self.shared - np.eye(len(axes))) @ axes
        return type(self)(np.eye(len(B)) + B, {t: own @ axes for t, own in self.own.items()})


@dataclass(frozen=True)
class Fitter:
    run: Run
    coupling: float
    rank: int  # of each B_t; 0 if there are none
    holds_shared: bool  # as it is, for a task that is added
    may_sample: bool
    n_threads: int

    def fit(
        self, sets: Sets, alpha: float, start: Corrections, most_turns: int = MOST_TURNS
    ) -> tuple[Corrections, Status]:
        """How the fit ended, and what the run's monitor sees, are of the first turn of B_0."""
        if alpha == NO_CHANGE:
            loss = GroupedLoss(start.pieces(sets), self.n_threads)
            self.run.monitor.record(loss(start.shared)[0])
            return start, "converged"
        shared, own = start.shared, dict(start.own)
        status: Status = "converged"
        is_settled = self.holds_shared
        for turn in range(most_turns):
            if not self.holds_shared:
                run = (self.unseen() if turn else self).run
                shared, ended = self._shared(sets, alpha, Corrections(shared, own), run)
                status = status if turn else ended
                first, last = run.monitor.history()["objective"][[0, -1]]
                is_settled = turn > 0 and first - last <= TURN_TOLS * run.tol * abs(last)
            if status == "stopped" or self.rank == 0:
                break
            for t in tqdm(sets, "tasks", disable=not self.run.verbose, leave=False):
                own[t] = self._own(sets[t], alpha * self.coupling, shared, own.get(t))
            if is_settled:
                break
        return Corrections(shared, own), status

    def unseen(self) -> Self:
        """One whose steps are not shown to the user's callback, nor kept in the history."""
        return replace(self, run=replace(self.run, monitor=Monitor()))

    def _shared(
        self, sets: Sets, ridge: float, found: Corrections, run: Run
    ) -> tuple[Array, Status]:
        identity = np.eye(len(found.shared))
        problem = self._problem(found.pieces(sets), identity, ridge)
        fit = fit_in_rounds if problem.is_sampled else fit_whole
        B, status = fit(problem, found.shared - identity, run)
        warn_if_unfinished(run, status)
        return identity + B, status

    def _own(self, task: TrainingSet, ridge: float, shared: Array, own: Array | None) -> Array:
        [mapped], axes = in_their_span([task.source])
        pieces = [Piece(group, group.weight, mapped, task.source) for group in task.groups]
        problem = self._problem(pieces, shared if axes is None else shared @ axes.T, ridge)
        factors = None if own is None else (own[0], own[1] if axes is None else own[1] @ axes.T)
        rank = min(self.rank, len(problem.hessian))
        run = self.unseen().run
        if problem.is_sampled:
            B = np.zeros(problem.start.shape) if factors is None else factors[0].T @ factors[1]
            B, status = fit_in_rounds(problem, B, run, rank)
            outputs, inputs = factors_of(B, problem.hessian, rank)
        else:
            (outputs, inputs), status = fit_factors(problem, factors, rank, run)
        warn_if_unfinished(run, status)
        return np.array([outputs, inputs if axes is None else inputs @ axes], dtype=np.float32)

    def _problem(self, pieces: list[Piece], start: Array, ridge: float) -> Problem:
        sources = list({id(piece.mapped): piece.mapped for piece in pieces}.values())
        n_samples = sum(len(source.index) for source in sources)
        n_grouped = sum(piece.n_rows for piece in pieces)
        is_sampled = self.may_sample and min(n_samples, n_grouped) > MOST_EXACT_ROWS
        sample = sample_rows(sources)
        n_rows = n_grouped if is_sampled else n_samples
        hessian = CURVATURE * n_rows / len(sample) * (sample.T @ sample).astype(float)
        hessian += (2 * ridge + 1e-3 * np.trace(hessian) / len(hessian)) * np.eye(len(hessian))
        inverse = linalg.inv(hessian, check_finite=False).astype(np.float32)
        return Problem(pieces, start, ridge, hessian, inverse, is_sampled, self.n_threads)
