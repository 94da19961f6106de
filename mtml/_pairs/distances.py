"""The distances within pairs, under a metric that was fitted with or without them."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import has_fit_parameter

from .._adapter.estimator import EmbeddingAdapter, maps_queries_only
from .._base.steps import steps_of, takes_task
from .._kernels.batches import batches
from .._knn.metric import embed, fit_metric
from .._linalg.lengths import unit_rows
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


def held_at_its_strength(metric: Any, whole: Any) -> Any:
    """``metric`` for the folds. If each tuned itself, their distances would differ in scale."""
    if not isinstance(whole, EmbeddingAdapter):
        return metric
    settings = {"alpha": whole.alpha_} if np.isfinite(whole.alpha_) else {"alpha": 1, "max_iter": 0}
    return clone(metric).set_params(**settings)
