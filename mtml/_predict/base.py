"""What the classifier and the regressor share: fitting, and taking in more rows."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from .._base.estimator import UNSEEN, TaskEstimator
from .._columns.schema import Schema
from .._data.dataset import Dataset
from .._data.reading import read_tables
from .._data.weights import read_sample_weight
from .._io import checks
from .._io.state import Field, saved
from .._linalg.matrices import dense
from .._text import listed
from .._threads import serial_blas
from .._types import Array, Id, Matrix, MatrixLike, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode
from .._validation.memory import check_memory
from .._validation.parameters import check_choice
from .._warnings import warn
from .features import Features
from .folds import linked, make_splits
from .mixture import Member, mixed_scores, mixing_shares
from .rows import KeptRows
from .selection import Problem, Trials, try_heads


@saved(
    schema=Field("_schema", checks.instance(Schema)),
    features=Field("_features", checks.instance(Features)),
    rows=Field("_rows", checks.instance(KeptRows)),
    n_given=Field("_n_given", checks.array("i", "n_tasks")),
    is_keyed=Field("_keyed", checks.instance(bool)),
    n_dropped=Field("_n_dropped", checks.instance(int)),
    weight_unit=Field("_weight_unit", checks.positive),
    members=Field("_members", checks.listing(checks.instance(Member))),
    shared_labels=Field("shared_labels_", checks.instance(bool)),
    tried=Field("_tried", checks.array("U", "n_tried")),
    held_out=Field("_held_out", checks.array("f", "n_tried", "n_figures")),
)
class Predictor(TaskEstimator):
    """A subclass says what y is, and turns mixed scores into its answers."""

    shared_labels: bool | str
    unseen_tasks: str
    columns: Any
    verbose: bool
    random_state: Seed
    _are_numbers: bool
    _members: list[Member]
    _n_given: Array  # (n_tasks,) rows passed for each task, copies and dropped ones included

    def _read_y(self, data: Dataset, y: TaskValues | None) -> Array:
        """The checked y of each row, of shape (n_samples,)."""
        raise NotImplementedError

    def _learn_y(self, y: Array) -> Array:
        """Store what y needs, and give it as floats. Both are (n_samples,)."""
        raise NotImplementedError

    def _extend_y(self, y: Array) -> tuple[Array, Array]:
        """As `_learn_y`, for more rows; and where each earlier output now stands: (n_outputs,)."""
        raise NotImplementedError

    def _targets(self) -> tuple[Matrix, Array]:
        """What the heads regress on, (n_samples, n_outputs), and the rows' weights for that."""
        raise NotImplementedError

    def _calibrate(self, trials: Trials, scores: Array, unseen_scores: Array | None) -> None:
        """From the mixture's held-out scores, each of shape (n_tested, n_outputs)."""
        raise NotImplementedError

    def _figure(self, trials: Trials, scores: Array) -> float:
        """The held-out score that `summary` shows."""
        raise NotImplementedError

    @property
    def _n_outputs(self) -> int:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        sample_weight: TaskValues | None = None,
        groups: TaskValues | None = None,
    ) -> Self:
        """Try the heads on held-out rows, and fit their best mixture to all rows.

        Parameters
        ----------
        X : table or matrix of shape (n_samples, n_columns), or dict of them keyed by task
            Numbers, booleans, categories and gaps. Tables in a dict may each lack some columns.
        y : array of shape (n_samples,), or dict of them
        task : array of shape (n_samples,)
            Each row's task. None means a single task.
        sample_weight : array of shape (n_samples,), or dict of them
            A weight of k equals k copies of the row, and 0 drops it. Only their ratios matter.
        groups : array of shape (n_samples,), or dict of them
            Rows of one subject or source. They are held out together, as copies always are.
        """
        check_choice("shared_labels", self.shared_labels, ("auto", True, False))
        check_choice("unseen_tasks", self.unseen_tasks, ("raise", "shared"))
        if self.unseen_tasks == "shared" and self.shared_labels is False:
            raise ValueError(
                "unseen_tasks='shared' predicts a new task from the others' rows, so y must mean "
                "the same in all. Pass shared_labels=True or 'auto'."
            )
        # The work is done on a copy, so that a failure leaves an earlier model intact.
        model = copy.copy(self)
        model._fit(read_tables(X, task), y, sample_weight, groups)
        self.__dict__ = model.__dict__
        return self

    def _fit(self, data: Dataset, y: Any, sample_weight: Any, groups: Any) -> None:
        n_threads = self._n_threads()
        random_state = check_random_state(self.random_state)
        y = self._read_y(data, y)
        weights = _weights(data, sample_weight)
        is_kept = weights > 0
        ids = None if groups is None else encode(data.labels(groups, "groups"))[1][is_kept]
        self._schema = Schema.of(data.only(is_kept).sources, self.columns)
        present, tasks = np.unique(data.task[is_kept], return_inverse=True)
        given = KeptRows(
            self._cells(data)[is_kept],
            self._learn_y(y[is_kept]),
            tasks,
            weights[is_kept],
            np.flatnonzero(is_kept),
            data.in_row_order([np.arange(len(rows)) for rows in data.positions])[is_kept],
        )
        self._rows, went_to = given.merged()
        self._features = Features.of(self._rows.cells, self._schema)
        self._n_given = np.array([len(data.positions[t]) for t in present])
        # Rows of tasks that were dropped whole still count in the numbering of later rows.
        self._n_dropped = data.n_samples - int(self._n_given.sum())
        self._keyed = data.keyed
        self._weight_unit = float(self._rows.weights.mean())
        self._remember([data.ids[t] for t in present], [self._schema.columns] * len(present))
        self._check_memory()
        problem = self._problem(random_state.randint(2**31), n_threads)
        everyone = np.arange(len(self._rows.y))
        memberships = [(everyone, self._rows.hashes())] + ([] if ids is None else [(went_to, ids)])
        splits = make_splits(
            self._rows.tasks, self._strata(), linked(len(everyone), *memberships), random_state
        )
        if not splits and len(everyone) > 5 * len(present):
            warn(
                "No row can be held out, as each task is a single group, so the heads are not "
                "tuned. Pass finer groups; the task itself need not be one."
            )
        with (
            serial_blas(),
            tqdm(desc=type(self).__name__, unit=" heads", disable=not self.verbose) as bar,
        ):

            def tick(title: str) -> None:
                bar.set_postfix_str(title, refresh=False)
                bar.update()

            self._choose(Trials(problem, splits, self.unseen_tasks == "shared", tick))

    def _strata(self) -> Array:
        y = 0 if self._are_numbers else self._rows.y
        return np.unique(self._rows.tasks * self._n_outputs + y, return_inverse=True)[1]

    def _could_share(self) -> bool:
        """Whether two tasks have any value of y in common, as far as that can show."""
        return len(self.tasks_) > 1

    def _choose(self, trials: Trials) -> None:
        problem = trials.problem
        is_told = bool(self.shared_labels != "auto" and self.shared_labels)
        may_pool = is_told or (self.shared_labels == "auto" and self._could_share())
        wants_pooled = is_told or trials.for_unseen
        # With one task the two kinds are the same, and a pooled head can serve later tasks.
        is_lone = wants_pooled and len(self.tasks_) == 1
        try_heads(trials, not is_lone, may_pool or wants_pooled, trials.for_unseen)
        self.shared_labels_ = is_told or (may_pool and trials.loss(True) < trials.loss(False))
        for pooled in [c for c in trials.candidates if trials.for_unseen and c.space.is_pooled]:
            trials.add_blind(pooled)
        tried = trials.candidates
        Y = dense(problem.Y[trials.tested])
        weights = problem.weights[trials.tested]
        shares = np.zeros((2, len(tried)))
        usable = [
            i
            for i, c in enumerate(tried)
            if self.shared_labels_ or is_lone or not c.space.is_pooled
        ]
        shares[0, usable] = mixing_shares([tried[i].scores for i in usable], Y, weights)
        scores = np.tensordot(shares[0], [own.scores for own in tried], 1)
        unseen_scores = None
        if serving := {i: c.scores for i, c in enumerate(tried) if c.tuning.is_blind}:
            shares[1, list(serving)] = mixing_shares(list(serving.values()), Y, weights)
            unseen_scores = np.tensordot(shares[1, list(serving)], list(serving.values()), 1)
        # The leading metric is that of the weightiest head that has a distance.
        curved = [i for i, own in enumerate(tried) if own.tuning.width is not None]
        leader = max(curved, key=lambda i: (shares[0, i], i in usable, -tried[i].loss))
        self._members = []
        for i in dict.fromkeys([leader, *np.flatnonzero(shares.any(axis=0))]):
            trials.tick(f"all rows: {tried[i].space.title}")
            self._members.append(Member.of(problem, tried[i], *shares[:, i]))
        trials.leader = tried[leader]
        self._calibrate(trials, scores, unseen_scores)
        figures = [self._figure(trials, own) for own in (*(c.scores for c in tried), scores)]
        self._tried = np.array([*(own.title for own in tried), "their mixture"])
        self._held_out = np.column_stack([[*shares[0], 1], figures])

    def _problem(self, seed: int, n_threads: int) -> Problem:
        Y, weights = self._targets()
        # Weights that differ more than this would make a ridge of zero or of infinity.
        weights = np.clip(weights / self._weight_unit, 1e-9, 1e9)
        return Problem(self._rows, self._features, Y, weights, self._are_numbers, seed, n_threads)

    def _check_memory(self) -> None:
        n_samples = len(self._rows.y)
        n_scores = 40 * min(n_samples, 6000) + (3 * n_samples if self._could_share() else 0)
        n_features = max(map(self._features.width, self._features.views))
        check_memory(
            12 * n_samples * n_features + n_scores * self._n_outputs,
            "This fit",
            "Pass fewer rows, columns or classes.",
        )

    def add_task(
        self, X: MatrixLike, y: ArrayLike, *, task: Id, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add one task, in place. X is (n_samples, n_columns), and may lack some named columns.

        Each metric learns the task's own part, and the heads are fitted again with their settings
        of before. Other tasks' predictions change only if ``shared_labels_`` is True.
        """
        new = self._new_id(task)
        return self._add(read_tables(X, new), y, sample_weight, len(self.tasks_))

    def add_rows(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        task: Id | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Give a fitted task more rows, of shape (n_samples, n_columns), in place.

        They may bring new classes. The metrics and the heads' settings stay, so fit again once the
        rows have grown severalfold. New rows count after all earlier ones in ``kneighbors``.
        """
        index = self._fitted_index(task)
        data = read_tables(X, task)
        self._check_lacking(data, [index])
        return self._add(data, y, sample_weight, index)

    def _add(self, data: Dataset, y: Any, sample_weight: Any, index: int) -> Self:
        model = copy.copy(self)
        is_new = index == len(self.tasks_)
        y = self._read_y(data, y)
        weights = _weights(data, sample_weight)
        kept = np.flatnonzero(weights)
        codes, new_outputs = model._extend_y(y[kept])
        n_given = np.append(self._n_given, 0) if is_new else self._n_given.copy()
        more = KeptRows(
            self._cells(data)[kept],
            codes,
            np.full(len(kept), index),
            weights[kept],
            n_given.sum() + self._n_dropped + kept,
            n_given[index] + kept,
        )
        n_given[index] += data.n_samples
        earlier = self._rows
        if not self._are_numbers:
            earlier = replace(earlier, y=new_outputs[earlier.y.astype(int)].astype(float))
        model._rows, _ = earlier.joined(more).merged()
        model._n_given = n_given
        if is_new:
            ids = [*self.tasks_.tolist(), *data.ids]
            model._remember(ids, [self._schema.columns] * len(ids))
        model._check_memory()
        problem = model._problem(0, self._n_threads())
        model._members = []
        with serial_blas():
            for member in self._members:
                if is_new:
                    member = replace(member, space=copy.deepcopy(member.space))
                    member.space.add_task(
                        problem.lessons(member.space.view, model._rows.of_task(index))
                    )
                model._members.append(member.refitted(problem, index, new_outputs))
        self.__dict__ = model.__dict__
        return self

    def _serves_unseen_tasks(self) -> bool:
        return self.unseen_tasks == "shared" and any(own.unseen_share for own in self._members)

    def _cells(self, data: Dataset) -> Array:
        """All the rows' cells, of shape (n_samples, n_columns)."""
        owner = type(self).__name__
        parts = [self._schema.cells(own, data.name(i), owner) for i, own in enumerate(data.sources)]
        return data.in_row_order(parts)

    def _check_lacking(self, data: Dataset, indices: list[int]) -> None:
        """A task may leave out only columns in which it never had a value."""
        for i, index in enumerate(indices):
            table, _ = data.part(i)
            names = self._schema.columns.names
            is_absent = self._schema.places(table, data.name(i), type(self).__name__) < 0
            if index == UNSEEN or not (names and is_absent.any()):
                continue
            own = self._rows.cells[self._rows.of_task(index)]
            used = np.unique(self._schema.sources[~np.isnan(own).all(axis=0)])
            if needed := [names[at] for at in used if is_absent[at]]:
                raise ValueError(
                    f"{data.name(i)} lacks the columns {listed(needed)}. Add them, filled with NaN "
                    "if their values are unknown."
                )

    def _ask(
        self, X: TaskMatrices, task: TaskIds | None
    ) -> tuple[Dataset, list[tuple[int, Array]]]:
        """The rows to answer for and, for each of their tasks, its index and its cells."""
        check_is_fitted(self, "tasks_")
        data = read_tables(X, task)
        indices = self._indices(data.ids)
        cells = self._cells(data)
        self._check_lacking(data, indices)
        return data, list(zip(indices, data.by_task([cells]), strict=True))

    def _scores(self, cells: Array, index: int) -> Array:
        with serial_blas():
            return mixed_scores(self._members, self._features, cells, index, self._n_outputs)

    def _verify_saved(self) -> None:
        super()._verify_saved()
        n_columns = len(self._schema.sources)
        sources = np.append(self._features.numeric, self._features.flagged)
        checks.require(
            set(self._columns) == {self._schema.columns}, "has a schema of other columns"
        )
        checks.require(self._rows.cells.shape[1] == n_columns, "has rows of other columns")
        checks.require(len(sources) and set(sources) <= set(range(n_columns)), "has odd features")
        checks.require(self._rows.tasks[-1] + 1 == len(self.tasks_), "has rows of other tasks")
        checks.require(self._held_out.shape[1] == 2 and self._members, "has no heads")
        for member in self._members:
            n_features = self._features.width(member.space.view)
            member.check_shapes(n_features, len(self.tasks_), self._n_outputs)


def _weights(data: Dataset, sample_weight: TaskValues | None) -> Array:
    weights = read_sample_weight(data, sample_weight)
    return np.ones(data.n_samples) if weights is None else weights
