"""The distances within pairs, under a metric that was fitted with or without them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from sklearn.base import clone
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import has_fit_parameter

from .._adapter.estimator import maps_queries_only
from .._base.steps import steps_of, takes_task
from .._kernels.batches import batches
from .._knn.metric import embed, fit_metric
from .._linalg.lengths import unit_rows
from .._linalg.matrices import row_hashes
from .._splits.folds import assign_groups
from .._types import Array
from .._validation.ids import id_array
from .._validation.matrices import with_names
from .reading import Pairs

SUBTRACTED_PAIRS = 4096  # at once


def pair_distances(metric: Any, pairs: Pairs, is_wanted: Array | None = None) -> Array:
    """Of shape (n_pairs,); NaN for a pair outside the mask ``is_wanted``."""
    distances = np.full(len(pairs.indices), np.nan)
    for i, chosen in enumerate(pairs.by_task):
        chosen = chosen if is_wanted is None else chosen[is_wanted[chosen]]
        if len(chosen) == 0:
            continue
        used, slots = np.unique(pairs.indices[chosen], return_inverse=True)
        X, rows = pairs.data.part(i)
        X = X[rows[np.searchsorted(pairs.data.positions[i], used)]]
        firsts = embed(metric, X, pairs.data.ids[i], pairs.data.columns[i])
        seconds = unit_rows(X) if maps_queries_only(metric) else firsts
        for first, stop in batches(len(chosen), SUBTRACTED_PAIRS):
            a, b = slots.reshape(-1, 2)[first:stop].T
            distances[chosen[first:stop]] = row_norms(firsts[a].astype(float) - seconds[b])
    return distances


def check_learns_from_pairs(metric: Any) -> None:
    if not has_fit_parameter(next(filter(takes_task, steps_of(metric)), metric), "pairs"):
        raise ValueError(
            f"{type(metric).__name__} does not learn from pairs. Pass a class for each row as y, "
            "or fit it first and pass cv='prefit'."
        )


def fitted(metric: Any, pairs: Pairs, is_same: Array, y: Array | None, is_used: Array) -> Any:
    """A clone that learned from the classes y, (n_samples,), or else from the pairs.

    ``is_used`` is a mask of the rows in the first case, and of the pairs in the second.
    """
    data = pairs.data
    rows = np.arange(data.n_samples)
    if y is None:
        given = {"pairs": pairs.indices[is_used], "pair_labels": is_same[is_used]}
    else:
        # A task must stay known, and one row teaches it nothing.
        lost = [positions[0] for positions in data.positions if not is_used[positions].any()]
        rows = np.union1d(rows[is_used], lost).astype(np.int64)
        given = {"y": y[rows]}
    task = None if data.ids == [None] else id_array(data.ids)[data.task[rows]]
    X = with_names(data.as_one_matrix()[rows], data.columns[0])
    return fit_metric(clone(metric), X, task=task, **given)


def held_out(
    pairs: Pairs, is_same: Array, by_rows: bool, n_folds: int, rng: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """For each fold, a mask of the rows or pairs that train, and one of the pairs that test.

    Duplicates stay together, and so do rows that pairs link, unless those are most rows. A metric
    that learns from rows never sees either row of a test pair.
    """
    data = pairs.data
    hashes = data.in_row_order([row_hashes(X, 1) for X in data.sources])
    rows = np.unique(hashes, return_inverse=True)[1]
    ends = np.sort(rows[pairs.indices], axis=1)
    links = sparse.coo_array((np.ones(len(ends)), tuple(ends.T)), (rows.max() + 1,) * 2)
    linked = csgraph.connected_components(links)[1][rows]
    if by_rows:
        groups = linked if _can_fill(linked, n_folds) else rows
        folds = assign_groups(data.task, groups, n_folds, rng)
        for fold in range(n_folds):
            yield folds != fold, (folds[pairs.indices] == fold).all(axis=1)
        return
    firsts = pairs.indices[:, 0]
    groups = linked[firsts]
    if not _can_fill(groups, n_folds):
        groups = np.unique(ends, axis=0, return_inverse=True)[1].ravel()
    folds = assign_groups(2 * data.task[firsts] + is_same, groups, n_folds, rng)
    for fold in range(n_folds):
        yield folds != fold, folds == fold


def _can_fill(groups: Array, n_folds: int) -> bool:
    return bool(np.bincount(groups).max() * n_folds <= len(groups))
