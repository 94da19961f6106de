"""Which pairs test a metric that did not learn from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._linalg.matrices import row_hashes
from .._splits.folds import assign_groups
from .._splits.identities import linked
from .._types import Array
from .._validation.ids import encode
from .reading import Pairs

FOLD_IDENTITIES = 2  # the fewest that make a pair of each kind


@dataclass(frozen=True)
class Units:
    """Rows that err together, and so are held out together."""

    codes: Array  # (n_samples,)
    are_identities: bool  # if not, a unit is a row and its duplicates

    @classmethod
    def of(cls, pairs: Pairs, is_same: Array, y: Array | None, hold_out: str, n_folds: int) -> Self:
        """An identity is what a class of y, (n_samples,), or a chain of matches joins."""
        data = pairs.data
        hashes = data.in_row_order([row_hashes(X, 1) for X in data.sources])
        rows = encode(hashes)[1]
        links = [rows[pairs.indices[is_same]]]
        if y is not None:
            classes = encode(y)[1]
            firsts = np.unique(classes, return_index=True)[1]
            links.append(np.column_stack([rows, rows[firsts[classes]]]))
        identities = linked(np.vstack(links), rows.max() + 1)[rows]
        sizes = np.bincount(identities[pairs.indices[is_same, 0]])
        are_many = np.count_nonzero(sizes) >= FOLD_IDENTITIES * n_folds
        if hold_out == "identities" and are_many and 2 * sizes.max() <= sizes.sum():
            return cls(identities, True)
        return cls(rows, False)


def held_out(
    pairs: Pairs,
    is_same: Array,
    units: Units,
    by_rows: bool,
    n_folds: int,
    rng: np.random.RandomState,
) -> Iterator[tuple[Array, Array]]:
    """For each fold, a mask of the rows or pairs that train, and one of the pairs that test.

    Units that any pairs link stay together, unless those are most. Then a pair that spans two folds
    tests in neither; but if the metric learns from pairs of known identities, pairs are held out.
    """
    task = pairs.data.task
    ends = np.sort(units.codes[pairs.indices], axis=1)
    joined = linked(ends, units.codes.max() + 1)[units.codes]
    firsts = pairs.indices[:, 0]
    if by_rows or (units.are_identities and not _can_fill(joined[firsts], n_folds)):
        can_join = _can_fill(joined, n_folds) and _can_fill(joined[firsts], n_folds)
        has_match = np.isin(np.arange(len(task)), pairs.indices[is_same])
        folds = assign_groups(
            2 * task + has_match, joined if can_join else units.codes, n_folds, rng
        )
        for fold in range(n_folds):
            is_held = folds[pairs.indices] == fold
            yield folds != fold if by_rows else ~is_held.any(axis=1), is_held.all(axis=1)
        return
    groups = joined[firsts]
    if not _can_fill(groups, n_folds):
        groups = np.unique(ends, axis=0, return_inverse=True)[1].ravel()
    folds = assign_groups(2 * task[firsts] + is_same, groups, n_folds, rng)
    for fold in range(n_folds):
        yield folds != fold, folds == fold


def _can_fill(groups: Array, n_folds: int) -> bool:
    return bool(np.bincount(groups).max() * n_folds <= len(groups))
