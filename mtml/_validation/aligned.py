"""Unlabelled rows that are seen in several tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._types import Matrix
from .matrices import Columns
from .tasks import read_rows


def aligned_groups(unlabeled: Any) -> Sequence[Mapping[Any, Any]]:
    groups = (
        unlabeled if isinstance(unlabeled, list | tuple) else [unlabeled] * (unlabeled is not None)
    )
    if not all(isinstance(group, Mapping) for group in groups):
        raise ValueError(
            "unlabeled must be a dict {task: matrix} of aligned rows, or a list of such dicts."
        )
    return groups


def check_lengths(lengths: dict[Any, int]) -> None:
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"The unlabelled views have different lengths: {lengths}. Row n of each must be "
            "the same object; for rows that only some tasks have, pass a list of dicts."
        )


def read_aligned(unlabeled: Any, columns: dict[Any, Columns]) -> list[dict[Any, Matrix]]:
    """Groups in which row n of every matrix is the same object.

    ``columns`` holds what is known of each task's columns, and gains the tasks that are new here.
    Each matrix is (n_samples, n_features).
    """
    result = []
    for group in aligned_groups(unlabeled):
        rows = read_rows(group, None, "unlabeled")
        check_lengths(dict(zip(rows.ids, map(len, rows.positions), strict=True)))
        for task, found in zip(rows.ids, rows.columns, strict=True):
            columns.setdefault(task, found).check(found, f"unlabeled[{task!r}]", f"task {task!r}")
        result.append(dict(zip(rows.ids, rows.sources, strict=True)))
    return result
