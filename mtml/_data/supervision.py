"""What each task is told about its rows: labels, pairs, triplets, or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._text import listed
from .._types import Array
from .._validation.ids import encode, group_positions, read_ids
from .._validation.index import by_index, index_of
from .._validation.numbers import read_numbers
from .dataset import Dataset, missing_target


@dataclass(frozen=True)
class SideInformation:
    """What was passed beside X, unchecked: arrays for all rows, or dicts of them keyed by task."""

    y: Any = None
    pairs: Any = None
    pair_labels: Any = None
    triplets: Any = None
    sample_weight: Any = None


@dataclass(frozen=True)
class Supervision:
    """The side information of one task. Indices count its own rows."""

    labels: Array | None  # (n_samples,) classes, from 0
    similar: Array  # (n_similar, 2)
    dissimilar: Array  # (n_dissimilar, 2)
    triplets: Array  # (n_triplets, 3)
    values: Array | None = None  # (n_samples,) a y of numbers, in place of labels
    weights: Array | None = None  # (n_samples,) positive; None if they are all alike

    @property
    def has_targets(self) -> bool:
        return has_targets(self.labels)

    @property
    def has_tuples(self) -> bool:
        return len(self.similar) + len(self.dissimilar) + len(self.triplets) > 0

    def arrays(self) -> list[Array | None]:
        return list(vars(self).values())

    def take(self, rows: Array) -> "Supervision":
        """For the distinct ``rows``, in their order. Tuples that name any other row are dropped."""
        tuples = [self.similar, self.dissimilar, self.triplets]
        if self.has_tuples:
            n_named = 1 + max(indices.max(initial=0) for indices in (rows, *tuples))
            position = np.full(n_named, -1)
            position[rows] = np.arange(len(rows))
            tuples = [position[named][(position[named] >= 0).all(axis=1)] for named in tuples]
        labels = None if self.labels is None else self.labels[rows]
        if labels is not None and not np.bincount(labels).all():
            labels = encode(labels)[1]
        similar, dissimilar, triplets = tuples
        values = None if self.values is None else self.values[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Supervision(labels, similar, dissimilar, triplets, values, weights)


def has_targets(labels: Array | None) -> bool:
    """Whether there are two classes, and a row with a neighbour of its own class."""
    return labels is not None and 0 < labels.max(initial=0) < len(labels) - 1


def read_supervision(
    data: Dataset, side: SideInformation, target: str = "classes"
) -> list[Supervision]:
    """One record for each task. In a dict, None or a missing key means none of that kind.

    ``target`` says whether y holds "classes" or "numbers". Weights are read apart.
    """
    if side.y is None and side.pairs is None and side.triplets is None:
        raise missing_target("class label" if target == "classes" else "number")
    given = {name: value for name, value in vars(side).items() if value is not None}
    given.pop("sample_weight", None)
    for name, value in given.items():
        if isinstance(value, Mapping) != data.keyed:
            raise ValueError(f"X and {name} must both be dicts keyed by task, or neither.")
    if not data.keyed:
        side = replace(side, y=by_index(side.y, data.blocks[0].index, "y"))
        return _split_by_task(data, _read_one(data.n_samples, "", side, target))
    if (named := {task for value in given.values() for task in value}) != set(data.ids):
        raise ValueError(
            f"The keys of {' and '.join(given)} ({listed(list(named))}) do not match those of X "
            f"({listed(data.ids)}). Give both the same tasks, with None for a task without labels."
        )
    result = []
    for task, block in zip(data.ids, data.blocks, strict=True):
        part = SideInformation(**{name: value.get(task) for name, value in given.items()})
        part = replace(part, y=by_index(part.y, block.index, f"y[{task!r}]"))
        result.append(_read_one(len(block.rows), f"[{task!r}]", part, target))
    return result


def tuples_by_task(data: Dataset, tuples: Array) -> list[Array]:
    """The positions of each task's ``tuples``, which are rows of all tasks: (n_tuples, size)."""
    owners = data.task[tuples]
    for at in np.flatnonzero((owners != owners[:, :1]).any(axis=1))[:1]:
        raise ValueError(
            f"Rows {tuples[at].tolist()} are paired, but belong to different tasks. "
            "Pairs and triplets must stay inside one task."
        )
    return group_positions(owners[:, 0], len(data.ids))


def _split_by_task(data: Dataset, whole: Supervision) -> list[Supervision]:
    local = data.in_row_order([np.arange(len(rows)) for rows in data.positions])
    parts = [
        [local[tuples[at]] for at in tuples_by_task(data, tuples)]
        for tuples in (whole.similar, whole.dissimilar, whole.triplets)
    ]
    return [
        Supervision(
            None if whole.labels is None else encode(whole.labels[rows])[1],
            similar,
            dissimilar,
            triplets,
            None if whole.values is None else whole.values[rows],
        )
        for rows, similar, dissimilar, triplets in zip(data.positions, *parts, strict=True)
    ]


def _read_one(n_samples: int, key: str, side: SideInformation, target: str) -> Supervision:
    labels = values = None
    if side.y is not None and target == "numbers":
        values = read_numbers(side.y, f"y{key}", n_samples)
    elif side.y is not None:
        labels = encode(read_ids(side.y, f"y{key}", n_samples))[1]
    if (side.pairs is None) != (side.pair_labels is None):
        raise ValueError(
            f"Pass pairs{key} and pair_labels{key} together: 1 similar, -1 dissimilar."
        )
    pairs = read_tuples(side.pairs, f"pairs{key}", 2, n_samples)
    signs = [] if side.pair_labels is None else side.pair_labels
    signs = by_index(signs, index_of(side.pairs), f"pair_labels{key}")
    is_similar = read_pair_labels(signs, f"pair_labels{key}", len(pairs))
    triplets = read_tuples(side.triplets, f"triplets{key}", 3, n_samples)
    return Supervision(labels, pairs[is_similar], pairs[~is_similar], triplets, values)


def read_pair_labels(pair_labels: Any, name: str, n_pairs: int) -> Array:
    """Whether each pair is similar, of shape (n_pairs,)."""
    signs = np.asarray(pair_labels)
    is_signed = signs.dtype.kind in "biuf" and (
        np.isin(signs, (1, -1)).all() or np.isin(signs, (1, 0)).all()
    )
    if signs.shape != (n_pairs,) or not is_signed:
        raise ValueError(
            f"{name} needs one value for each of the {n_pairs} pairs: 1 or True for "
            "similar, and -1 or False for dissimilar."
        )
    return signs == 1


def read_tuples(tuples: Any, name: str, size: int, n_samples: int) -> Array:
    if tuples is None or np.size(tuples) == 0:
        return np.empty((0, size), dtype=np.int64)
    array = np.asarray(tuples)
    if array.ndim != 2 or array.shape[1] != size or array.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be integer row indices of shape (n, {size}); got {array.dtype} of shape "
            f"{array.shape}."
        )
    for at in np.flatnonzero(((array < 0) | (array >= n_samples)).any(axis=1))[:1]:
        raise ValueError(
            f"{name}[{at}] is {array[at].tolist()}, out of range for {n_samples} rows. "
            "Indices count the rows of X from 0."
        )
    return np.ascontiguousarray(array, dtype=np.int64)
