"""Soft neighbours from only the pairs that matter, which the impostor search finds.

With d_i the distance to any row n of i's batch, and W the batch's total weight, the rows beyond

    reach_i = d_i² + log(W / w_n) + log(1 / LEFT_OUT)

hold less than LEFT_OUT of row i's softmax. So each row remembers its last nearest row.
"""

from collections.abc import Iterable

import numpy as np

from .._kernels.links import Links
from .._kernels.near_softmax import NearMeans
from .._kernels.pairs import pair_distances
from .._linalg.matrices import evenly_spaced
from .._linalg.segments import task_of_rows
from .._search.impostors import ImpostorSearch
from .._search.neighbors import nearest_in_groups
from .._search.working_set import DRIFT_SAMPLE, MOST_PAIRS, WorkingSet
from .._solvers.evaluation import Request
from .._types import Array

LEFT_OUT = 1e-5
# An estimate's reach is shorter by this. The bound is far from tight, so it too leaves out little.
ESTIMATE_SHORTFALL = 6.0
SAMPLED_PAIRS = 4096
# More pairs than this are not kept for the second pass, but found again.
KEPT_PAIRS_PER_ROW = 300


class NearNeighbours:
    """``y`` and ``weights`` are (n_samples,), and ``starts`` bounds the batches."""

    def __init__(
        self, y: Array, are_numbers: bool, weights: Array, starts: Array, n_threads: int
    ) -> None:
        self.y = y
        self.are_numbers = are_numbers
        self.weights = weights
        self.starts = starts
        self.n_threads = n_threads
        batches = task_of_rows(starts)
        sizes = np.diff(starts)
        self.rows = np.arange(len(y))
        self.totals = np.add.reduceat(weights, starts[:-1])[batches]
        search = ImpostorSearch(self.rows, batches, n_threads)
        self.working_set = WorkingSet(search, sizes.max())
        self.nearest = np.empty(0, np.int64)
        self.watched = np.empty((0, 2), np.int64)
        rng = np.random.default_rng(0)
        sampled = rng.choice(len(sizes), SAMPLED_PAIRS, p=sizes**2 / np.sum(sizes**2))
        self.sample = rng.integers(
            starts[sampled, None], starts[sampled + 1, None], (len(sampled), 2)
        )

    def reach(self, Z: Array, request: Request) -> Array:
        """Each row's squared reach, of shape (n_samples,), for Z of shape (n_samples, rank)."""
        if len(self.nearest) == 0:
            self.nearest = nearest_in_groups(Z, self.rows, self.starts, 1, self.n_threads)[1][:, 0]
            self.nearest = np.where(self.nearest < 0, self.rows, self.nearest)
            watched = evenly_spaced(len(Z), DRIFT_SAMPLE)
            self.watched = np.column_stack([watched, self.nearest[watched]])
        least = pair_distances(Z, np.column_stack([self.rows, self.nearest]), self.n_threads)
        shortfall = 0 if request.exact else ESTIMATE_SHORTFALL * request.trust
        return least + np.log(self.totals / self.weights[self.nearest] / LEFT_OUT) - shortfall

    def share_within(self, Z: Array, reach: Array) -> float:
        """About what share of all pairs lies within ``reach``."""
        squares = pair_distances(Z, self.sample, self.n_threads)
        return float(np.mean(~(squares > reach[self.sample].max(axis=1))))

    def __call__(self, Z: Array, reach: Array, request: Request) -> "NearPasses":
        Z = Z.astype(float, copy=False)
        watched = pair_distances(Z, self.watched, self.n_threads)
        candidates = self.working_set.candidates(
            Z, reach, watched, request.exact, request.renew, request.trust
        )
        kernel = NearMeans(Z, self.y, self.are_numbers, self.weights, self.n_threads)
        kept: list[Links] = []
        room = min(KEPT_PAIRS_PER_ROW * len(Z), MOST_PAIRS)
        for links in candidates.batches:
            kernel.add(links)
            room -= links.n_pairs
            kept = [*kept, links] if room >= 0 else []
        self.nearest = np.where(kernel.nearest < 0, self.nearest, kernel.nearest)
        again = kept if room >= 0 else self.working_set.swept(Z, reach)
        return NearPasses(kernel, again, candidates.are_stale)


class NearPasses:
    """The same interface as `NeighbourMeans`."""

    def __init__(self, kernel: NearMeans, batches: Iterable[Links], is_stale: bool) -> None:
        self.kernel = kernel
        self.batches = batches
        self.is_stale = is_stale
        self.means = kernel.means()

    def gradient(self, slopes: Array) -> Array:
        self.kernel.set_slopes(slopes)
        for links in self.batches:
            self.kernel.pull(links)
        return self.kernel.gradient
