"""`compare` for search: held-out rows look for the others of their class."""

import re
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from .._adapter.estimator import EmbeddingAdapter, maps_queries_only
from .._linalg.lengths import unit_rows
from .._threads import thread_count
from .._types import Array
from .._validation.ids import encode
from .._validation.matrices import read_matrix
from ..metrics._ranking import Ranking
from .candidates import variants
from .estimators import is_metric, predicts
from .fitting import Candidate, Fold, Predictions, transformed

# Gives a score to each query that has a match.
QueryScorer: TypeAlias = Callable[[Ranking], Array]

_AT_K = {"recall": "recalls", "precision": "precisions", "ndcg": "discounted_gains"}


def read_retrieval(scoring: object) -> QueryScorer | None:
    """None if ``scoring`` does not name a retrieval score."""
    if scoring == "map_at_r":
        return Ranking.average_precisions
    if scoring == "mrr":
        return methodcaller("reciprocal_ranks", None)
    found = isinstance(scoring, str) and re.fullmatch(r"(\w+)_at_([1-9]\d*)", scoring)
    return methodcaller(_AT_K[found[1]], int(found[2])) if found and found[1] in _AT_K else None


def check_searches(last: Any) -> None:
    if predicts(last) or not is_metric(last) or getattr(last, "loss", None) == "mlkr":
        raise ValueError(
            "Retrieval is scored under a multi-task metric that learns from classes, such as "
            f"EmbeddingAdapter; got {type(last).__name__}. Wrap a plain transformer in "
            "mtml.baselines.Pooled."
        )


def searchers(last: Any, scorer: QueryScorer, are_unseen: bool) -> dict[str, Candidate]:
    """A candidate for each column. It gives each test row's score, or NaN if it has none."""
    by_cosine = isinstance(last, EmbeddingAdapter)
    search = partial(_search, scorer, by_cosine, maps_queries_only(last))
    return {
        "cosine" if by_cosine and metric is None else name: partial(search, metric)
        for name, metric in variants(last).items()
        if not are_unseen or name in ("Euclidean", "shared")
    }


def _search(
    scorer: QueryScorer, by_cosine: bool, keeps_gallery: bool, metric: Any, fold: Fold
) -> Predictions:
    test = fold.test
    assert test.y is not None
    mapped = test if metric is None else transformed([metric], fold).test
    scores = np.full(test.n_samples, np.nan)
    for t in np.unique(test.task):
        rows = test.positions[t]
        queries = read_matrix(mapped.matrix(t))[0]
        gallery = read_matrix(test.matrix(t))[0] if keeps_gallery else queries
        if by_cosine:
            queries, gallery = unit_rows(queries), unit_rows(gallery)
        classes = encode(test.y[rows])[1]
        ranking = Ranking(queries, gallery, classes, classes, True, thread_count(None))
        if classes.any() and len(ranking.scored):
            scores[rows[ranking.scored]] = scorer(ranking)
    return Predictions(scores)
