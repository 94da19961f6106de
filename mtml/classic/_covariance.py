"""The Mahalanobis distance itself."""

from typing import Self

from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import Tags

from .._io.state import saved
from .._types import MatrixLike, Preprocessor
from ._base import Classic
from ._matrices import covariance, factor


@saved("mtml.classic.Covariance")
class Covariance(Classic):
    """The pseudo-inverse of the rows' covariance, as a metric (Mahalanobis 1936).

    Parameters
    ----------
    preprocessor : array-like or callable, default=None
        Gives the points for indices that are passed in their place.

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
        ``transform`` returns ``X @ components_.T``.
    """

    def __init__(self, preprocessor: Preprocessor | None = None) -> None:
        self.preprocessor = preprocessor

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Learn from X, of shape (n_samples, n_features). y is ignored."""
        points, columns = self._read_points(X)
        return self._store(factor(linalg.pinvh(covariance(points))), columns)
