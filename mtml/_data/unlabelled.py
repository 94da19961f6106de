"""Leaving out the rows that -1 marks as having no label, for the metrics and the vote."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._types import Array
from .._warnings import warn
from .dataset import Dataset
from .supervision import SideInformation, Supervision
from .targets import marked_as_unlabelled
from .weights import read_sample_weight


def read_row_weights(
    data: Dataset, y: Any, sample_weight: Any, classes: Array | None = None
) -> Array | None:
    """``sample_weight``, of shape (n_samples,), with zero for a row that has no label.

    y has been checked. ``classes`` are those of an earlier fit, if there was one.
    """
    weights = read_sample_weight(data, sample_weight)
    if y is None:
        return weights
    y = {task: y.get(task) for task in data.ids} if isinstance(y, Mapping) else y
    parts = data.beside(y, "y")
    rows = np.flatnonzero(np.concatenate([np.full(n, part is not None) for part, _, n in parts]))
    given = [np.ravel(np.asarray(part)) for part, _, _ in parts if part is not None]
    earlier = [] if classes is None else [classes]
    if not given or not any(map(_has_minus_one, given)) or any(map(_has_minus_one, earlier)):
        return weights
    labels = np.concatenate([part.astype(str) for part in given])
    kept = np.ones(data.n_samples) if weights is None else weights.copy()
    labels = labels[kept[rows] > 0]
    rows = rows[kept[rows] > 0]
    if np.isin(labels, ("-1", "-1.0")).all():  # rows are added for their labels, so it is a class
        return weights
    is_marked = marked_as_unlabelled(np.concatenate([labels, *(c.astype(str) for c in earlier)]))
    kept[rows[is_marked[: len(rows)]]] = 0
    if n_marked := np.count_nonzero(is_marked):
        warn(f"{n_marked:,} of {data.n_samples:,} rows have no label, and are left out.")
    return kept if n_marked else weights


def read_training_weights(
    data: Dataset, given: SideInformation, supervision: list[Supervision]
) -> Array | None:
    """`read_row_weights`, for rows that pairs and triplets may name."""
    has_classes = any(known.labels is not None for known in supervision)
    weights = read_row_weights(data, given.y if has_classes else None, given.sample_weight)
    if weights is None or not any(known.has_tuples for known in supervision):
        return weights
    asked = read_sample_weight(data, given.sample_weight)
    is_unlabelled = weights != (1 if asked is None else asked)
    for known, is_left_out in zip(supervision, data.by_task([is_unlabelled]), strict=True):
        if any(
            is_left_out[rows].any() for rows in (known.similar, known.dissimilar, known.triplets)
        ):
            raise ValueError(
                "Pairs or triplets name rows whose y is -1, for no label, and those rows are left "
                "out. Leave y out, and give what it says as pairs too."
            )
    return weights


def _has_minus_one(labels: Array) -> bool:
    return bool(np.any((labels == -1) | (labels == "-1")))


def labelled_rows(data: Dataset, y: Any) -> tuple[Dataset, Array]:
    """The rows that have a label, and their labels, of shape (n_samples,)."""
    labels = data.labels(y)
    weights = read_row_weights(data, y, None)
    return (data, labels) if weights is None else (data.only(weights > 0), labels[weights > 0])
