"""The process conditioned on some training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ..._kernels.batches import batches
from ..._linalg.matrices import evenly_spaced
from ..._threads import in_threads
from ..._types import Array
from ..protocol import Forecast, Problem
from .covariance import Covariance
from .exact import Exact
from .inputs import NO_LEVEL, Design, Inputs
from .likelihoods import Likelihood
from .lowrank import Basis, LowRank

EXACT_ROWS = 3000
LANDMARKS = {30_000: 1000, 300_000: 800, np.inf: 500}  # up to each number of rows
QUERY_ROWS = 512  # at once


def basis_for(
    problem: Problem, design: Design, covariance: Covariance, noise: Array
) -> Basis | None:
    """None if the rows are few enough for the exact posterior. ``noise`` is (n_samples,)."""
    n_samples = len(problem.y)
    if n_samples <= EXACT_ROWS:
        return None
    n_landmarks = next(count for most, count in LANDMARKS.items() if n_samples <= most)
    rows = evenly_spaced(n_samples, 2 * n_landmarks)
    # Every stretch of the landmarks should come from all tasks.
    rows = np.random.default_rng(0).permutation(rows)
    return Basis.of(covariance, design.training(problem, rows), 1 / np.mean(1 / noise), n_samples)


@dataclass(frozen=True)
class Posterior:
    system: Exact | LowRank
    levels: list[Array]  # those that the rows have, in each effect
    last_time: float

    @classmethod
    def of(
        cls,
        problem: Problem,
        design: Design,
        covariance: Covariance,
        basis: Basis | None,
        rows: Array,
        whole: Exact | None = None,
        B: Array | None = None,
    ) -> Self:
        """Work to use again: the system of all rows, or the basis at ``rows``."""
        levels = design.training_levels(problem, rows)
        known = [np.unique(codes) for codes in levels.T]
        last_time = design.times(problem, problem.cells)[rows].max()
        if whole is not None:
            return cls(whole.take(rows, problem.n_threads), known, last_time)
        if basis is None:
            inputs = design.training(problem, rows)
            inputs = inputs.single() if design.is_single else inputs
            return cls(Exact(covariance, inputs, problem.n_threads), known, last_time)
        tasks = problem.data.task[rows]
        source = partial(_inputs, problem, design, rows)
        return cls(
            LowRank(covariance, basis, source, tasks, levels, problem.n_threads, B),
            known,
            last_time,
        )

    def forecast(
        self,
        weights: Array,
        likelihood: Likelihood,
        queries: Callable[[Array], Inputs],
        tasks: Array,
        with_std: bool,
        n_threads: int,
    ) -> Forecast:
        """``queries`` gives the inputs of the rows at some positions in ``tasks``: (n_queries,)."""
        order = np.argsort(tasks, kind="stable")
        covariance = self.system.covariance

        def of_chunk(bounds: tuple[int, int]) -> Forecast:
            inputs = queries(order[slice(*bounds)])
            f, variance = self.system.predict(weights, inputs, with_std)
            if variance is not None:
                variance += covariance.break_variance(inputs, self.last_time)
            is_new = [
                ~np.isin(v, known) & (v != NO_LEVEL)
                for v, known in zip(inputs.levels.T, self.levels, strict=True)
            ]
            unlearned = covariance.unlearned(inputs, np.transpose(is_new))
            return likelihood.forecast(
                inputs.task, f, unlearned, variance, covariance.noise[inputs.task]
            )

        parts = in_threads(of_chunk, list(batches(len(order), QUERY_ROWS)), n_threads)
        return Forecast.joined(parts, np.argsort(order))


def _inputs(problem: Problem, design: Design, rows: Array, part: slice) -> Inputs:
    return design.training(problem, rows[part])
