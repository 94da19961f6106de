"""Local Fisher discriminant analysis (Sugiyama 2007).

Rows of one class have the affinity A_ij = exp(-|x_i - x_j|² / σ_i σ_j), where σ is the distance to
a row's k-th neighbour in its class. With G_c = ½ Σ A_ij δδ' inside class c:

    within  = Σ G_c / n_c
    between = Σ [(1/n - 1/n_c) G_c + (1 - n_c/n) S_c] + Σ n_c (μ_c - μ)(μ_c - μ)'

Here S_c is the class's scatter about its mean μ_c.
"""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.metrics import euclidean_distances

from .._io.state import saved
from .._kernels.batches import batches
from .._search.neighbors import nearest_rows
from .._types import Array, MatrixLike, Preprocessor
from .._validation.ids import encode, group_positions
from .._validation.parameters import check_choice, check_integer, read_rank
from ._base import Classic, read_labels
from ._matrices import whitening

PAPER_K = 7
BLOCK_VALUES = 1 << 20


@saved("mtml.classic.LFDA")
class LFDA(Classic):
    """Fisher's discriminant, with only near rows of a class drawn together.

    So a class may have several clusters. It takes time quadratic in a class's rows.

    Parameters
    ----------
    n_components : int or None, default=None
    k : int or None, default=None
        The neighbour whose distance sets a row's local scale. None is 7.
    embedding_type : {"weighted", "orthonormalized", "plain"}, default="weighted"
        The eigenvectors times the roots of their eigenvalues; made orthonormal; or as they are.
    preprocessor
        As in `Covariance`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    """

    _older_names: ClassVar = {}

    def __init__(
        self,
        n_components: int | None = None,
        k: int | None = None,
        embedding_type: str = "weighted",
        preprocessor: Preprocessor | None = None,
    ) -> None:
        self.n_components = n_components
        self.k = k
        self.embedding_type = embedding_type
        self.preprocessor = preprocessor

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        points, columns = self._read_points(X)
        classes, codes = encode(read_labels(y, len(points)))
        rank = read_rank(self.n_components, columns.count, columns.count)
        k = PAPER_K if self.k is None else check_integer("k", self.k, 1)
        kinds = ("weighted", "orthonormalized", "plain")
        check_choice("embedding_type", self.embedding_type, kinds)
        if len(classes) < 2:
            raise ValueError("There is nothing to learn from: y has only one class. Give two.")
        groups = group_positions(codes, len(classes))
        within, between = _scatters(points, groups, k, self._n_threads())
        W = whitening(within)
        ratios, axes = linalg.eigh(W @ between @ W, driver="evd")
        L = axes.T[::-1][:rank] @ W
        if self.embedding_type == "weighted":
            L *= np.sqrt(np.maximum(ratios[::-1][:rank, None], 0))
        if self.embedding_type == "orthonormalized":
            L = linalg.qr(L.T, mode="economic")[0].T
        return self._store(L, columns)


def _scatters(X: Array, groups: list[Array], k: int, n_threads: int) -> tuple[Array, Array]:
    """Within and between, each of shape (n_features, n_features)."""
    X = X - X[0]
    n_samples, n_features = X.shape
    mean = X.mean(axis=0)
    within = np.zeros((n_features, n_features))
    between = np.zeros_like(within)
    for rows in groups:
        size = len(rows)
        offset = X[rows].mean(axis=0) - mean
        centred = X[rows] - X[rows].mean(axis=0)
        local = _local_scatter(centred, min(k, size - 1), n_threads)
        within += local / size
        between += (1 / n_samples - 1 / size) * local
        between += (1 - size / n_samples) * centred.T @ centred
        between += size * np.outer(offset, offset)
    return within, between


def _local_scatter(X: Array, k: int, n_threads: int) -> Array:
    """G for the rows of one class, of shape (n_rows, n_features)."""
    scales = np.sqrt(nearest_rows(X, X, k + 1, n_threads)[0][:, k])
    # A row with k copies has no scale, and no affinity to any row that differs from it.
    X = X[scales > 0]
    scales = scales[scales > 0]
    scatter = np.zeros((X.shape[1], X.shape[1]))
    for first, stop in batches(len(X), 1 + BLOCK_VALUES // max(len(X), 1)):
        block = X[first:stop]
        affinity = euclidean_distances(block, X, squared=True)
        affinity /= -scales[first:stop, None] * scales
        np.exp(affinity, out=affinity)
        scatter += block.T @ (affinity.sum(axis=1)[:, None] * block - affinity @ X)
    return (scatter + scatter.T) / 2
