"""What a predictor can say about its rows, its columns and its own choices."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base.estimator import UNSEEN
from .._base.transformer import check_output
from .._data.dataset import Dataset
from .._linalg.matrices import evenly_spaced
from .._members.process.member import MOST_CLASSES, GaussianProcess
from .._members.protocol import SEEN_TASK, Trial
from .._search.neighbors import nearest_rows
from .._threads import in_threads, serial_blas
from .._types import Array, TaskIds, TaskMatrices, TaskValues
from .._validation.matrices import Columns
from .._validation.memory import check_memory
from .._validation.parameters import check_integer
from .effects import (
    CalibrationPoint,
    ColumnEffect,
    TaskEffect,
    column_records,
    leading_columns,
    task_records,
)
from .several.predictor import SeveralTargets
from .several.summary import target_lines
from .summary import (
    column_lines,
    largest_by_task,
    member_lines,
    reading_lines,
    shown_tasks,
    task_lines,
)

# A row's novelty is its mean distance to this many training rows, before any metric: a metric
# drops the directions that say nothing of y, and a strange row may lie in just those.
NOVELTY_NEIGHBORS = 5
# Columns are shuffled among this many rows of a task, or fewer to keep to this many in all.
SHUFFLED_ROWS = 100
SHUFFLED_BUDGET = 50_000
REFITTED_VALUES = 200_000  # up to this size, a summary fits the process that its mixture lacks


class ExplainedPredictor(TransformerMixin, SeveralTargets):
    def _embed(self, cells: Array, index: int) -> Array:
        owner = self._several or self._mixture.members[0]
        return owner.embed(self._problem, cells, index)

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
        if self._features.are_directions and self._rows.classes is not None:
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
        return self._importances(range(len(self.tasks_)), np.unique(self._schema.sources))

    def _importances(self, tasks: Sequence[int], columns: Array) -> Array:
        n_rows = SHUFFLED_BUDGET // (len(self.tasks_) * self.n_features_in_)
        n_rows = int(np.clip(n_rows, 8, SHUFFLED_ROWS))
        with serial_blas():
            moves = np.array(
                in_threads(lambda t: self._moves(t, n_rows, columns), tasks, self._n_threads())
            )
        totals = moves.sum(axis=1, keepdims=True)
        return moves / np.where(totals > 0, totals, 1)

    def _moves(self, index: int, n_rows: int, columns: Array) -> Array:
        """The mean squared change of the scores under each column's shuffle: (n_columns,)."""
        cells = self._rows.matrix(index)
        cells = cells[np.resize(evenly_spaced(len(cells), n_rows), n_rows)]
        tasks = np.full(len(cells), index)

        before = self._means(cells, tasks)
        peak = np.abs(before).max() or 1
        if self._problems and self._are_numbers:
            peak = np.array([problem.units.scales[-1] for problem in self._problems])
        # Values come from all tasks, or a column that describes the task would never change.
        donors = self._rows.as_one_matrix()[
            np.random.default_rng(0).integers(self._rows.n_samples, size=n_rows)
        ]
        moves = np.zeros(self.n_features_in_)
        for column in columns:
            after = self._means(np.where(self._schema.sources == column, donors, cells), tasks)
            moves[column] = np.mean(((after - before) / peak) ** 2)
        return moves

    def _means(self, cells: Array, tasks: Array) -> Array:
        """Of every target, side by side: (n_samples, n_outputs)."""
        return np.hstack([answer.mean for answer in self._answers_for(cells, tasks)])

    @property
    def column_kinds_(self) -> dict[Any, str]:
        """How each column was read, by its name or else its position.

        A kind is "number", "category", "date" or "text"; or, for a column that is left out, "id"
        or "empty".
        """
        check_is_fitted(self, "tasks_")
        kinds = self._schema.kinds
        return {
            name: kinds[at].name if at in kinds else "number" for at, name in enumerate(self._names)
        }

    @property
    def _names(self) -> Any:
        return self._schema.columns.names or range(self.n_features_in_)

    @property
    def _output_labels(self) -> list[Any]:
        return self.classes_.tolist() if hasattr(self, "classes_") else [None]

    def task_effects(self) -> list[TaskEffect]:
        """How far each task lies above the mean task on the same rows, with a 95 % interval.

        It gives named tuples of ``task``, ``label``, ``effect``, ``low``, ``high`` and ``unit``,
        which ``pandas.DataFrame`` takes. The unit is "y", "log ratio" for counts and amounts, or
        "log odds" of the class ``label``: the second of two, or each of more against the others.

        They come from the Gaussian process, which is fitted now if the mixture has none, and are
        shrunk as a mixed model's are. A task whose y is in another unit is no part of the mean
        task. An unpooled task that lacks a class has NaN.
        """
        self._check_single("task_effects")
        if found := self._task_effects(may_fit=True):
            return found
        raise ValueError(
            "Task effects need two tasks or more with the same classes, from 2 to "
            f"{MOST_CLASSES} of them. If labels mean the same in all, fit with shared_labels=True."
            if len(self.tasks_) > 1
            else "Task effects need two tasks or more. Pass task= to fit."
        )

    def _task_effects(self, may_fit: bool) -> list[TaskEffect]:
        if len(self.tasks_) == 1 or len(getattr(self, "classes_", ())) == 1:
            return []
        problem = self._working_problem()
        trial = Trial({SEEN_TASK: []}, self.shared_labels_, False, lambda title: None)
        fresh = (member for member, _ in GaussianProcess.search(problem, trial))
        members = chain(self._mixture.members, fresh if may_fit else ())
        with serial_blas():
            found = next(filter(None, (member.task_effects(problem) for member in members)), None)
        if found is None or np.isfinite(found.mean[:, 0]).sum() < 2:
            return []
        return task_records(found, self.tasks_.tolist(), self._output_labels)

    def column_effects(self) -> list[ColumnEffect]:
        """The mean change in the prediction as one column moves and the others stay, largest first.

        It gives named tuples of ``column``, ``start``, ``end``, ``label`` and ``change``. A number
        moves from its lower to its upper quartile, or between its two values. A category moves
        from the level that predicts lowest to the highest, among its 50 most frequent. The change
        is in y, or in the probability of the class ``label``: the second of two, or of more the one
        that moves most. It describes the model, and need not be a cause.

        Dates and text are left out, and of over 100 columns, those least correlated with y.
        """
        self._check_single("column_effects")
        with serial_blas():
            return column_records(self._problem, self._schema, self._output_labels, self._means)

    def calibration_curve(self) -> list[CalibrationPoint]:
        """How often stated probabilities came true, on the rows that ``fit`` held out.

        It gives named tuples of ``stated``, ``observed`` and ``n_rows``. They are of the second of
        two classes, of the likeliest of more, or of y lying below a predicted quantile. The same
        rows calibrated the model, so the agreement is a little too good.
        """
        self._check_single("calibration_curve")
        if (points := self._mixture.scores.reliability) is None:
            raise ValueError(
                "This model has no record of held-out rows: it had too few, or comes from a file "
                "of format 2. Fit it again, on more rows if it had few."
            )
        return [CalibrationPoint(stated, seen, int(n)) for stated, seen, n in points.tolist()]

    def summary(self) -> str:
        """What was tried and chosen, how each column was read, and the columns' and tasks' effects.

        The members were tuned on the held-out rows, so the scores are a little too good. They
        are from ``fit``, and take no account of rows added since. Of over ten tasks, it shows
        those with the highest and the lowest effects. Of several targets it has a line for each,
        and `for_target` gives the rest.
        """
        check_is_fitted(self, "tasks_")
        n_tasks = len(self.tasks_)
        pooling = "Rows are pooled" if self.shared_labels_ else "Each task keeps to its own rows"
        heading = (
            f"{type(self).__name__} on {self._rows.n_samples:,} distinct rows in {n_tasks:,} "
            f"{'task' if n_tasks == 1 else 'tasks'}." + f" {pooling}." * (n_tasks > 1)
        )
        cell = self._time_cell
        time = None if cell is None else self._names[self._schema.sources[cell]]
        readings = reading_lines(self._schema.readings(), time)
        if self._several is not None:
            targets = target_lines(self._several, self._problems or [])
            return "\n\n".join(map("\n".join, [[heading], targets, readings]))
        is_small = self._problem.cells.size * self._problem.n_outputs <= REFITTED_VALUES
        effects = largest_by_task(self._task_effects(may_fit=is_small), n_tasks)
        shown = shown_tasks(effects, n_tasks)
        tasks = task_lines(
            self.tasks_[shown],
            np.bincount(self._rows.task)[shown],
            self._importances(shown, leading_columns(self._problem)),
            self._names,
            [effects[at] for at in shown if effects],
        )
        parts = [
            [heading],
            member_lines(self._mixture.scores),
            readings,
            column_lines(self.column_effects()),
            tasks + [f"and {n_tasks - len(shown):,} more"] * (n_tasks > len(shown)),
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)
