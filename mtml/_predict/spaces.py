"""The embeddings that heads work in: a view of the features, under a learned metric or none."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._adapter.estimator import EmbeddingAdapter
from .._base.sharing import SharedAndOwn
from .._base.transformer import embed_unchecked
from .._data.labelled import NothingToLearn
from .._diagonal import MultiTaskDiagonal
from .._io import checks
from .._io.state import Field, saved
from .._linalg.matrices import evenly_spaced
from .._subspace.estimator import SharedSubspace
from .._subspace.lmca import MultiTaskLMCA
from .._subspace.nca import MultiTaskNCA
from .._types import Array
from .._warnings import gathered_warnings
from .features import VIEWS
from .folds import thinned

# A metric learns from as many rows of each task as keep its pairs, times the features, under this.
PAIR_BUDGET = 6e8
MOST_METRIC_ROWS = 2000
# A tenth of the default ridge, and less for classes: the plain head is there to fall back on.
DIAGONAL_ALPHA = 8.0
# The heads are judged on held-out rows, so a metric need not be polished.
QUICK: dict[str, Any] = {"max_iter": 30, "tol": 1e-3, "unseen_tasks": "shared"}


@dataclass(frozen=True)
class Lessons:
    """What a metric may learn from: rows of one view, task by task."""

    F: Array  # (n_samples, n_features)
    y: Array  # (n_samples,)
    weights: Array  # (n_samples,)
    tasks: Array  # (n_samples,) ascending

    def take(self, rows: Array) -> "Lessons":
        return Lessons(self.F[rows], self.y[rows], self.weights[rows], self.tasks[rows])

    def affordable(self) -> "Lessons":
        pairs = PAIR_BUDGET / max(self.F.shape[1], 64) / len(np.unique(self.tasks))
        most = int(np.clip(np.sqrt(pairs), 50, MOST_METRIC_ROWS))
        return self.take(thinned(np.arange(len(self.y)), self.tasks, most))

    def as_one_task(self, are_numbers: bool) -> "Lessons":
        y = self.y
        if are_numbers:
            sizes = np.bincount(self.tasks)
            means = np.bincount(self.tasks, y - y.mean()) / (sizes + 1)
            y = y - means[self.tasks]
        pooled = Lessons(self.F, y, self.weights, np.zeros_like(self.tasks))
        return pooled.take(evenly_spaced(len(y), len(pooled.affordable().y)))


@saved(
    "mtml.predictor.Space",
    name=Field("name", checks.instance(str)),
    view=Field("view", checks.one_of(*VIEWS)),
    is_pooled=Field("is_pooled", checks.instance(bool)),
    metric=Field("metric", checks.optional(checks.instance(SharedAndOwn, EmbeddingAdapter))),
)
@dataclass(frozen=True)
class Space:
    name: str  # "linear", "Euclidean", or that of a metric
    view: str
    is_pooled: bool  # whether all tasks have one embedding, so that a head can pool them
    metric: Any = None

    def _verify_saved(self) -> None:
        is_ready = self.metric is None or hasattr(self.metric, "tasks_")
        checks.require(is_ready, "holds a metric that is not fitted")

    @property
    def title(self) -> str:
        return f"{self.name}, {self.view}, {'pooled' if self.is_pooled else 'own'}"

    def fitted(self, lessons: Lessons, are_numbers: bool, seed: int, n_threads: int) -> "Space":
        """With its metric learned. Where there is nothing to learn from, it stays Euclidean."""
        if self.name in ("linear", "Euclidean"):
            return self
        own = lessons.as_one_task(are_numbers) if self.is_pooled else lessons.affordable()
        metric = _new_metric(self.name, are_numbers, own)
        metric.set_params(random_state=seed, n_jobs=n_threads, **QUICK)
        try:
            with gathered_warnings(ignoring=Warning):
                metric.fit(own.F, own.y, task=own.tasks, sample_weight=own.weights)
        except NothingToLearn:
            metric = None
        return Space(self.name, self.view, self.is_pooled, metric)

    def add_task(self, lessons: Lessons) -> None:
        if self.metric is not None and not self.is_pooled:
            own = lessons.affordable()
            with gathered_warnings(ignoring=Warning):
                self.metric.add_task(own.F, own.y, task=own.tasks[0], sample_weight=own.weights)

    def embed(self, F: Array, task: int) -> Array:
        """From one task's features in its view, (n_samples, n_features), to (n_samples, rank)."""
        if self.metric is None:
            return F
        return embed_unchecked(self.metric, F, 0 if self.is_pooled else task)


def metric_names(view: str, are_numbers: bool) -> tuple[str, ...]:
    """The metrics that are worth trying."""
    if are_numbers:
        return ("MLKR", "diagonal")
    return ("adapter",) if view == "unit" else ("LMCA", "NCA", "diagonal")


def _new_metric(name: str, are_numbers: bool, lessons: Lessons) -> Any:
    if name == "adapter":
        return EmbeddingAdapter()
    if name == "diagonal":
        alpha = DIAGONAL_ALPHA * lessons.F.shape[1] ** 0.5 / len(lessons.y)
        if are_numbers:
            return MultiTaskDiagonal(loss="mlkr", alpha=alpha)
        return MultiTaskDiagonal(alpha=alpha / 20)
    if name == "MLKR":
        return SharedSubspace(loss="mlkr")
    return MultiTaskLMCA() if name == "LMCA" else MultiTaskNCA()
