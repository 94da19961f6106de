"""Unlabelled rows that are seen in several tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._types import Matrix
from .._validation.index import by_index, index_of
from .._validation.matrices import Columns
from .reading import read_rows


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
        rows = read_rows(_in_one_order(group), None, "unlabeled")
        check_lengths(dict(zip(rows.ids, map(len, rows.positions), strict=True)))
        for task, found in zip(rows.ids, rows.columns, strict=True):
            columns.setdefault(task, found).check(found, f"unlabeled[{task!r}]", f"task {task!r}")
        result.append(dict(zip(rows.ids, rows.sources, strict=True)))
    return result


def _in_one_order(group: Mapping[Any, Any]) -> dict[Any, Any]:
    """Frames from pandas take the order of the first."""
    first = next((index for U in group.values() if (index := index_of(U)) is not None), None)
    return {task: by_index(U, first, f"unlabeled[{task!r}]") for task, U in group.items()}
