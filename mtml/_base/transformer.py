"""The methods of any estimator that embeds each task's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.reading import is_keyed
from .._io import checks
from .._io.state import Field, saved
from .._types import Array, Id, Matrix, TaskIds, TaskMatrices, TaskValues
from .._validation.matrices import Columns
from .estimator import TaskEstimator


def check_output(transformer: object, X: Any) -> None:
    if not is_keyed(X):
        return
    # scikit-learn has no public way to read what set_output chose.
    chosen = getattr(transformer, "_sklearn_output_config", {})
    output = chosen.get("transform", get_config()["transform_output"])
    if output != "default":
        raise ValueError(
            f"Output is set to {output}, which makes one table, but X is a dict. Pass one "
            "matrix with task=, or call set_output(transform='default')."
        )


def read_point_pairs(pairs: ArrayLike) -> tuple[Array, Array]:
    """From (n_pairs, 2, n_features), the first rows and the second."""
    pairs = np.asarray(pairs)
    if pairs.ndim != 3 or pairs.shape[1] != 2:
        raise ValueError(
            f"pairs must have shape (n_pairs, 2, n_features); got {pairs.shape}. "
            "For pairs of row indices, pass X[indices]."
        )
    return pairs[:, 0], pairs[:, 1]


@saved(n_components=Field("n_components_", checks.size("n_components")))
class TaskTransformer(TransformerMixin, TaskEstimator):
    """Embeds rows so that Euclidean distance there is their task's metric."""

    n_components_: int

    def _apply(self, index: int, X: Matrix, rows: Array) -> Array:
        """Embed ``X[rows]`` under one task. The result is (n_rows, n_components)."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """Map rows to the space in which their task's metric is Euclidean.

        Parameters
        ----------
        X : matrix of shape (n_samples, n_features), or dict of them keyed by task
        task : one id, or one for each row
            Needed unless X is a dict or the model has a single task.

        Returns
        -------
        ndarray of shape (n_samples, n_components), or dict of them if X is a dict
        """
        check_output(self, X)
        rows, indices = self._read(X, task)
        return rows.assemble([self._apply(t, *rows.part(i)) for i, t in enumerate(indices)])

    def fit_transform(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        **fit_params: Any,
    ) -> Any:
        """Fit, then transform the same rows under their own tasks."""
        check_output(self, X)
        return self.fit(X, y, task=task, **fit_params).transform(X, task=task)

    def pair_distance(self, pairs: ArrayLike, task: TaskIds | None = None) -> Array:
        """The learned distance within each pair.

        Parameters
        ----------
        pairs : array of shape (n_pairs, 2, n_features)
        task : one id, or one for each pair
        """
        sides = read_point_pairs(pairs)
        first, second = (np.asarray(self.transform(side, task=task)) for side in sides)
        return np.linalg.norm(np.subtract(first, second, dtype=float), axis=1).astype(first.dtype)

    def pair_score(self, pairs: ArrayLike, task: TaskIds | None = None) -> Array:
        """The negative of `pair_distance`: the higher, the more alike.

        ``pairs`` is (n_pairs, 2, n_features), and the result (n_pairs,).
        """
        return -self.pair_distance(pairs, task)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Names for the output columns: the class name in lower case, then a number."""
        check_is_fitted(self, "tasks_")
        if input_features is not None:
            given = Columns(len(input_features), tuple(input_features))
            self._columns[0].check(given, "input_features", type(self).__name__)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.n_components_)], dtype=object)


def embed_unchecked(metric: TaskTransformer, X: Matrix, task: Id | None) -> Array:
    """``transform`` for one task's checked rows, of shape (n_samples, n_features)."""
    [index] = metric._indices([task])
    rows = np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X
    return metric._apply(index, rows, np.arange(X.shape[0]))
