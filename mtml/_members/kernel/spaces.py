"""The embeddings that heads work in: scaled features, under a learned metric or none."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._adapter.estimator import EmbeddingAdapter
from ..._adapter.tuning import USUAL_ALPHA
from ..._base.sharing import SharedAndOwn
from ..._base.transformer import embed_unchecked
from ..._data.dataset import Dataset
from ..._data.labelled import NothingToLearn
from ..._diagonal import MultiTaskDiagonal
from ..._io import checks
from ..._io.state import Field, saved
from ..._splits.narrowing import runs_of, thinned
from ..._subspace.estimator import SharedSubspace
from ..._subspace.lmca import MultiTaskLMCA
from ..._subspace.nca import MultiTaskNCA
from ..._types import Array
from ..._warnings import gathered_warnings
from ..features import SCALINGS
from ..protocol import Problem
from ..units import Units
from .heads import Sample

# A metric learns from as many rows of each task as keep its pairs, times the features, under this.
PAIR_BUDGET = 6e8
MOST_METRIC_ROWS = 2000
# A tenth of the default ridge, and less for classes: the plain head is there to fall back on.
DIAGONAL_ALPHA = 8.0
# The heads are judged on held-out rows, so a metric need not be polished.
QUICK: dict[str, Any] = {"max_iter": 30, "tol": 1e-3, "unseen_tasks": "shared"}


@saved(
    "mtml.predictor.Space",
    name=Field("name", checks.instance(str)),
    view=Field("scaling", checks.one_of(*SCALINGS)),
    is_pooled=Field("is_pooled", checks.instance(bool)),
    metric=Field("metric", checks.optional(checks.instance(SharedAndOwn, EmbeddingAdapter))),
)
@dataclass(frozen=True)
class Space:
    name: str  # "linear", "Euclidean", or that of a metric
    scaling: str
    is_pooled: bool  # whether all tasks have one embedding, so that a head can pool them
    metric: Any = None

    def _verify_saved(self) -> None:
        is_ready = self.metric is None or hasattr(self.metric, "tasks_")
        checks.require(is_ready, "holds a metric that is not fitted")

    @property
    def title(self) -> str:
        return f"{self.name}, {self.scaling}, {'pooled' if self.is_pooled else 'task-specific'}"

    def rank(self, n_features: int) -> int:
        if self.metric is None:
            return n_features
        checks.require(self.metric.n_features_in_ == n_features, "has another metric")
        return self.metric.n_components_

    def fitted(self, data: Dataset, seed: int, n_threads: int) -> "Space":
        """With its metric learned. Where there is nothing to learn from, it stays Euclidean."""
        data = _affordable(_as_one_task(data) if self.is_pooled else data)
        metric = _new_metric(self.name, data)
        metric.set_params(random_state=seed, n_jobs=n_threads, **QUICK)
        try:
            with gathered_warnings(ignoring=Warning):
                metric.fit(data.as_one_matrix(), data.y, task=data.task, sample_weight=data.weight)
        except NothingToLearn:
            metric = None
        return replace(self, metric=metric)

    def add_task(self, data: Dataset) -> None:
        if self.metric is not None:
            data = _affordable(data)
            F = data.as_one_matrix()
            with gathered_warnings(ignoring=Warning):
                self.metric.add_task(F, data.y, task=data.task[0], sample_weight=data.weight)

    def embed(self, F: Array, task: int) -> Array:
        """From one task's scaled features, (n_samples, n_features), to (n_samples, rank)."""
        if self.metric is None:
            return F
        return embed_unchecked(self.metric, F, 0 if self.is_pooled else task)


class Embedder:
    """A problem's rows as heads and metrics learn from them. Only numbers have ``units``."""

    def __init__(self, problem: Problem, units: Units | None) -> None:
        self.problem = problem
        self.units = units
        self._latest: dict[str, Array] = {}  # all rows' features, in one scaling
        n_samples = len(problem.y)
        if units is not None:
            self.y = units.standardised(problem.y, problem.data.task)
            self.Y = self.y[:, None]
            return
        self.y = problem.y
        at = np.arange(n_samples), problem.y
        Y = sparse.csr_array((np.ones(n_samples), at), (n_samples, problem.n_outputs))
        # Tasks with labels of their own can have very many between them.
        self.Y = Y.toarray() if problem.n_outputs <= 100 else Y

    def _features(self, scaling: str) -> Array:
        if scaling not in self._latest:
            self._latest.clear()
            self._latest[scaling] = self.problem.features(self.problem.cells, scaling)
        return self._latest[scaling]

    def training_set(self, scaling: str, rows: Array | None) -> Dataset:
        data = replace(self.problem.data.with_matrix(self._features(scaling)), y=self.y)
        return data if rows is None else data.take(rows)

    def fitted(self, space: Space, rows: Array | None = None) -> Space:
        if space.name in ("linear", "Euclidean"):
            return space
        problem = self.problem
        return space.fitted(self.training_set(space.scaling, rows), problem.seed, problem.n_threads)

    def sample(
        self, space: Space, rows: Array | slice = slice(None), as_one_task: bool = False
    ) -> Sample:
        tasks = self.problem.data.task[rows] * (not as_one_task)
        Z = self._features(space.scaling)[rows]
        if space.metric is not None:
            Z = np.vstack([space.embed(Z[at], task) for task, at in runs_of(tasks)])
        return Sample(Z, self.Y[rows], self.problem.weights[rows], tasks)


def metric_names(scaling: str, are_numbers: bool) -> tuple[str, ...]:
    """The metrics that are worth trying."""
    if are_numbers:
        return ("MLKR", "diagonal")
    return ("adapter",) if scaling == "unit" else ("LMCA", "NCA", "diagonal")


def _affordable(data: Dataset) -> Dataset:
    pairs = PAIR_BUDGET / max(data.columns[0].count, 64) / len(np.unique(data.task))
    most = int(np.clip(np.sqrt(pairs), 50, MOST_METRIC_ROWS))
    return data.take(thinned(np.arange(data.n_samples), data.task, most))


def _as_one_task(data: Dataset) -> Dataset:
    """Numbers lose their task's level."""
    y = np.asarray(data.y)
    if data.classes is None:
        y = y - (np.bincount(data.task, y - y.mean()) / (np.bincount(data.task) + 1))[data.task]
    return replace(data, y=y, task=np.zeros_like(data.task))


def _new_metric(name: str, data: Dataset) -> Any:
    if name == "adapter":
        return EmbeddingAdapter(alpha=USUAL_ALPHA)
    if name == "diagonal":
        alpha = DIAGONAL_ALPHA * data.columns[0].count ** 0.5 / data.n_samples
        if data.classes is None:
            return MultiTaskDiagonal(loss="mlkr", alpha=alpha)
        return MultiTaskDiagonal(alpha=alpha / 20)
    if name == "MLKR":
        return SharedSubspace(loss="mlkr")
    return MultiTaskLMCA() if name == "LMCA" else MultiTaskNCA()
