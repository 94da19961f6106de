"""`compare` for a y of several columns: did sharing between the targets help each of them?"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_regressor

from .._data.dataset import Dataset
from .._data.several import target_columns, without_cells
from .._predict.classifier import MultiTaskClassifier
from .._predict.regressor import MultiTaskRegressor
from .._predict.several.table import TargetTable
from .._splits.folds import assign_groups
from .._splits.splits import HoldOut, Split
from .._types import Array
from .._validation.ids import id_array
from .._warnings import warn
from .baselines import encoded, linear, nearest
from .comparison import Comparison
from .estimators import default_estimator, for_unseen_tasks, is_predictor
from .fitting import Candidate, Fold, Predictions, multi_task, quiet, trivial, with_task_flags
from .holding import given_splits, held_out, testable
from .inputs import Cells, linking_duplicates, read_one_table
from .intervals import N_BLOCKS
from .running import Runner
from .scores import Scores, checked_scoring
from .tabulating import tabulate


def predictor_for(passed: Dataset, y: Any, estimator: Any, scoring: Any) -> Any:
    """The regressor, if any target holds numbers."""
    if estimator is None:
        bare = without_cells(passed)
        columns = target_columns(passed, y).values()
        found = [default_estimator(bare, column, scoring, False, False) for column in columns]
        return MultiTaskRegressor() if any(map(is_regressor, found)) else MultiTaskClassifier()
    if not is_predictor(estimator):
        raise ValueError(
            "For several targets, estimator must be a MultiTaskClassifier or a MultiTaskRegressor; "
            f"got {type(estimator).__name__}. Pass one of those, or one column as y."
        )
    return estimator


@dataclass(frozen=True)
class Targets:
    """Predictions are of the measured values of the test rows, target after target."""

    passed: Dataset
    data: Dataset  # the rows that have any target; y is a line of the table
    table: TargetTable
    cells: Cells
    estimator: Any
    params: dict[str, Any]

    @classmethod
    def of(
        cls,
        passed: Dataset,
        y: Any,
        groups: Any,
        estimator: Any,
        columns: Any,
        time: Any,
        is_timed: bool,
    ) -> Self:
        table, data = TargetTable.read(passed, y, is_regressor(estimator), None, groups)
        passed, [estimator], cells = read_one_table(passed, [estimator], columns, True, False)
        assert cells is not None
        blocks = passed.take(data.row_numbers[:, 0]).blocks
        data = replace(data, blocks=blocks, ids=[0] if data.ids == [None] else data.ids)
        if is_timed:
            data = replace(data, time=cells.times(time)[data.row_numbers[:, 0]])
        return cls(passed, data, table, cells, estimator, {} if time is None else {"time": time})

    def compared(
        self,
        cv: Any,
        held: HoldOut | None,
        scoring: Any,
        n_workers: int,
        verbose: bool,
        rng: np.random.RandomState,
    ) -> Comparison:
        data = self.data
        linked = replace(data, group=None) if held == "rows" else data
        linked = linking_duplicates(linked, self.cells, n_workers)
        splits = held_out(linked, held, cv, rng) if held else given_splits(cv, self.passed, data)
        splits, are_unseen = testable(splits, data)
        rows, stacked = self._stacked()
        tested = np.concatenate([self._tested(rows, stacked.task, split) for split in splits])
        scoring, scorer = checked_scoring(scoring, stacked, tested, self.estimator)
        runner = Runner([], self._candidates(are_unseen), data, self.params)
        predictions = runner.predictions(splits, n_workers, verbose)
        units = rows if linked.group is None else linked.group[rows]
        blocks = assign_groups(0 * rows, units, N_BLOCKS, rng)
        scores = Scores(scorer, stacked, tested, predictions, blocks, False)
        found = tabulate(scores, scoring, self.estimator, "target")
        notes = ("Each task is predicted from the other tasks alone.",) * are_unseen
        return replace(found, notes=notes + found.notes)

    @property
    def _n_classes(self) -> int:
        return max(map(len, self.table.classes or []), default=0)

    def _stacked(self) -> tuple[Array, Dataset]:
        """The row of each measured value; and those values, with each target as a task."""
        values = self.table.values_of(self.data)
        targets, rows = np.nonzero(~np.isnan(values.T))
        y, classes = values[rows, targets], None
        if listed := self.table.classes:
            are_alike = all(np.array_equal(own, listed[0]) for own in listed)
            y, classes = y.astype(np.int64), listed[0] if are_alike else np.arange(self._n_classes)
        return rows, Dataset([], self.table.names, targets, y=y, classes=classes)

    def _tested(self, rows: Array, targets: Array, split: Split) -> Array:
        """Positions among the stacked values. A target with no training row is not tested."""
        places = np.full(self.data.n_samples, -1)
        places[split.test] = np.arange(len(split.test))
        is_trained = np.isin(targets, targets[np.isin(rows, split.train)])
        found = np.flatnonzero((places[rows] >= 0) & is_trained)
        if len(found) < np.count_nonzero(places[rows] >= 0):
            warn("Some targets have all their values in one fold, and so get no score.")
        return found[np.lexsort((places[rows[found]], targets[found]))]

    def _candidates(self, are_unseen: bool) -> dict[str, Candidate]:
        model = for_unseen_tasks(self.estimator) if are_unseen else self.estimator
        has_tasks = len(self.data.ids) > 1 and not are_unseen

        def alone(fold: Fold) -> Predictions:
            has_all = np.isin(fold.test.task, fold.train.task).all()
            return multi_task(model if has_all else for_unseen_tasks(model))(fold)

        return {
            "Euclidean": self._each(encoded(nearest, self.cells)),
            "per target": self._each(alone),
            "shared": lambda fold: self._together(model, fold),
            "trivial": self._each(trivial),
            "linear": self._each(
                encoded(with_task_flags(linear) if has_tasks else linear, self.cells)
            ),
        }

    def _of_target(self, data: Dataset, at: int) -> Dataset:
        y = self.table.values_of(data, at)
        part = data.take(rows := np.flatnonzero(~np.isnan(y)))
        if self.table.classes is None:
            return replace(part, y=y[rows])
        return replace(part, y=y[rows].astype(np.int64), classes=np.arange(self._n_classes))

    def _each(self, candidate: Candidate) -> Candidate:
        def run(fold: Fold) -> Predictions:
            parts = []
            for at in range(len(self.table.names)):
                train, test = (self._of_target(data, at) for data in (fold.train, fold.test))
                if train.n_samples and test.n_samples:
                    parts.append(quiet(candidate)(replace(fold, train=train, test=test)))
            return Predictions.joined(parts)

        return run

    def _together(self, model: Any, fold: Fold) -> Predictions:
        train, test = fold.train, fold.test
        values = self.table.values_of(train)
        trained = np.flatnonzero(~np.isnan(values).all(axis=0))
        if len(trained) < 2:
            return self._each(multi_task(for_unseen_tasks(model)))(fold)
        ids = id_array(train.ids)
        fitted = clone(model).fit(
            train.sources[0],
            values[:, trained],
            task=ids[train.task],
            groups=train.group,
            **fold.params,
        )
        is_measured = ~np.isnan(self.table.values_of(test)[:, trained].T)
        if self.table.classes is None:
            return Predictions(fitted.predict(test.sources[0], ids[test.task]).T[is_measured])
        found = np.zeros((*is_measured.shape, self._n_classes))
        for at, part in enumerate(fitted.predict_proba(test.sources[0], ids[test.task])):
            found[at][:, fitted.classes_[at].astype(int)] = part
        return Predictions(found[is_measured].argmax(axis=1), found[is_measured])
