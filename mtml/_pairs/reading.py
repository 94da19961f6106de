"""Pairs in any of the forms in which users pass them, as indices into one set of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base.transformer import read_point_pairs
from .._data.dataset import Dataset, check_keys
from .._data.reading import is_keyed, read_rows
from .._data.supervision import read_pair_labels, read_tuples, tuples_by_task
from .._types import Array
from .._validation.index import by_index, index_of


@dataclass(frozen=True)
class Pairs:
    data: Dataset
    indices: Array  # (n_pairs, 2) into the rows of all tasks
    by_task: list[Array]  # the positions of each task's pairs

    @classmethod
    def read(cls, X: Any, pairs: Any, task: Any, read: Callable[..., Dataset] = read_rows) -> Self:
        if pairs is None:
            return cls._of_points(X, task)
        data = read(X, task)
        if not data.keyed and not is_keyed(pairs):
            return cls._of(data, read_tuples(pairs, "pairs", 2, data.n_samples))
        check_keys(pairs, "pairs", data)
        parts = [
            rows[read_tuples(pairs[id_], f"pairs[{id_!r}]", 2, len(rows))]
            for id_, rows in zip(data.ids, data.positions, strict=True)
        ]
        return cls._of(data, np.vstack(parts))

    @classmethod
    def _of_points(cls, X: Any, task: Any) -> Self:
        if is_keyed(X) or np.ndim(X) != 3:
            raise ValueError(
                "Pass pairs=, with two row numbers of X for each pair; or pass X with shape "
                "(n_pairs, 2, n_features)."
            )
        first, _ = read_point_pairs(X)
        if np.ndim(task) > 0:
            if len(task) != len(first):
                raise ValueError(f"task needs one id for each of the {len(first)} pairs.")
            task = np.repeat(np.asarray(task, dtype=object), 2)
        data = read_rows(np.reshape(X, (2 * len(first), first.shape[1])), task)
        return cls._of(data, np.arange(data.n_samples).reshape(-1, 2))

    @classmethod
    def _of(cls, data: Dataset, indices: Array) -> Self:
        if len(indices) == 0:
            raise ValueError("pairs is empty. Pass at least one.")
        return cls(data, indices, tuples_by_task(data, indices))

    def labels(self, given: Any, name: str, pairs: Any) -> tuple[Array, Array]:
        """Whether each pair is the same, (n_pairs,); and the user's words for no and yes, (2,)."""
        if self.data.keyed or is_keyed(given):
            check_keys(given, name, self.data)
            given = {id_: by_index(given[id_], index_of(pairs[id_]), name) for id_ in given}
            for id_, at in zip(self.data.ids, self.by_task, strict=True):
                read_pair_labels(given[id_], f"{name}[{id_!r}]", len(at))
            given = np.concatenate([given[id_] for id_ in self.data.ids if len(given[id_])])
        given = by_index(given, index_of(pairs), name)
        return read_pair_labels(given, name, len(self.indices)), np.unique(given)

    def shaped(self, results: Array) -> Any:
        """One result for each pair, in the form in which the pairs came."""
        if not self.data.keyed:
            return results
        return {id_: results[at] for id_, at in zip(self.data.ids, self.by_task, strict=True)}
