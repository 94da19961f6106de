"""From views and labels to a mixture. A teacher on all views labels the unlabelled subjects."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._data.dataset import Dataset
from ..._members.views.family import candidates, fit_all
from ..._members.views.metrics import Metrics
from ..._members.views.ridge import Lesson, Sample, ViewRidge
from ..._members.views.spreading import spread
from ..._members.views.view import View, presence
from ..._splits.splits import make_splits
from ..._types import Array
from .mixture import Labels, Mixture, patterns_of

# The constants in this file were judged by `bench.multiview`.
N_FOLDS = 10
SOFT_WEIGHT = 0.5  # of an inferred label, beside a given one
SHARPENING = 2.0


@dataclass(frozen=True)
class Training:
    views: list[View]
    rng: np.random.RandomState
    n_threads: int
    tick: Callable[[str], None]

    def mixture(self, data: Dataset) -> tuple[list[View], Mixture]:
        """The views, now with their metrics, and the mixture.

        ``data`` holds the kept subjects. An unlabelled one has a weight of 0.
        """
        labels = Labels.of(data)
        has = presence(self.views, data.n_samples)
        members = candidates(self.views, list(range(len(self.views))), len(data.ids))
        train = sample_of(self.views, members, data.task)
        lesson, folds = plain_lesson(labels), self._folds(labels)
        if not labels.is_labelled.all():
            labels, lesson = self._taught(labels, has, members, train, folds)
        members = self._fit(members, train, lesson)
        views, others = Metrics(self.views, data, self.n_threads, self.tick).members(lesson, folds)
        return views, Mixture(labels, has, members + others)

    def extended(self, mixture: Mixture) -> Mixture:
        """With members on the last view, which is new."""
        data = mixture.labels.data
        members = candidates(self.views, [len(self.views) - 1], len(data.ids))
        train = sample_of(self.views, members, data.task)
        # The old views' scores carry what all the other labelled subjects taught.
        lesson = plain_lesson(mixture.labels)
        lessons = lesson, replace(lesson, Y=mixture.held_out()[None])
        members = mixture.members + [m for own in lessons for m in self._fit(members, train, own)]
        return Mixture(mixture.labels, presence(self.views, data.n_samples), members)

    def _fit(
        self, members: list[ViewRidge], train: Sample, lesson: Lesson, folds: Array | None = None
    ) -> list[ViewRidge]:
        return fit_all(members, train, lesson, folds, self.n_threads, self.tick)

    def _folds(self, labels: Labels) -> Array:
        """The fold of each subject's group, or -1 if that has no label: (n_subjects,)."""
        groups = np.asarray(labels.data.group)
        known = labels.data.take(np.flatnonzero(labels.is_labelled))
        folds = np.full(groups.max() + 1, -1)
        for fold, split in enumerate(make_splits(known, "rows", N_FOLDS, self.rng)):
            folds[np.asarray(known.group)[split.test]] = fold
        return folds[groups]

    def _taught(
        self, labels: Labels, has: Array, members: list[ViewRidge], train: Sample, folds: Array
    ) -> tuple[Labels, Lesson]:
        """With soft labels for the subjects that share a view with a labelled one."""
        data, lesson = labels.data, plain_lesson(labels)
        n_versions = folds.max() + 2
        teacher = Mixture(labels, has, self._fit(members, train, lesson, folds))
        has = has & teacher.served
        is_soft = ~labels.is_labelled & has.any(axis=1)
        if not is_soft.any():
            return labels, lesson
        soft = np.tile(labels.centre, (n_versions, len(has), 1))
        y, weights = np.array(data.y), np.where(is_soft, SOFT_WEIGHT, labels.weights)
        for pattern, at in patterns_of(has, np.flatnonzero(weights)):
            blend = teacher.blend(pattern)
            scores = np.split(teacher.scores(train, train, at, pattern), n_versions, axis=2)
            forecasts = [blend.forecast(labels, version) for version in scores]
            soft[:, at] = [blend.point(forecast) for forecast in forecasts]
            if (std := forecasts[-1].std) is not None:
                noise = blend.calibration.scale * std * self.rng.standard_normal(len(at))
                y[at] = soft[-1, at, 0] + noise
        if data.classes is not None:
            self.tick("relabelling")
            plain = [view.space(view.scalings[0]) for view in self.views]
            soft = spread(plain, soft, y, folds, labels.weights) + 1e-30
            y = np.argmax(np.log(soft[-1]) + self.rng.gumbel(size=soft.shape[1:]), axis=1)
            soft = soft**SHARPENING / np.sum(soft**SHARPENING, axis=2, keepdims=True)
        y = np.where(is_soft, y, np.asarray(data.y))
        Y = np.where(is_soft[:, None], soft / labels.scale - labels.centre / labels.scale, labels.Y)
        labels = replace(labels, data=replace(data, y=y, weight=weights), Y=Y[-1])
        return labels, Lesson(Y, folds, weights, lesson.groups)


def plain_lesson(labels: Labels) -> Lesson:
    groups = np.asarray(labels.data.group)
    return Lesson(labels.Y[None], np.zeros_like(groups), labels.weights, groups)


def sample_of(views: list[View], members: list[ViewRidge], tasks: Array) -> Sample:
    """The kept subjects, in each space that the members read."""
    keys = dict.fromkeys(key for member in members for key in member.keys)
    return Sample({(at, scaling): views[at].space(scaling) for at, scaling in keys}, tasks)
