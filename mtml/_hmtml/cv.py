"""HMTML with its two weights, and its rank, chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._data.subjects import Subjects
from .._data.supervision import SideInformation
from .._fit.run import read_run
from .._io import checks
from .._io.state import ABSENT, Field, saved
from .._search.neighbors import nearest_rows
from .._splits.folds import assign_groups, assign_rows
from .._threads import serial_blas, thread_count
from .._types import AlignedRows, Array, Id, MatrixLike, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.parameters import check_integer, check_n_jobs, check_number
from .._warnings import gathered_warnings
from .base import ViewMetric
from .cleaning import cleaned
from .data import ViewData, read_views
from .estimator import HMTML
from .plan import choose_rank, prepare, starting_factors
from .settings import Settings
from .solve import solve
from .view import features


@saved(
    "mtml.HMTMLCV",
    gamma=Field("gamma_", checks.number),
    gamma_m=Field("gamma_m_", checks.number),
    scores=Field("scores_", checks.floats("n_gammas", "n_gamma_ms")),
    rank_scores=Field("rank_scores_", checks.floats("n_ranks"), ABSENT),
    estimator=Field("estimator_", checks.instance(HMTML)),
)
class HMTMLCV(ViewMetric):
    """`HMTML` with ``gamma``, ``gamma_m`` and, if asked, the rank chosen on held-out labelled rows.

    The score is 1-NN accuracy, averaged over the tasks that have labels. In each fold the
    features are prepared once, and each fit starts from the one before. A held-out subject leaves
    the aligned rows, and the labelled rows of every task.

    Parameters
    ----------
    estimator : HMTML, default=None
        Holds the other settings. None is ``HMTML()``.
    gammas, gamma_ms : sequences of float
        The values to try. The first pair among equals wins.
    ranks : sequence, default=None
        Values of ``n_components`` to try. None keeps the estimator's own.
    cv : int or "loo", default=5
        Folds, stratified by class. "loo" is the paper's leave-one-out: each fold holds out one
        row of each task.
    random_state : int, RandomState or None, default=0
        Seeds the folds.

    Attributes
    ----------
    gamma_, gamma_m_ : float
    scores_ : ndarray of shape (len(gammas), len(gamma_ms))
        At the chosen rank, ``n_components_``.
    rank_scores_ : ndarray of shape (len(ranks),)
        The best score at each rank.
    estimator_ : HMTML
        Refitted on all rows. This model's methods are that one's.
    """

    def __init__(
        self,
        estimator: HMTML | None = None,
        *,
        gammas: Sequence[float] = (0.1, 0.0, 0.5, 2.0),
        gamma_ms: Sequence[float] = (1e-4, 1e-3, 1e-2),
        ranks: Sequence[int | str | None] | None = None,
        cv: int | str = 5,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.gammas = gammas
        self.gamma_ms = gamma_ms
        self.ranks = ranks
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        unlabeled: AlignedRows | None = None,
        pairs: TaskValues | None = None,
        pair_labels: TaskValues | None = None,
    ) -> Self:
        """Choose the weights and refit. Arguments are as for `HMTML.fit`."""
        if not isinstance(self.estimator, HMTML | None):
            raise ValueError(f"estimator must be an HMTML or None; got {self.estimator!r}.")
        model = HMTML() if self.estimator is None else clone(self.estimator)
        grid = list(product(self._values("gammas"), self._values("gamma_ms")))
        Settings.checked(model.get_params())
        ranks = self._ranks(model)
        candidates = [
            Settings.checked(model.get_params() | {"gamma": max(grid)[0], "n_components": rank})
            for rank in ranks
        ]
        check_integer("max_iter", model.max_iter, 0)
        with gathered_warnings():
            data = read_views(X, task, SideInformation(y, pairs, pair_labels), unlabeled, known={})
            if model.standardize:
                data = cleaned(data, thread_count(check_n_jobs(model.n_jobs)))
            folds, subjects = self._folds(data)
            with serial_blas():
                scores = np.array(
                    [_score(model, each, data, folds, subjects, grid) for each in candidates]
                )
            best_rank, best_pair = np.unravel_index(np.argmax(scores), scores.shape)
            gamma, gamma_m = grid[best_pair]
            model.set_params(n_components=ranks[best_rank], gamma=gamma, gamma_m=gamma_m)
            model.fit(X, y, task=task, unlabeled=unlabeled, pairs=pairs, pair_labels=pair_labels)
        self.rank_scores_ = scores.max(axis=1)
        self.gamma_ = gamma
        self.gamma_m_ = gamma_m
        self.estimator_ = model
        self.scores_ = scores[best_rank].reshape(len(self.gammas), -1)
        self.n_iter_ = model.n_iter_
        self.history_ = model.history_
        self.status_ = model.status_
        return self._adopt()

    def add_task(
        self, X: MatrixLike | None, y: ArrayLike | None = None, *, task: Id, **params: Any
    ) -> Self:
        """As `HMTML.add_task`, with the chosen weights."""
        self._check_fitted()
        self.estimator_.add_task(X, y, task=task, **params)
        return self._adopt()

    def _adopt(self) -> Self:
        self._views = self.estimator_._views
        self.n_components_ = self.estimator_.n_components_
        self._remember(self.estimator_.tasks_.tolist(), self.estimator_._columns)
        return self

    def _verify_saved(self) -> None:
        super()._verify_saved()
        self._verify_inner(self.estimator_)

    def _values(self, name: str) -> list[float]:
        values = getattr(self, name)
        if np.ndim(values) != 1 or len(values) == 0:
            raise ValueError(f"{name} must be a sequence of one or more numbers; got {values!r}.")
        return [check_number(name, value) for value in values]

    def _ranks(self, model: HMTML) -> list[int | str | None]:
        if self.ranks is None:
            return [model.n_components]
        if np.ndim(np.array(self.ranks, dtype=object)) != 1 or len(self.ranks) == 0:
            raise ValueError(f"ranks must be a sequence of one or more ranks; got {self.ranks!r}.")
        return list(self.ranks)

    def _folds(self, data: ViewData) -> tuple[dict[int, Array], Subjects]:
        """The fold of each labelled row, by task; and whose rows they are."""
        n_folds = 2**62 if self.cv == "loo" else check_integer("cv (unless 'loo')", self.cv, 2)
        random_state = check_random_state(self.random_state)
        y = {
            t: task.supervision.labels
            for t, task in data.tasks.items()
            if task.has_classes and task.supervision.labels is not None
        }
        if not y:
            raise ValueError("Cross-validation needs labels of more than one class. Use HMTML.")
        subjects = Subjects.find({t: data.tasks[t].X for t in y}, y, data.unlabeled)
        codes = np.concatenate(list(subjects.labelled.values()))
        if len(np.unique(codes)) == len(codes):
            return {t: assign_rows(y[t], n_folds, random_state) for t in y}, subjects
        sizes = list(map(len, y.values()))
        strata = np.concatenate([labels + t * data.most_classes for t, labels in y.items()])
        folds = assign_groups(strata, codes, min(n_folds, max(sizes)), random_state)
        return dict(zip(y, np.split(folds, np.cumsum(sizes)[:-1]), strict=True)), subjects


def _score(
    model: HMTML,
    settings: Settings,
    data: ViewData,
    folds: dict[int, Array],
    subjects: Subjects,
    grid: list[tuple[float, float]],
) -> Array:
    """Held-out accuracy, averaged over the labelled tasks, of shape (n_points of the grid,)."""
    right = np.zeros((len(grid), len(folds)))
    for fold in range(1 + max(assigned.max() for assigned in folds.values())):
        held_out = {t: assigned == fold for t, assigned in folds.items()}
        codes = np.concatenate([subjects.labelled[t][rows] for t, rows in held_out.items()])
        others = subjects.aligned_without(codes)
        for t, task in data.tasks.items():
            if task.X is None and not any(t in group for group in others):
                raise ValueError(
                    f"Task {data.ids[t]!r} has no rows but those of the subjects in one fold. "
                    "Give it more aligned rows, or use HMTML."
                )
        right += _score_fold(model, settings, replace(data, unlabeled=others), held_out, grid)
    return (right / [len(assigned) for assigned in folds.values()]).mean(axis=1)


def _score_fold(
    model: HMTML,
    settings: Settings,
    data: ViewData,
    held_out: dict[int, Array],
    grid: list[tuple[float, float]],
) -> Array:
    """Held-out rows classified rightly, for each point of the grid and each labelled task."""
    tasks = data.tasks | {
        t: data.tasks[t].take(np.flatnonzero(~rows)) for t, rows in held_out.items()
    }
    problem = prepare(
        replace(data, tasks=tasks),
        [],
        choose_rank(data, settings),
        settings,
        check_random_state(model.random_state),
        thread_count(check_n_jobs(model.n_jobs)),
    )
    factors = starting_factors(problem, data.ids, settings.init)
    right = np.zeros((len(grid), len(held_out)))
    densest = factors
    for at in sorted(range(len(grid)), key=grid.__getitem__):
        # Each γ starts from the last one's least sparse fit: a factor at zero never recovers.
        is_least = grid[at][1] == min(gamma_m for _, gamma_m in grid)
        run = read_run("HMTML", {"max_iter": model.max_iter, "tol": model.tol})
        start = densest if is_least else factors
        factors, _ = solve(problem.objective(*grid[at]), start, settings, run)
        densest = factors if is_least else densest
        for column, (t, rows) in enumerate(held_out.items()):
            view = problem.views[t]
            labels = data.tasks[t].supervision.labels
            Z = features(data.tasks[t].X, view.centre, view.on_columns(factors[t]), 1)
            if rows.any() and labels is not None:
                nearest = nearest_rows(Z[rows], Z[~rows], 1, problem.n_threads)[1][:, 0]
                right[at, column] = np.sum(labels[~rows][nearest] == labels[rows])
    return right
