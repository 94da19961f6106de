"""`compare` for search: held-out rows look for the others of their class."""

import re
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from .._adapter.estimator import EmbeddingAdapter, maps_queries_only
from .._data.dataset import Dataset
from .._linalg.lengths import unit_rows
from .._splits.folds import assign_groups
from .._text import listed
from .._threads import thread_count
from .._types import Array
from .._validation.ids import encode, group_positions
from .._validation.matrices import read_matrix
from .._validation.parameters import check_integer
from ..baselines import PerTask, Pooled
from ..metrics._ranking import Ranking
from .comparison import Comparison
from .contenders import is_metric, predicts, variants
from .entrants import Answers, Entrant, Part, transformed
from .intervals import N_BLOCKS, half_widths
from .running import Split

# Gives a score to each query that has a match.
Scorer: TypeAlias = Callable[[Ranking], Array]

_AT_K = {"recall": "recalls", "precision": "precisions", "ndcg": "discounted_gains"}
LEAST_CLASSES = 2  # of a task in a fold: with one, every search succeeds


def read_retrieval(scoring: object) -> Scorer | None:
    """None if ``scoring`` does not name a retrieval score."""
    if scoring == "map_at_r":
        return Ranking.average_precisions
    if scoring == "mrr":
        return methodcaller("reciprocal_ranks", None)
    found = isinstance(scoring, str) and re.fullmatch(r"(\w+)_at_([1-9]\d*)", scoring)
    return methodcaller(_AT_K[found[1]], int(found[2])) if found and found[1] in _AT_K else None


def class_splits(whole: Part, n_folds: int, rng: np.random.RandomState) -> list[Split]:
    """Folds of whole classes, across all tasks. They are fewer if a task has too few classes."""
    check_integer("cv", n_folds, 2)
    if whole.groups is not None:
        raise ValueError(
            "Retrieval holds out whole classes, which would cut through groups. Leave groups out, "
            "or pass a splitter as cv."
        )
    ids, tasks = encode(whole.ids)
    task_of, class_of, inverse = _classes_in_tasks(tasks, encode(whole.y)[1])
    counts = np.bincount(task_of)
    if few := ids[counts < 2 * LEAST_CLASSES].tolist():
        raise ValueError(
            f"Retrieval holds out whole classes, and task {listed(few)} has fewer than four. Leave "
            "it out, or pass a splitter as cv to hold out rows."
        )
    n_folds = min(n_folds, counts.min() // LEAST_CLASSES)
    folds = assign_groups(task_of, class_of, n_folds, rng)[inverse]
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(n_folds)]


def _classes_in_tasks(tasks: Array, classes: Array) -> tuple[Array, Array, Array]:
    """The task and the class of each distinct combination, and each row's combination."""
    cells, inverse = np.unique(np.column_stack([tasks, classes]), axis=0, return_inverse=True)
    return cells[:, 0], cells[:, 1], inverse.ravel()


def searchers(last: Any, scorer: Scorer, may_pool: bool) -> dict[str, Entrant]:
    """An entrant for each column. It answers with each test row's score, or NaN."""
    if predicts(last) or not is_metric(last) or getattr(last, "loss", None) == "mlkr":
        raise ValueError(
            "Retrieval is scored under a multi-task metric that learns from classes, such as "
            f"EmbeddingAdapter; got {type(last).__name__}. Wrap a plain transformer in "
            "mtml.baselines.Pooled."
        )
    by_cosine = isinstance(last, EmbeddingAdapter)
    search = partial(_search, scorer, by_cosine, maps_queries_only(last))
    return {
        "cosine" if by_cosine and metric is None else name: partial(search, metric)
        for name, metric in variants(last).items()
        if may_pool or name != "pooled"
    }


def _search(
    scorer: Scorer, by_cosine: bool, keeps_gallery: bool, metric: Any, train: Part, test: Part
) -> Answers:
    params = {} if isinstance(metric, PerTask | Pooled) else train.params
    mapped = test if metric is None else transformed([metric], train, test, params)[1]
    scores = np.full(len(test.y), np.nan)
    for id_ in np.unique(test.ids):
        rows = np.flatnonzero(test.ids == id_)
        queries, gallery = (
            read_matrix(part.of_task(id_).X)[0]
            for part in (mapped, test if keeps_gallery else mapped)
        )
        if by_cosine:
            queries, gallery = unit_rows(queries), unit_rows(gallery)
        classes = encode(test.y[rows])[1]
        ranking = Ranking(queries, gallery, classes, classes, True, thread_count(None))
        if classes.any() and len(ranking.scored):
            scores[rows[ranking.scored]] = scorer(ranking)
    return Answers(scores, None)


def tabulate_searches(
    answers: dict[str, Answers],
    whole: Part,
    data: Dataset,
    splits: list[Split],
    rng: np.random.RandomState,
    scoring: str,
    last: Any,
) -> Comparison:
    is_scored = ~np.isnan(answers["shared"].predicted)
    tested = np.concatenate([test for _, test in splits])[is_scored]
    found = {name: own.predicted[is_scored] for name, own in answers.items()}
    tasks = group_positions(data.task[tested], len(data.ids))
    if lone := [id_ for id_, rows in zip(data.ids, tasks, strict=True) if len(rows) == 0]:
        raise ValueError(
            f"In task {listed(lone)} no held-out row has both a match and a row of another class "
            "to search among. Lower cv, or leave the task out."
        )
    # The queries of a class succeed or fail together, so the jackknife leaves out whole classes.
    blocks = assign_groups(data.task, encode(whole.y)[1], N_BLOCKS, rng)[tested]

    def means(values: Array) -> Array:
        each = [values[rows].mean() for rows in tasks]
        return np.append(each, np.mean(each))

    def interval(over: str) -> Array:
        gains = found["shared"] - found[over]
        widths = half_widths(lambda rows: gains[rows].mean(), tasks, blocks)
        return means(gains) + np.outer([0, -1, 1], widths)

    n_rows = [len(np.unique(tested[rows])) for rows in tasks]
    plain = next(iter(found))
    difference, low, high = interval("per task")
    return Comparison(
        data.ids,
        np.array([*n_rows, sum(n_rows)]),
        {name: means(values) for name, values in found.items()},
        difference,
        low,
        high,
        scoring,
        type(last).__name__,
        plain,
        tuple(interval(plain)[:, -1].tolist()),
    )
