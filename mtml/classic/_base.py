"""What the classic estimators share: reading points, running steps, and keeping the map."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.one import OneMetric
from .._data.dataset import missing_target
from .._fit.run import Run, read_run
from .._io import checks
from .._io.state import ABSENT, Field, saved
from .._linalg.matrices import dense
from .._types import Array, MatrixLike
from .._validation.ids import read_ids
from .._validation.matrices import Columns, read_matrix
from .._validation.memory import check_memory
from ._renamed import Renamed

# Of features x features matrices, at most this many are held at once.
SQUARE_MATRICES = 8


@saved(n_iter=Field("n_iter_", checks.instance(Integral), ABSENT))
class Classic(Renamed, OneMetric):
    _older_names: ClassVar = {
        "n_constraints": "num_constraints",
        "n_chunks": "num_chunks",
        "n_neighbors": "k",
        "tol": "convergence_threshold",
    }

    @property
    def preprocessor_(self) -> Callable[[Array], ArrayLike] | None:
        """The function from indices to points, if there is one. Setting it sets the parameter."""
        self._check_fitted()
        if self.preprocessor is None or callable(self.preprocessor):
            return self.preprocessor
        return np.asarray(self.preprocessor).__getitem__

    @preprocessor_.setter
    def preprocessor_(self, function: Callable[[Array], ArrayLike] | None) -> None:
        self.preprocessor = function

    def fit_transform(  # type: ignore[override]
        self, X: MatrixLike, y: ArrayLike | None = None, **fit_params: Any
    ) -> Array:
        """Fit, then transform the same rows, to shape (n_samples, n_components)."""
        return self.fit(X, y, **fit_params).transform(X)

    def _read_points(self, X: MatrixLike) -> tuple[Array, Columns]:
        """Dense float64 rows, of shape (n_samples, n_features)."""
        matrix, columns = read_matrix(self._training_matrix(X))
        n_samples, n_features = matrix.shape
        name = type(self).__name__
        if n_samples < 2:
            raise ValueError(f"{name} needs at least two rows; got 1 sample.")
        check_memory(
            n_features * (3 * n_samples + SQUARE_MATRICES * n_features),
            f"{name}, on {n_features:,} features,",
            "Reduce them first, for example with PCA.",
        )
        return dense(matrix), columns

    def _run(self, **settings: Any) -> Run:
        return read_run(type(self).__name__, self.get_params(deep=False) | settings)

    def _store(self, L: Array, columns: Columns, **attributes: Any) -> Self:
        """Keep the map L, of shape (n_components, n_features), and other fitted attributes."""
        if not np.isfinite(L).all():
            raise ValueError(
                f"{type(self).__name__} overflowed on these rows. Scale the features first, for "
                "example with StandardScaler."
            )
        for name, value in attributes.items():
            setattr(self, name, value)
        self.components_ = np.ascontiguousarray(L)
        self.n_components_ = len(L)
        self._remember([None], [columns])
        return self


def read_labels(y: ArrayLike | None, n_samples: int) -> Array:
    """The class of each row, of shape (n_samples,)."""
    if y is None:
        raise missing_target("class label")
    return read_ids(y, "y", n_samples)
