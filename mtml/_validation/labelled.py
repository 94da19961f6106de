"""Checks on what labelled tasks can teach, and on how much each one counts."""

from typing import Any

import numpy as np

from .._warnings import warn
from .supervision import Supervision
from .tasks import listed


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
