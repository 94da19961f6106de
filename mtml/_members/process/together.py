"""The processes of several targets, with one design, one metric and one basis.

``whole`` has every row. Each target's problem has a `Subset` of its cells.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..._linalg.matrices import evenly_spaced
from ..._threads import in_threads
from ..._types import Array
from ..protocol import Forecast, Problem, Trial
from .covariance import Covariance
from .inputs import Design, plain_y
from .learning import Lesson, learn
from .likelihoods import Likelihood, Normal, Softmax
from .member import Functions, GaussianProcess, likelihoods_for
from .posterior import EXACT_ROWS, Posterior, basis_for

Result = TypeVar("Result")
PLAIN_ROWS = 1000  # up to which each target has a plain process too
UNTAMED = 3.0  # times the largest value of a column
SCREENED_TARGETS = 16
THREADED_VALUES = 3e7  # of the basis, up to which each thread may hold a copy


class Process(NamedTuple):
    """One target's, before it is conditioned on the rows."""

    problem: Problem
    design: Design
    likelihood: Likelihood
    covariance: Covariance


def search_together(
    whole: Problem, problems: list[Problem], trials: list[Trial]
) -> list[list[tuple[GaussianProcess, dict[str, Forecast]]]]:
    """For each target, what `GaussianProcess.search` gives for one."""
    nests = trials[0].pools is False
    design = replace(Design.of(whole, outputs=_plain_outputs(whole, problems)), nests=nests)
    pairs = [(at, one) for at, p in enumerate(problems) for one in _likelihoods(p, nests, False)]
    trials[0].tick("the metric")
    processes = _learned(design, problems, pairs, False)
    if max(len(problem.y) for problem in problems) <= PLAIN_ROWS:
        plain = [(at, _likelihoods(p, nests, True)[0]) for at, p in enumerate(problems)]
        processes += _learned(_untamed(whole, design), problems, plain, True)
        pairs += plain

    def validated(
        at: int, process: Process, functions: Functions | None
    ) -> tuple[GaussianProcess, dict[str, Forecast]]:
        trial = trials[pairs[at][0]]
        trial.tick(f"target {pairs[at][0] + 1} of {len(problems)}")
        return GaussianProcess.validated(*process, trial.splits, functions)

    found = _each(whole, processes, validated)
    return [
        [result for (owner, _), result in zip(pairs, found, strict=True) if owner == at]
        for at in range(len(problems))
    ]


def _untamed(whole: Problem, design: Design) -> Design:
    """Its slopes go on past the training values, since amounts often rise with skewed columns."""
    reach = UNTAMED * np.abs(whole.features.numbers(whole.cells, "linear")).max(axis=0)
    return replace(design, limits=np.maximum(design.limits, reach))


def _likelihoods(problem: Problem, nests: bool, is_plain: bool) -> list[Likelihood]:
    if not problem.are_numbers:
        return [Softmax.of(problem, pools=not nests)]
    return [Normal(problem.units)] if is_plain else likelihoods_for(problem)


def _learned(
    design: Design, problems: list[Problem], pairs: list[tuple[int, Likelihood]], is_plain: bool
) -> list[Process]:
    """``pairs`` each hold the index of a target, and a likelihood for it."""
    lessons = [Lesson.of(problems[at], design, one, len(pairs), is_plain) for at, one in pairs]
    return [
        Process(lesson.problem, design, lesson.likelihood, covariance)
        for lesson, covariance in zip(lessons, learn(design, lessons), strict=True)
    ]


def condition_together(whole: Problem, processes: list[Process]) -> list[GaussianProcess]:
    def conditioned(at: int, process: Process, functions: Functions | None) -> GaussianProcess:
        member, _, system = GaussianProcess.conditioned(*process, functions)
        system.release()
        return member

    return _each(whole, processes, conditioned)


def usual_covariance(covariances: list[Covariance], n_tasks: int) -> Covariance:
    """Their mean, in which all tasks are alike."""
    alike = [
        replace(c, deviation=np.ones(n_tasks + 1), noise=np.full(n_tasks + 1, c.noise[-1]))
        for c in covariances
    ]
    return replace(alike[0].like(np.mean([c.flat() for c in alike], 0)), metric=alike[0].metric)


def _each(
    whole: Problem,
    processes: list[Process],
    work: Callable[[int, Process, Functions | None], Result],
) -> list[Result]:
    """Targets of too many rows for an exact posterior get the basis, which is worked out once."""
    large = list(filter(_takes_basis, processes))
    shared = _functions(whole, large) if large else None
    is_threaded = shared is None or shared[1].size < THREADED_VALUES
    n_threads = min(whole.n_threads, len(processes)) if is_threaded else 1

    def run(at: int) -> Result:
        problem = replace(processes[at].problem, n_threads=whole.n_threads // n_threads)
        functions = None
        if shared is not None and _takes_basis(processes[at]):
            functions = shared[0], shared[1][problem.places]
        return work(at, processes[at]._replace(problem=problem), functions)

    return in_threads(run, range(len(processes)), n_threads)


def _takes_basis(process: Process) -> bool:
    return len(process.problem.y) > EXACT_ROWS and not process.covariance.is_plain


def _functions(whole: Problem, processes: list[Process]) -> Functions:
    """The basis is as fine as the least noisy target needs."""
    design = processes[0].design
    covariance = usual_covariance([p.covariance for p in processes], len(whole.data.ids))
    noise = min(p.covariance.noise[-1] for p in processes)
    basis = basis_for(whole, design, covariance, np.array([noise]))
    assert basis is not None
    system = Posterior.of(whole, design, covariance, basis, np.arange(len(whole.y))).system
    return basis, system.B  # type: ignore[union-attr]


def _plain_outputs(whole: Problem, problems: list[Problem]) -> Array:
    """Of some targets, to screen by, with their means in the gaps: (n_samples, n_outputs)."""
    chosen = [problems[at] for at in evenly_spaced(len(problems), SCREENED_TARGETS)]
    outputs = np.zeros((len(whole.y), len(chosen)), np.float32)
    for output, problem in zip(outputs.T, chosen, strict=True):
        y = plain_y(problem, np.arange(len(problem.y)))[:, -1]
        output[problem.places] = y - y.mean()
    return outputs
