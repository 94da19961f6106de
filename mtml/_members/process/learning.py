"""Learns the covariance: the most probable one, under the evidence summed over blocks of rows.

That is linear in the rows, and predicts as well as the evidence of all rows at once.
"""

from functools import partial
from itertools import zip_longest
from typing import NamedTuple, Self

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
from .priors import TERM, Prior, joint_loadings, penalty

BLOCK_ROWS = 300
SMALL_BLOCK_ROWS = 200  # where many targets each need one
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


class Lesson(NamedTuple):
    """One y under one likelihood, and the blocks of its rows that teach its covariance."""

    problem: Problem
    likelihood: Likelihood
    prior: Prior
    blocks: list[Array]

    @classmethod
    def of(
        cls,
        problem: Problem,
        design: Design,
        likelihood: Likelihood,
        n_lessons: int = 1,
        is_plain: bool = False,
    ) -> Self:
        """``n_lessons`` are learned together, and share out the blocks."""
        blocks = blocks_of(problem, design, n_lessons)
        tasks = problem.data.task[np.concatenate(blocks)]
        sizes = np.bincount(tasks, minlength=len(problem.data.ids))
        shape = problem, design, likelihood.amplitude, sizes, len(blocks)
        prior = Prior.plain(*shape) if is_plain else Prior.of(*shape, n_lessons)
        return cls(problem, likelihood, prior, blocks)


def blocks_of(problem: Problem, design: Design, n_lessons: int) -> list[Array]:
    """Ascending rows for each block. Those of one subject lie together, to show its variance."""
    task = problem.data.task
    sizes = np.bincount(task)
    most = next(count for n_rows, count in MOST_BLOCKS.items() if len(task) <= n_rows)
    if len(problem.features.numeric) > MANY_COLUMNS:
        most //= 3
    most = max(1, most // n_lessons)
    size = BLOCK_ROWS if n_lessons <= FIRST_BLOCKS else SMALL_BLOCK_ROWS
    n_cohorts = max(1, min(len(sizes) // TASKS_IN_BLOCK, len(task) // size, most))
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
        for block in np.array_split(rows, max(1, round(len(rows) / size - 0.05)))
    ]
    return [blocks[at] for at in evenly_spaced(len(blocks), most)]


def learn(design: Design, lessons: list[Lesson]) -> list[Covariance]:
    """The covariance of each. They have one metric, and are alike in what columns matter."""
    n_threads = lessons[0].problem.n_threads
    owners = [at for at, lesson in enumerate(lessons) for _ in lesson.blocks]
    blocks = [(lesson, rows) for lesson in lessons for rows in lesson.blocks]
    inputs = [design.training(lesson.problem, rows) for lesson, rows in blocks]
    f = [lesson.likelihood.start(lesson.problem, rows) for lesson, rows in blocks]
    allows_single = len(blocks) > 1

    def evidence_of(at: int, covariances: list[Covariance], is_first: bool) -> Evidence:
        (problem, likelihood, _, _), rows = blocks[at]
        covariance = covariances[owners[at]]
        dispersion = covariance.noise[inputs[at].task]
        if is_first:
            working = likelihood.working(problem, rows, f[at], dispersion)
            return Evidence(inputs[at], working, allows_single)
        system = Exact(covariance, inputs[at])
        mode = find_mode(system, Observed(problem, likelihood, rows, covariance), f[at], 2)
        f[at] = mode.f
        left_out, _ = system.left_out(mode.weights, mode.f)
        working = likelihood.for_evidence(problem, rows, mode.f, left_out, dispersion)
        return Evidence(inputs[at], working, allows_single)

    search = _Search([lesson.prior for lesson in lessons], n_threads)
    x = np.zeros(len(search.scales))
    rounds = zip_longest(*(lesson.likelihood.rounds for lesson in lessons), fillvalue=0)
    evidence: list[Evidence] = []
    is_whole = False
    for turn, n_evaluations in enumerate(map(max, rounds)):
        earlier = evidence
        work = partial(evidence_of, covariances=search.covariances(x), is_first=turn == 0)
        evidence = in_threads(work, range(len(blocks)), n_threads if turn else 1)
        if is_whole and all(map(_are_alike, earlier, evidence)):
            break
        # A few blocks show the way as well as all.
        n_first = max(FIRST_BLOCKS, len(lessons))
        is_whole = turn > 0 or len(blocks) <= n_first
        at = evenly_spaced(len(blocks), len(blocks) if is_whole else n_first)
        used = [(owners[i], evidence[i]) for i in at]
        x = search.improved(used, x if turn else search.best_start(used), n_evaluations)
    return search.covariances(x)


def _are_alike(a: Evidence, b: Evidence) -> bool:
    change = np.mean(np.abs(a.working.noise(np.ones(1)) / b.working.noise(np.ones(1)) - 1))
    return bool(change < 0.003) and np.array_equal(a.working.z, b.working.z)


class _Search:
    """Over the priors' factors, each in units of about its posterior deviation.

    Evidence comes with the index of the prior whose covariance it is about.
    """

    def __init__(self, priors: list[Prior], n_threads: int) -> None:
        self.priors = priors
        medians = [prior.medians.flat() for prior in priors]
        self.medians = np.concatenate(medians)
        self.cuts = np.cumsum([len(flat) for flat in medians[:-1]], dtype=int)
        self.loadings, self.scales = joint_loadings(priors)
        self.n_threads = n_threads

    def _logs(self, x: Array) -> Array:
        return self.loadings @ (self.scales * x)

    def covariances(self, x: Array) -> list[Covariance]:
        flats = np.split(self.medians * np.exp(np.clip(self._logs(x), *LOG_RANGE)), self.cuts)
        return [prior.medians.like(flat) for prior, flat in zip(self.priors, flats, strict=True)]

    def objective(self, x: Array, evidence: list[tuple[int, Evidence]]) -> tuple[float, Array]:
        covariances = self.covariances(x)
        parts = in_threads(lambda pair: pair[1](covariances[pair[0]]), evidence, self.n_threads)
        gradient = np.zeros(len(self.medians))
        slopes = np.split(gradient, self.cuts)
        for (owner, _), (_, slope) in zip(evidence, parts, strict=True):
            slopes[owner] += slope
        gradient *= np.clip(logs := self._logs(x), *LOG_RANGE) == logs
        value, slope = penalty(self.scales * x)
        value += sum(part[0] for part in parts)
        return value, self.scales * (slope + self.loadings.T @ gradient)

    def best_start(self, evidence: list[tuple[int, Evidence]]) -> Array:
        """Where columns move together, as in spectra, y may follow their faintest differences.

        No slope leads there from the medians, so that far minimum is looked at directly.
        """
        starts = [np.zeros(len(self.scales))]
        if not self.priors[0].has_slopes or len(self.priors[0].medians.task_slopes) < 10:
            return starts[0]
        for logs in (6, -2), (11, -3):
            starts.append(starts[0].copy())
            starts[-1][:2] = np.array(logs) / (TERM * self.scales[:2])
        return min(starts, key=lambda x: self.objective(x, evidence[: len(self.priors)])[0])

    def improved(self, evidence: list[tuple[int, Evidence]], x: Array, n_evaluations: int) -> Array:
        least_gain = LEAST_GAIN * min(sum(len(block.inputs.task) for _, block in evidence), 2000)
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
