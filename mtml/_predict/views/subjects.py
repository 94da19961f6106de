"""Views as they are passed, joined by subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..._columns.selecting import column_names, has_column, split_column
from ..._columns.table import read_table
from ..._data.dataset import Dataset, take_rows
from ..._data.reading import is_keyed, read_task
from ..._kernels.batches import batches
from ..._members.views.view import View
from ..._text import listed
from ..._types import Array, Matrix
from ..._validation.ids import is_missing
from ..._validation.index import by_index, index_of
from ..._validation.matrices import Columns, read_like, read_matrix
from ..._warnings import warn

PLAIN = "X"  # the name of a lone matrix
SCANNED_ROWS = 8192
MOST_DENSIFIED = 64  # columns of a sparse matrix, which is then a table and not words
FEWEST_IDS = 5


@dataclass(frozen=True)
class Subjects:
    passed: dict[str, Any]
    given: dict[str, Any]  # each view as a float array, a CSR matrix or a `Table`
    places: Array  # (n_subjects, n_views) each subject's row in each view; -1 if it has none
    index: Any  # of pandas, if the views were joined on theirs
    is_keyed: bool

    @classmethod
    def of(cls, X: Any) -> Self:
        views = dict(X) if is_keyed(X) else {PLAIN: X}
        if not views or not all(isinstance(name, str) for name in views):
            raise ValueError(
                f"X must be a dict of views with text for names, but its keys are {list(views)}."
            )
        # A Series is a view of one column.
        for name in [name for name in views if is_keyed(X) and hasattr(views[name], "to_frame")]:
            views[name] = views[name].to_frame()
        titles = {name: f"X[{name!r}]" if is_keyed(X) else "X" for name in views}
        given = {name: _read(view, titles[name]) for name, view in views.items()}
        if not is_keyed(X):
            return cls(views, given, np.arange(given[PLAIN].shape[0])[:, None], index_of(X), False)
        index, places = _joined(views, {name: own.shape[0] for name, own in given.items()})
        is_blank = [
            np.append(_blank_rows(own), True)[at]
            for own, at in zip(given.values(), places.T, strict=True)
        ]
        # A sparse row of zeros is a measurement too, where the subject has no other.
        is_sparse = np.array([sparse.issparse(own) for own in given.values()])
        is_lacking = np.transpose(is_blank) & ~np.outer(np.all(is_blank, axis=0), is_sparse)
        _check_id_columns(views, places)
        return cls(views, given, np.where(is_lacking, -1, places), index, True)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def ids(self) -> Array:
        return np.arange(len(self)) if self.index is None else np.asarray(self.index)

    @property
    def has(self) -> Array:
        return self.places >= 0

    def title(self, name: str) -> str:
        return f"X[{name!r}]" if self.is_keyed else "X"

    def beside(self, values: Any, name: str, may_lack: bool = False) -> Any:
        """An argument with a value for each subject, in their order. It may name a column."""
        if isinstance(values, str) and any(has_column(X, values) for X in self.passed.values()):
            return self._column(values)
        own = index_of(values)
        if own is None or self.index is None or own.equals(self.index):
            return values
        if not self.is_keyed:
            return by_index(values, self.index, name)
        _check_unique(own, name)
        is_known = own.isin(self.index)
        if not is_known.any():
            raise ValueError(
                f"{name} is indexed by {listed(own[:3].tolist())}, and the views by "
                f"{listed(self.index[:3].tolist())}: no subject matches. Give them the same ids."
            )
        if may_lack and len(lost := own[~is_known].tolist()):
            warn(f"{len(lost):,} subjects of {name} are in no view, such as {listed(lost, 3)}.")
        if len(absent := self.index[~self.index.isin(own)].tolist()):
            if not may_lack:
                raise ValueError(f"{name} lacks the subjects {listed(absent)}. Give each one.")
            # Whole numbers would become floats beside NaN.
            values = values.astype(object) if np.asarray(values).dtype.kind in "biu" else values
        return values.reindex(self.index)

    def _column(self, name: str) -> Array:
        """From whichever view gives each subject a value: (n_subjects,)."""
        found = np.full(len(self), None)
        for X, rows in zip(self.passed.values(), self.places.T, strict=True):
            if has_column(X, name):
                at = (rows >= 0) & is_missing(found)
                found[at] = split_column(X, name)[1][rows[at]]
        return found

    def dataset(self, task: Any) -> Dataset:
        """The subjects and their tasks, with no columns."""
        ids, codes = read_task(self.beside(task, "task"), len(self))
        return Dataset.of_matrix(np.zeros((len(self), 1)), Columns(1, None), ids, codes)

    def _rows(self, name: str, subjects: Array) -> tuple[Array, Array]:
        """The positions in ``subjects`` of those that have a view, and their rows in it."""
        places = self.places[subjects, list(self.given).index(name)]
        return np.flatnonzero(places >= 0), places[places >= 0]

    def _table(self, name: str, rows: Array) -> Any:
        X = take_rows(self.given[name], rows)
        return X if hasattr(X, "take_rows") else replace(read_table(X, self.title(name)), rows=rows)

    def kinds(self, name: str, columns: Any, named: Sequence[Any]) -> Any:
        """A view's ``columns``, with those that are ``named`` as ids."""
        ids = {column: "id" for column in named if has_column(self.passed[name], column)}
        return {**(columns or {}), **ids} if ids else columns

    def view(self, name: str, kept: Array, columns: Any, named: Sequence[Any] = ()) -> View:
        """A view fitted to the subjects ``kept``. Columns that are ``named`` are no features."""
        columns = self.kinds(name, columns, named)
        at, rows = self._rows(name, kept)
        if len(rows) == 0:
            raise ValueError(f"{self.title(name)} is missing for every subject. Leave it out.")
        X = self.given[name]
        size = int(self.has[:, list(self.given).index(name)].sum())
        is_wide = sparse.issparse(X) and X.shape[1] > MOST_DENSIFIED
        part = (X[rows], Columns(X.shape[1], None)) if is_wide else None
        return View.of(name, size, at, part or self._table(name, rows), columns)

    def cells(self, view: View, subjects: Array, owner: str) -> tuple[Array, Matrix]:
        """The positions in ``subjects`` of those that have a fitted view, and their cells."""
        at, rows = (
            self._rows(view.name, subjects) if view.name in self.given else (subjects[:0],) * 2
        )
        if len(rows) == 0:
            return np.empty(0, int), view.cells[:0]
        title, X = self.title(view.name), self.given[view.name]
        if view.features is None:
            X = X.numbers if hasattr(X, "take_rows") else X
            return at, sparse.csr_array(read_like(X[rows], view.schema.columns, owner, title))
        table = self._table(view.name, rows)
        places = view.schema.places(table, title, owner)
        names = view.schema.columns.names or ()
        if lacking := [names[i] for i in np.unique(view.schema.sources) if places[i] < 0]:
            raise ValueError(
                f"{title} lacks the columns {listed(lacking)}. Add them, filled with NaN if their "
                "values are unknown."
            )
        return at, view.schema.cells(table, title, owner)


def _read(X: Any, title: str) -> Any:
    """Arrays of floats are left as they are, since only some of their rows may be needed."""
    if sparse.issparse(X):
        return read_matrix(X, title)[0]
    if X is None or (isinstance(X, np.ndarray) and X.ndim != 2 and title != PLAIN):
        raise ValueError(f"{title} must be a table or a matrix, with a row for each subject.")
    is_plain = isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind == "f"
    return np.asarray(X) if is_plain and not np.ma.is_masked(X) else read_table(X, title)


def _blank_rows(X: Any) -> Array:
    if sparse.issparse(X):
        return np.diff(X.indptr) == 0
    numbers = X if isinstance(X, np.ndarray) else X.numbers
    is_blank = np.isnan(numbers[:, 0])
    rows = np.flatnonzero(is_blank)
    for first, stop in batches(len(rows), SCANNED_ROWS):
        is_blank[rows[first:stop]] = np.isnan(numbers[rows[first:stop]]).all(axis=1)
    for stored in getattr(X, "objects", {}).values():
        is_blank &= stored.by_row(is_missing(stored.items))
    return is_blank


def _check_unique(index: Any, name: str) -> None:
    if not index.is_unique:
        raise ValueError(
            f"The index of {name} repeats {listed(index[index.duplicated()].unique().tolist())}. "
            "Give each measurement an id of its own, and pass the subjects as groups=."
        )


def _check_id_columns(views: dict[str, Any], places: Array) -> None:
    """Ids that were left in a column show when rows of different subjects have been paired."""
    for (at, (first, A)), (to, (second, B)) in pairwise(enumerate(views.items())):
        a, b = places[(places[:, [at, to]] >= 0).all(axis=1)].T[[at, to]]
        # An id comes early among the columns.
        for name in [name for name in column_names(A)[:3] if has_column(B, name)]:
            ours, theirs = split_column(A, name)[1][a], split_column(B, name)[1][b]
            if ours.dtype.kind == "f" or is_missing(ours).any() or is_missing(theirs).any():
                continue
            ids, others = set(ours.tolist()), set(theirs.tolist())
            are_ids = len(ids) == len(others) == len(a) > FEWEST_IDS
            if are_ids and len(ids & others) > len(a) / 2 and (ours != theirs).any():
                raise ValueError(
                    f"X[{first!r}] and X[{second!r}] hold the same values of {name!r} on different "
                    "rows. If it names the subjects, pass pandas frames after "
                    f"set_index({name!r}). If not, rename it in one of them."
                )


def _is_default(index: Any) -> bool:
    return index.name is None and (getattr(index, "start", 1), getattr(index, "step", 1)) == (0, 1)


def _joined(views: dict[str, Any], sizes: dict[str, int]) -> tuple[Any, Array]:
    """The subjects' index, if there is one, and each one's row in each view."""
    indexes = {name: own for name, X in views.items() if (own := index_of(X)) is not None}
    index: Any = next(iter(indexes.values()), None)
    are_same = all(own.equals(index) for own in indexes.values())
    if len(indexes) < len(views) or are_same:
        if len(set(sizes.values())) > 1 or not are_same:
            raise ValueError(
                f"The views have {sizes} rows, which cannot be matched by position. Pass each as a "
                "pandas DataFrame indexed by subject, or put a row of NaN where a view is missing."
            )
        return index, np.repeat(np.arange(max(sizes.values()))[:, None], len(views), axis=1)
    for name, own in indexes.items():
        _check_unique(own, f"X[{name!r}]")
        index = index.append(own[~own.isin(index)]) if not own.isin(index).all() else index
    counted = [name for name, own in indexes.items() if _is_default(own)]
    if len({sizes[name] for name in counted}) > 1:
        warn(
            f"The views {listed(counted)} differ in length, and are joined by their row numbers. "
            "If those are not the subjects' ids, use set_index on the column that holds them."
        )
    places = np.column_stack([own.get_indexer(index) for own in indexes.values()])
    is_shared = (places >= 0) & (np.sum(places >= 0, axis=1, keepdims=True) > 1)
    if apart := [name for name, own in zip(views, is_shared.T, strict=True) if not own.any()]:
        warn(f"No subject of view {listed(apart)} is in any other. Check that the ids are alike.")
    return index, places
