"""Did sharing help, and whom did it hurt?"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import make_pipeline
from sklearn.utils import _safe_indexing, check_random_state
from tqdm import tqdm

from .._folds import deal_folds, deal_groups
from .._hmtml.cv import HMTMLCV
from .._hmtml.estimator import HMTML
from .._knn.estimator import MultiTaskKNN
from .._subspace.lmca import MultiTaskLMCA
from .._types import AlignedRows, Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode, id_array
from .._validation.task_stack import TaskStack
from .._validation.tasks import TaskRows, listed, read_rows
from .._validation.wild import counting_rows
from .._warnings import gathered_warnings
from ..baselines import PerTask, Pooled
from .comparison import Comparison
from .intervals import N_BLOCKS, half_widths
from .judging import Judge
from .splitting import TaskStratifiedKFold
from .steps import call_steps, fit_steps, steps_of, takes_task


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
    verbose: bool = False,
    random_state: Seed = 0,
) -> Comparison:
    """Score Euclidean, per-task and shared metrics on the same folds, task by task.

    Each task's score is taken over all its held-out predictions. The interval is a jackknife over
    rows, or groups. It is not adjusted for the number of tasks.

    Parameters
    ----------
    X, y, task
        As for `SharedSubspace.fit` or `HMTML.fit`.
    estimator : default=None
        A multi-task metric, a `MultiTaskKNN` around one, or a Pipeline that ends in either. None
        is `MultiTaskLMCA`, or `HMTML` if the tasks' columns differ or ``unlabeled`` is given. A
        bare metric is scored by its one nearest neighbour.
    cv : int, splitter, or iterable of (train, test), default=5
        An integer means `TaskStratifiedKFold`. For a dict, rows run task by task, in sorted order.
    scoring : str or scorer, default="accuracy"
        Any of scikit-learn's that needs only ``predict`` or ``predict_proba``.
    groups : array-like, or dict of them, default=None
        A subject or source row for each row. Each stays in one fold, across all tasks.
    unlabeled : as for `HMTML.fit`
    shared_labels : bool, default=False
        Whether a label means the same in every task. If so, one pooled metric is scored too.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Comparison
    """
    data = read_rows(X, task)
    rng = check_random_state(random_state)
    if len(data.ids) < 2:
        raise ValueError("compare needs two tasks or more. Pass task=, or X as a dict.")
    labels = data.labels(y)
    codes = data.codes()
    scorer = get_scorer(scoring or "accuracy")
    if groups is not None:
        groups = encode(data.labels(groups, "groups"))[1]
    is_uniform = len(set(data.columns)) == 1
    if data.keyed:
        X = data.as_one_matrix() if is_uniform else data.as_task_stack()
    ids = None if isinstance(X, TaskStack) else id_array(data.ids)[codes]
    if estimator is None:
        estimator = (MultiTaskLMCA if is_uniform and unlabeled is None else HMTML)(random_state=0)
    if shared_labels and not is_uniform:
        raise ValueError("shared_labels=True pools the tasks' rows, so they need the same columns.")
    if isinstance(cv, Integral):
        cv = TaskStratifiedKFold(int(cv), task=codes, random_state=rng)
    splits = _usable(cv.split(X, labels, groups) if hasattr(cv, "split") else cv, data)
    tested = np.concatenate([test for _, test in splits])

    models = _contenders(estimator, shared_labels)
    predictions: dict[str, list[Any]] = {}
    with gathered_warnings():
        for name, model in tqdm(models.items(), "compare", disable=not verbose):
            takes_rows = unlabeled is not None and name in ("per task", "shared")
            params = {"unlabeled": unlabeled} if takes_rows and not _is_wrapped(model) else {}
            predictions[name] = []
            for train, test in splits:
                with counting_rows(partial(data.locate, train)):
                    predictions[name].append(_predict(model, X, labels, ids, train, test, params))

    tasks = [np.flatnonzero(codes[tested] == t) for t in range(len(data.ids))]
    if groups is None:
        blocks = deal_folds(codes, N_BLOCKS, rng)
    else:
        blocks = deal_groups(codes, groups, N_BLOCKS, rng)
    judges = [
        Judge(scorer, labels[tested], rows, labels[own], predictions)
        for rows, own in zip(tasks, data.positions, strict=True)
    ]
    scores = {name: np.array([j.score(name, j.rows) for j in judges]) for name in models}
    if undefined := [t for t, s in zip(data.ids, scores["shared"], strict=True) if np.isnan(s)]:
        raise ValueError(
            f"scoring={scoring!r} is undefined for task {listed(undefined)}. Choose another."
        )
    scores = {name: np.append(values, values.mean()) for name, values in scores.items()}
    difference = scores["shared"] - scores["per task"]
    widths = half_widths(
        lambda rows: judges[codes[tested[rows[0]]]].gain(rows), tasks, blocks[tested]
    )
    n_samples = np.array([len(np.unique(tested[rows])) for rows in (*tasks, np.concatenate(tasks))])
    title = scoring if isinstance(scoring, str) else "score"
    return Comparison(
        data.ids, n_samples, scores, difference, difference - widths, difference + widths, title
    )


def _usable(splits: Any, data: TaskRows) -> list[tuple[Array, Array]]:
    """The splits, without test rows whose task has no training row."""
    codes = data.codes()
    rows = np.arange(data.n_samples)
    kept = [(rows[train], rows[test][np.isin(codes[test], codes[train])]) for train, test in splits]
    seen = {t for _, test in kept for t in np.unique(codes[test])}
    if missing := [task for t, task in enumerate(data.ids) if t not in seen]:
        raise ValueError(
            f"Task {listed(missing)} is never both trained and tested: it has one row, or one "
            "group. Give it more, or leave it out."
        )
    return [(train, test) for train, test in kept if len(test)]


def _contenders(estimator: Any, shared_labels: bool) -> dict[str, Any]:
    *front, last = steps_of(estimator) or [None]
    voter = last if isinstance(last, MultiTaskKNN) else MultiTaskKNN(last, n_neighbors=1)
    metric = voter.metric
    if not (hasattr(metric, "transform") and takes_task(metric)):
        raise ValueError(
            "estimator must be a multi-task metric, a MultiTaskKNN around one, or a Pipeline that "
            f"ends in either; got {type(estimator).__name__}."
        )
    alone = PerTask(metric)
    if isinstance(metric, HMTML | HMTMLCV):
        base = metric if isinstance(metric, HMTML) else metric.estimator or HMTML()
        alone = clone(base).set_params(gamma=0, inferred_weight=0, aligned_space=False)
    metrics = {"Euclidean": None, "per task": alone, "pooled": Pooled(metric), "shared": metric}
    return {
        name: make_pipeline(*front, clone(voter).set_params(metric=choice))
        for name, choice in metrics.items()
        if shared_labels or name != "pooled"
    }


def _is_wrapped(model: Any) -> bool:
    return isinstance(model[-1].metric, PerTask)


def _predict(
    model: Any,
    X: Any,
    y: Array,
    ids: Array | None,
    train: Array,
    test: Array,
    params: Mapping[str, Any],
) -> tuple[Array, Array, Array]:
    """The classes that the fold knows, its predictions, and its shares of the vote."""
    (X_train, task), (X_test, test_task) = (
        (_safe_indexing(X, rows), None if ids is None else ids[rows]) for rows in (train, test)
    )
    fitted = fit_steps(clone(model), X_train, y[train], task, params)
    shares = call_steps(fitted, "predict_proba", X_test, test_task)
    classes = fitted[-1].classes_
    return classes, classes[shares.argmax(axis=1)], shares
