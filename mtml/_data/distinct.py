"""The rows worth learning from: outliers left out, and duplicates merged into a weight."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._linalg.matrices import row_hashes
from .._types import Array, Matrix
from .duplicates import find_near_copies, merge_copies
from .outliers import find_outliers

OUTLIER = -1


@dataclass(frozen=True)
class Selection:
    """Some rows of one task."""

    rows: Array  # (n_samples,)
    weights: Array  # (n_samples,)

    def without(self, rows: Array) -> "Selection":
        is_kept = ~np.isin(self.rows, rows)
        return Selection(self.rows[is_kept], self.weights[is_kept])

    def merged(self, keys: Array, y: Array) -> "Selection":
        """One row for each distinct key and y, which are (n_samples,)."""
        firsts, sums = merge_copies(keys, y, self.weights)
        return Selection(self.rows[firsts], sums)

    def surveyed(self, verdicts: Array) -> "Selection":
        """What is left under the ``verdicts`` of `survey`, of shape (n_samples,)."""
        if np.array_equal(verdicts, np.arange(len(verdicts))):
            return self
        is_kept = verdicts != OUTLIER
        kept = Selection(self.rows[is_kept], self.weights[is_kept])
        return kept.merged(verdicts[is_kept], verdicts[is_kept])


def survey(X: Matrix, rows: list[Array], labels: list[Array], n_threads: int) -> list[Array]:
    """For each task's ``rows`` of X: OUTLIER, or the position of the first that it nearly equals.

    Each array has shape (n_samples,) of its task.
    """
    starts = np.append(0, np.cumsum(list(map(len, rows))))
    offsets = np.cumsum([0, *(codes.max() + 1 for codes in labels)])
    groups = np.concatenate(
        [codes + offset for codes, offset in zip(labels, offsets, strict=False)]
    )
    arguments = (X, np.concatenate(rows), starts, groups, n_threads)
    firsts = find_near_copies(*arguments)
    # Near duplicates of an outlier would vouch for it, so only the first of each is judged.
    distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
    is_outlier = np.zeros(len(firsts), dtype=bool)
    is_outlier[distinct] = find_outliers(
        X, arguments[1][distinct], np.searchsorted(distinct, starts), groups[distinct], n_threads
    )
    return [
        np.where(is_outlier[firsts[first:stop]], OUTLIER, firsts[first:stop] - first)
        for first, stop in pairwise(starts)
    ]


def distinct_rows(X: Matrix, labels: Array | None, n_threads: int) -> tuple[Array, Array]:
    """Of one matrix: the first of each set of duplicates, less outliers; and the outliers.

    Both are ascending row numbers. ``labels`` is (n_samples,), or None.
    """
    labels = np.zeros(X.shape[0], dtype=np.int64) if labels is None else labels
    everything = Selection(np.arange(X.shape[0]), np.ones(X.shape[0]))
    hashes = row_hashes(X, n_threads)
    rows = np.sort(everything.merged(hashes, labels).rows)
    [verdicts] = survey(X, [rows], [labels[rows]], n_threads)
    outliers = np.flatnonzero(np.isin(hashes, hashes[rows[verdicts == OUTLIER]]))
    return rows[verdicts == np.arange(len(rows))], outliers
