"""A fitted predictor takes in more tasks and more rows."""

import copy
import threading
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.dataset import Dataset
from .._data.reading import read_tables, split_task
from .._text import listed
from .._threads import serial_blas
from .._types import Array, Id, MatrixLike
from .base import Predictor
from .rows import appended, without_added_outliers

# Each addition starts from what the last one left. A model with its own lock could not be copied.
_ADDING = threading.Lock()


class ExtensiblePredictor(Predictor):
    def _extend_y(self, more: Dataset) -> tuple[Array, Array]:
        """The y of more rows, (n_samples,); and where each earlier output now stands."""
        return np.asarray(more.y), np.zeros(1, dtype=np.int64)

    def add_task(
        self, X: MatrixLike, y: ArrayLike, *, task: Id, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add one task, in place. X is (n_samples, n_columns), and may lack some named columns.

        The members learn the task's level, noise, categories and own part, and keep their other
        settings. Other tasks' predictions change only if ``shared_labels_`` is True.
        """
        self._check_fitted()
        given = read_tables(*split_task(X, task, self._schema.columns.headers))
        with _ADDING:
            self._new_id(_only_id(given))
            return self._add(given, y, sample_weight, len(self.tasks_))

    def add_rows(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        task: Id | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Give a fitted task more rows, of shape (n_samples, n_columns), in place.

        They may bring new classes. The metrics and the calibration stay, so fit again once the
        rows have grown severalfold. New rows count after all earlier ones in ``kneighbors``.
        """
        self._check_fitted()
        data = read_tables(*split_task(X, task, self._task_indices))
        index = self._fitted_index(_only_id(data))
        self._check_lacking(data, [index])
        with _ADDING:
            return self._add(data, y, sample_weight, index)

    def _add(self, given: Dataset, y: Any, sample_weight: Any, index: int) -> Self:
        model = copy.copy(self)
        rows, table = self._rows, None
        if self._several is None:
            more = self._read_more(given, y, sample_weight)
            if self._are_numbers:
                more = without_added_outliers(more, np.asarray(rows.y), rows.task, index)
            added_y, outputs = model._extend_y(more)
        else:
            table, more, outputs = self._several.table.extended(given, y, sample_weight)
            model._learn_table(table)
            rows = replace(rows, y=1.0 * outputs[np.asarray(rows.y, int)])
            added_y = np.asarray(more.y)
        model._schema = self._schema.extended(more.sources[0])
        ids = self.tasks_.tolist() + given.ids * (index == len(self.tasks_))
        n_given = np.pad(self._n_given, (0, len(ids) - len(self._n_given)))
        more = replace(
            more.with_matrix(model._cells(more)),
            y=added_y,
            task=np.full(more.n_samples, index),
            origin=more.row_numbers + np.array([n_given.sum() + self._n_dropped, n_given[index]]),
        )
        model._rows = appended(rows, more, outputs)
        n_given[index] += given.n_samples
        model._n_given = n_given
        model._several = None  # its rows are no longer those of the model
        model._remember(ids, [model._schema.columns] * len(ids))
        model._check_memory(table)
        problem = model._working_problem()
        with serial_blas():
            if self._several is None or table is None:
                model._mixture = self._mixture.updated(problem, index, outputs)
            else:
                model._several = self._several.updated(table, problem, model._weights, index)
                model._derive()
        self.__dict__ = model.__dict__
        return self


def _only_id(data: Dataset) -> Any:
    if len(data.ids) > 1:
        raise ValueError(f"Add the rows of one task at a time, and not of {listed(data.ids)}.")
    return data.ids[0]
