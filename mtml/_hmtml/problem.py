"""Turns each task's rows and side information into an objective."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import linalg

from .._data.supervision import Supervision
from .._fit.training import LEAST_WEIGHT
from .._kernels.batches import batches
from .._linalg.matrices import dense, evenly_spaced
from .._types import Array, Matrix
from . import alignment
from .borrowing import AlignedSet, borrowed_basis
from .coupling import Group, build_couplings, line_up, shared_energy
from .hinge import LabelHinge, ListedHinge, labelled_pairs
from .inference import Inference
from .objective import HMTMLObjective, OwnTerms
from .scatter import Scatter, one_hot, prior_factor, shrunk, whitening
from .settings import Settings
from .strength import relative, strength
from .view import BLOCK_ROWS, View, dense_sample, features, find_basis, sample_rows

# Labels are inferred on at most this many rows of a group. The most confident share of those,
# up to a limit, enter the pair loss.
INFERRED_ROWS = 4000
CONFIDENT_SHARE = 0.7
PAIRED_ROWS = 400


# Builds a group from its number, the features of its sample, and the views.
RemoteRows: TypeAlias = Callable[[int, dict[int, Matrix], dict[int, View]], Group]


@dataclass(frozen=True)
class Task:
    """A task to fit. ``X`` is None if it has only unlabelled rows."""

    X: Matrix | None
    supervision: Supervision

    @property
    def has_classes(self) -> bool:
        return self.supervision.labels is not None and self.supervision.labels.max() > 0

    def take(self, rows: Array, weights: Array | None = None) -> "Task":
        """Some of its ``rows``, in ascending order; under new ``weights``, if they are given."""
        assert self.X is not None
        supervision = self.supervision.take(rows)
        if weights is not None:
            scaled = np.maximum(weights / weights.max(), LEAST_WEIGHT)
            uneven = scaled / scaled.mean() if scaled.min() < 1 else None
            supervision = replace(supervision, weights=uneven)
        return Task(self.X if len(rows) == self.X.shape[0] else self.X[rows], supervision)


class Problem:
    """Everything that does not depend on γ and γ_m, so that a search over them prepares it once.

    Tasks are numbered from 0. Those in ``tasks`` are fitted; those in ``fitted`` stay as they are.
    """

    def __init__(
        self,
        tasks: dict[int, Task],
        fitted: dict[int, View],
        unlabeled: list[dict[int, Matrix]],
        rank: int,
        settings: Settings,
        random_state: np.random.RandomState,
        n_threads: int,
        remote: RemoteRows | None = None,
    ) -> None:
        self.tasks = tasks
        self.fitted = fitted
        self.rank = rank
        self.settings = settings
        self.random_state = random_state
        self.n_threads = n_threads
        # Only the couplings see every aligned row.
        samples = [{t: sample_rows(X) for t, X in group.items()} for group in unlabeled]
        self.views = fitted | {t: self._first_view(t, samples) for t in tasks}
        if settings.inferred_weight and any(len(group) > 1 for group in samples):
            self._borrow_features(samples)
        self.labelled = {t: self._features(t, tasks[t].X) for t in tasks if tasks[t].X is not None}
        self.aligned = [{t: self._features(t, X) for t, X in group.items()} for group in samples]
        self.inference = self._infer()
        for t in tasks if settings.needs_square_matrices else ():
            self._shape(t)
        self.hinges = {t: self._hinges(t) for t in tasks}
        self.groups = [
            remote(g, self.aligned[g], self.views)
            if remote
            else Group.of(group, self.views, n_threads)
            for g, group in enumerate(unlabeled)
            if len(group) > 1
        ]
        self._couple()

    def _first_view(self, t: int, unlabeled: list[dict[int, Matrix]]) -> View:
        sources = [self.tasks[t].X, *(group.get(t) for group in unlabeled)]
        matrices = [X for X in sources if X is not None]
        settings = self.settings
        centre = np.zeros(matrices[0].shape[1])
        basis = None
        if settings.changes_features:
            centre, basis = find_basis(
                matrices,
                settings.standardize,
                settings.max_features,
                self.random_state,
                self.n_threads,
            )
        factor = np.zeros((len(centre if basis is None else basis), self.rank))
        view = View(centre, basis, factor, 1.0, None, None, -1)
        task = self.tasks[t]
        if not (settings.inferred_weight and task.supervision.labels is not None):
            return view
        labelled = features(task.X, centre, basis, self.n_threads)
        return replace(view, strength=strength(labelled, task.supervision.labels))

    def _borrow_features(self, samples: list[dict[int, Matrix]]) -> None:
        aligned_sets: dict[int, list[AlignedSet]] = {t: [] for t in self.tasks}
        for group in samples:
            found = {t: dense(self._features(t, X)) for t, X in group.items()}
            for t in set(group) & set(self.tasks):
                partners = [
                    (F, relative(self.views[other].strength, self.views[t].strength))
                    for other, F in found.items()
                    if other != t
                ]
                aligned_sets[t].append(AlignedSet(group[t], found[t], partners))
        for t, of_task in aligned_sets.items():
            if (basis := self.views[t].basis) is not None:
                basis = borrowed_basis(basis, of_task, self.tasks[t].X, self.n_threads)
                self.views[t] = replace(self.views[t], basis=basis)

    def _features(self, t: int, X: Matrix) -> Matrix:
        return features(X, self.views[t].centre, self.views[t].basis, self.n_threads)

    def _infer(self) -> Inference:
        labelled = {
            t: (
                dense_sample(self.labelled[t], len(labels)),
                one_hot(labels, task.supervision.weights),
            )
            for t, task in self.tasks.items()
            if task.has_classes
            and self.settings.needs_square_matrices
            and (labels := task.supervision.labels) is not None
        }
        known = {t: v.classifier for t, v in self.fitted.items() if v.classifier is not None}
        factors = {t: view.factor for t, view in self.fitted.items()}
        strengths = {t: view.strength for t, view in self.views.items()}
        inference = Inference({}, labelled, known, factors, strengths, self.n_threads)
        if self.settings.inferred_weight:
            for g, group in enumerate(self.aligned):
                inference.aligned |= {
                    (g, t): dense_sample(X, INFERRED_ROWS) for t, X in group.items()
                }
            inference.run(list(self.tasks))
        return inference

    def _shape(self, t: int) -> None:
        """Whiten a task's features by what is known of its classes, and set its prior."""
        matrices = [
            X for group in (self.labelled, *self.aligned) if (X := group.get(t)) is not None
        ]
        total = np.atleast_2d(np.cov(np.vstack(list(map(dense_sample, matrices))).T, bias=True))
        within = np.eye(len(total))
        between = 0 * total
        similar = self.tasks[t].supervision.similar
        n_samples = sum(X.shape[0] for X in matrices)
        if parts := self.inference.parts(t):
            scatter = Scatter.of(parts)
            within = scatter.within
            between = scatter.between()
            n_samples = scatter.n_samples
        elif len(similar):
            deltas = np.subtract(*(dense_sample(self.labelled[t][side]) for side in similar.T))
            if (weights := self.tasks[t].supervision.weights) is not None:
                products = dense_sample(weights[similar]).prod(axis=1, keepdims=True)
                deltas *= np.sqrt(products / products.mean())
            within = shrunk(deltas.T @ deltas / len(deltas), len(deltas))
        else:
            # With nothing to go on, a few rows should not rule out every other direction.
            total = shrunk(total, n_samples, least=0)
        view = replace(self.views[t], classifier=self.inference.classifiers.get(t))
        if self.settings.whiten:
            W = whitening(within, total)
            for X in matrices:
                for first, stop in batches(len(X), BLOCK_ROWS):
                    X[first:stop] = X[first:stop] @ W.astype(X.dtype)
            total = W @ total @ W
            between = W @ between @ W
            view = replace(view, basis=W @ view.basis)
            if view.classifier is not None:
                view.classifier[:-1] = linalg.solve(W, view.classifier[:-1])
        self.views[t] = replace(view, factor=prior_factor(between, total, self.rank, n_samples))

    def _hinges(self, t: int) -> list[tuple[float, LabelHinge | ListedHinge]]:
        supervision = self.tasks[t].supervision
        settings = self.settings.hinge
        hinges: list[tuple[float, LabelHinge | ListedHinge]] = []

        def add(weight: float, X: Matrix, labels: Array) -> None:
            hinges.append(
                (weight, LabelHinge(X, labels, settings, self.random_state, self.n_threads))
            )

        def add_listed(similar: Array, dissimilar: Array) -> None:
            X = self.labelled[t]
            hinge = ListedHinge(
                X, similar, dissimilar, settings, self.n_threads, supervision.weights
            )
            hinges.append((1, hinge))

        if self.tasks[t].has_classes and supervision.labels is not None:
            if supervision.weights is None:
                add(1, self.labelled[t], supervision.labels)
            else:  # the tiled kernel weighs a pair only by its kind
                add_listed(*labelled_pairs(supervision.labels, settings, self.random_state))
        if supervision.has_tuples:
            add_listed(supervision.similar, supervision.dissimilar)
        inferred = {g: Q for (g, task), Q in self.inference.soft_labels.items() if task == t}
        for g, Q in inferred.items():
            ranked = np.argsort(-Q.max(axis=1), kind="stable")[: 1 + int(CONFIDENT_SHARE * len(Q))]
            chosen = np.sort(ranked)[evenly_spaced(len(ranked), PAIRED_ROWS)]
            X = self.aligned[g][t]
            rows = evenly_spaced(X.shape[0], INFERRED_ROWS)[chosen]
            add(self.settings.inferred_weight / len(inferred), X[rows], Q[chosen].argmax(axis=1))
        return hinges

    def _couple(self) -> None:
        settings = self.settings
        free = list(self.tasks)
        groups = self.groups if settings.gamma else []
        self.priors = [self.views[t].factor for t in range(len(self.views))]
        self.scales = [self.views[t].tensor_scale for t in range(len(self.views))]
        energies = None
        if settings.needs_square_matrices:
            line_up(self.priors, free, groups)
        if settings.normalize_tensor:
            energies = [shared_energy(t, groups, self.rank) for t in range(len(self.views))]
            for t in free:
                # The prior, at this scale, is as large as what the task shares with others.
                size = np.sum((self.priors[t].T @ self.priors[t]) ** 2)
                self.scales[t] = (
                    float((energies[t] / size) ** 0.25) if size and energies[t] else 1.0
                )
        self.couplings, self.depth = build_couplings(
            groups, free, self.scales, energies, settings.pairwise_moments, self.rank
        )

    def objective(self, gamma: float, gamma_m: float) -> HMTMLObjective:
        own = {}
        for t, hinges in self.hinges.items():
            prior = self.priors[t]
            own[t] = OwnTerms(
                hinges, gamma_m, self.settings.sigma, self.settings.alpha / len(prior), prior
            )
        couplings = [replace(c, weight=gamma * c.weight) for c in self.couplings if gamma]
        return HMTMLObjective(own, couplings, self.priors, gamma * self.depth)

    def finished_views(self, factors: list[Array]) -> list[View]:
        """The views of all tasks, with their factors and their place in the aligned space."""
        places: list[tuple[Array | None, int]] = [(None, -1)] * len(factors)
        if self.settings.aligned_space and not self.fitted:
            places = alignment.align(self.groups, len(factors), self.rank)
        views = self.views.copy()
        for t in self.tasks:
            joins = self.settings.aligned_space and self.fitted
            aligned, family = alignment.join(self.groups, t, self.fitted) if joins else places[t]
            views[t] = replace(
                views[t],
                factor=factors[t].copy(),
                tensor_scale=self.scales[t],
                aligned=aligned,
                family=family,
            )
        return [views[t] for t in range(len(views))]
