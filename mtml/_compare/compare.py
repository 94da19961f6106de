"""Did sharing help, and whom did it hurt?"""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from .._adapter.estimator import EmbeddingAdapter
from .._base.steps import steps_of
from .._data.dataset import Dataset
from .._data.supervision import read_values
from .._data.task_stack import TaskStack
from .._splits.folds import assign_groups, assign_rows
from .._splits.splitter import TaskStratifiedKFold
from .._text import listed
from .._threads import thread_count
from .._types import AlignedRows, Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode, id_array
from .._validation.parameters import check_n_jobs
from .comparison import Comparison
from .contenders import POOLED_LINEAR, check_estimator, contenders, is_metric, predicts
from .entrants import Answers, Part
from .intervals import N_BLOCKS
from .judging import Judge, Panel
from .pool import default_estimator, holds_numbers, read_pool
from .retrieval import class_splits, read_retrieval, searchers, tabulate_searches
from .running import Folds


def compare(
    X: TaskMatrices,
    y: TaskValues,
    *,
    task: TaskIds | None = None,
    estimator: BaseEstimator | None = None,
    cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] = 5,
    scoring: str | Callable[..., float] | None = "accuracy",
    groups: TaskValues | None = None,
    unlabeled: AlignedRows | None = None,
    shared_labels: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Seed = 0,
) -> Comparison:
    """Score an estimator that shares, the same for each task alone, and simpler ones, task by task.

    All get the same folds. Each task's score is taken over all its held-out predictions. The
    interval is a jackknife over rows, or groups. It is not adjusted for the number of tasks.

    Parameters
    ----------
    X, y, task
        As for the estimator's ``fit``.
    estimator : default=None
        `MultiTaskClassifier` or `MultiTaskRegressor`; a multi-task metric, or a `MultiTaskKNN`
        around one; any plain classifier, regressor or transformer, which shares by getting all
        rows and a column for each task; or a Pipeline that ends in one of those. A bare metric or
        transformer is scored by its nearest neighbour, or the mean of five for numbers.

        None is `MultiTaskRegressor` if y has fractions, `MultiTaskClassifier` if X has gaps or
        words, `HMTML` if the tasks' columns differ or ``unlabeled`` is given, and otherwise
        `MultiTaskLMCA`.
    cv : int, splitter, or iterable of (train, test), default=5
        An integer means `TaskStratifiedKFold`. For a dict, rows run task by task, in sorted order.
    scoring : str or scorer, default="accuracy"
        Any of scikit-learn's that needs only ``predict`` or ``predict_proba``. For numbers, the
        default stands for "r2".

        "map_at_r", "mrr", "recall_at_5", "precision_at_5" and "ndcg_at_5", with any number, score
        retrieval under a metric, by default `EmbeddingAdapter`. An integer ``cv`` then holds out
        whole classes, and each held-out row searches the others of its task and fold.
    groups : array-like, or dict of them, default=None
        A subject or source row for each row. Each stays in one fold, across all tasks.
    unlabeled : as for `HMTML.fit`
    shared_labels : bool, default=False
        Whether a label means the same in every task. If so, one pooled model is scored too.
    n_jobs : int, default=None
        Folds that run at once, each in a process with its own copy of its rows; None means one
        for each core. Processes are started only if the first fold takes long enough to repay them.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Comparison
    """
    rng = check_random_state(random_state)
    n_workers = thread_count(check_n_jobs(n_jobs))
    ranked = read_retrieval(scoring)
    if ranked is not None and estimator is None:
        estimator = EmbeddingAdapter()
    are_numbers = holds_numbers(None if estimator is None else check_estimator(estimator), y)
    if estimator is None:
        estimator = default_estimator(X, task, are_numbers, unlabeled is not None)
    last = check_estimator(estimator)
    if unlabeled is not None and (are_numbers or not is_metric(last)):
        raise ValueError(f"unlabeled is for HMTML, not {type(last).__name__}. Leave it out.")
    data, X = read_pool(X, task, estimator)
    if len(data.ids) < 2:
        raise ValueError("compare needs two tasks or more. Pass task=, or X as a dict.")
    if shared_labels and isinstance(X, TaskStack) and len(set(data.columns)) > 1:
        raise ValueError("shared_labels=True pools the tasks' rows, so they need the same columns.")
    codes = data.task
    truth = read_values(data, y) if are_numbers else data.labels(y)
    owners = None if groups is None else encode(data.labels(groups, "groups"))[1]
    classes = None if are_numbers else encode(truth)[0]
    params = {} if unlabeled is None else {"unlabeled": unlabeled}
    whole = Part(X, truth, id_array(data.ids)[codes], owners, classes, params)
    if ranked is not None:
        entrants = searchers(last, ranked, shared_labels)
        if isinstance(cv, Integral):
            cv = class_splits(whole, int(cv), rng)
        splits = _usable(cv.split(X, truth, owners) if hasattr(cv, "split") else cv, data)
        folds = Folds(steps_of(estimator)[:-1], entrants, whole, data)
        answers = folds.answers(splits, n_workers, verbose)
        return tabulate_searches(answers, whole, data, splits, rng, str(scoring), last)
    if are_numbers and scoring in ("accuracy", None):
        scoring = "r2"
    scorer = get_scorer(scoring or "accuracy")
    if predicts(last) and not hasattr(last, "predict_proba"):
        _check_needs_no_probabilities(scorer, whole, type(last).__name__)

    strata = truth
    if isinstance(cv, Integral):
        cv = TaskStratifiedKFold(int(cv), task=codes, random_state=rng)
        strata = codes if are_numbers else truth
    splits = _usable(cv.split(X, strata, owners) if hasattr(cv, "split") else cv, data)
    entrants = contenders(last, are_numbers, _could_pool(whole, data))
    if not shared_labels:
        del entrants["pooled"]
    folds = Folds(steps_of(estimator)[:-1], entrants, whole, data)
    answers = folds.answers(splits, n_workers, verbose)

    tested = np.concatenate([test for _, test in splits])
    if owners is None:
        blocks = assign_rows(codes, N_BLOCKS, rng)
    else:
        blocks = assign_groups(codes, owners, N_BLOCKS, rng)
    panel = Panel(scorer, whole, data, tested, blocks, answers)
    return _tabulate(panel, data.ids, scoring, type(last).__name__)


def _tabulate(panel: Panel, ids: list[Any], scoring: object, estimator: str) -> Comparison:
    scores = dict(panel.scores)
    if undefined := [t for t, s in zip(ids, scores["shared"][:-1], strict=True) if np.isnan(s)]:
        raise ValueError(
            f"scoring={scoring!r} is undefined for task {listed(undefined)}. Choose another."
        )
    pooled = scores.pop(POOLED_LINEAR, scores["linear"])
    linear = POOLED_LINEAR if pooled[-1] > scores["linear"][-1] else "linear"
    scores["linear"] = panel.scores[linear]
    simple = "trivial" if scores["trivial"][-1] >= scores["linear"][-1] else linear
    gain, low, high = (float(values[-1]) for values in panel.interval(simple))
    title = scoring if isinstance(scoring, str) else "score"
    sharing = panel.interval("per task")
    return Comparison(
        ids, panel.n_rows, scores, *sharing, title, estimator, simple, (gain, low, high)
    )


def _check_needs_no_probabilities(scorer: Any, whole: Part, name: str) -> None:
    rows = np.flatnonzero(whole.ids == whole.ids[0])
    answers = {"perfect": Answers(whole.y, None)}
    try:
        Judge(scorer, whole.y, rows, whole.y[rows], whole.classes, answers).score("perfect", rows)
    except AttributeError as error:
        raise ValueError(
            f"This scoring needs probabilities, which {name} does not give. Choose another or, for "
            "a classifier, wrap it in CalibratedClassifierCV."
        ) from error


def _could_pool(whole: Part, data: Dataset) -> bool:
    """Whether the tasks have the same columns, and some classes in common."""
    if isinstance(whole.X, TaskStack):
        return False
    n_in_tasks = sum(len(np.unique(whole.y[rows])) for rows in data.positions)
    return whole.classes is None or n_in_tasks > len(whole.classes)


def _usable(splits: Any, data: Dataset) -> list[tuple[Array, Array]]:
    """The splits, without test rows whose task has no training row."""
    codes = data.task
    rows = np.arange(data.n_samples)
    kept = [(rows[train], rows[test][np.isin(codes[test], codes[train])]) for train, test in splits]
    seen = {t for _, test in kept for t in np.unique(codes[test])}
    if missing := [task for t, task in enumerate(data.ids) if t not in seen]:
        raise ValueError(
            f"Task {listed(missing)} is never both trained and tested: it has one row, or one "
            "group. Give it more, or leave it out."
        )
    return [(train, test) for train, test in kept if len(test)]
