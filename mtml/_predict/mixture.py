"""The heads that were chosen, and how much each one counts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from .._io import checks
from .._io.state import Field, saved
from .._types import Array
from .features import Features
from .heads import UNSEEN, Head, fit_head, fit_own, usual_distance
from .selection import Candidate, Problem
from .spaces import Space

LEAST_SHARE = 0.04  # a head that would count for less is not worth its time
# Draws the shares towards each other, by as much as this many held-out rows of usual error would.
EVENNESS = 30.0


def mixing_shares(scores: list[Array], Y: Array, weights: Array) -> Array:
    """The shares, (n_heads,), from 0 and summing to 1, whose mixture has the least squared error.

    Y and each of ``scores`` are (n_tested, n_outputs), and ``weights`` is (n_tested,).
    """
    errors = np.array([((own - Y) * np.sqrt(weights)[:, None]).ravel() for own in scores])
    gram = errors @ errors.T
    gram /= gram.diagonal().min() or gram.max(initial=0) or 1
    gram += (EVENNESS / max(len(Y), 1) + 1e-9) * np.eye(len(gram))
    shares = np.ones(len(gram))
    while True:
        kept = np.flatnonzero(shares)
        # Least squares on the simplex is non-negative least squares with one more row, rescaled.
        root = np.linalg.cholesky(gram[np.ix_(kept, kept)]).T
        found = optimize.nnls(np.vstack([root, np.ones(len(kept))]), np.eye(len(kept) + 1)[-1])[0]
        shares[kept] = found / found.sum()
        least = min(np.flatnonzero(shares), key=shares.__getitem__)
        if shares[least] >= LEAST_SHARE:
            return shares
        shares[least] = 0


@saved(
    "mtml.predictor.Member",
    space=Field("space", checks.instance(Space)),
    head=Field("head", checks.instance(Head)),
    share=Field("share", checks.number),
    unseen_share=Field("unseen_share", checks.number),
)
@dataclass(frozen=True)
class Member:
    space: Space
    head: Head
    share: float
    unseen_share: float  # its share for a task that was never fitted

    @classmethod
    def of(cls, problem: Problem, chosen: Candidate, share: float, unseen_share: float) -> "Member":
        space = problem.fitted(chosen.space)
        sample = problem.sample(space)
        unit = usual_distance(sample, space.is_pooled)
        head = fit_head(chosen.tuning, unit, sample, problem.n_threads)
        return cls(space, head, float(share), float(unseen_share))

    def refitted(self, problem: Problem, task: int, new_outputs: Array) -> "Member":
        """After ``task`` has gained rows. ``new_outputs`` says where each old output now stands."""
        head = self.head
        if self.space.is_pooled:
            sample = problem.sample(self.space)
            return replace(
                self, head=fit_head(head.tuning, head.kernel.unit, sample, problem.n_threads)
            )
        own = {t: replace(part, outputs=new_outputs[part.outputs]) for t, part in head.own.items()}
        sample = problem.sample(self.space, problem.rows.of_task(task))
        own |= fit_own(head.kernel, head.tuning.ridge, sample, problem.n_threads)
        return replace(self, head=replace(head, own=own))

    def check_shapes(self, n_features: int, n_tasks: int, n_outputs: int) -> None:
        metric = self.space.metric
        checks.require(metric is None or metric.n_features_in_ == n_features, "has another metric")
        rank = n_features if metric is None else metric.n_components_
        checks.require(set(self.head.own) == set(range(n_tasks)), "has a head of other tasks")
        for part in filter(None, [self.head.shared, *self.head.own.values()]):
            is_sound = getattr(part, "rank", None) == rank
            checks.require(
                is_sound and set(part.outputs) <= set(range(n_outputs)), "has an odd head"
            )


def mixed_scores(
    members: list[Member], features: Features, cells: Array, task: int, n_outputs: int
) -> Array:
    """From one task's cells, of shape (n_samples, n_columns), to (n_samples, n_outputs)."""
    total = np.zeros((len(cells), n_outputs))
    views: dict[str, Array] = {}
    for member in members:
        if share := member.unseen_share if task == UNSEEN else member.share:
            view = member.space.view
            if view not in views:
                views[view] = features(cells, view)
            total += share * member.head.scores(
                member.space.embed(views[view], task), task, n_outputs
            )
    return total
