"""Checks an HMTML fit's rank, start and memory, and then sets it up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import linalg

from .._types import Array
from .._validation.matrices import read_matrix
from .._validation.memory import check_memory
from .data import ViewData
from .objective import HMTMLObjective
from .problem import Problem
from .settings import Settings
from .view import View

# "auto" is the most classes in a task, within these.
LEAST_RANK = 32
MOST_RANK = 128


def choose_rank(data: ViewData, settings: Settings) -> int:
    if isinstance(settings.n_components, int):
        return settings.n_components
    settings = settings.for_classes(data.most_classes)
    widest = max(columns.count for columns in data.columns)
    widest = min(widest, settings.max_features or widest)
    auto = min(max(LEAST_RANK, data.most_classes), MOST_RANK)
    return widest if settings.n_components is None else min(widest, auto)


def prepare(
    data: ViewData,
    fitted: list[View],
    rank: int,
    settings: Settings,
    random_state: np.random.RandomState,
    n_threads: int,
) -> Problem:
    """The problem of ``data``'s tasks, beside those that are ``fitted`` already."""
    settings = settings.for_classes(data.most_classes)
    n_values = 0
    for t, task in data.tasks.items():
        n_features = data.columns[t].count
        n_labelled = 0 if task.X is None else task.X.shape[0]
        n_samples = n_labelled + sum(group[t].shape[0] for group in data.unlabeled if t in group)
        kept = min(n_features, settings.max_features or n_features)
        n_values += 30 * rank * (kept + rank)
        if settings.hinge.per_pair_width:
            n_values += 3 * n_labelled * kept
        if settings.needs_square_matrices:
            n_values += kept * (4 * n_features + n_samples * settings.changes_features)
    check_memory(n_values, f"A fit of rank {rank}", "Lower max_features or n_components.")
    return Problem(
        data.tasks, dict(enumerate(fitted)), data.unlabeled, rank, settings, random_state,
        n_threads, data.remote,
    )  # fmt: skip


def starting_factors(
    problem: Problem, ids: list[Any], init: str | Mapping[Any, Any]
) -> list[Array]:
    """Each task's factor, of shape (n_features, rank)."""
    factors = list(problem.priors)
    for t in problem.tasks:
        shape = factors[t].shape
        if isinstance(init, Mapping):
            if np.shape(init.get(ids[t], ())) != shape:
                raise ValueError(f"init needs a factor of shape {shape} for task {ids[t]!r}.")
            factors[t] = read_matrix(init[ids[t]], "init")[0].astype(float)
        elif init == "random":
            factors[t] = problem.random_state.uniform(size=shape)
    return factors


def warm_factors(
    problem: Problem, objective: HMTMLObjective, cold: list[Array], last: dict[int, View]
) -> list[Array]:
    """The lowest of a cold start and the ``last`` fit's metrics, carried over to today's features.

    Features are made afresh from the data, so an old factor means nothing in them as it stands.
    """
    if next(iter(last.values())).factor.shape[1] != problem.rank:
        if isinstance(problem.settings.n_components, int):
            raise ValueError(
                f"With warm_start, the last fit must have n_components={problem.rank} too. "
                "Set warm_start=False to change it."
            )
        return cold
    carried = list(cold)
    for t, view in last.items():
        basis = problem.views[t].basis
        on_columns = view.on_columns(view.factor).T
        carried[t] = on_columns if basis is None else linalg.lstsq(basis.T, on_columns)[0]
    starts = [carried, cold]
    if problem.settings.alpha and not problem.settings.nonnegative:
        # A rotation leaves a metric alone, but not its distance from the prior.
        pairs = zip(carried, problem.priors, strict=True)
        starts.append([U @ linalg.orthogonal_procrustes(U, prior)[0] for U, prior in pairs])
    with np.errstate(over="ignore", invalid="ignore"):
        values = [objective(objective.pack(start))[0] for start in starts]
    return starts[np.argmin(np.where(np.isfinite(values), values, np.inf))]
