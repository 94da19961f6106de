"""Which labelled and aligned rows show the same subject, so that a split can keep it whole.

Aligned rows carry no ids. A labelled row is known among them by its values.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._kernels.batches import batches
from .._linalg.matrices import row_hashes
from .._types import Array
from .._validation.matrices import Columns
from .dataset import Dataset, take_rows
from .duplicates import MOST_COPIES, are_equal_by_chance, cell_hashes

Group = Mapping[Any, Any]  # aligned rows, by task


@dataclass(frozen=True)
class Subjects:
    """Rows with one code show one subject."""

    groups: Sequence[Group]
    labelled: dict[Any, Array]  # by task, a code for each labelled row
    aligned: list[Array]  # by group, a code for each row

    @classmethod
    def find(cls, X: Mapping[Any, Any], y: Mapping[Any, Array], groups: Sequence[Group]) -> Self:
        """X and y hold each task's labelled rows, and their labels."""
        sizes = [len(y[t]) for t in X] + [next(iter(g.values())).shape[0] for g in groups]
        rows = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        own = dict(zip(X, rows, strict=False))
        links = [np.empty((2, 0), dtype=np.int64)]
        unmatched = []
        for task in dict.fromkeys(t for part in (X, *groups) for t in part):
            seen = [
                (g[task], at) for g, at in zip(groups, rows[len(X) :], strict=True) if task in g
            ]
            links.append(_equal_rows(([(X[task], own[task])] if task in X else []) + seen))
            # A link runs from the first of some equal rows, and labelled rows come first.
            if task in X and not np.any(np.isin(links[-1], own[task]).sum(axis=0) == 1):
                unmatched.append(task)
        # Values that were rounded or scaled apart match nothing, but labels in one order may.
        for task in unmatched:
            twin = next(other for other in X if np.array_equal(y[other], y[task]))
            links.append(np.array([own[twin], own[task]]))
        pairs = np.hstack(links)
        graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (sum(sizes),) * 2)
        codes = csgraph.connected_components(graph, directed=False)[1]
        return cls(groups, {t: codes[own[t]] for t in X}, [codes[at] for at in rows[len(X) :]])

    def of_rows(self, data: Dataset) -> Array:
        """The codes of the labelled rows, in the order that they have in ``data``."""
        return data.in_row_order([self.labelled[task] for task in data.ids])

    def aligned_without(self, held_out: Array) -> list[dict[Any, Any]]:
        """The groups, less the subjects with those codes. A group left with no row is dropped."""
        kept = [np.flatnonzero(~np.isin(codes, held_out)) for codes in self.aligned]
        return [
            {t: U if len(rows) == U.shape[0] else take_rows(U, rows) for t, U in group.items()}
            for group, rows in zip(self.groups, kept, strict=True)
            if len(rows)
        ]


def _equal_rows(parts: list[tuple[Any, Array]]) -> Array:
    """Pairs of equal rows, (2, n_pairs), from one task's matrices and the numbers of their rows.

    A blank that many rows share names no subject, and nor do the rows of a table of a few flags.
    """
    hashes = [_hashes(X) for X, _ in parts]
    widest = int(np.argmax(list(map(len, hashes))))
    X = parts[widest][0]
    if len(np.unique(hashes[widest])) < X.shape[0] and not sparse.issparse(X):
        task = np.zeros(X.shape[0], dtype=np.int64)
        data = Dataset.of_matrix(np.asarray(X), Columns(X.shape[1], None), [None], task)
        if are_equal_by_chance(data, hashes[widest]):
            return np.empty((2, 0), dtype=np.int64)
    numbers = np.concatenate([at for _, at in parts])
    _, first, codes, counts = np.unique(np.concatenate(hashes), True, True, True)
    return np.array([numbers[first[codes]], numbers])[:, counts[codes] <= MOST_COPIES]


def _hashes(X: Any) -> Array:
    """Of each row in single precision, so that a copy in either is found: (n_samples,)."""
    with np.errstate(over="ignore"):
        if sparse.issparse(X):
            return row_hashes(sparse.csr_array(X, dtype=np.float32), 1)
        X = np.asarray(X)
        with suppress(TypeError, ValueError):
            blocks = (X[first:stop] for first, stop in batches(len(X), 1 << 12))
            return np.concatenate([cell_hashes(np.array(B, np.float32, order="C")) for B in blocks])
    # Words, which only a pipeline's first step can read.
    return np.array([hash(repr(row)) for row in X.tolist()]).astype(np.uint64)
