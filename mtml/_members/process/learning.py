"""Learns the covariance: the most probable one, under the evidence summed over blocks of rows.

That is linear in the rows, and predicts as well as the evidence of all rows at once.
"""

from functools import partial

import numpy as np
from scipy import optimize

from ..._linalg.matrices import evenly_spaced
from ..._threads import in_threads
from ..._types import Array
from ..protocol import Problem
from .covariance import Covariance
from .evidence import Evidence
from .exact import Exact
from .inputs import Design
from .likelihoods import Likelihood
from .mode import Observed, find_mode
from .priors import TERM, Prior, penalty

BLOCK_ROWS = 300
# The most blocks, up to each number of rows. More rows repay a covariance that is known better.
MOST_BLOCKS = {10_000: 12, 50_000: 16, np.inf: 40}
FIRST_BLOCKS = 4
MANY_COLUMNS = 64  # past which a block is dear, and the kernel heads mostly do better
# A search ends once this many steps have gained less than this much log likelihood a row,
# for up to 2,000 rows.
PATIENCE = 3
LEAST_GAIN = 2e-3
# Shared terms can be told from task-specific ones only in a block with several tasks.
TASKS_IN_BLOCK = 4
LOG_RANGE = (-16.0, 16.0)  # of a variance over its prior median


def blocks_of(problem: Problem, design: Design) -> list[Array]:
    """Ascending rows for each block. Those of one subject lie together, to show its variance."""
    task = problem.data.task
    sizes = np.bincount(task)
    most = next(count for n_rows, count in MOST_BLOCKS.items() if len(task) <= n_rows)
    if len(problem.features.numeric) > MANY_COLUMNS:
        most //= 3
    n_cohorts = max(1, min(len(sizes) // TASKS_IN_BLOCK, len(task) // BLOCK_ROWS, most))
    cohorts = ((np.cumsum(sizes) - sizes / 2) * n_cohorts / len(task)).astype(np.int64)[task]
    if sizes.max() > len(task) / n_cohorts / 2:
        cohorts = task * n_cohorts // len(sizes)
    # A task's rows are in an order as good as random.
    order = (np.arange(len(task)) - (np.cumsum(sizes) - sizes)[task] + 0.5) / sizes[task]
    subjects = problem.data.group
    if subjects is None and len(many := design.coded[design.n_flagged == 0]):
        codes = np.nan_to_num(problem.cells[:, many], nan=-1).astype(np.int64) + 1
        subjects = codes[:, codes.max(axis=0).argmax()]
    if subjects is not None:
        # Large subjects are cut, so that a block holds many.
        pieces = (order * np.ceil(np.bincount(subjects)[subjects] / 12)).astype(np.int64)
        order = (subjects * 0.6180339887498949 + pieces * 0.4142135623730951) % 1
    ranked = np.lexsort((order, cohorts))
    blocks = [
        np.sort(block)
        for rows in np.split(ranked, 1 + np.flatnonzero(np.diff(cohorts[ranked])))
        for block in np.array_split(rows, max(1, round(len(rows) / BLOCK_ROWS - 0.05)))
    ]
    return [blocks[at] for at in evenly_spaced(len(blocks), most)]


def learn(
    problem: Problem, design: Design, likelihood: Likelihood, prior: Prior, blocks: list[Array]
) -> Covariance:
    inputs = [design.training(problem, rows) for rows in blocks]
    allows_single = len(blocks) > 1
    search = _Search(prior, problem.n_threads)
    x = np.zeros(len(search.scales))
    f = [likelihood.start(problem, rows) for rows in blocks]

    def at_mode(at: int, covariance: Covariance) -> Evidence:
        dispersion = covariance.noise[inputs[at].task]
        system = Exact(covariance, inputs[at])
        mode = find_mode(system, Observed(problem, likelihood, blocks[at], covariance), f[at], 2)
        f[at] = mode.f
        left_out = system.left_out(mode.weights, mode.f)
        working = likelihood.for_evidence(problem, blocks[at], mode.f, left_out, dispersion)
        return Evidence(inputs[at], working, allows_single)

    covariance = search.covariance(x)
    evidence = [
        Evidence(
            part,
            likelihood.working(problem, rows, start, covariance.noise[part.task]),
            allows_single,
        )
        for part, rows, start in zip(inputs, blocks, f, strict=True)
    ]
    x = search.best_start(evidence)
    is_whole = False
    for turn, n_evaluations in enumerate(likelihood.rounds):
        if turn:
            earlier = evidence
            evidence = in_threads(
                partial(at_mode, covariance=covariance), range(len(blocks)), problem.n_threads
            )
            if is_whole and all(map(_are_alike, earlier, evidence)):
                break
        # A few blocks show the way as well as all.
        is_whole = turn > 0 or len(blocks) <= FIRST_BLOCKS
        used = evenly_spaced(len(blocks), len(blocks) if is_whole else FIRST_BLOCKS)
        x = search.improved([evidence[at] for at in used], x, n_evaluations)
        covariance = search.covariance(x)
    return covariance


def _are_alike(a: Evidence, b: Evidence) -> bool:
    change = np.mean(np.abs(a.working.noise(np.ones(1)) / b.working.noise(np.ones(1)) - 1))
    return bool(change < 0.003) and np.array_equal(a.working.z, b.working.z)


class _Search:
    """Over the prior's factors, each in units of about its posterior deviation."""

    def __init__(self, prior: Prior, n_threads: int) -> None:
        self.prior = prior
        self.medians = prior.medians.flat()
        self.loadings, self.scales = prior.loadings()
        self.n_threads = n_threads

    def _logs(self, x: Array) -> Array:
        return self.loadings @ (self.scales * x)

    def covariance(self, x: Array) -> Covariance:
        return self.prior.medians.like(self.medians * np.exp(np.clip(self._logs(x), *LOG_RANGE)))

    def objective(self, x: Array, evidence: list[Evidence]) -> tuple[float, Array]:
        covariance = self.covariance(x)
        parts = in_threads(lambda block: block(covariance), evidence, self.n_threads)
        gradient = np.sum([part[1] for part in parts], axis=0)
        gradient *= np.clip(logs := self._logs(x), *LOG_RANGE) == logs
        value, slope = penalty(self.scales * x)
        value += sum(part[0] for part in parts)
        return value, self.scales * (slope + self.loadings.T @ gradient)

    def best_start(self, evidence: list[Evidence]) -> Array:
        """Where columns move together, as in spectra, y may follow their faintest differences.

        No slope leads there from the medians, so that far minimum is looked at directly.
        """
        starts = [np.zeros(len(self.scales))]
        if not self.prior.has_slopes or len(self.prior.medians.task_slopes) < 10:
            return starts[0]
        for logs in (6, -2), (11, -3):
            starts.append(starts[0].copy())
            starts[-1][:2] = np.array(logs) / (TERM * self.scales[:2])
        return min(starts, key=lambda x: self.objective(x, evidence[:1])[0])

    def improved(self, evidence: list[Evidence], x: Array, n_evaluations: int) -> Array:
        least_gain = LEAST_GAIN * min(sum(len(block.inputs.task) for block in evidence), 2000)
        values: list[float] = []

        def stop_if_level(intermediate_result: optimize.OptimizeResult) -> None:
            values.append(intermediate_result.fun)
            if len(values) > PATIENCE and values[-1 - PATIENCE] - values[-1] < least_gain:
                raise StopIteration

        options = {"maxfun": n_evaluations, "maxls": 8, "ftol": 0, "gtol": 0.05}
        return optimize.minimize(
            self.objective,
            x,
            (evidence,),
            "L-BFGS-B",
            True,
            callback=stop_if_level,
            options=options,
        ).x
