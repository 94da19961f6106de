"""Relevant components analysis (Bar-Hillel, Hertz, Shental and Weinshall 2005)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from .._io.state import saved
from .._linalg.segments import centre_segments
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.ids import encode
from .._validation.matrices import Columns
from .._validation.parameters import read_rank
from ._base import Classic, read_labels
from ._matrices import covariance, whitening
from ._renamed import DEPRECATED
from .constraints import Constraints


@saved("mtml.classic.RCA")
class RCA(Classic):
    """Whiten the variation inside chunks: small groups of rows that are known to share a class.

    A direction in which no chunk varies counts as having the mean variance.

    Parameters
    ----------
    n_components : int or None, default=None
        Keeps the directions in which the chunks lie furthest apart. None keeps all.
    preprocessor
        As in `Covariance`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    """

    def __init__(
        self, n_components: int | None = None, preprocessor: Preprocessor | None = None
    ) -> None:
        self.n_components = n_components
        self.preprocessor = preprocessor

    def fit(self, X: MatrixLike, chunks: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and each row's chunk, or -1 for none."""
        points, columns = self._read_points(X)
        return self._fit_chunks(points, read_labels(chunks, len(points)), columns)

    def _fit_chunks(self, X: Array, chunks: Array, columns: Columns) -> Self:
        rank = read_rank(self.n_components, columns.count, columns.count)
        is_chunked = chunks != -1
        if len(set(chunks[is_chunked].tolist())) == is_chunked.sum():
            raise ValueError(
                "There is nothing to learn from: no chunk has more than 1 sample. Put at least two "
                "rows of one class in a chunk."
            )
        codes = encode(chunks[is_chunked])[1]
        order = np.argsort(codes, kind="stable")
        X = X[is_chunked][order] - X[0]
        within = centre_segments(X, codes[order])
        L = whitening(within.T @ within / len(X))
        if rank < columns.count:
            _, axes = linalg.eigh(L @ covariance(X) @ L)
            L = axes.T[::-1][:rank] @ L
        return self._store(L, columns)


@saved("mtml.classic.RCA_Supervised")
class RCA_Supervised(RCA):
    """`RCA` on chunks that `Constraints` draws from class labels.

    Parameters
    ----------
    n_chunks : int, default=100
        Its older name is ``num_chunks``.
    chunk_size : int, default=2
    random_state : int, RandomState or None, default=None
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_chunks: int = 100,
        chunk_size: int = 2,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        num_chunks: int | str = DEPRECATED,
    ) -> None:
        self.n_components = n_components
        self.n_chunks = n_chunks
        self.chunk_size = chunk_size
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.num_chunks = num_chunks

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        points, columns = self._read_points(X)
        constraints = Constraints(read_labels(y, len(points)))
        chunks = constraints.chunks(self._parameter("n_chunks"), self.chunk_size, self.random_state)
        return self._fit_chunks(points, chunks, columns)
