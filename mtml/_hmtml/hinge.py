"""HMTML's pair loss Ψ for one task, from labels or from listed pairs (Luo, Wen and Tao 2016).

A pair with y = ±1 (similar or not) costs [y (|U'δ|² - 1) + margin]₊, smoothed over a width s.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._kernels.batches import batches
from .._kernels.hinge import PairHinge
from .._kernels.pairs import add_pair_gradient, pair_distances
from .._linalg.rows import Rows
from .._linalg.segments import task_of_rows
from .._types import Array, Matrix
from .._validation.memory import check_memory

# Per-pair widths are kept up to this size, and worked out again by tile beyond it.
WIDTH_CACHE_BYTES = 1 << 26


@dataclass(frozen=True)
class HingeSettings:
    margin: float
    balanced: bool  # similar and dissimilar pairs weigh half each, whatever their numbers
    per_pair_width: bool  # s = σ |δ|∞, as published; otherwise s = σ
    max_pairs: int | None

    def weights(self, n_similar: float, n_dissimilar: float) -> tuple[float, float]:
        if self.balanced:
            return 0.5 / max(n_similar, 1), 0.5 / max(n_dissimilar, 1)
        return (1 / max(n_similar + n_dissimilar, 1),) * 2


def _as_they_stand(X: Matrix, index: Array, n_threads: int) -> Rows:
    # Differences ignore the centre, but distances from dot products are more exact with one.
    return Rows(X, index, np.asarray(X[index[:1]].sum(axis=0)), n_threads)


class LabelHinge:
    """The loss over all pairs of rows or, past ``max_pairs``, over all pairs in random groups."""

    def __init__(
        self,
        X: Matrix,
        labels: Array,
        settings: HingeSettings,
        random_state: np.random.RandomState,
        n_threads: int,
    ) -> None:
        n = len(labels)
        index, starts = _groups(labels, settings, random_state)
        self.rows = _as_they_stand(X, index, n_threads)
        labels = labels[index]
        cells = task_of_rows(starts) * (labels.max() + 1) + labels
        n_similar, n_pairs = (
            np.sum(sizes * (sizes - 1) / 2)
            for sizes in (np.unique(cells, return_counts=True)[1], np.diff(starts))
        )
        self._kernel = PairHinge(
            labels, starts, *settings.weights(n_similar, n_pairs - n_similar), settings.margin,
            self.rows.take(np.arange(n)) if settings.per_pair_width else None, WIDTH_CACHE_BYTES,
            n_threads,
        )  # fmt: skip

    def __call__(self, Z: Array, sigma: float) -> tuple[float, Array]:
        """The loss, and its gradient in the projected rows Z, of shape (n_samples, rank)."""
        return self._kernel(Z, sigma)


def _groups(
    labels: Array, settings: HingeSettings, random_state: np.random.RandomState
) -> tuple[Array, Array]:
    """An order of the rows, (n_samples,), and the start in it of each group that forms pairs."""
    n = len(labels)
    if settings.max_pairs is None or n * (n - 1) // 2 <= settings.max_pairs:
        return np.arange(n), np.array([0, n])
    starts = np.append(np.arange(0, n, max(4, settings.max_pairs // n * 2)), n)
    return _shuffle_in_couples(labels, random_state), starts


def labelled_pairs(
    labels: Array, settings: HingeSettings, random_state: np.random.RandomState
) -> tuple[Array, Array]:
    """The similar and the dissimilar pairs of `LabelHinge`, each of shape (n_pairs, 2)."""
    index, starts = _groups(labels, settings, random_state)
    check_memory(5 * np.sum(np.diff(starts) ** 2), "A weighted fit", "Lower max_pairs.")
    groups = np.split(index, starts[1:-1])
    pairs = np.vstack([rows[np.column_stack(np.triu_indices(len(rows), 1))] for rows in groups])
    is_similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    return pairs[is_similar], pairs[~is_similar]


def _shuffle_in_couples(labels: Array, random_state: np.random.RandomState) -> Array:
    """A random order that keeps rows of a class two by two, so that similar pairs never run out."""
    by_class = np.lexsort((random_state.permutation(len(labels)), labels))
    couples = random_state.permutation(len(labels))[np.arange(len(labels)) // 2]
    return by_class[np.argsort(couples, kind="stable")]


class ListedHinge:
    """The loss over listed pairs. Each counts by the product of its rows' ``weights``."""

    def __init__(
        self,
        X: Matrix,
        similar: Array,
        dissimilar: Array,
        settings: HingeSettings,
        n_threads: int,
        weights: Array | None = None,
    ) -> None:
        self.rows = _as_they_stand(X, np.arange(X.shape[0]), n_threads)
        self.pairs = np.vstack([similar, dissimilar])
        self.margin = settings.margin
        counts = [len(similar), len(dissimilar)]
        self.signs = np.repeat([1.0, -1.0], counts)
        products = np.ones(len(self.pairs)) if weights is None else weights[self.pairs].prod(axis=1)
        products /= products.min()  # no kind of pair then has a total between 0 and 1
        totals = map(np.sum, np.split(products, counts[:1]))
        self.weights = products * np.repeat(settings.weights(*totals), counts)
        self.widths = np.ones(len(self.pairs))
        if settings.per_pair_width:
            for first, stop in batches(len(self.pairs), 1024):
                largest = abs(self.rows.differences(self.pairs[first:stop])).max(axis=1)
                self.widths[first:stop] = (
                    largest.toarray() if sparse.issparse(X) else largest
                ).ravel()

    def __call__(self, Z: Array, sigma: float) -> tuple[float, Array]:
        """The loss, and its gradient in the projected rows Z, of shape (n_samples, rank)."""
        distances = pair_distances(Z, self.pairs, self.rows.n_threads)
        excess = np.maximum(self.signs * (distances - 1) + self.margin, 0)
        widths = np.maximum(sigma * self.widths, 1e-150)
        slopes = np.minimum(excess, widths) / widths
        gradient = np.zeros_like(Z)
        add_pair_gradient(
            Z, self.pairs, self.weights * self.signs * slopes, gradient, self.rows.n_threads
        )
        return float(self.weights @ (slopes * (excess - widths * slopes / 2))), gradient
