"""One feature space: how its columns are read and scaled, and the training rows that it keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from ..._columns.schema import Schema
from ..._columns.table import Table
from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.matrices import dense
from ..._types import Array, Matrix
from ..features import Features
from ..kernel.kernels import Kernel

# A view's position and a scaling. Beside those of `Features`, "tf-idf" is for sparse rows, and
# "metric" is the view's metric from HMTML.
Key: TypeAlias = tuple[int, str]
METRIC = "metric"


@dataclass(frozen=True)
class Space:
    """Some subjects' rows in one view, under one scaling."""

    rows: Array  # (n_rows,) ascending subjects
    Z: Matrix  # (n_rows, n_features)

    @cached_property
    def lengths(self) -> Array:
        return row_norms(self.Z)[:, None]

    @cached_property
    def unit(self) -> float:
        """The usual distance between two rows."""
        mean = np.asarray(self.Z.mean(axis=0))
        return float(np.sqrt(2 * max(np.mean(self.lengths**2) - mean @ mean, 0))) or 1.0

    def among(self, rows: Array) -> tuple[Array, Matrix, Array]:
        """The positions in ``rows`` of those that it has, with their features and lengths."""
        _, at, own = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        return at, self.Z if len(own) == len(self.rows) else self.Z[own], self.lengths[own]

    def kernel(self, width: float | None, asked: "Space", rows: Array, points: Array) -> Array:
        """Between ``rows`` of ``asked`` and its own ``points``; zero where the view is missing."""
        (at, A, a), (to, B, b) = asked.among(rows), self.among(points)
        K = dense(A @ B.T)
        if K.size:
            Kernel(self.unit, width).of_products(K, a, b)
        if K.shape == (len(rows), len(points)):
            return K
        whole = np.zeros((len(rows), len(points)))
        whole[np.ix_(at, to)] = K
        return whole


@saved(
    "mtml.views.View",
    name=Field("name", checks.instance(str)),
    size=Field("size", checks.instance(int)),
    schema=Field("schema", checks.instance(Schema)),
    features=Field("features", checks.optional(checks.instance(Features))),
    rows=Field("rows", checks.array("i", "n_rows")),
    cells=Field("cells", checks.instance(np.ndarray, sparse.csr_array)),
    metric=Field("metric", checks.optional(checks.floats("n_features", "n_components"))),
)
@dataclass(frozen=True)
class View:
    name: str
    size: int  # how many training subjects had it, kept or not
    schema: Schema
    features: Features | None  # None for sparse rows
    rows: Array  # (n_rows,) ascending positions among the kept subjects
    cells: Matrix  # (n_rows, n_cells)
    metric: Array | None = None  # (n_features, n_components) acts on the plain scaling

    _derived = ("_rarities", "_centres")

    @classmethod
    def of(
        cls, name: str, size: int, rows: Array, X: Any, columns: Mapping[Any, str] | None
    ) -> Self:
        """X is a `Table` of those ``rows``, or a checked sparse matrix with its `Columns`."""
        if not isinstance(X, Table):
            return cls(name, size, Schema(X[1], {}), None, rows, X[0].astype(float))
        schema = Schema.of([X], columns)
        cells = schema.cells(X, X.name, "the model")
        return cls(name, size, schema, _features(cells, schema), rows, cells)

    def take(self, subjects: Array) -> Self:
        """Of those subjects alone, which are numbered anew, and scaled to them."""
        rows = np.flatnonzero(np.isin(subjects, self.rows))
        cells = self.cells[np.searchsorted(self.rows, subjects[rows])]
        features = self.features and _features(cells, self.schema)
        return replace(self, features=features, rows=rows, cells=cells)

    @property
    def scalings(self) -> tuple[str, ...]:
        """The first is the plain one."""
        return ("tf-idf", "raw") if self.features is None else self.features.scalings

    @property
    def n_columns(self) -> int:
        """Those that are used."""
        return self.schema.columns.count - sum(not k.roles for k in self.schema.kinds.values())

    @property
    def kinds(self) -> dict[Any, str]:
        """How each column was read. A sparse matrix lists none."""
        columns, found = self.schema.columns, self.schema.kinds
        names = columns.names or range(columns.count * (self.features is not None))
        return {name: found[at].name if at in found else "number" for at, name in enumerate(names)}

    @cached_property
    def _rarities(self) -> Array:
        counts = np.bincount(self.cells.indices[self.cells.data != 0], None, self.cells.shape[1])
        return 1 + np.log((1 + len(self.rows)) / (1 + counts))

    @cached_property
    def _centres(self) -> dict[str, Array]:
        assert self.features is not None
        return {name: self.features(self.cells, name).mean(axis=0) for name in self.scalings}

    def scaled(self, cells: Matrix, scaling: str) -> Matrix:
        """From (n_samples, n_cells) to (n_samples, n_features)."""
        if scaling == METRIC:
            return self.scaled(cells, self.scalings[0]) @ self.metric
        if self.features is not None:
            return self.features(cells, scaling) - self._centres[scaling]
        Z = cells.astype(float)
        Z.data /= np.abs(self.cells.data).max(initial=0) or 1
        if scaling == "raw":
            return Z
        Z.data = np.copysign(np.sqrt(np.abs(Z.data)), Z.data) * self._rarities[Z.indices]
        return normalize(Z)

    def space(self, scaling: str) -> Space:
        return Space(self.rows, self.scaled(self.cells, scaling))

    def _verify_saved(self) -> None:
        is_sparse = sparse.issparse(self.cells)
        n_cells = self.schema.columns.count if is_sparse else len(self.schema.roles)
        checks.require(self.cells.shape == (len(self.rows), n_cells), "has rows of other columns")
        checks.require(is_sparse == (self.features is None), "has odd features")
        checks.require(np.diff(self.rows, prepend=-1).min() > 0, "has odd subjects")
        is_finite = np.isfinite(self.cells.data) if is_sparse else ~np.isinf(self.cells)
        checks.require(is_finite.all(), "holds infinity")
        if self.features is not None:
            used = np.append(self.features.numeric, self.features.flagged)
            checks.require(set(used) <= set(range(n_cells)), "has odd features")
            n_cells = self.features.width(self.scalings[0])
        checks.require(self.metric is None or len(self.metric) == n_cells, "has an odd metric")


def _features(cells: Array, schema: Schema) -> Features:
    return replace(Features.of(cells, schema.roles, schema.sources), ramps=None)


def presence(views: list[View], n_subjects: int) -> Array:
    """Whether each subject has each view: (n_subjects, n_views)."""
    return np.column_stack([np.isin(np.arange(n_subjects), view.rows) for view in views])
