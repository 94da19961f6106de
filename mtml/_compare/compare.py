"""Did sharing help, and whom did it hurt?"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from .._data.duplicates import with_groups_joined
from .._data.several import has_several
from .._data.targets import read_targets
from .._splits.folds import assign_groups, assign_rows
from .._threads import thread_count
from .._types import AlignedRows, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.parameters import check_n_jobs
from .candidates import candidates, candidates_for_unseen
from .comparison import Comparison
from .estimators import (
    check_estimator,
    default_estimator,
    for_unseen_tasks,
    holds_numbers,
    is_metric,
)
from .holding import choose_hold_out, given_splits, held_out, testable
from .inputs import (
    as_matrices,
    find_subjects,
    linking_duplicates,
    read_inputs,
    read_one_table,
    stays_apart,
)
from .intervals import N_BLOCKS
from .retrieval import check_searches, read_retrieval, searchers
from .running import Runner
from .scorers import TaskScorer, mean_score
from .scores import Scores, checked_scoring
from .tabulating import tabulate
from .targets import Targets, predictor_for
from .view_comparison import ViewComparison
from .views import are_views, compare_views


def compare(
    X: TaskMatrices,
    y: TaskValues,
    *,
    task: TaskIds | None = None,
    estimator: BaseEstimator | None = None,
    cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] = 5,
    hold_out: str | None = None,
    scoring: str | Callable[..., float] | None = None,
    groups: TaskValues | str | None = None,
    time: str | int | None = None,
    columns: Mapping[Any, Any] | None = None,
    unlabeled: AlignedRows | None = None,
    shared_labels: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Seed = 0,
) -> Comparison | ViewComparison:
    """Score an estimator that shares, the same for each task alone, and simpler ones, task by task.

    All get the same folds. Each task's score is taken over all its held-out predictions. The
    interval is a jackknife over rows, or groups. It is not adjusted for the number of tasks.

    With a dict of views for X and a single y, as `MultiViewClassifier` takes them, it scores each
    view, all, and all but one. ``columns`` is then keyed by view.

    Parameters
    ----------
    X, y, task
        As for the estimator's ``fit``. ``task`` may name a column of X. Rows with no label are
        left out. For a y with a column for each target, the lines are targets, and a predictor of
        all of them is set beside one for each.
    estimator : default=None
        `MultiTaskClassifier` or `MultiTaskRegressor`; a multi-task metric, or a `MultiTaskKNN`
        around one; any plain classifier, regressor or transformer, which shares by getting all
        rows and a column for each task; or a Pipeline that ends in one of those. A bare metric or
        transformer is scored by its nearest neighbour, or the mean of five for numbers.

        None is `HMTML` for different feature spaces or ``unlabeled``, `EmbeddingAdapter` for
        retrieval, `MultiTaskRegressor` for fractions and counts, and else `MultiTaskClassifier`.
    cv : int, splitter, or iterable of (train, test), default=5
        An integer is the most folds to make. For a dict, rows run task by task, in sorted order.
    hold_out : {"rows", "groups", "tasks", "future"}, default=None
        What an integer ``cv`` holds out. None is the future if ``time`` is given, else whole
        classes for retrieval, else groups if there are any. Copies of a row stay in one fold.
    scoring : str or scorer, default=None
        Any of scikit-learn's that needs only ``predict`` or ``predict_proba``. None is "accuracy"
        for classes and "r2" for numbers.

        "map_at_r", "mrr", "recall_at_5", "precision_at_5" and "ndcg_at_5", with any number, score
        retrieval under a metric. Each held-out row searches the others of its task and fold.
    groups : array-like, dict of them, or the name of a column of X, default=None
        A subject or source for each row.
    time : str or int, default=None
        The column of X, of dates or numbers, that orders the rows.
    columns : dict, default=None
        Kinds of columns, as for `MultiTaskClassifier`.
    unlabeled : as for `HMTML.fit`
        A held-out subject leaves these rows, and the labelled rows of every task.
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
    Comparison, or ViewComparison for views
    """
    rng = check_random_state(random_state)
    n_workers = thread_count(check_n_jobs(n_jobs))
    if are_views(X, y, estimator):
        if time is not None or unlabeled is not None:
            raise ValueError("time and unlabeled do not work with views. Leave them out.")
        settings = {"columns": columns, "n_jobs": n_jobs}
        folds = cv, hold_out
        return compare_views(X, y, task, groups, estimator, *folds, scoring, settings, verbose, rng)
    ranked = read_retrieval(scoring)
    searches = ranked is not None
    held = choose_hold_out(hold_out, cv, searches, groups, time)
    passed, groups = read_inputs(X, task, groups)
    if has_several(y):
        if searches or unlabeled is not None:
            raise ValueError("Retrieval and unlabeled take one target. Pass one column as y.")
        estimator = predictor_for(passed, y, estimator, scoring)
        job = Targets.of(passed, y, groups, estimator, columns, time, held == "future")
        return job.compared(cv, held, scoring, n_workers, verbose, rng)
    if len(passed.ids) < 2:
        raise ValueError(
            "compare needs two tasks or more. Pass task=, X as a dict, or several columns as y."
        )
    if estimator is None:
        estimator = default_estimator(passed, y, scoring, searches, unlabeled is not None)
    steps = check_estimator(estimator)
    last = steps[-1]
    if searches:
        check_searches(last)
    are_numbers = holds_numbers(last, passed, y)
    if unlabeled is not None and (are_numbers or not is_metric(last)):
        raise ValueError(f"unlabeled is for HMTML, not {type(last).__name__}. Leave it out.")
    data = read_targets(passed, y, are_numbers, groups=groups)
    if len(data.ids) < 2:
        raise ValueError("compare needs two tasks or more that have labels. Label another.")
    subjects = None if unlabeled is None else find_subjects(data, unlabeled)

    is_timed = held == "future" or time is not None
    if not stays_apart(passed, X, steps):
        passed, steps, cells = read_one_table(
            passed, steps, columns, is_timed, unlabeled is not None
        )
    elif shared_labels or is_timed or columns:
        raise ValueError("shared_labels, time and columns need tasks that have the same columns.")
    else:
        passed, cells = as_matrices(passed), None
    labelled = data.row_numbers[:, 0]
    data = replace(data, blocks=passed.only(np.isin(np.arange(passed.n_samples), labelled)).blocks)
    if cells is not None and is_timed:
        data = replace(data, time=cells.times(time)[labelled])

    linked = replace(data, group=None) if held == "rows" else data
    if held != "classes":
        linked = linking_duplicates(linked, cells, n_workers)
        if subjects is not None:
            linked = with_groups_joined(linked, subjects.of_rows(data))
    splits = given_splits(cv, passed, data) if held is None else held_out(linked, held, cv, rng)
    splits, are_unseen = testable(splits, data)
    tested = np.concatenate([test for _, test in splits])
    if are_unseen:
        steps = list(map(for_unseen_tasks, steps))
        if data.group is not None and all(np.ptp(data.group[at]) == 0 for at in data.positions):
            data = replace(data, group=None)  # they only named the tasks, and would prevent tuning
    *front, last = steps
    if ranked is not None:
        scorer: TaskScorer = mean_score
        found = searchers(last, ranked, are_unseen)
    else:
        scoring, scorer = checked_scoring(scoring, data, tested, last)
        choose = candidates_for_unseen if are_unseen else candidates
        found = choose(last, data, None if front else cells)
    if not shared_labels:
        found.pop("pooled", None)
    params = {} if front or time is None else {"time": time}
    runner = Runner(front, found, data, params, subjects)
    predictions = runner.predictions(splits, n_workers, verbose)

    if searches:
        has_match = np.flatnonzero(~np.isnan(predictions["shared"].values))
        tested = tested[has_match]
        predictions = {name: part.take(has_match) for name, part in predictions.items()}
    # The queries of a class succeed or fail together, so the jackknife leaves out whole classes.
    units = data.y if searches else linked.group
    if units is None:
        blocks = assign_rows(data.task, N_BLOCKS, rng)
    else:
        blocks = assign_groups(data.task, units, N_BLOCKS, rng)
    scores = Scores(scorer, data, tested, predictions, blocks, are_unseen)
    return tabulate(scores, scoring, last)
