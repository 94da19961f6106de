"""From scores to the `Comparison` that the user gets."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from .candidates import POOLED_LINEAR, left_to_linear
from .comparison import Comparison
from .scorers import task_scorer
from .scores import Scores

SIMPLE = ["trivial", "linear", POOLED_LINEAR, "Euclidean", "cosine"]


def tabulate(scores: Scores, scoring: Any, last: Any, unit: str = "task") -> Comparison:
    """``unit`` is what the tasks of ``scores`` are to the user."""
    alone = f"per {unit}"
    simple = scores.best(SIMPLE)
    reference = alone if alone in scores.of else simple
    difference, low, high = scores.gain(reference)
    result = Comparison(
        scores.data.ids,
        scores.n_rows,
        _columns(scores),
        difference,
        low,
        high,
        scoring if isinstance(scoring, str) else "score",
        type(last).__name__,
        simple,
        tuple(scores.gain(simple)[:, -1].tolist()),
        reference,
        scores.best([*SIMPLE, alone, "pooled", "shared"]),
        notes=_notes(scores, last, unit),
        unit=unit,
    )
    # A lone neighbour's vote is all or nothing, and no probability.
    soft = {
        name: found
        for name, found in scores.predictions.items()
        if found.probabilities is not None
        and (name == "trivial" or (found.probabilities % 1).any())
    }
    if not soft:
        return result
    proper = replace(scores, scorer=task_scorer("neg_log_loss", scores.data), predictions=soft)
    losses = {name: -values for name, values in _columns(proper).items()}
    gain = tuple(proper.gain(proper.best(SIMPLE))[:, -1].tolist()) if "shared" in soft else None
    return replace(result, log_loss=losses, log_loss_over_simple=gain)


def _columns(scores: Scores) -> dict[str, Array]:
    """One column shows the better of the two linear models."""
    columns = dict(scores.of)
    if columns.pop(POOLED_LINEAR, None) is not None:
        columns["linear"] = scores.of[scores.best(["linear", POOLED_LINEAR])]
    return columns


def _notes(scores: Scores, last: Any, unit: str) -> tuple[str, ...]:
    notes = []
    n_tasks = len(scores.data.ids)
    if scores.are_unseen:
        notes.append("Each task is predicted from the other tasks alone.")
    elif unit == "task" and (n_small := len(left_to_linear(last, scores.data))):
        notes.append(f'To save time, "per task" is a linear model in {n_small} small tasks.')
    if n_blank := np.isnan(scores.of["shared"]).sum():
        notes.append(
            f"The mean leaves out {n_blank} of {n_tasks} {unit}s, where the score is undefined or "
            "no row could be held out."
        )
    return tuple(notes)
