"""Members on the metrics that HMTML learns for the views.

A metric has seen the labels, so leaving a subject out of the regression alone would flatter it.
The held-out predictions come from metrics that were fitted without the subject's fold.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._data.dataset import Dataset
from ..._hmtml.estimator import HMTML
from ..._threads import in_threads
from ..._types import Array
from ..._warnings import gathered_warnings
from .family import fit_all, for_tasks
from .ridge import Lesson, Sample, ViewRidge
from .view import METRIC, Space, View, presence

# The tensor term is off: it adds time and no accuracy (`bench.multiview --variant`).
SETTINGS = {"gamma": 0.0, "max_iter": 20, "max_pairs": 100_000, "aligned_space": False}
N_FOLDS = 3
WIDTH = 2.0
N_BINS = 4  # classes that are cut from a y of numbers
FEWEST_ROWS = 8  # labelled ones in a view, or aligned ones in a pattern
MOST_PATTERNS = 3


@dataclass(frozen=True)
class Metrics:
    views: list[View]
    data: Dataset  # of the kept subjects; an unlabelled one has a weight of 0
    n_threads: int
    tick: Callable[[str], None]

    def members(self, lesson: Lesson, folds: Array) -> tuple[list[View], list[ViewRidge]]:
        """The views with their metrics, and fitted members on those. ``folds`` is (n_subjects,)."""
        plain = [view.space(view.scalings[0]) for view in self.views]
        folds = np.where(folds < 0, lesson.groups, folds) % N_FOLDS
        masks = [folds != fold for fold in range(-1, N_FOLDS)]
        fits = in_threads(partial(self._fit, plain), masks, self.n_threads)
        keys = [(at, METRIC) for at in fits[0] if all(at in fit for fit in fits)]
        if not keys:
            return self.views, []

        def fitted(
            members: list[ViewRidge], fit: dict[int, Array], lesson: Lesson
        ) -> list[ViewRidge]:
            spaces = {(at, s): Space(plain[at].rows, plain[at].Z @ fit[at]) for at, s in keys}
            train = Sample(spaces, self.data.task)
            return fit_all(members, train, lesson, None, self.n_threads, self.tick)

        subsets = [[key] for key in keys] + [keys] * (len(keys) > 1)
        blanks = [m for subset in subsets for m in for_tasks(subset, WIDTH, len(self.data.ids))]
        members = fitted(blanks, fits[0], lesson)
        for fold, fit in enumerate(fits[1:]):
            # All but weightless, the fold's subjects are predicted and teach nothing.
            others = replace(lesson, weights=lesson.weights * np.where(folds == fold, 1e-12, 1))
            for member, blind in zip(members, fitted(members, fit, others), strict=True):
                member.held_out[folds == fold] = blind.held_out[folds == fold]
        views = [
            replace(view, metric=fits[0][at]) if (at, METRIC) in keys else view
            for at, view in enumerate(self.views)
        ]
        return views, members

    def _fit(self, plain: list[Space], is_used: Array) -> dict[int, Array]:
        """The metric, (n_features, rank), of each view that has labels or aligned subjects."""
        y, has = self._classes(), presence(self.views, self.data.n_samples)
        has &= is_used[:, None]
        is_labelled = np.asarray(self.data.weight) > 0
        labelled = {at: np.flatnonzero(own & is_labelled) for at, own in enumerate(has.T)}
        labelled = {
            at: rows
            for at, rows in labelled.items()
            if len(rows) >= FEWEST_ROWS and 1 < len(set(y[rows])) < len(rows)
        }
        if not labelled or len(self.views) < 2:
            return {}
        patterns, counts = np.unique(has[has.sum(axis=1) > 1], axis=0, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:MOST_PATTERNS]
        aligned = []
        for pattern in patterns[common[counts[common] >= FEWEST_ROWS]]:
            rows = np.flatnonzero((has == pattern).all(axis=1))
            aligned.append(
                {at: plain[at].among(rows)[1] for at in np.flatnonzero(pattern).tolist()}
            )
        self.tick("HMTML")
        with gathered_warnings(ignoring=Warning):  # they speak of settings that are not the user's
            model = HMTML(n_jobs=1).set_params(**SETTINGS)
            model.fit(
                {at: plain[at].among(rows)[1] for at, rows in labelled.items()},
                {at: y[rows] for at, rows in labelled.items()},
                unlabeled=aligned or None,
            )
        return {at: L.T for at, L in zip(model.tasks_.tolist(), model.components_, strict=True)}

    def _classes(self) -> Array:
        y = np.asarray(self.data.y)
        if self.data.classes is not None:
            return y
        given = y[np.asarray(self.data.weight) > 0]
        return np.searchsorted(np.quantile(given, np.arange(1, N_BINS) / N_BINS), y)
