"""Checks on what labelled tasks can teach, and on how much each one counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._text import listed
from .._types import Array
from .._warnings import warn
from .supervision import Supervision

# Whole numbers look like a measurement once they take this many values, with few rows for each.
MANY_LABELS = 20


class NothingToLearn(ValueError):
    """No task has what the loss needs."""


def warn_if_labels_are_thin(
    ids: list[Any],
    supervision: list[Supervision],
    usable: list[int],
    fallback: str = "the shared metric",
    adding: bool = False,
    needs: str = "",
) -> None:
    """Refuse a fit in which no task can teach anything; otherwise warn once about what is thin.

    ``needs`` is the least that a task must have, if it has anything but class labels.
    """
    idle = sorted(set(range(len(ids))) - set(usable))
    only_labels = not any(
        supervision[i].has_tuples or supervision[i].values is not None for i in idle
    )
    if not (usable or adding):
        if not only_labels:
            raise NothingToLearn(
                f"There is nothing to learn from: no task has {needs}. Give more than 1 sample, "
                "and at least one task that much."
            )
        raise NothingToLearn(
            "There is nothing to learn from: every task has only one class, or only 1 sample of "
            "each. At least one task needs two classes, one of them with two rows."
        )
    labelled = (labels for i in usable if (labels := supervision[i].labels) is not None)
    n_lone = sum(np.count_nonzero(np.bincount(labels) == 1) for labels in labelled)
    notes = []
    if idle:
        lack = "has only one class, or one row of each," if only_labels else f"lacks {needs},"
        notes.append(f"Task {listed([ids[i] for i in idle])} {lack} and gets {fallback}.")
    if n_lone:
        notes.append(
            f"{n_lone} {'class has' if n_lone == 1 else 'classes have'} a single row, which is "
            "only pushed away from other classes."
        )
    if notes:
        warn(" ".join([*notes, "Label more rows to learn from them."]))


def warn_if_labels_look_like_numbers(classes: Array, codes: Array) -> None:
    """``classes`` is (n_classes,) and sorted, and ``codes`` (n_samples,) indexes it."""
    if classes.dtype.kind not in "iuf" or len(classes) <= MANY_LABELS:
        return
    # Neighbouring values of a measurement are about as common as each other, and the ends are rare.
    counts = np.bincount(codes)
    ends = np.append(counts[: len(counts) // 8], counts[-(len(counts) // 8) :])
    if np.mean(counts) < 2 or np.mean(ends) < 0.3 * np.mean(counts):
        warn(
            f"y takes {len(classes)} whole-number values, which are treated as unordered classes. "
            "If they are scores or counts, use MultiTaskRegressor."
        )


def accuracy(predicted: Array, truth: Array, sample_weight: ArrayLike | None) -> float:
    """The weighted share of the labels, each of shape (n_samples,), that agree."""
    if isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise ValueError("y and the labels at fit differ in kind: strings against numbers.")
    weights = None if sample_weight is None else np.asarray(sample_weight)
    return float(np.average(predicted == truth, weights=weights))
