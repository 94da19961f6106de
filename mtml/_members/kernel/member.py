"""The member that averages the best kernel heads, and calibrates their scores."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._base.estimator import UNSEEN
from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.matrices import dense
from ..._types import Array
from ..._validation.ids import group_positions
from ..protocol import MANY_FOR_CLASSES, NEW_TASK, SEEN_TASK, Forecast, Member, Problem, Trial
from ..units import Units
from ..weighing import mixing_weights
from .calibration import fit_slopes, probabilities
from .heads import Head, fit_head, fit_specific, usual_distance
from .kernels import Kernel
from .selection import Selection
from .spaces import Embedder, Space
from .spread import Spread

SMALL_ROWS = 900  # from which the process screens for thresholds
CHEAP_ROWS = 3000  # up to which the metrics are learned, however the plain heads did


@saved(
    "mtml.predictor.WeightedHead",
    space=Field("space", checks.instance(Space)),
    head=Field("head", checks.instance(Head)),
    weight=Field("weight", checks.number),
)
@dataclass(frozen=True)
class WeightedHead:
    space: Space
    head: Head
    weight: float

    def fitted(self, embedder: Embedder) -> Self:
        space = embedder.fitted(self.space)
        sample = embedder.sample(space)
        unit = usual_distance(sample, space.is_pooled)
        head = fit_head(self.head.tuning, unit, sample, embedder.problem.n_threads)
        return replace(self, space=space, head=head)

    def updated(self, embedder: Embedder, task: int, outputs: Array) -> Self:
        """The metric learns a new task's part, and the head is fitted again as it was tuned."""
        space = self.space
        head = self.head
        n_threads = embedder.problem.n_threads
        if space.is_pooled:
            sample = embedder.sample(space)
            return replace(self, head=fit_head(head.tuning, head.kernel.unit, sample, n_threads))
        rows = embedder.problem.data.positions[task]
        if task not in head.specific:
            space = copy.deepcopy(space)
            space.add_task(embedder.training_set(space.scaling, rows))
        parts = {t: replace(p, outputs=outputs[p.outputs]) for t, p in head.specific.items()}
        parts |= fit_specific(
            head.kernel, head.tuning.ridge, embedder.sample(space, rows), n_threads
        )
        return replace(self, space=space, head=replace(head, specific=parts))


@saved(
    "mtml.predictor.KernelRidge",
    heads=Field("heads", checks.listing(checks.instance(WeightedHead))),
    pools=Field("pools", checks.instance(bool)),
    units=Field("units", checks.optional(checks.instance(Units))),
    slopes=Field("slopes", checks.optional(checks.floats("n_pair"))),
    spread=Field("spread", checks.optional(checks.instance(Spread))),
)
@dataclass(frozen=True)
class KernelRidge(Member):
    heads: list[WeightedHead]  # the first has the leading metric, and may have no weight
    pools: bool
    units: Units | None = None  # for numbers
    slopes: Array | None = None  # (2,) for classes: of the calibration
    spread: Spread | None = None

    @property
    def title(self) -> str:  # type: ignore[override]
        heaviest = max(self.heads, key=lambda head: head.weight)
        n_others = sum(head.weight > 0 for head in self.heads) - 1
        return f"kernel ridge: {heaviest.space.title}" + f", and {n_others} more" * bool(n_others)

    @classmethod
    def search(cls, problem: Problem, trial: Trial) -> Iterator[tuple[Self, dict[str, Forecast]]]:
        """A new task gets heads that are agnostic of tasks.

        The shared part of a pooled head would not do: it leans on each task's specific part, and
        alone it is too flat.
        """
        # Among few columns, heads gain about 1 % over a process, and take five times as long.
        # But on few rows the process finds thresholds of classes poorly, and heads cost seconds.
        is_small = not problem.are_numbers and len(problem.y) < SMALL_ROWS
        if trial.found and not (
            problem.is_wide or (is_small and problem.n_numbers >= MANY_FOR_CLASSES)
        ):
            return
        embedder = Embedder(problem, problem.units if problem.are_numbers else None)
        for situation in (SEEN_TASK, NEW_TASK)[: 1 + trial.wants_new_tasks]:
            selection = Selection(
                embedder, trial.splits[situation], situation == NEW_TASK, trial.tick
            )
            pools = selection.is_agnostic or trial.pools
            has_choice = (
                len(problem.data.ids) > 1 and pools is not False and not selection.is_agnostic
            )
            kinds = [False, True] if has_choice else [bool(pools)]
            selection.try_plain(kinds)
            rivals = [served[situation].mean for _, served in trial.found if situation in served]
            if len(problem.y) > CHEAP_ROWS and selection.is_far_behind(rivals):
                return
            selection.try_metrics(kinds)
            if pools is None:
                pools = selection.loss(True) < selection.loss(False)
            member, forecast = cls._chosen(selection, pools)
            yield member, {situation: forecast}

    @classmethod
    def _chosen(cls, selection: Selection, pools: bool) -> tuple[Self, Forecast]:
        embedder = selection.embedder
        problem = embedder.problem
        tried = [c for c in selection.candidates if pools or not c.space.is_pooled]
        Y = dense(embedder.Y[selection.tested])
        row_weights = problem.weights[selection.tested]
        tasks = problem.data.task[selection.tested]
        weights = mixing_weights([c.scores - Y for c in tried], row_weights)
        scores = np.tensordot(weights, [c.scores for c in tried], 1)
        # The leading metric is that of the weightiest head that has a distance.
        curved = [i for i, c in enumerate(tried) if c.tuning.width is not None]
        leader = max(curved, key=lambda i: (weights[i], -tried[i].loss))
        heads = [
            WeightedHead(
                tried[i].space, Head(Kernel(1, None), tried[i].tuning, None, {}), weights[i]
            )
            for i in dict.fromkeys([leader, *np.flatnonzero(weights)])
        ]
        member = cls(heads, pools, embedder.units)
        if not problem.are_numbers:
            possible = member._possible(problem, tasks)
            slopes = fit_slopes(scores, problem.y[selection.tested], row_weights, possible)
            return replace(member, slopes=slopes), Forecast(probabilities(scores, slopes, possible))
        return member, Forecast(
            member._in_units(scores, np.where(selection.is_agnostic, UNSEEN, tasks))
        )

    def fit(self, problem: Problem) -> Self:
        embedder = Embedder(problem, self.units)
        return replace(self, heads=[head.fitted(embedder) for head in self.heads])

    def update(self, problem: Problem, task: int, outputs: Array) -> Self:
        embedder = Embedder(problem, self.units and self.units.updated(problem.units, task))
        heads = [head.updated(embedder, task, outputs) for head in self.heads]
        return replace(self, heads=heads, units=embedder.units)

    def predict(self, problem: Problem, cells: Array, tasks: Array, with_std: bool) -> Forecast:
        scores = np.empty((len(cells), problem.n_outputs))
        std = np.empty(len(cells))
        present, codes = np.unique(tasks, return_inverse=True)
        for task, rows in zip(present.tolist(), group_positions(codes, len(present)), strict=True):
            scores[rows] = self._scores(problem, cells[rows], task)
            if with_std:
                std[rows] = self._std(problem, cells[rows], task)
        if self.slopes is not None:
            return Forecast(probabilities(scores, self.slopes, self._possible(problem, tasks)))
        return Forecast(self._in_units(scores, tasks), std if with_std else None)

    def embed(self, problem: Problem, cells: Array, task: int) -> Array:
        space = self.heads[0].space
        return space.embed(problem.features(cells, space.scaling), task)

    def typicality(self, problem: Problem, cells: Array, task: int) -> Array | None:
        return self._scores(problem, cells, task).max(axis=1)

    def _scores(self, problem: Problem, cells: Array, task: int) -> Array:
        """From one task's cells to (n_samples, n_outputs)."""
        used = [head for head in self.heads if head.weight]
        scaled = {s: problem.features(cells, s) for s in {head.space.scaling for head in used}}
        total = np.zeros((len(cells), problem.n_outputs))
        for part in used:
            Z = part.space.embed(scaled[part.space.scaling], task)
            total += part.weight * part.head.scores(Z, task, problem.n_outputs)
        return total

    def _std(self, problem: Problem, cells: Array, task: int) -> Array:
        assert self.spread is not None and self.units is not None
        gallery = problem.cells if task == UNSEEN else problem.data.matrix(task)
        Z, queries = (self.embed(problem, rows, task) for rows in (gallery, cells))
        return self.units.scales[task] * self.spread.deviations(Z, queries, task, problem.n_threads)

    def _in_units(self, scores: Array, tasks: Array) -> Array:
        assert self.units is not None
        return self.units.centres[tasks, None] + self.units.scales[tasks, None] * scores

    def _possible(self, problem: Problem, tasks: Array) -> Array:
        """A mask of the classes that each row may get, of shape (n_samples, n_classes)."""
        return problem.has_class[tasks] | self.pools

    def check_shapes(self, problem: Problem) -> None:
        scales = None if self.units is None else self.units.scales
        calibration = scales if problem.are_numbers else self.slopes
        size = len(problem.data.ids) + 1 if problem.are_numbers else 2
        checks.require(
            calibration is not None and len(calibration) == size, "has an odd calibration"
        )
        checks.require(any(head.weight for head in self.heads), "has no heads")
        for part in self.heads:
            rank = part.space.rank(problem.features.width(part.space.scaling))
            part.head.check_shapes(rank, len(problem.data.ids), problem.n_outputs)
