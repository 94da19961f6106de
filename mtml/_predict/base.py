"""What the classifier and the regressor share: fitting, and answering."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state

from .._base.estimator import UNSEEN, TaskEstimator
from .._columns.schema import Schema
from .._columns.selecting import has_column, split_column
from .._data.dataset import Dataset
from .._data.duplicates import with_duplicates_merged
from .._data.reading import read_tables, split_task
from .._data.several import has_several
from .._data.targets import read_targets
from .._io import checks
from .._io.state import ABSENT, Field, saved
from .._members.features import Features
from .._members.protocol import NEW_TASK, Problem, Trial
from .._text import listed
from .._threads import serial_blas
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.memory import check_memory
from .._validation.parameters import check_choice
from . import version2  # noqa: F401  Registers its migrations.
from .answers import Answer
from .holding import held_out_splits
from .mixture import Mixture
from .progress import ticking
from .ranges import Ranges
from .rows import (
    check_rows,
    counts_rows,
    outlying_targets,
    stepping_cell,
    unmerged,
    without_outliers,
)
from .several.table import TargetTable
from .several.targets import Several


@saved(
    schema=Field("_schema", checks.instance(Schema)),
    features=Field("_features", checks.instance(Features)),
    rows=Field("_rows", checks.instance(Dataset)),
    n_given=Field("_n_given", checks.array("i", "n_tasks")),
    n_dropped=Field("_n_dropped", checks.instance(int)),
    weight_unit=Field("_weight_unit", checks.positive),
    counts_rows=Field("_counts_rows", checks.instance(bool), False),
    time_cell=Field("_time_cell", checks.optional(checks.instance(int)), None),
    mixture=Field("_mixture", checks.instance(Mixture), ABSENT),
    several=Field("_several", checks.optional(checks.instance(Several)), None),
    shared_labels=Field("shared_labels_", checks.instance(bool)),
)
class Predictor(TaskEstimator):
    """A subclass says what y is, and turns the mixture's forecasts into its answers."""

    columns: Mapping[Any, str] | None
    shared_labels: bool | str
    unseen_tasks: str
    verbose: bool
    random_state: Seed
    _are_numbers: bool
    _rows: Dataset  # of cells, with duplicates merged; its tasks and classes are only indices
    _n_given: Array  # (n_tasks,) rows passed for each task, duplicates and dropped ones included
    _n_dropped: int  # rows of tasks that were dropped whole, which still count in the numbering
    _mixture: Mixture  # of a single target
    _several: Several | None  # in its place, if y has several columns
    _derived = (*TaskEstimator._derived, "_problem", "_ranges", "_problems")

    def _learn_y(self, data: Dataset) -> None:
        """Store what the y of the training rows needs."""

    def _learn_table(self, table: TargetTable) -> None:
        """As `_learn_y`, for several targets."""

    def _weights(self, rows: Dataset, target: int | None = None) -> Array:
        """What the members weigh the rows by, of shape (n_samples,)."""
        return np.asarray(rows.weight)

    def _could_share(self) -> bool:
        """Whether two tasks have any value of y in common, as far as that can show."""
        return len(self.tasks_) > 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        sample_weight: TaskValues | None = None,
        groups: TaskValues | str | None = None,
        time: str | int | None = None,
    ) -> Self:
        """Try the members on held-out rows, and fit their best mixture to all rows.

        Parameters
        ----------
        X : table or matrix of shape (n_samples, n_columns), or dict of them keyed by task
            Numbers, categories, dates, text and missing values. Tables in a dict may each lack
            some columns.
        y : array of shape (n_samples,), table of shape (n_samples, n_targets), or dict of them
            NaN or None is a value that was not measured. Rows with no value are left out.
        task : array of shape (n_samples,), or the name of a column of X
            Each row's task. None means a single task.
        sample_weight : array of shape (n_samples,), or dict of them
            A weight of k equals k copies of the row, and 0 drops it. Only their ratios matter,
            except that whole weights count rows in a table of few distinct ones.
        groups : array of shape (n_samples,), dict of them, or the name of a column of X
            Rows of one subject or source. They are held out together, as duplicates always are.
        time : the name or position of a column of X
            It orders the rows in time. A lone column of dates is the default.
        """
        check_choice("shared_labels", self.shared_labels, ("auto", True, False))
        check_choice("unseen_tasks", self.unseen_tasks, ("raise", "shared"))
        if self.unseen_tasks == "shared" and self.shared_labels is False:
            raise ValueError(
                "unseen_tasks='shared' predicts a new task from the others' rows, so y must mean "
                "the same in all. Pass shared_labels=True or 'auto'."
            )
        if isinstance(groups, str) and has_column(X, groups):
            X, groups = split_column(X, groups)
        given = read_tables(X, task)
        # The work is done on a copy, so that a failure leaves an earlier model intact.
        model = copy.copy(self)
        model._several = None
        model.__dict__.pop("_mixture", None)
        table = None
        if has_several(y):
            table, data = TargetTable.read(given, y, self._are_numbers, sample_weight, groups)
            model._learn_table(table)
        else:
            data = read_targets(given, y, self._are_numbers, sample_weight, groups)
            if self._are_numbers:
                data = without_outliers(data, outlying_targets(data))
            model._learn_y(data)
        model._keep(given, data, time)
        if table is not None:
            table.check_apart(model._rows, model._schema.cell_names)
        model._check_memory(table)
        model._choose(table)
        self.__dict__ = model.__dict__
        return self

    def _keep(self, given: Dataset, data: Dataset, time: str | int | None) -> None:
        """Make the training set of ``data``, which is the labelled part of ``given``."""
        self._schema = Schema.of(data.sources, self.columns)
        self._time_cell = self._schema.time_cell(time)
        cells = self._cells(data)
        self._rows = with_duplicates_merged(
            replace(
                data.with_matrix(cells),
                ids=list(range(len(data.ids))),
                classes=None if data.classes is None else np.arange(len(data.classes)),
            )
        )
        schema = self._schema
        if self._time_cell is None:
            self._time_cell = stepping_cell(self._rows, schema.roles)
        self._features = Features.of(self._rows.as_one_matrix(), schema.roles, schema.sources)
        sizes = dict(zip(given.ids, np.bincount(given.task), strict=True))
        self._n_given = np.array([sizes[id_] for id_ in data.ids])
        self._n_dropped = given.n_samples - int(self._n_given.sum())
        self._counts_rows = counts_rows(self._rows)
        self._weight_unit = (
            1.0 if self._counts_rows else float(np.asarray(self._rows.weight).mean())
        )
        self._remember(data.ids, [schema.columns] * len(data.ids))

    def _derive(self) -> None:
        super()._derive()
        self._problem = self._training_set()
        self._ranges = Ranges.of(self._problem)
        self._problems = self._several and self._several.problems(self._problem, self._weights)

    def _training_set(self) -> Problem:
        # Weights that differ more than this would make a noise of zero or of infinity.
        weights = np.clip(self._weights(self._rows) / self._weight_unit, 1e-9, 1e9)
        # Rounded, so that their scale leaves no trace in the last digits.
        weights = weights.astype(np.float32).astype(float)
        rows = self._rows
        data = unmerged(rows, weights) if self._counts_rows else replace(rows, weight=weights)
        layout = self._schema.roles, self._schema.sources, self._time_cell
        return Problem(data, self._features, *layout, n_threads=self._n_threads())

    def _working_problem(self) -> Problem:
        n_threads = self._n_threads()
        is_current = n_threads == self._problem.n_threads
        return self._problem if is_current else replace(self._problem, n_threads=n_threads)

    def _choose(self, table: TargetTable | None) -> None:
        rng = check_random_state(self.random_state)
        problem = replace(self._problem, seed=rng.randint(2**31))
        pools = None if table or len(self.tasks_) == 1 or self._could_share() else False
        if self.shared_labels != "auto":
            pools = bool(self.shared_labels)
        with serial_blas(), ticking(type(self).__name__, self.verbose) as tick:
            trial = Trial({}, pools, self.unseen_tasks == "shared", tick)
            if table is None:
                splits = held_out_splits(problem, trial.wants_new_tasks, rng)
                self._mixture = Mixture.of(problem, replace(trial, splits=splits))
            else:
                self._several = Several.of(table, problem, self._weights, trial, rng)
                self._derive()
        self.shared_labels_ = self._mixtures[0].pools

    @property
    def _mixtures(self) -> list[Mixture]:
        """One for each target."""
        return [self._mixture] if self._several is None else self._several.mixtures

    def _check_memory(self, table: TargetTable | None) -> None:
        n_samples = self._rows.n_samples
        n_scores = 40 * min(n_samples, 6000) + (3 * n_samples if self._could_share() else 0)
        n_features = self._features.width(self._features.scalings[0])
        n_basis = min(500 * n_samples, 2e8)
        n_values = 6 * n_samples * n_features + n_basis + n_scores * self._problem.n_outputs
        if table is not None:
            n_values += n_basis + 12 * n_samples * len(table.names)
        check_memory(n_values, "This fit", "Pass fewer rows, columns, classes or targets.")

    def _read_more(self, rows: Dataset, y: Any, sample_weight: Any) -> Dataset:
        """A single target, spelled as it was at fit."""
        classes = getattr(self, "classes_", None)
        return read_targets(rows, y, self._are_numbers, sample_weight, classes=classes)

    def _serves_unseen_tasks(self) -> bool:
        if self.unseen_tasks == "shared" and any(NEW_TASK not in m.blends for m in self._mixtures):
            raise ValueError(
                "A task is unknown, and this model has nothing shared to give it. Add it with "
                "add_task, or fit again with unseen_tasks='shared'."
            )
        return self.unseen_tasks == "shared"

    def _cells(self, data: Dataset) -> Array:
        """All the rows' cells, of shape (n_samples, n_cells)."""
        owner = type(self).__name__
        parts = [self._schema.cells(X, data.name(i), owner) for i, X in enumerate(data.sources)]
        return data.in_row_order(parts)

    def _check_lacking(self, data: Dataset, indices: list[int]) -> None:
        """A task may leave out only columns in which it never had a value."""
        owner = type(self).__name__
        places = [self._schema.places(X, data.name(i), owner) for i, X in enumerate(data.sources)]
        for i, index in enumerate(indices):
            if index == UNSEEN or not (is_absent := places[i % len(places)] < 0).any():
                continue
            had = self._schema.sources[~np.isnan(self._rows.matrix(index)).all(axis=0)]
            names = self._schema.columns.names or range(self.n_features_in_)
            if needed := [names[at] for at in np.unique(had) if is_absent[at]]:
                raise ValueError(
                    f"{data.name(i)} lacks the columns {listed(needed)}. Add them, filled with NaN "
                    "if their values are unknown."
                )

    def _ask(self, X: TaskMatrices, task: TaskIds | None) -> tuple[Dataset, list[int], Array]:
        """The rows to answer for, the index of each of their tasks, and their cells."""
        self._check_fitted()
        data = read_tables(*split_task(X, task, self._task_indices))
        indices = self._indices(data.ids)
        cells = self._cells(data)
        self._check_lacking(data, indices)
        return data, indices, cells

    def _answers(
        self, X: TaskMatrices, task: TaskIds | None, with_std: bool = False, known: Any = None
    ) -> tuple[Dataset, list[Answer]]:
        """The rows, and each target's answer for them."""
        data, indices, cells = self._ask(X, task)
        if known is not None:
            if self._several is None:
                raise ValueError("known= is for a model of several targets. Leave it out.")
            known = self._several.table.coded(data, known, "known")
        is_far = self._ranges.far(cells, lambda: self._schema.cell_names)
        with serial_blas():
            tasks = np.array(indices)[data.task]
            return data, self._answers_for(cells, tasks, with_std, is_far, known)

    def _answers_for(
        self,
        cells: Array,
        tasks: Array,
        with_std: bool = False,
        is_far: Array | None = None,
        known: Array | None = None,
    ) -> list[Answer]:
        problem = self._working_problem()
        if self._several is None:
            return [Answer.of(self._mixture, problem, cells, tasks, with_std, is_far)]
        problems = self._problems or []
        if problem.n_threads != problems[0].n_threads:
            problems = [replace(own, n_threads=problem.n_threads) for own in problems]
        return self._several.answers(problems, cells, tasks, with_std, is_far, known)

    def _shaped(self, data: Dataset, results: list[Array]) -> Any:
        """Each target's results, as the user gets them. Several lie along the second axis."""
        return data.shaped(results[0] if self._several is None else np.stack(results, axis=1))

    def _score(self, X: TaskMatrices, y: Any, sample_weight: Any, task: TaskIds | None) -> float:
        """The mean over the targets of `_score_of`, each on the rows where it was measured."""
        data, answers = self._answers(X, task)
        if self._several is None:
            parts: list[Any] = [self._read_more(data, y, sample_weight)]
        else:
            parts = self._several.table.measured(data, y, "y", sample_weight)
        scores = [
            self._score_of(at, answer.mean[part.row_numbers[:, 0]], part)
            for at, (answer, part) in enumerate(zip(answers, parts, strict=True))
            if part is not None
        ]
        if not scores:
            raise ValueError("y is missing (NaN) in every row. Label some rows.")
        return float(np.mean(scores))

    def _score_of(self, target: int, mean: Array, truth: Dataset) -> float:
        """Of one target's forecasts, (n_samples, n_outputs), for the rows of ``truth``."""
        raise NotImplementedError

    def _verify_saved(self) -> None:
        super()._verify_saved()
        n_cells = len(self._schema.roles)
        used = np.append(self._features.numeric, self._features.flagged)
        checks.require(set(self._columns) == {self._schema.columns}, "has another schema")
        checks.require(set(used) <= set(range(n_cells)), "has odd features")
        check_rows(self._rows, n_cells, len(self.tasks_))
        checks.require(self._time_cell in (None, *self._features.numeric), "has an odd time")
        several = self._several
        checks.require(hasattr(self, "_mixture") == (several is None), "has no mixture")
        classes = (self._rows if several is None else several.table).classes
        checks.require((classes is None) == self._are_numbers, "has another kind of y")
        problem = self._training_set()
        if several is not None:
            return several.check_shapes(problem, self._weights)
        for member in self._mixture.members:
            member.check_shapes(problem)
