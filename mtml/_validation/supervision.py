"""What each task is told about its rows: labels, pairs, triplets, or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array
from .ids import encode, read_ids
from .tasks import TaskRows, group_positions, listed


@dataclass(frozen=True)
class Supervision:
    """The side information of one task. Indices count its own rows, and labels run from 0."""

    labels: Array | None
    similar: Array
    dissimilar: Array
    triplets: Array

    def arrays(self) -> list[Array | None]:
        return [self.labels, self.similar, self.dissimilar, self.triplets]

    @property
    def has_targets(self) -> bool:
        """Whether there are two classes, and a row with a neighbour of its own class."""
        return self.labels is not None and 0 < self.labels.max() < len(self.labels) - 1

    @property
    def has_tuples(self) -> bool:
        return len(self.similar) + len(self.dissimilar) + len(self.triplets) > 0


def read_supervision(
    data: TaskRows, y: Any, pairs: Any = None, pair_labels: Any = None, triplets: Any = None
) -> list[Supervision]:
    """One record for each task. In a dict, None or a missing key means none of that kind."""
    given = {"y": y, "pairs": pairs, "pair_labels": pair_labels, "triplets": triplets}
    if y is None and pairs is None and triplets is None:
        data.labels(y)
    if not data.keyed:
        return _from_arrays(data, **given)
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, Mapping):
            raise ValueError(f"X and {name} must both be dicts keyed by task, or neither.")
    if (named := {task for value in given.values() for task in value}) != set(data.ids):
        raise ValueError(
            f"The keys of {' and '.join(given)} ({listed(list(named))}) do not match those of X "
            f"({listed(data.ids)}). Give both the same tasks, with None for a task without labels."
        )
    return [
        _read_one(len(rows), f"[{task!r}]", **{name: v.get(task) for name, v in given.items()})
        for task, rows in zip(data.ids, data.positions, strict=True)
    ]


def _from_arrays(data: TaskRows, **given: Any) -> list[Supervision]:
    for name, value in given.items():
        if isinstance(value, Mapping):
            raise ValueError(f"X and {name} must both be dicts keyed by task, or neither.")
    whole, codes = _read_one(data.n_samples, "", **given), data.codes()
    local = data.in_row_order([np.arange(len(rows)) for rows in data.positions])
    parts = []
    for tuples in (whole.similar, whole.dissimilar, whole.triplets):
        owners = codes[tuples]
        for at in np.flatnonzero((owners != owners[:, :1]).any(axis=1))[:1]:
            raise ValueError(
                f"Rows {tuples[at].tolist()} are paired, but belong to different tasks. "
                "Pairs and triplets must stay inside one task."
            )
        parts.append([local[tuples[at]] for at in group_positions(owners[:, 0], len(data.ids))])
    labels = whole.labels
    return [
        Supervision(None if labels is None else encode(labels[rows])[1], *tuples)
        for rows, *tuples in zip(data.positions, *parts, strict=True)
    ]


def _read_one(
    n_samples: int,
    key: str,
    y: Any = None,
    pairs: Any = None,
    pair_labels: Any = None,
    triplets: Any = None,
) -> Supervision:
    labels = None if y is None else encode(read_ids(y, f"y{key}", n_samples))[1]
    if (pairs is None) != (pair_labels is None):
        raise ValueError(
            f"Pass pairs{key} and pair_labels{key} together: 1 similar, -1 dissimilar."
        )
    pairs = _read_tuples(pairs, f"pairs{key}", 2, n_samples)
    signs = np.asarray([] if pair_labels is None else pair_labels)
    is_signed = signs.dtype.kind in "biuf" and (
        np.isin(signs, (1, -1)).all() or np.isin(signs, (1, 0)).all()
    )
    if signs.shape != (len(pairs),) or not is_signed:
        raise ValueError(
            f"pair_labels{key} needs one value for each of the {len(pairs)} pairs: 1 or True for "
            "similar, and -1 or False for dissimilar."
        )
    triplets = _read_tuples(triplets, f"triplets{key}", 3, n_samples)
    return Supervision(labels, pairs[signs == 1], pairs[signs != 1], triplets)


def _read_tuples(tuples: Any, name: str, size: int, n_samples: int) -> Array:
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
