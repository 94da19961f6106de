"""Kernel ridge regression on the mean of one function for each view that a subject has.

With a_iv = 1 / (the number of views of subject i), or 0 if it lacks view v, the kernel is
K_ij = Σ_v a_iv a_jv k_v(i, j). G is (K + ridge / weights)⁻¹, and α = G Y. Leaving out a group g
changes α by -G[:, g] G[g, g]⁻¹ α[g], so held-out predictions need no second fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ..._io import checks
from ..._io.state import Field, saved
from ..._kernels.batches import batches
from ..._linalg.roots import inverse_root
from ..._types import Array
from ..._validation.ids import group_positions
from ..kernel.kernels import solve_positive
from .view import Key, Space

RIDGES = np.logspace(-9, 2, 23)  # spectra need the smallest
TUNED_ROWS = 600
LEVEL_VARIANCE = 3.0  # of the intercept, and of each task's
ASKED_ROWS = 1000  # at once
CACHED_ROWS = 64  # of a kernel, so that passes over them stay in cache


@dataclass(frozen=True)
class Sample:
    """Subjects in some spaces."""

    spaces: Mapping[Key, Space]
    tasks: Array  # (n_subjects,)


@dataclass(frozen=True)
class Lesson:
    """What members are fitted to."""

    # (n_versions, n_subjects, n_outputs), centred. A subject is held out under its own version, in
    # which no soft label draws on its label. The last is for the fit.
    Y: Array
    versions: Array  # (n_subjects,)
    weights: Array  # (n_subjects,) 0 leaves a subject out
    groups: Array  # (n_subjects,) a group has one version


@saved(
    "mtml.views.Ridge",
    views=Field("views", checks.array("i", "n_views")),
    scalings=Field("scalings", checks.array("U", "n_views")),
    width=Field("width", checks.optional(checks.positive)),
    sharing=Field("sharing", checks.number),
    ridge=Field("ridge", checks.positive),
    points=Field("points", checks.array("i", "n_points")),
    coefficients=Field("coefficients", checks.floats("n_points", "n_outputs")),
    held_out=Field("held_out", checks.array("f", "n_subjects", "n_views", "n_outputs")),
)
@dataclass(frozen=True)
class ViewRidge:
    views: Array  # (n_views,)
    scalings: Array  # (n_views,)
    width: float | None  # of a Matérn kernel; None is linear
    sharing: float  # the correlation between two tasks' functions
    ridge: float
    points: Array  # (n_points,) ascending subjects
    coefficients: Array  # (n_points, n_outputs)
    held_out: Array  # (n_subjects, n_views, n_outputs) each view's function; NaN if it is missing

    @classmethod
    def blank(cls, keys: list[Key], width: float | None, sharing: float) -> Self:
        views, scalings = map(np.array, zip(*keys, strict=True))
        return cls(views, scalings, width, sharing, 1.0, *[np.empty(0)] * 3)

    @property
    def keys(self) -> list[Key]:
        return list(zip(self.views.tolist(), self.scalings.tolist(), strict=True))

    @property
    def title(self) -> str:
        scalings = ", ".join(dict.fromkeys(self.scalings.tolist()))
        kind = "linear" if self.width is None else "Matérn"
        return f"{kind}, {scalings}" + ", each task's own" * (self.sharing == 0)

    def _shares(self, sample: Sample, rows: Array) -> Array:
        """a, of shape (n_rows, n_views)."""
        has = np.column_stack([np.isin(rows, sample.spaces[key].rows) for key in self.keys])
        return has / np.maximum(has.sum(axis=1, keepdims=True), 1)

    def _kernel(self, at: int, train: Sample, asked: Sample, rows: Array) -> Array:
        """a_jv k_v(i, j), for one of its views: (n_rows, n_points)."""
        key = self.keys[at]
        K = train.spaces[key].kernel(self.width, asked.spaces[key], rows, self.points)
        K += LEVEL_VARIANCE
        if self.sharing < 1:
            K[asked.tasks[rows, None] != train.tasks[self.points]] *= self.sharing
        factors = len(self.views) * self._shares(train, self.points)[:, at]
        if (factors != 1).any():
            K *= factors
        return K

    def fit(self, train: Sample, lesson: Lesson, folds: Array | None = None) -> Self | None:
        """Tuned and fitted on those of its views that a weighted subject has; None if too few.

        With ``folds``, (n_subjects,), its outputs are those of a fit without each fold in turn,
        and then of the whole fit. One that was fitted before keeps its ridge.
        """
        points = np.flatnonzero(lesson.weights)
        has = self._shares(train, points) > 0
        points, is_taught = points[has.any(axis=1)], has.any(axis=0)
        if is_taught.sum() < min(len(self.views), 2):
            return None
        views, scalings = self.views[is_taught], self.scalings[is_taught]
        member = replace(self, views=views, scalings=scalings, points=points)
        shares = member._shares(train, points)
        parts = [member._kernel(at, train, train, points) for at in range(len(views))]
        K = shares[:, [0]] * parts[0]
        for at, (first, stop) in product(range(1, len(parts)), batches(len(K), CACHED_ROWS)):
            K[first:stop] += shares[first:stop, [at]] * parts[at][first:stop]
        Y, weights, groups = lesson.Y[:, points], lesson.weights[points], lesson.groups[points]
        ridge = self.ridge if len(self.points) else _best_ridge(K, Y[-1], weights, groups)
        root = inverse_root(K, ridge / weights)
        G = np.matmul(root.T, root, out=K)
        alphas = np.stack(np.split(G @ np.hstack(list(Y)), len(Y), axis=1))
        found = _held_out(parts, G, alphas, lesson.versions[points], groups)
        held_out = np.full((len(lesson.weights), *found.shape[1:]), np.nan)
        held_out[points] = np.where(shares[:, :, None] > 0, found, np.nan)
        outputs = [alphas[-1]]
        for fold in range(0 if folds is None else folds.max() + 1):
            g = np.flatnonzero(np.asarray(folds)[points] == fold)
            change = solve_positive(G[np.ix_(g, g)], alphas[-1, g]) if len(g) else alphas[-1, g]
            outputs.insert(-1, alphas[-1] - G[:, g] @ change)
        return replace(member, ridge=ridge, coefficients=np.hstack(outputs), held_out=held_out)

    def predict(self, train: Sample, asked: Sample, rows: Array, pattern: Array) -> Array:
        """For ``rows`` that all have the views in the mask ``pattern``: (n_rows, n_outputs)."""
        used = np.flatnonzero(pattern[self.views]).tolist()
        total = np.zeros((len(rows), self.coefficients.shape[1]))
        for first, stop in batches(len(rows), ASKED_ROWS):
            for at in used:
                K = self._kernel(at, train, asked, rows[first:stop])
                total[first:stop] += K @ self.coefficients
        return total / len(used)

    def tested(self, pattern: Array) -> Array:
        """Held-out predictions from the views in ``pattern`` alone: (n_subjects, n_outputs)."""
        return mean_of_present(self.held_out[:, pattern[self.views]], 1)


def mean_of_present(values: Array, axis: int) -> Array:
    """NaN where all are NaN, with no warning."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.sum(~np.isnan(values), axis)


def _held_out(parts: list[Array], G: Array, alphas: Array, versions: Array, groups: Array) -> Array:
    """Each view's function at each point, without its group: (n_points, n_views, n_outputs)."""
    found = np.empty((len(G), len(parts), alphas.shape[2]))
    for version in np.unique(versions):
        rows = np.flatnonzero(versions == version)
        for same in _equal_groups(groups[rows]):
            for first, stop in batches(len(same), 1 + CACHED_ROWS // same.shape[1]):
                g = rows[same[first:stop]]
                change = np.linalg.solve(G[g[:, :, None], g[:, None]], alphas[version, g])
                pulls = G[g].mT
                for at, part in enumerate(parts):
                    block = part[g]
                    found[g, at] = np.tensordot(block, alphas[version], 1) - block @ pulls @ change
    return found


def _equal_groups(groups: Array) -> list[Array]:
    """The groups' rows, in arrays of shape (n_groups, size) for each size."""
    distinct, codes = np.unique(groups, return_inverse=True)
    by_size: dict[int, list[Array]] = {}
    for rows in group_positions(codes, len(distinct)):
        by_size.setdefault(len(rows), []).append(rows)
    return [np.array(same) for same in by_size.values()]


def _best_ridge(K: Array, Y: Array, weights: Array, groups: Array) -> float:
    """That with the least squared error on groups left out, among at most TUNED_ROWS rows."""
    at = np.sort(np.random.default_rng(0).permutation(len(K))[:TUNED_ROWS])
    roots = np.sqrt(weights[at, None])
    values, U = np.linalg.eigh(roots * K[np.ix_(at, at)] * roots.T)
    ridges = RIDGES[1e-13 * values[-1] < RIDGES]
    if len(set(groups[at])) < 2 or len(ridges) == 0:
        return 1.0
    rotated = U.T @ (roots * Y[at])
    blocks = [(g, U[g]) for g in _equal_groups(groups[at])]
    losses = np.zeros(len(ridges))
    for i, ridge in enumerate(ridges):
        inverses = 1 / (np.maximum(values, 0) + ridge)
        alpha = U @ (inverses[:, None] * rotated)
        for g, rows in blocks:
            losses[i] += np.sum(np.linalg.solve(rows * inverses @ rows.mT, alpha[g]) ** 2)
    # Of ridges that do equally well, the largest is the safest.
    return float(ridges[losses <= 1.001 * losses.min()][-1])
