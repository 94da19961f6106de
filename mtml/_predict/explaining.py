"""What a predictor can say about its rows, its columns and its own choices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base.estimator import UNSEEN
from .._base.transformer import check_output
from .._data.dataset import Dataset
from .._linalg.matrices import evenly_spaced
from .._search.neighbors import nearest_rows
from .._text import aligned_lines, as_text
from .._threads import in_threads, serial_blas
from .._types import Array, TaskIds, TaskMatrices, TaskValues
from .._validation.matrices import Columns
from .._validation.memory import check_memory
from .._validation.parameters import check_integer
from .base import Predictor

# A row's novelty is its mean distance to this many training rows, before any metric: a metric
# drops the directions that say nothing of y, and a strange row may lie in just those.
NOVELTY_NEIGHBORS = 5
# Columns are shuffled among this many rows of a task, or fewer to keep to this many in all.
SHUFFLED_ROWS = 100
SHUFFLED_BUDGET = 50_000
SHOWN_COLUMNS = 5
SHOWN_TASKS = 10
SHOWN_NAMES = 30


class ExplainedPredictor(TransformerMixin, Predictor):
    def _embed(self, cells: Array, index: int) -> Array:
        return self._mixture.members[0].embed(self._problem, cells, index)

    def _each_task(self, X: Any, task: Any) -> tuple[Dataset, Iterator[tuple[Array, int]]]:
        """The rows to answer for and, for each of their tasks, its cells and its index."""
        data, indices, cells = self._ask(X, task)
        return data, zip(data.by_task([cells]), indices, strict=True)

    def _gallery(self, index: int) -> Array | slice:
        """The training rows that stand behind a task's predictions."""
        return (
            slice(None) if self.shared_labels_ or index == UNSEEN else self._rows.positions[index]
        )

    def _nearest(self, queries: Array, gallery: Array, k: int) -> tuple[Array, Array]:
        """Squared distances and positions in the gallery, each (n_samples, at most k)."""
        k = min(k, len(gallery))
        check_memory(3 * len(queries) * k, "This search", "Ask for fewer rows at a time.")
        return nearest_rows(queries, gallery, k, self._n_threads())

    def transform(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """The rows under the leading metric, of shape (n_samples, n_components).

        That is the metric of the member with the largest weight.
        """
        check_output(self, X)
        data, asked = self._each_task(X, task)
        return data.assemble([self._embed(*part) for part in asked])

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
        return self._embed(self._rows.as_one_matrix()[:1], 0).shape[1]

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
        those of all tasks; of a set of duplicates, only the first. Indices count the rows given to
        ``fit`` and added since: unpooled, after a fit on a dict, those of the task alone.
        """
        k = check_integer("n_neighbors", n_neighbors, 1)
        data, asked = self._each_task(X, task)
        distances = []
        indices = []
        for id_, (cells, index) in zip(data.ids, asked, strict=True):
            gallery = self._gallery(index)
            Z = self._embed(self._rows.as_one_matrix()[gallery], index)
            squares, at = self._nearest(self._embed(cells, index), Z, k)
            if at.shape[1] < k:
                owner = "The model" if id_ is None else f"Task {id_!r}"
                raise ValueError(
                    f"{owner} has only {at.shape[1]} distinct rows. Lower n_neighbors={k}."
                )
            counts_in_task = self._rows.keyed and not isinstance(gallery, slice)
            distances.append(np.sqrt(squares))
            indices.append(self._rows.row_numbers[gallery, int(counts_in_task)][at])
        if not return_distance:
            return data.assemble(indices)
        return data.assemble(distances), data.assemble(indices)

    def score_samples(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """How familiar each row is, of shape (n_samples,): low for one unlike any training row.

        It is minus the mean distance to the five nearest, in standard deviations a feature. For a
        classifier of unit-length rows, it is the best class's score less the distance to the
        nearest. Choose a threshold on rows that were not fitted.
        """
        data, asked = self._each_task(X, task)
        with serial_blas():
            return data.assemble([self._familiarity(*part) for part in asked])

    def _familiarity(self, cells: Array, index: int) -> Array:
        gallery = self._rows.as_one_matrix()[self._gallery(index)]
        F, training = map(self._features.plain, (cells, gallery))
        distances = np.sqrt(self._nearest(F, training, NOVELTY_NEIGHBORS)[0] / F.shape[1])
        if self._features.are_directions and not self._are_numbers:
            # An embedding of a new class is seldom far from all rows, but it fits no class well.
            best = self._mixture.members[0].typicality(self._problem, cells, index)
            if best is not None:
                return best - distances[:, 0]
        return -distances.mean(axis=1)

    @property
    def feature_importances_(self) -> Array:
        """How much each task's predictions move when a column is shuffled among all rows.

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
        cells = self._rows.matrix(index)
        cells = cells[np.resize(evenly_spaced(len(cells), n_rows), n_rows)]
        tasks = np.full(len(cells), index)

        def means(rows: Array) -> Array:
            return self._answers_for(rows, tasks, self._point)

        before = means(cells)
        peak = np.abs(before).max() or 1
        # Values come from all tasks, or a column that describes the task would never change.
        donors = self._rows.as_one_matrix()[
            np.random.default_rng(0).integers(self._rows.n_samples, size=n_rows)
        ]
        moves = np.zeros(self.n_features_in_)
        for column in np.unique(self._schema.sources):
            after = means(np.where(self._schema.sources == column, donors, cells))
            moves[column] = np.mean(((after - before) / peak) ** 2)
        return moves

    def summary(self) -> str:
        """What was tried and chosen, how each column was read, and which matter in each task.

        The members were tuned on the held-out rows, so the scores are a little too good. They
        are from ``fit``, and take no account of rows added since.
        """
        check_is_fitted(self, "tasks_")
        n_tasks = len(self.tasks_)
        pooling = "Rows are pooled" if self.shared_labels_ else "Each task keeps to its own rows"
        scores = self._mixture.scores
        members = [
            ["member", *scores.titles],
            ["weight", *(f"{weight:.2f}" if weight > 0 else "" for weight in scores.weights)],
            *(
                [f"held-out {name}", *(f"{x:.4g}" if x == x else "" for x in figures)]
                for name, figures in scores.figures.items()
            ),
        ]
        names = self._schema.columns.names or range(self.n_features_in_)
        leading = [
            ", ".join(
                f"{as_text(names[at])} {row[at]:.0%}"
                for at in np.argsort(-row, kind="stable")[:SHOWN_COLUMNS]
                if row[at] >= 0.005
            )
            for row in self._importances(range(min(n_tasks, SHOWN_TASKS)))
        ]
        tasks = [
            ["task", *map(as_text, self.tasks_[:SHOWN_TASKS].tolist())],
            ["rows", *map(str, np.bincount(self._rows.task)[:SHOWN_TASKS])],
            ["columns that matter", *leading],
        ]
        lines = [
            f"{type(self).__name__} on {self._rows.n_samples:,} distinct rows in {n_tasks:,} "
            f"{'task' if n_tasks == 1 else 'tasks'}." + f" {pooling}." * (n_tasks > 1),
            "",
            *aligned_lines(members, str.ljust),
            "",
            *aligned_lines(self._readings(), str.ljust),
            "",
            *aligned_lines(tasks, str.ljust),
        ]
        return "\n".join(lines + [f"and {n_tasks - SHOWN_TASKS:,} more"] * (n_tasks > SHOWN_TASKS))

    def _readings(self) -> list[list[str]]:
        """Two columns of text: each way of reading, and the columns that were read so."""
        names: dict[str, list[str]] = {}
        for name, reading in self._schema.readings():
            names.setdefault(reading, []).append(as_text(name))
        shown = [
            ", ".join(found[:SHOWN_NAMES])
            + f" and {len(found) - SHOWN_NAMES:,} more" * (len(found) > SHOWN_NAMES)
            for found in names.values()
        ]
        return [["read as", *map(as_text, names)], ["columns", *shown]]
