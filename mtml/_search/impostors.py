"""Exact search, inside each task, for rows of another class within a row's reach."""

from collections.abc import Iterator

import numpy as np

from .._kernels.impostors import Sweep
from .._kernels.leaves import pack
from .._kernels.ordering import tree_order
from .._kernels.simd import BLOCK_ROWS, LEAF_ROWS
from .._linalg.matrices import evenly_spaced
from .._linalg.segments import centre_segments, task_of_rows
from .._types import Array
from .layout import SAMPLE_ROWS, fill_slots, leading_axes, leaf_starts

# A class this large gets leaves of its own, which never need to meet each other.
# Smaller ones share leaves, or padding would outweigh them.
PURE_CLASS_ROWS = 256


class ImpostorSearch:
    """Finds candidate pairs in rows that move between one sweep and the next.

    Rows meet only inside their segment, and no label is used by two tasks. Rows that are not
    ``anchors`` have no reach, so they need not meet each other.
    """

    def __init__(
        self,
        labels: Array,
        segments: Array,
        n_threads: int,
        anchors: Array | None = None,
        prune: bool = True,
    ) -> None:
        self.labels = labels
        self.n_threads = n_threads
        self.prune = prune
        self.n_sweeps = 0
        cells = np.unique(segments * (labels.max() + 1) + labels, return_inverse=True)[1]
        pure_class = np.where(np.bincount(cells)[cells] >= PURE_CLASS_ROWS, labels, -1)
        is_passive = np.zeros(len(labels), dtype=bool) if anchors is None else ~anchors
        keys = np.array([pure_class, is_passive, segments])
        self._rows = np.lexsort(keys)
        keys = keys[:, self._rows]
        self._segments = keys[2].copy()
        sizes = np.bincount(segments)
        self._middles = self._rows[np.cumsum(sizes) - 1 - sizes // 2]
        self._largest = sizes.max()
        firsts = np.append(0, 1 + np.flatnonzero(np.diff(keys).any(axis=0)))
        self._group_starts = np.append(firsts, len(labels))
        self._plan(keys[2, firsts], keys[0, firsts] >= 0, keys[1, firsts] > 0)

    def _plan(self, group_segments: Array, is_pure: Array, is_passive: Array) -> None:
        """Cut each group into blocks, and list the later blocks that each one must meet."""
        leaves = leaf_starts(self._group_starts)
        leaf_groups = task_of_rows(leaves)
        within_group = np.arange(leaves[-1]) - leaves[leaf_groups]
        firsts = np.flatnonzero(within_group % (BLOCK_ROWS // LEAF_ROWS) == 0)
        groups = leaf_groups[firsts]
        segments = group_segments[groups]
        past_group, past_segment = (
            np.searchsorted(ids, ids, "right") for ids in (groups, segments)
        )
        first_partner = np.where(is_pure[groups], past_group, np.arange(len(firsts)))
        first_partner = np.where(is_passive[groups], past_segment, first_partner)
        self._blocks = np.append(firsts, leaves[-1])
        self._partners = np.column_stack([first_partner, past_segment])
        self._leaf_segments = group_segments[leaf_groups]

    def _lay_out(self, Z: Array) -> None:
        order = tree_order(Z, self._rows, self._group_starts, self.n_threads)
        self._slots = fill_slots(order, self._group_starts)
        rows = evenly_spaced(len(Z), SAMPLE_ROWS)
        sample = centre_segments(Z[self._rows[rows]].astype(float), self._segments[rows])
        self._basis = leading_axes(sample, self._largest // 2)

    def sweep(self, Z: Array, reach: Array) -> Iterator[Array]:
        """Batches that hold, once, each pair with ``|z_i - z_l|² < max(reach[i], reach[l])``.

        A few pairs just outside come too; the caller rechecks.
        Z is (n_samples, rank), ``reach`` (n_samples,), and each batch (n_pairs, 2).
        """
        # A stale layout costs time, never exactness, and rows move less as a fit goes on.
        count = self.n_sweeps
        if count == 6 or count % 16 == 0:
            self._lay_out(Z)
        self.n_sweeps += 1
        # The screen's slack grows with the distance from the origin, so each segment has its own.
        origins = Z[self._middles].astype(float)
        leaves = pack(
            Z, self._slots, origins, self._leaf_segments, 1, self._basis, reach, self.n_threads
        )
        return Sweep(leaves, self.labels, self._blocks, self._partners, self.prune, self.n_threads)
