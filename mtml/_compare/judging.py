"""Applies any scikit-learn scorer to stored predictions."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._data.dataset import Dataset
from .._types import Array
from .entrants import Answers, Part
from .intervals import half_widths


class _Replay(BaseEstimator):
    """Answers a scorer with predictions that were made earlier. X holds their positions."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers

    def predict(self, X: Array) -> Array:
        return self.answers.predicted[X]


class _NumberReplay(RegressorMixin, _Replay):
    pass


class _ClassReplay(ClassifierMixin, _Replay):
    classes_: Array

    @available_if(lambda self: self.answers.shares is not None)
    def predict_proba(self, X: Array) -> Array:
        assert self.answers.shares is not None
        return self.answers.shares[X]


class Judge:
    """Scores one task's share, ``rows``, of all the held-out predictions.

    ``classes`` are those of all tasks, or None for numbers, and ``own_y`` is all the task's y.
    """

    def __init__(
        self,
        scorer: Any,
        truth: Array,
        rows: Array,
        own_y: Array,
        classes: Array | None,
        answers: dict[str, Answers],
    ) -> None:
        self.scorer = scorer
        self.truth = truth
        self.rows = rows
        self.replays: dict[str, _Replay] = {}
        for name, found in answers.items():
            if classes is None:
                self.replays[name] = _NumberReplay(Answers(found.predicted[rows], None))
                continue
            is_own = np.isin(classes, own_y)
            shares = None if found.shares is None else _rescaled(found.shares[rows][:, is_own])
            self.replays[name] = replay = _ClassReplay(Answers(found.predicted[rows], shares))
            replay.classes_ = classes[is_own]

    def score(self, name: str, rows: Array) -> float:
        # Small tasks often lack a class, which scorers remark on each time.
        with warnings.catch_warnings(action="ignore"):
            return self.scorer(
                self.replays[name], np.searchsorted(self.rows, rows), self.truth[rows]
            )

    def gain(self, rows: Array, over: str) -> float:
        try:
            return self.score("shared", rows) - self.score(over, rows)
        except ValueError:  # some scorers raise, and others give NaN, once a class is left out
            return np.nan


class Panel:
    """A judge for each task. Its arrays have an entry for each, and a last one for them all.

    ``answers`` are for the rows ``tested``. ``blocks``, of shape (n_samples,), are the jackknife's.
    """

    def __init__(
        self,
        scorer: Any,
        whole: Part,
        data: Dataset,
        tested: Array,
        blocks: Array,
        answers: dict[str, Answers],
    ) -> None:
        truth = whole.y[tested]
        self.tasks = data.task[tested]
        self.blocks = blocks[tested]
        judged = answers | {"perfect": Answers(truth, None)}
        self.judges = [
            Judge(
                scorer, truth, np.flatnonzero(self.tasks == t), whole.y[own], whole.classes, judged
            )
            for t, own in enumerate(data.positions)
        ]
        self.scores = {name: self._scores(name) for name in answers}
        n_rows = [len(np.unique(tested[judge.rows])) for judge in self.judges]
        self.n_rows = np.array([*n_rows, sum(n_rows)])
        # A score of classes runs from 0 to about 1, but one of numbers may be in any unit.
        self.spans = np.ones(len(self.judges))
        if whole.classes is None:
            self.spans = np.abs(self._scores("perfect") - self.scores["trivial"])[:-1]

    def _scores(self, name: str) -> Array:
        scores = [judge.score(name, judge.rows) for judge in self.judges]
        return np.append(scores, np.mean(scores))

    def interval(self, over: str) -> tuple[Array, Array, Array]:
        """The score of "shared" less that of ``over``, and the ends of its 95 % interval."""
        difference = self.scores["shared"] - self.scores[over]
        widths = half_widths(
            lambda rows: self.judges[self.tasks[rows[0]]].gain(rows, over),
            [judge.rows for judge in self.judges],
            self.blocks,
            self.spans,
        )
        return difference, difference - widths, difference + widths


def _rescaled(shares: Array) -> Array:
    """Probabilities that sum to 1 again, where a model gave some to other tasks' classes."""
    totals = shares.sum(axis=1, keepdims=True)
    filled = shares + 1e-12
    return np.where(totals > 1 - 1e-9, shares, filled / filled.sum(axis=1, keepdims=True))
