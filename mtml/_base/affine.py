"""One task's metric, as a plain transformer."""

from collections.abc import Sequence
from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._io import checks
from .._io.state import Field, saved
from .._linalg.lengths import unit_rows
from .._linalg.rows import apply_map
from .._threads import thread_count
from .._types import Array, MatrixLike
from .._validation.directions import check_directions
from .._validation.matrices import Columns, read_like, saved_columns
from .landmarks import LANDMARKS, Landmarks, verify_landmarks


@saved(
    "mtml.AffineMap",
    components=Field("components_", checks.floats("n_components", "n_inputs")),
    offset=Field("offset_", checks.floats("n_components")),
    n_features_in=Field("n_features_in_", checks.size("n_features")),
    centre=Field("_centre", checks.floats("n_inputs")),
    columns=Field("_columns", saved_columns("n_features")),
    names=Field("_names", checks.array("O", "n_components")),
    dtype=Field("_dtype", checks.one_of(None, "float32", "float64")),
    has_unit_outputs=Field("_has_unit_outputs", checks.instance(bool), False),
    landmarks=LANDMARKS,
)
class AffineMap(TransformerMixin, BaseEstimator):
    """What ``for_task`` returns. It is already fitted, and stays so through ``fit`` and ``clone``.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    offset_ : ndarray of shape (n_components,)
        x maps to ``components_ @ x + offset_``. An adapter's map then scales it to unit length,
        and a kernel metric's acts on the landmark features of x.
    """

    def _hold(
        self,
        L: Array,
        centre: Array,
        columns: Columns,
        names: Array,
        dtype: str | None,
        landmarks: Landmarks | None = None,
    ) -> Self:
        self.components_ = L
        self.offset_ = -L @ centre
        self.n_features_in_ = columns.count
        self._centre = centre
        self._columns = columns
        self._names = names
        self._dtype = dtype
        self._has_unit_outputs = False
        self._landmarks = landmarks
        return self

    def _verify_saved(self) -> None:
        verify_landmarks(self._landmarks, self.n_features_in_, len(self._centre))

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Does nothing."""
        return self

    def transform(self, X: MatrixLike) -> Array:
        """The rows' embeddings, C-contiguous. Euclidean distance there is the task's metric.

        X is (n_samples, n_features), and the result (n_samples, n_components).
        """
        check_is_fitted(self)
        X = read_like(X, self._columns, type(self).__name__, keeps_half=self._has_unit_outputs)
        if self._landmarks is not None:
            Z = self._landmarks.embed(X, self.components_, self._centre, thread_count(None))
            return Z.astype(self._dtype or Z.dtype, copy=False)
        if self._has_unit_outputs:
            check_directions(X, "X")
            X = unit_rows(X)
        Z = apply_map(X, None, self.components_, self._centre, thread_count(None), self._dtype)
        return unit_rows(Z) if self._has_unit_outputs else Z

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Names for the output columns."""
        return self._names.copy()
