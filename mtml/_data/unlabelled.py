"""For the metrics and the vote, a row with no label stays in its place, with a weight of zero.

Pairs, triplets and the results of a search then still count the rows as the user does.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from .._validation.ids import exact_array, is_missing
from .._warnings import warn
from .dataset import Dataset
from .supervision import SideInformation, Supervision, read_supervision
from .targets import marked_as_unlabelled
from .weights import read_sample_weight


def read_supervision_and_weights(
    data: Dataset, given: SideInformation, target: str = "classes"
) -> tuple[list[Supervision], Array]:
    """That of each task, and the weight of each row, of shape (n_samples,)."""
    y, is_gap = fill_gaps(data, given.y)
    supervision = read_supervision(data, replace(given, y=y), target)
    weights = read_sample_weight(data, given.sample_weight)
    weights = np.ones(data.n_samples) if weights is None else weights
    is_left_out = unlabelled_rows(data, y if target == "classes" else None, is_gap, weights > 0)
    for known, is_out in zip(supervision, data.by_task([is_left_out]), strict=True):
        if any(is_out[rows].any() for rows in (known.similar, known.dissimilar, known.triplets)):
            raise ValueError(
                "Pairs or triplets name rows whose y is -1 or missing, for no label, and those "
                "rows are left out. Leave y out, and give what it says as pairs too."
            )
    return supervision, np.where(is_left_out, 0, weights)


def fill_gaps(data: Dataset, y: Any) -> tuple[Any, Array]:
    """y with another row's value wherever one is missing, and a mask of those: (n_samples,).

    A y of the wrong form, or with no value at all, is left for its reader to refuse.
    """
    is_gap = np.zeros(data.n_samples, dtype=bool)
    parts = _parts(data, y)
    for rows, values in parts.values():
        is_gap[rows] = is_missing(values)
    present = [values[~is_gap[rows]] for rows, values in parts.values() if not is_gap[rows].all()]
    if not (present and is_gap.any()):
        return y, np.zeros_like(is_gap)
    filled = {}
    for task, (rows, values) in parts.items():
        own = present[0] if is_gap[rows].all() else values[~is_gap[rows]]
        filled[task] = own[np.where(is_gap[rows], 0, np.cumsum(~is_gap[rows]) - 1)]
    return {**y, **filled} if data.keyed else filled[data.ids[0]], is_gap


def unlabelled_rows(
    data: Dataset, y: Any, is_gap: Array, has_weight: Array, classes: Array | None = None
) -> Array:
    """A mask of the rows that have a weight, but a gap or -1 for a label. They are counted.

    The masks are (n_samples,). y has been checked, and ``classes`` are those of an earlier fit.
    """
    is_labelled = has_weight & ~is_gap
    if not is_labelled.any():
        raise ValueError("sample_weight is zero for every labelled row. Give some of them more.")
    parts = _parts(data, y).values()
    given = [values[is_labelled[rows]] for rows, values in parts]
    earlier = [] if classes is None else [classes]
    n_marks = sum(map(_count_minus_ones, given))
    # Rows are added for their labels, so if all of them hold -1 it is a class.
    if 0 < n_marks < sum(map(len, given)) and not any(map(_count_minus_ones, earlier)):
        at = np.concatenate([rows[is_labelled[rows]] for rows, _ in parts])
        labels = np.concatenate([values.astype(str) for values in given + earlier])
        is_labelled[at] = ~marked_as_unlabelled(labels)[: len(at)]
    is_left_out = has_weight & ~is_labelled
    if n_left_out := np.count_nonzero(is_left_out):
        warn(f"{n_left_out:,} of {data.n_samples:,} rows have no label, and are left out.")
    return is_left_out


def _parts(data: Dataset, y: Any) -> dict[Any, tuple[Array, Array]]:
    """The rows and the y of each matrix passed that has a y, keyed by its first task."""
    if isinstance(y, Mapping) != data.keyed:
        return {}
    y = {task: y.get(task) for task in data.ids} if data.keyed else y
    parts = {}
    for t, (part, _, n_rows) in enumerate(data.beside(y, "y")):
        if (values := exact_array(part)).shape in ((n_rows,), (n_rows, 1)):
            rows = data.positions[t] if data.keyed else np.arange(n_rows)
            parts[data.ids[t]] = (rows, values.ravel())
    return parts


def _count_minus_ones(labels: Array) -> int:
    return int(np.count_nonzero((labels == -1) | (labels == "-1")))
