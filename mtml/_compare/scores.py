"""Each candidate's score in each task, and the gains of the shared one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._types import Array
from .._validation.ids import group_positions
from .estimators import predicts
from .fitting import Predictions
from .intervals import half_widths
from .scorers import TaskScorer, perfect, task_scorer


@dataclass(frozen=True)
class Scores:
    """Results have an entry for each task, NaN where it has no score, and one for their mean."""

    scorer: TaskScorer
    data: Dataset
    tested: Array  # (n_tested,) the rows that were predicted
    predictions: dict[str, Predictions]
    blocks: Array  # (n_samples,) the jackknife's
    are_unseen: bool  # whether the tasks stand for others that are yet to come

    @cached_property
    def n_rows(self) -> Array:
        counts = np.bincount(self.data.task[np.unique(self.tested)], minlength=len(self.data.ids))
        return np.append(counts, counts.sum())

    @cached_property
    def of(self) -> dict[str, Array]:
        """By candidate. A task counts for all of them or for none, so that the means compare."""
        table = np.array([self._each(found) for found in self.predictions.values()])
        is_scored = np.isfinite(table).all(axis=0)
        if not is_scored.any():
            raise ValueError(
                "No task has a score: too few of its rows were held out or, for retrieval, none "
                "had both a match and another class to search among. Change cv or scoring."
            )
        means = table[:, is_scored].mean(axis=1)
        table = np.column_stack([np.where(is_scored, table, np.nan), means])
        return dict(zip(self.predictions, table, strict=True))

    def best(self, names: list[str]) -> str:
        """Of those that were scored. The first wins a tie."""
        return max((name for name in names if name in self.of), key=lambda name: self.of[name][-1])

    def gain(self, over: str) -> Array:
        """The score of "shared" less that of ``over``, and the ends of its 95 % interval."""
        difference = self.of["shared"] - self.of[over]
        scored = np.flatnonzero(np.isfinite(difference))
        # A score of classes runs from 0 to about 1, but one of numbers may be in any unit.
        spans = np.ones(len(self.data.ids))
        if self.data.classes is None:
            spans = np.abs(self._each(perfect(self.data, self.tested)) - self.of["trivial"][:-1])
        shared, other = self.predictions["shared"], self.predictions[over]
        widths = np.full(len(difference), np.nan)
        widths[scored] = half_widths(
            lambda at: self._score(shared, at) - self._score(other, at),
            [self._tasks[t] for t in scored[:-1]],
            self.blocks[self.tested],
            spans[scored[:-1]],
            self.are_unseen,
        )
        return np.array([difference, difference - widths, difference + widths])

    @cached_property
    def _tasks(self) -> list[Array]:
        return group_positions(self.data.task[self.tested], len(self.data.ids))

    def _each(self, found: Predictions) -> Array:
        return np.array([self._score(found, at) if len(at) else np.nan for at in self._tasks])

    def _score(self, found: Predictions, at: Array) -> float:
        assert self.data.y is not None
        try:
            return self.scorer(found.take(at), self.data.y[self.tested[at]])
        except ValueError:  # some scorers raise, and others give NaN, where a class is absent
            return np.nan


def suits(scorer: TaskScorer, data: Dataset, tested: Array, lacking: Any = None) -> bool:
    """Whether perfect predictions of the rows ``tested`` would have a score in any task.

    It raises if the scorer refuses them all. ``lacking`` is an estimator with no probabilities.
    """
    errors = []
    tasks = [tested[at] for at in group_positions(data.task[tested], len(data.ids)) if len(at)]
    for rows in tasks:
        truth = perfect(data, rows)
        found = truth if lacking is None else replace(truth, probabilities=None)
        try:
            if np.isfinite(scorer(found, truth.values)):
                return True
        except AttributeError as error:
            raise ValueError(
                f"This scoring needs probabilities, which {type(lacking).__name__} does not give. "
                "Choose another or, for a classifier, wrap it in CalibratedClassifierCV."
            ) from error
        except ValueError as error:
            errors.append(error)
    if errors:
        raise ValueError(f"This scoring does not suit y, so choose another. {errors[0]}")
    return False


def checked_scoring(
    scoring: Any, data: Dataset, tested: Array, last: Any
) -> tuple[Any, TaskScorer]:
    choices = [scoring or "accuracy"]
    if data.classes is None and scoring in (None, "accuracy"):
        choices = ["r2", "neg_mean_squared_error"]  # R² needs a few rows in some task
    lacking = last if predicts(last) and not hasattr(last, "predict_proba") else None
    for choice in choices:
        if suits(scorer := task_scorer(choice, data), data, tested, lacking):
            return choice, scorer
    raise ValueError(
        f"scoring={scoring!r} is undefined in every task: each has too few held-out rows, or one "
        "value of y. Choose another, such as 'neg_log_loss' or 'neg_mean_squared_error'."
    )
