"""Checks on what labelled tasks can teach, and on how much each one counts."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .._types import Array
from .._warnings import warn
from .parameters import check_choice, check_number
from .supervision import Supervision
from .tasks import listed

TaskWeights: TypeAlias = str | Mapping[Any, float] | None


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
            raise ValueError(
                f"There is nothing to learn from: no task has {needs}. Give more than 1 sample, "
                "and at least one task that much."
            )
        raise ValueError(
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


def read_task_weights(task_weights: TaskWeights, ids: list[Any], sizes: Array) -> Array:
    """The weight of each of ``ids``, whose tasks have ``sizes`` rows."""
    if not isinstance(task_weights, Mapping):
        check_choice("task_weights (unless a dict)", task_weights, (None, "balanced"))
        return np.ones(len(ids)) if task_weights is None else sizes.mean() / sizes
    if missing := [task for task in ids if task not in task_weights]:
        raise ValueError(f"task_weights has no weight for task {listed(missing)}. Give each one.")
    return np.array(
        [check_number(f"task_weights[{t!r}]", task_weights[t], positive=True) for t in ids]
    )
