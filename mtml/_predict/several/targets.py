"""A mixture for each target, on rows that are held once, and the links between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias, cast

import numpy as np

from ..._base.estimator import UNSEEN
from ..._data.dataset import Block, Dataset
from ..._data.subset import Subset
from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.matrices import evenly_spaced
from ..._members.process.lowrank import Basis
from ..._members.process.member import GaussianProcess
from ..._members.process.together import (
    Process,
    condition_together,
    search_together,
    usual_covariance,
)
from ..._members.protocol import NEW_TASK, SEEN_TASK, Problem, Trial
from ..._types import Array
from ..answers import Answer
from ..mixture import Mixture
from .links import Links
from .readings import HeldOut, Reading
from .table import TargetTable
from .trials import trials_of

# From one target's rows and its index, to their weights with those of the classes: (n_samples,).
Weigh: TypeAlias = Callable[[Dataset, int], Array]
LINKED_ROWS = 6000  # about so many held-out rows show how the targets go together
FEWEST_LINKED = 400  # of each target, if it has them


@saved(
    "mtml.predictor.Target",
    tasks=Field("tasks", checks.array("i", "n_tasks")),
    mixture=Field("mixture", checks.instance(Mixture)),
    has_basis=Field("has_basis", checks.instance(bool)),
)
@dataclass(frozen=True)
class Target:
    tasks: Array  # (n_tasks,) the predictor's tasks in which it was measured, in its own order
    mixture: Mixture  # whose members lack the shared basis, so that a file holds it once
    has_basis: bool

    @classmethod
    def of(cls, tasks: Array, mixture: Mixture) -> Self:
        members = _processes(mixture)
        bare: list[Any] = [m if m.covariance.is_plain else replace(m, basis=None) for m in members]
        # Unless new tasks were held out, the process's own variance is all that is known of them.
        blends = {NEW_TASK: mixture.blends[SEEN_TASK], **mixture.blends}
        return cls(tasks, replace(mixture, members=bare, blends=blends), bool(members[0].basis))


@saved(
    "mtml.predictor.Several",
    table=Field("table", checks.instance(TargetTable)),
    targets=Field("targets", checks.listing(checks.instance(Target))),
    basis=Field("basis", checks.optional(checks.instance(Basis))),
    links=Field("links", checks.instance(Links)),
)
@dataclass(frozen=True)
class Several:
    """In its methods ``whole`` has all the rows, and ``problems`` are the targets' own."""

    table: TargetTable
    targets: list[Target]
    basis: Basis | None
    links: Links
    _derived = ("mixtures",)

    @classmethod
    def of(
        cls,
        table: TargetTable,
        whole: Problem,
        weigh: Weigh,
        trial: Trial,
        rng: np.random.RandomState,
    ) -> Self:
        tasks = [_measured_tasks(table, whole, at) for at in range(len(table.names))]
        problems = [_problem(table, whole, at, own, weigh) for at, own in enumerate(tasks)]
        trials = trials_of(whole, problems, trial, rng)
        for own_trial, found in zip(trials, search_together(whole, problems, trials), strict=True):
            own_trial.found.extend(found)
        mixtures = list(map(Mixture.of_tried, problems, trials))
        unlinked = cls._joined(table, tasks, mixtures, Links.none(problems))
        trial.tick("links between targets")
        return replace(
            unlinked, links=Links.of(unlinked._held_out(whole, problems, trials, mixtures))
        )

    @classmethod
    def _joined(
        cls, table: TargetTable, tasks: list[Array], mixtures: list[Mixture], links: Links
    ) -> Self:
        bases = (m.basis for mix in mixtures for m in _processes(mix) if not m.covariance.is_plain)
        targets = list(map(Target.of, tasks, mixtures))
        return cls(table, targets, next(filter(None, bases), None), links)

    def _held_out(
        self, whole: Problem, problems: list[Problem], trials: list[Trial], mixtures: list[Mixture]
    ) -> list[HeldOut]:
        """Each target's forecasts for the same rows: from its folds if they tested the row."""
        tested = [trial.tested(SEEN_TASK) for trial in trials]
        most = max(FEWEST_LINKED, LINKED_ROWS // len(problems))
        places = [problem.places[rows] for problem, rows in zip(problems, tested, strict=True)]
        linked = np.unique(np.concatenate(places))
        if len(linked) > LINKED_ROWS:
            linked = np.unique(np.concatenate([p[evenly_spaced(len(p), most)] for p in places]))
        found = []
        for at, (problem, trial) in enumerate(zip(problems, trials, strict=True)):
            tasks = self.own_tasks(at, whole.data.task[linked])
            mean = np.empty((len(linked), problem.n_outputs))
            is_used = np.isin(places[at], linked)
            lines = np.searchsorted(linked, places[at][is_used])
            mean[lines] = mixtures[at].held_out(problem, trial)[is_used]
            if len(others := np.setdiff1d(np.arange(len(linked)), lines)):
                cells = whole.cells[linked[others]]
                mean[others] = Answer.of(self.mixtures[at], problem, cells, tasks[others]).mean
            y = self.table.values_of(whole.data, at)[linked]
            weights = np.zeros(len(linked))
            weights[lines] = problem.weights[tested[at][is_used]]
            found.append(
                HeldOut(Reading(problem, mean, tasks), np.where(weights > 0, y, np.nan), weights)
            )
        return found

    @cached_property
    def mixtures(self) -> list[Mixture]:
        def whole(target: Target) -> Mixture:
            basis = self.basis if target.has_basis else None
            members: list[Any] = [
                replace(m, basis=m.basis or basis) for m in _processes(target.mixture)
            ]
            return replace(target.mixture, members=members)

        return list(map(whole, self.targets))

    def problems(self, whole: Problem, weigh: Weigh) -> list[Problem]:
        return [
            _problem(self.table, whole, at, t.tasks, weigh) for at, t in enumerate(self.targets)
        ]

    def own_tasks(self, at: int, tasks: Array) -> Array:
        """From the predictor's indices of tasks to those of one target. Both may hold UNSEEN."""
        return _positions(self.targets[at].tasks, tasks)

    def answers(
        self,
        problems: list[Problem],
        cells: Array,
        tasks: Array,
        with_std: bool = False,
        is_far: Array | None = None,
        known: Array | None = None,
    ) -> list[Answer]:
        """As `Answer.of`, for each target. ``known`` is (n_samples, n_targets), like the table."""
        own = [self.own_tasks(at, tasks) for at in range(len(problems))]
        alone = [
            Answer.of(mixture, problem, cells, its, with_std, is_far)
            for mixture, problem, its in zip(self.mixtures, problems, own, strict=True)
        ]
        return self.links.applied(problems, alone, own, known)

    def embed(self, whole: Problem, cells: Array, task: int) -> Array:
        """As `Member.embed`, under the targets' mean covariance."""
        members = [m for mixture in self.mixtures for m in _processes(mixture)]
        members = [m for m in members if not m.covariance.is_plain] or members
        covariance = usual_covariance([m.covariance for m in members], len(whole.data.ids))
        return replace(members[0], covariance=covariance).embed(whole, cells, task)

    def updated(self, table: TargetTable, whole: Problem, weigh: Weigh, task: int) -> Self:
        """After ``task``, which may be new, has gained rows, and ``table`` their lines."""
        tasks, processes = [], []
        for at, (target, mixture) in enumerate(zip(self.targets, self.mixtures, strict=True)):
            is_measured = task in _measured_tasks(table, whole, at)
            is_new = is_measured and task not in target.tasks
            tasks.append(np.append(target.tasks, task) if is_new else target.tasks)
            problem = _problem(table, whole, at, tasks[-1], weigh)
            for member in _processes(mixture):
                parts = member.design, member.likelihood, member.covariance
                if is_measured:
                    parts = member.with_task_learned(problem, tasks[-1].tolist().index(task))
                processes.append(Process(problem, *parts))
        members = iter(condition_together(whole, processes))
        mixtures = [replace(m, members=[next(members) for _ in m.members]) for m in self.mixtures]
        return self._joined(
            table, tasks, mixtures, self.links.updated(self.table.classes, table.classes)
        )

    def check_shapes(self, whole: Problem, weigh: Weigh) -> None:
        is_line = np.isin(whole.y, range(len(self.table.values))).all()
        checks.require(is_line and len(self.targets) == len(self.table.names), "has other targets")
        for at, target in enumerate(self.targets):
            measured = _measured_tasks(self.table, whole, at)
            checks.require(np.array_equal(np.sort(target.tasks), measured), "has other tasks")
            are_processes = all(isinstance(m, GaussianProcess) for m in target.mixture.members)
            checks.require(are_processes, "has an odd member")
        problems = self.problems(whole, weigh)
        for mixture, problem in zip(self.mixtures, problems, strict=True):
            for member in mixture.members:
                member.check_shapes(problem)
        self.links.check_shapes(problems)


def _processes(mixture: Mixture) -> list[GaussianProcess]:
    return cast(list[GaussianProcess], mixture.members)


def _positions(among: Array, values: Array) -> Array:
    """Where each value stands among some distinct indices; UNSEEN if it is absent."""
    table = np.full(max(among.max(), values.max(initial=0)) + 2, UNSEEN)
    table[among] = np.arange(len(among))
    return table[values]


def _measured_tasks(table: TargetTable, whole: Problem, at: int) -> Array:
    return np.unique(whole.data.task[~np.isnan(table.values_of(whole.data, at))])


def _problem(table: TargetTable, whole: Problem, at: int, tasks: Array, weigh: Weigh) -> Problem:
    """One target's measured rows, task by task in the order of ``tasks``."""
    every = whole.data
    y = table.values_of(whole.data, at)
    own = _positions(tasks, every.task)
    rows = np.flatnonzero(~np.isnan(y))
    rows = rows[np.argsort(own[rows], kind="stable")]
    data = Dataset(
        [Block(Subset(whole.cells, rows), every.blocks[0].columns, np.arange(len(rows)))],
        list(range(len(tasks))),
        own[rows],
        keyed=every.keyed,
        y=y[rows] if table.classes is None else y[rows].astype(np.int64),
        classes=None if table.classes is None else np.arange(len(table.classes[at])),
        weight=whole.weights[rows],
        group=None if every.group is None else every.group[rows],
        origin=every.row_numbers[rows],
    )
    return replace(whole, data=replace(data, weight=np.clip(weigh(data, at), 1e-9, 1e9)))
