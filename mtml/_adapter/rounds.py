"""Fits a correction to many rows by steps on a few thousand, until held-out rows gain no more.

The steps come in rounds, and the mean of a round's points is judged on the held-out groups. A
step's length is a share of the outputs' own, so no loss needs a learning rate.
"""

from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np

from .._fit.run import Run
from .._fit.solving import Stage, report
from .._linalg import blocks
from .._solvers.minimize import Status
from .._types import Array
from .held_out import score
from .objective import GroupedLoss, Piece
from .solving import Problem, factors_of

HELD_OUT_ROWS = 8192
HELD_OUT_SHARE = 1 / 8  # at most
STEP_ROWS = 4096
THREAD_ROWS = 512  # of a step, that one thread takes at a time
# Steps in a round. Later ones are longer, to show smaller gains, but make one pass at most.
SHORTEST_ROUND = 8
LONGEST_ROUND = 32
# The share of their length by which a step moves the outputs, until a round gains nothing.
FIRST_MOVE = 0.08
MOMENTUM = 0.5
CALM_ROUNDS = 2


def fit_in_rounds(
    problem: Problem, B: Array, run: Run, rank: int | None = None
) -> tuple[Array, Status]:
    """The correction that did best on held-out groups, which may be the start B; and the status.

    Given a ``rank``, each round ends by cutting it to that, and the next goes on from there.
    """
    # The groups are already random, and a fixed order makes a task that is added like any other.
    rng = np.random.default_rng(0)
    pieces = [problem.pieces[i] for i in rng.permutation(len(problem.pieces))]
    ends = np.cumsum([piece.n_rows for piece in pieces])
    n_held = 1 + np.searchsorted(ends, min(HELD_OUT_ROWS, HELD_OUT_SHARE * ends[-1]))
    steps = _Steps(problem, B, _samples(pieces[n_held:], rng), int(ends[-1]))
    longest = np.clip(ends[-1] // STEP_ROWS, SHORTEST_ROUND, LONGEST_ROUND)
    best = B
    stage = Stage(0, B.ravel())
    record = None
    n_calm = 0
    for n_rounds in count():
        found = score(pieces[:n_held], problem.start + B, problem.n_threads)
        value = found.loss * ends[-1] / ends[n_held - 1] + problem.ridge * np.vdot(B, B)
        if report(run, stage, None, B.ravel(), float(value), held_out_error=found.error):
            return B, "stopped"
        n_calm = 0 if record is None or found.beats(record, run.tol) else n_calm + 1
        if record is None or found.beats(record):
            best, record = B, found
        if n_calm == CALM_ROUNDS or n_rounds == run.max_iter:
            break
        if n_calm:
            steps.move /= 2
        B = steps.mean_of(int(np.clip(steps.n_taken, SHORTEST_ROUND, longest)))
        if rank is not None:
            P, Q = factors_of(B, problem.hessian, rank)
            B = P.T @ Q
            steps.B = B.copy()
    return best, "converged" if n_calm == CALM_ROUNDS else "max_iter"


class _Steps:
    """Preconditioned stochastic gradient descent with momentum, by steps of a set length."""

    def __init__(
        self, problem: Problem, B: Array, samples: Iterator[list[Piece]], n_rows: int
    ) -> None:
        self.problem = problem
        self.samples = samples
        self.n_rows = n_rows
        self.B = B.copy()
        self.slope = np.zeros(problem.start.shape)
        self.move = FIRST_MOVE
        self.n_taken = 0

    def mean_of(self, n_steps: int) -> Array:
        """Take that many more, and give the mean of their points."""
        problem = self.problem
        W = problem.start + self.B
        length = self.move * np.sqrt(np.vdot(W @ problem.hessian, W))
        total = np.zeros(W.shape)
        for _ in range(n_steps):
            self._step(length)
            total += self.B
        self.n_taken += n_steps
        return total / n_steps

    def _step(self, length: float) -> None:
        problem = self.problem
        sample = next(self.samples)
        loss = GroupedLoss(sample, problem.n_threads, chunk_rows=THREAD_ROWS)
        gradient = loss(problem.start + self.B)[1]
        gradient *= self.n_rows / sum(piece.n_rows for piece in sample)
        gradient += 2 * problem.ridge * self.B
        self.slope = MOMENTUM * self.slope + (1 - MOMENTUM) * gradient
        newton = blocks.product(self.slope.astype(np.float32), problem.inverse, problem.n_threads)
        # Never past Newton's step, which is exact where the penalty outweighs the loss.
        squared = float(np.vdot(newton, self.slope))
        self.B -= length / max(squared, length * length) ** 0.5 * newton


def _samples(pieces: list[Piece], rng: np.random.Generator) -> Iterator[list[Piece]]:
    """Pass after pass over the pieces, an even number at a time, as threads share them."""
    size = 2 * max(1, round(STEP_ROWS / 2 / np.mean([piece.n_rows for piece in pieces])))
    order = chain.from_iterable(rng.permutation(len(pieces)) for _ in count())
    while True:
        yield [pieces[i] for i in islice(order, size)]
