"""Scores of a search by Euclidean distance. For cosine, pass rows of unit length."""

from numpy.typing import ArrayLike

from .._types import MatrixLike
from .._validation.parameters import check_integer
from ._ranking import Ranking


def recall_at_k(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    k: int = 1,
    n_jobs: int | None = None,
) -> float:
    """The share of queries that have a row with their label among their k nearest.

    Parameters
    ----------
    queries : matrix of shape (n_queries, n_components)
    labels : one for each query
        To score the search for the very same object, use row numbers as labels. A query whose
        label no gallery row has is left out, with a warning.
    gallery, gallery_labels : default=None
        The rows searched. None searches the other queries.
    k : int, default=1
    n_jobs : int, default=None

    Examples
    --------
    >>> recall_at_k([[0], [1], [3], [9]], ["a", "a", "b", "b"])
    0.75
    """
    k = check_integer("k", k, 1)
    return float(Ranking.read(queries, labels, gallery, gallery_labels, n_jobs).recalls(k).mean())


def map_at_r(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> float:
    """Mean average precision over each query's R nearest, where R rows have its label.

    It is 1 only if every query ranks all of those first. Arguments are as for `recall_at_k`.
    """
    ranking = Ranking.read(queries, labels, gallery, gallery_labels, n_jobs)
    return float(ranking.average_precisions().mean())


def precision_at_k(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    k: int = 10,
    n_jobs: int | None = None,
) -> float:
    """The mean share of a query's k nearest rows that have its label.

    Arguments are as for `recall_at_k`.
    """
    k = check_integer("k", k, 1)
    ranking = Ranking.read(queries, labels, gallery, gallery_labels, n_jobs)
    return float(ranking.precisions(k).mean())


def mean_reciprocal_rank(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    k: int | None = None,
    n_jobs: int | None = None,
) -> float:
    """The mean of 1 over the rank of the first row with the query's label (MRR).

    With ``k``, a query that has none among its k nearest scores 0. The other arguments are as for
    `recall_at_k`.
    """
    k = None if k is None else check_integer("k", k, 1)
    ranking = Ranking.read(queries, labels, gallery, gallery_labels, n_jobs)
    return float(ranking.reciprocal_ranks(k).mean())


def ndcg_at_k(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    k: int = 10,
    n_jobs: int | None = None,
) -> float:
    """Normalised discounted cumulative gain: a match at rank r, up to k, gains ``1 / log2(1 + r)``.

    Each query's gain is divided by the most that it could be. Arguments are as for `recall_at_k`.
    """
    k = check_integer("k", k, 1)
    ranking = Ranking.read(queries, labels, gallery, gallery_labels, n_jobs)
    return float(ranking.discounted_gains(k).mean())
