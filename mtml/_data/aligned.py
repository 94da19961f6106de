"""Unlabelled rows that are seen in several tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._types import Matrix
from .._validation.ids import find_ids
from .._validation.index import by_index, index_of
from .._validation.matrices import Columns, read_matrix
from .reading import read_keys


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
        matrices = {}
        for task, U in arranged(group, columns).items():
            name = f"unlabeled[{task!r}]"
            matrices[task], found = read_matrix(U, name)
            columns.setdefault(task, found).check(found, name, f"task {task!r}")
        check_lengths({task: U.shape[0] for task, U in matrices.items()})
        result.append(matrices)
    return result


def arranged(group: Mapping[Any, Any], columns: Mapping[Any, Columns]) -> dict[Any, Any]:
    """Frames take the order of the first one's rows, and the ``columns`` known of their task."""
    first = next((index for U in group.values() if (index := index_of(U)) is not None), None)
    result = {}
    for key in read_keys(group, None, "unlabeled"):
        [task] = find_ids([key], columns)
        U = by_index(group[key], first, f"unlabeled[{key!r}]")
        result[task] = columns[task].select(U) if task in columns else U
    return result
