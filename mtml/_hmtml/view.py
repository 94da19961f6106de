"""One task's path from its raw columns to its factor."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._linalg.matrices import column_means, dense, evenly_spaced, join_rows
from .._linalg.principal import principal_axes
from .._linalg.rows import Rows
from .._linalg.scatter import segment_scatter
from .._types import Array, Matrix

SAMPLE_ROWS = 10_000
BLOCK_ROWS = 8192


@saved(
    "mtml.HMTML.View",
    centre=Field("centre", checks.floats("n_columns")),
    basis=Field("basis", checks.optional(checks.floats("n_features", "n_columns"))),
    factor=Field("factor", checks.floats("n_features", "n_components")),
    tensor_scale=Field("tensor_scale", checks.number),
    classifier=Field("classifier", checks.optional(checks.floats("n_terms", "n_classes"))),
    aligned=Field("aligned", checks.optional(checks.floats("n_terms", "n_components"))),
    family=Field("family", checks.instance(Integral)),
    strength=Field("strength", checks.optional(checks.number), None),
)
@dataclass(frozen=True)
class View:
    """Features are ``(x - centre) @ basis.T``, or x itself if there is no basis."""

    centre: Array
    basis: Array | None
    factor: Array  # features to the metric's space: the paper's U
    tensor_scale: float  # what the couplings multiply the factor by
    classifier: Array | None  # features and a final 1 to class scores, for inferring labels
    aligned: Array | None  # features and a final 1 to the space that tasks share
    family: int  # tasks with the same number are linked by aligned rows
    strength: float | None = None  # how well its own features parted its classes

    def _verify_saved(self) -> None:
        n_features = len(self.factor)
        checks.require(self.basis is not None or n_features == len(self.centre), "lacks a basis")
        for affine in self.classifier, self.aligned:
            checks.require(
                affine is None or len(affine) == n_features + 1, "has a map of other features"
            )

    def on_columns(self, factor: Array) -> Array:
        """A map of the features, as a map of the centred raw columns.

        ``factor`` is (n_features, rank), and the result (rank, n_columns).
        """
        return factor.T if self.basis is None else factor.T @ self.basis


def sample_rows(X: Matrix) -> Matrix:
    return X if X.shape[0] <= SAMPLE_ROWS else X[evenly_spaced(X.shape[0], SAMPLE_ROWS)]


def dense_sample(X: Matrix, most: int = SAMPLE_ROWS) -> Array:
    return dense(X[evenly_spaced(X.shape[0], most)])


def find_basis(
    matrices: list[Matrix],
    standardize: bool,
    max_features: int | None,
    random_state: np.random.RandomState,
    n_threads: int,
) -> tuple[Array, Array]:
    """A task's centre and basis: principal axes, scaled to a mean squared length of 1.

    They are (n_columns,) and (n_features, n_columns).
    """
    sample = join_rows(list(map(sample_rows, matrices)))
    n_samples, n_features = sample.shape
    rows = Rows(sample, np.arange(n_samples), column_means(sample), n_threads)
    if max_features is None or n_features <= max_features:
        basis = np.eye(n_features)
    else:
        scatter = partial(segment_scatter, rows, np.array([0, n_samples]), 1)
        basis = principal_axes(scatter, n_features, max_features, random_state)
        basis = basis[: max(1, np.count_nonzero(basis.any(axis=1)))]
    if not standardize:
        return np.zeros(n_features), basis
    return rows.centre, basis / (np.linalg.norm(rows.project(basis)) / np.sqrt(n_samples) or 1)


def features(X: Matrix, centre: Array, basis: Array | None, n_threads: int) -> Matrix:
    """The features of all rows, in the precision of X.

    X is (n_samples, n_columns), and the result (n_samples, n_features).
    """
    if basis is None:
        return X
    result = np.empty((X.shape[0], len(basis)), X.dtype)
    basis = basis.astype(X.dtype)
    for first, stop in batches(X.shape[0], BLOCK_ROWS):
        result[first:stop] = Rows(X, np.arange(first, stop), centre, n_threads).project(basis)
    return result
