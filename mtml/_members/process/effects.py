"""Each task's effect: f for that task, averaged over one sample of rows, less the mean task's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._base.estimator import UNSEEN
from ..._linalg.matrices import evenly_spaced
from ..._types import Array
from ..protocol import Effects, Problem
from .covariance import Covariance, matern
from .exact import Exact
from .inputs import NO_LEVEL, Design, Inputs
from .likelihoods import Likelihood, LogLink, Normal, Softmax
from .lowrank import LowRank

AVERAGED_ROWS = 400


class Averages(NamedTuple):
    """Their posterior, whose covariance is diag(own) + added addedᵀ - removed removedᵀ."""

    mean: Array  # (n_tasks, n_outputs)
    own: Array  # (n_tasks,)
    added: Array  # (n_tasks, any)
    removed: Array  # (n_tasks, any)


def task_effects(
    problem: Problem,
    design: Design,
    likelihood: Likelihood,
    system: Exact | LowRank,
    weights: Array,
) -> Effects:
    """``system`` is factored, and ``weights`` are those of its mode."""
    sample = design.training(problem, evenly_spaced(len(problem.y), AVERAGED_ROWS))
    sample = replace(
        sample, levels=np.full_like(sample.levels, NO_LEVEL), task=np.full_like(sample.task, UNSEEN)
    )
    if isinstance(system, Exact):
        found = _exact(system, weights, sample)
    else:
        found = _low_rank(system, weights, sample)
    levels, scales, is_usual = _in_unit(likelihood, found.mean)
    shares = is_usual / max(is_usual.sum(), 1)

    def squares(factor: Array) -> Array:
        scaled = scales[:, None] * factor
        return np.sum((scaled - shares @ scaled) ** 2, axis=1)

    own = scales**2 * found.own
    variance = own * (1 - 2 * shares) + shares**2 @ own
    variance += squares(found.added) - squares(found.removed)
    std = np.sqrt(np.maximum(variance, 0))
    if isinstance(likelihood, Normal):
        std *= likelihood.units.scales[-1]
    return Effects(levels - shares[is_usual] @ levels[is_usual], std, likelihood.unit)


def _in_unit(likelihood: Likelihood, f: Array) -> tuple[Array, Array, Array]:
    """The tasks' levels, like f; each one's factor on f; and which make up the mean task."""
    ones = np.ones(len(f))
    if isinstance(likelihood, Normal):
        centres, scales = likelihood.units.centres, likelihood.units.scales
        factors = scales[:-1] / scales[-1]
        # One task in another unit would else set every other's effect.
        is_usual = np.isclose(factors, 1)
        levels = centres[:-1, None] + scales[:-1, None] * f
        return levels, factors, is_usual | ~is_usual.any()
    if isinstance(likelihood, LogLink):
        return np.log(likelihood.means[:-1, None]) + f, ones, ones > 0
    assert isinstance(likelihood, Softmax)
    frequencies = likelihood.frequencies[: len(f)]
    # An unpooled task that lacks a class has no finite odds.
    logs = np.log(np.where(frequencies > 0, frequencies, np.nan)) + f
    # Each class against the mean of the others, which for two is the usual log odds.
    gain = f.shape[1] / max(f.shape[1] - 1, 1)
    levels = gain * (logs - logs.mean(axis=1, keepdims=True))
    return levels, np.sqrt(gain) * ones, ~np.isnan(levels[:, 0])


def _task_part(c: Covariance, sample: Inputs, rows: Inputs) -> Array:
    """The covariance of a task's average with its rows, before its deviation: (n_rows,)."""
    return c.task_part(sample, rows, matern(c.embed(sample), c.embed(rows))[0]).mean(axis=0)


def _exact(system: Exact, weights: Array, sample: Inputs) -> Averages:
    c, rows = system.covariance, system.inputs
    prior = _task_part(c, sample, sample).mean()
    shared = max(c(sample, sample).mean() - c.deviation[UNSEEN] * prior, 0)
    with_shared = c(sample, rows).mean(axis=0)
    with_own = _by_task(rows.task, c.deviation[rows.task] * _task_part(c, sample, rows))
    return Averages(
        with_own @ weights + with_shared @ weights,
        c.deviation[:-1] * prior,
        np.full((with_own.shape[0], 1), np.sqrt(shared)),
        with_own @ system.root.T + system.root @ with_shared,
    )


def _low_rank(system: LowRank, weights: Array, sample: Inputs) -> Averages:
    c = system.covariance
    functions = system.basis(c, sample).mean(axis=0, dtype=float)
    shared = functions * system.shared
    specific = functions[: system.basis.n_specific] * system.specific[:-1]
    shared_weights, task_weights, _ = system._parts(weights)
    mean = shared @ shared_weights + np.einsum("tq,tqo->to", specific, task_weights[:-1])
    whitened = np.einsum("tpq,tq->tp", system.task_roots[:-1], specific)
    added = (shared - np.einsum("tq,tqf->tf", whitened, system.cross[:-1])) @ system.root.T
    spanned = np.sum(specific**2, axis=1)
    own = np.sum(whitened**2, axis=1)
    # The factors take the random effects as known, so their error is added, as far as it counts.
    learned = 1 - own / np.maximum(spanned, 1e-300)
    blur = learned * _nested_variance(system)
    own += learned * spanned * blur / np.maximum(spanned + blur, 1e-300)
    # What the basis cannot express keeps its prior variance.
    own += np.maximum(c.deviation[:-1] * _task_part(c, sample, sample).mean() - spanned, 0)
    return Averages(mean, own, added, added[:, :0])


def _nested_variance(system: LowRank) -> Array:
    """Of the mean, over a task's rows, of the effects that no other task bears on: (n_tasks,)."""
    sums = _by_task(system.tasks, np.ones(len(system.tasks))) @ system.members
    return (
        sums.power(3) @ (1 / np.maximum(sums.sum(axis=0), 1e-300)) / np.bincount(system.tasks) ** 2
    )


def _by_task(tasks: Array, values: Array) -> sparse.csr_array:
    """Each row's value, in the line of its task: (n_tasks, n_samples)."""
    return sparse.csr_array((values, (tasks, np.arange(len(tasks)))))
