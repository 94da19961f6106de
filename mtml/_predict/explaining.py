"""What a predictor can say about its rows, its columns and its own choices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base.estimator import UNSEEN
from .._base.transformer import check_output
from .._linalg.matrices import evenly_spaced
from .._search.neighbors import nearest_rows
from .._text import aligned_lines, as_text
from .._threads import in_threads, serial_blas
from .._types import Array, TaskIds, TaskMatrices, TaskValues
from .._validation.matrices import Columns
from .._validation.memory import check_memory
from .._validation.parameters import check_integer
from .base import Predictor
from .spaces import Space

# A row's novelty is its mean distance to this many training rows, before any metric: a metric
# drops the directions that say nothing of y, and a strange row may lie in just those.
NOVELTY_NEIGHBORS = 5
# Columns are shuffled among this many rows of a task, or fewer to keep to this many in all.
SHUFFLED_ROWS = 100
SHUFFLED_BUDGET = 50_000
SHOWN_COLUMNS = 5
SHOWN_TASKS = 10


class ExplainedPredictor(TransformerMixin, Predictor):
    _figure_name: str

    def _embed(self, space: Space, cells: Array, index: int) -> Array:
        return space.embed(self._features(cells, space.view), index)

    def _gallery(self, index: int) -> slice:
        """The training rows that stand behind a task's predictions."""
        return slice(None) if self.shared_labels_ or index == UNSEEN else self._rows.of_task(index)

    def _nearest(
        self, space: Space, cells: Array, index: int, gallery: slice, k: int
    ) -> tuple[Array, Array]:
        """Squared distances and positions in the gallery, each (n_samples, at most k)."""
        queries, rows = (
            self._embed(space, own, index) for own in (cells, self._rows.cells[gallery])
        )
        k = min(k, len(rows))
        check_memory(3 * len(queries) * k, "This search", "Ask for fewer rows at a time.")
        return nearest_rows(queries, rows, k, self._n_threads())

    def transform(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """The rows under the leading metric, of shape (n_samples, n_components).

        That is the metric of the head with the largest share, linear heads aside.
        """
        check_output(self, X)
        data, asked = self._ask(X, task)
        return data.assemble([self._embed(self._members[0].space, own, t) for t, own in asked])

    def fit_transform(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        **params: Any,
    ) -> Any:
        """Fit, then transform the same rows under their own tasks."""
        check_output(self, X)
        return self.fit(X, y, task=task, **params).transform(X, task=task)

    @property
    def n_components_(self) -> int:
        """The width of `transform`'s result."""
        space = self._members[0].space
        if space.metric is None:
            return self._features.width(space.view)
        return space.metric.n_components_

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Names for the columns of `transform`: the class name in lower case, then a number."""
        check_is_fitted(self, "tasks_")
        if input_features is not None:
            given = Columns(len(input_features), tuple(input_features))
            self._schema.columns.check(given, "input_features", type(self).__name__)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.n_components_)], dtype=object)

    def kneighbors(
        self,
        X: TaskMatrices,
        n_neighbors: int = 5,
        return_distance: bool = True,
        *,
        task: TaskIds | None = None,
    ) -> Any:
        """The nearest training rows under the leading metric: distances, and then indices.

        Both are (n_samples, n_neighbors). The rows are the task's own or, if ``shared_labels_``,
        those of all tasks; of a set of copies, only the first. Indices count the rows given to
        ``fit`` and added since: for own rows after a fit on a dict, those of the task alone.
        """
        k = check_integer("n_neighbors", n_neighbors, 1)
        data, asked = self._ask(X, task)
        distances = []
        indices = []
        for id_, (index, cells) in zip(data.ids, asked, strict=True):
            gallery = self._gallery(index)
            squares, at = self._nearest(self._members[0].space, cells, index, gallery, k)
            if at.shape[1] < k:
                owner = "The model" if id_ is None else f"Task {id_!r}"
                raise ValueError(
                    f"{owner} has only {at.shape[1]} distinct rows. Lower n_neighbors={k}."
                )
            counts_own = self._keyed and gallery != slice(None)
            distances.append(np.sqrt(squares))
            indices.append(
                (self._rows.own_numbers if counts_own else self._rows.numbers)[gallery][at]
            )
        if not return_distance:
            return data.assemble(indices)
        return data.assemble(distances), data.assemble(indices)

    def score_samples(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """How familiar each row is, of shape (n_samples,): low for one unlike any training row.

        It is minus the mean distance to the five nearest, in standard deviations a feature. For a
        classifier of unit-length rows, it is the best class's score less the distance to the
        nearest. Choose a threshold on rows that were not fitted.
        """
        data, asked = self._ask(X, task)
        return data.assemble([self._familiarity(cells, index) for index, cells in asked])

    def _familiarity(self, cells: Array, index: int) -> Array:
        return -self._plain_distances(cells, index, NOVELTY_NEIGHBORS).mean(axis=1)

    def _plain_distances(self, cells: Array, index: int, k: int) -> Array:
        """To the nearest training rows, before any metric. It has shape (n_samples, at most k)."""
        plain = Space("Euclidean", self._features.views[0], is_pooled=True)
        squares, _ = self._nearest(plain, cells, index, self._gallery(index), k)
        return np.sqrt(squares / self._features.width(plain.view))

    @property
    def feature_importances_(self) -> Array:
        """How much each task's predictions move when a column is shuffled among its rows.

        It has shape (n_tasks, n_columns), and each row sums to 1 unless nothing moves them.
        It is worked out on access, which takes up to a few seconds.
        """
        check_is_fitted(self, "tasks_")
        return self._importances(range(len(self.tasks_)))

    def _importances(self, tasks: Sequence[int]) -> Array:
        n_rows = SHUFFLED_BUDGET // (len(self.tasks_) * self.n_features_in_)
        n_rows = int(np.clip(n_rows, 8, SHUFFLED_ROWS))
        with serial_blas():
            moves = np.array(in_threads(lambda t: self._moves(t, n_rows), tasks, self._n_threads()))
        totals = moves.sum(axis=1, keepdims=True)
        return moves / np.where(totals > 0, totals, 1)

    def _moves(self, index: int, n_rows: int) -> Array:
        """The mean squared change of the scores under each column's shuffle: (n_columns,)."""
        own = self._rows.cells[self._rows.of_task(index)]
        cells = own[evenly_spaced(len(own), n_rows)]
        before = self._scores(cells, index)
        moves = np.empty(self.n_features_in_)
        for column in range(len(moves)):
            shuffled = cells.copy()
            # The rows are in an order as good as random already.
            at = self._schema.sources == column
            shuffled[:, at] = np.roll(cells[:, at], 1, axis=0)
            moves[column] = np.mean((self._scores(shuffled, index) - before) ** 2)
        return moves

    def summary(self) -> str:
        """What was tried and chosen, its held-out score, and the columns that matter in each task.

        The heads were tuned on those same rows, so the scores are a little too good. They are from
        ``fit``, and take no account of rows added since.
        """
        check_is_fitted(self, "tasks_")
        n_tasks = len(self.tasks_)
        pooling = "Rows are pooled" if self.shared_labels_ else "Each task keeps to its own rows"
        shares, figures = self._held_out.T
        heads = [
            ["head", *self._tried],
            ["share", *(f"{share:.2f}" if share else "" for share in shares)],
            [f"held-out {self._figure_name}", *(f"{x:.4g}" if x == x else "" for x in figures)],
        ]
        names = self._schema.columns.names or range(self.n_features_in_)
        leading = [
            ", ".join(
                f"{as_text(names[at])} {own[at]:.0%}"
                for at in np.argsort(-own, kind="stable")[:SHOWN_COLUMNS]
                if own[at] >= 0.005
            )
            for own in self._importances(range(min(n_tasks, SHOWN_TASKS)))
        ]
        tasks = [
            ["task", *map(as_text, self.tasks_[:SHOWN_TASKS].tolist())],
            ["rows", *map(str, np.bincount(self._rows.tasks)[:SHOWN_TASKS])],
            ["columns that matter", *leading],
        ]
        lines = [
            f"{type(self).__name__} on {len(self._rows.y):,} distinct rows in {n_tasks:,} "
            f"{'task' if n_tasks == 1 else 'tasks'}." + f" {pooling}." * (n_tasks > 1),
            "",
            *aligned_lines(heads, str.ljust),
            "",
            *aligned_lines(tasks, str.ljust),
        ]
        return "\n".join(lines + [f"and {n_tasks - SHOWN_TASKS:,} more"] * (n_tasks > SHOWN_TASKS))
