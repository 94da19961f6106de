"""The member that is a hierarchical Gaussian process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from ..._base.estimator import UNSEEN
from ..._data.subset import Subset
from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.matrices import evenly_spaced
from ..._splits.splits import Split
from ..._threads import in_threads
from ..._types import Array
from ..protocol import NEW_TASK, SEEN_TASK, Effects, Forecast, Member, Problem, Trial
from .covariance import Covariance, matern
from .effects import task_effects
from .exact import Exact
from .inputs import Design, Inputs
from .learning import BLOCK_ROWS, Lesson, learn
from .likelihoods import Likelihood, LogLink, Normal, Softmax
from .lowrank import Basis, LowRank
from .mode import Observed, find_mode
from .posterior import Posterior, basis_for
from .priors import Prior
from .shifts import are_shifted, task_shifts, updated_shifts

MOST_CLASSES = 200
ONLY_LOG_SKEW = 2.5  # past this skewness, amounts are not tried under normal noise
PLAIN_CREDIT = 4.0
N_FACTORS = 3
SMALL_SPLIT = 1500  # rows, up to which an exact posterior is cheaper than the basis
DOUBLE_ROWS = 500  # up to which float32 would save little
# A basis that other targets use too, and its values at the rows: (n_samples, n_functions).
Functions: TypeAlias = tuple[Basis, Array]


@saved(
    "mtml.predictor.GaussianProcess",
    design=Field("design", checks.instance(Design)),
    likelihood=Field("likelihood", checks.instance(Likelihood)),
    covariance=Field("covariance", checks.instance(Covariance)),
    basis=Field("basis", checks.optional(checks.instance(Basis))),
    weights=Field("weights", checks.floats("n_weights", "n_outputs")),
    noise=Field("noise", checks.floats("n_samples")),
)
@dataclass(frozen=True)
class GaussianProcess(Member):
    design: Design
    likelihood: Likelihood
    covariance: Covariance
    basis: Basis | None  # None if the posterior is exact
    weights: Array  # (n_weights, n_outputs) of the posterior's mode
    noise: Array  # (n_samples,) the variance of each training row's stand-in
    _derived = ("_posterior",)

    @property
    def title(self) -> str:  # type: ignore[override]
        return (
            f"Gaussian process: {self.likelihood.title}"
            + ", tasks centred" * (self.design.shifts is not None)
            + ", tasks apart" * self.design.nests
        )

    @property
    def pools(self) -> bool:  # type: ignore[override]
        return not self.design.nests

    @classmethod
    def search(cls, problem: Problem, trial: Trial) -> Iterator[tuple[Self, dict[str, Forecast]]]:
        if problem.n_outputs > MOST_CLASSES:
            return
        for_seen = {s: splits for s, splits in trial.splits.items() if s != NEW_TASK}
        design = Design.of(problem)
        is_shifted = are_shifted(problem) and not problem.features.are_directions
        for likelihood in likelihoods_for(problem):
            trial.tick(f"Gaussian process: {likelihood.title}")
            if trial.pools is not False and is_shifted:
                yield cls._tried(
                    problem, Design.of(problem, task_shifts(problem)), likelihood, for_seen
                )
            pooled = None
            if trial.pools is not False or trial.wants_new_tasks:
                pooled = cls._tried(problem, design, likelihood, trial.splits)
                if trial.pools or (trial.pools is None and pooled[0]._is_mostly_shared(problem)):
                    yield pooled
                    continue
            apart = likelihood if problem.are_numbers else Softmax.of(problem, pools=False)
            nested = cls._tried(problem, replace(design, nests=True), apart, for_seen)
            if pooled is None:
                yield nested
                continue
            losses = [trial.loss(problem, found[SEEN_TASK]) for _, found in (pooled, nested)]
            if trial.pools is None and losses[0] <= losses[1]:
                yield pooled
            else:
                yield nested
                yield pooled[0], {NEW_TASK: pooled[1][NEW_TASK]}

    @classmethod
    def _tried(
        cls,
        problem: Problem,
        design: Design,
        likelihood: Likelihood,
        splits: dict[str, list[Split]],
    ) -> tuple[Self, dict[str, Forecast]]:
        [covariance] = learn(design, [Lesson.of(problem, design, likelihood)])
        return cls.validated(problem, design, likelihood, covariance, splits)

    @classmethod
    def validated(
        cls,
        problem: Problem,
        design: Design,
        likelihood: Likelihood,
        covariance: Covariance,
        splits: dict[str, list[Split]],
        functions: Functions | None = None,
    ) -> tuple[Self, dict[str, Forecast]]:
        """Fitted to all rows and, under the same covariance, to the training rows of each split.

        A split that trains on all rows leaves out its test rows one at a time.
        """
        member, f, whole = cls.conditioned(problem, design, likelihood, covariance, functions)
        # Situations may have the same splits.
        jobs = list({id(split): split for listed in splits.values() for split in listed}.values())
        # Threads share out the splits if those are many, and else the work inside each.
        n_threads = problem.n_threads if len(jobs) > 2 else 1
        inner = replace(problem, n_threads=problem.n_threads // n_threads)

        def held_out(split: Split) -> dict[str, Forecast]:
            train, test = split
            if len(train) == len(f):
                return {SEEN_TASK: member._left_out(problem, whole, f, test)}
            basis = member.basis if len(train) > SMALL_SPLIT else None
            B = whole.B[train] if basis is not None and isinstance(whole, LowRank) else None
            exact = whole if isinstance(whole, Exact) else None
            posterior = Posterior.of(inner, design, covariance, basis, train, exact, B)
            mode = find_mode(
                posterior.system, Observed(inner, likelihood, train, covariance), f[train], 1
            )

            def forecast(tasks: Array) -> Forecast:
                def queries(at: Array) -> Inputs:
                    return replace(design.training(problem, test[at]), task=tasks[at])

                return posterior.forecast(
                    mode.weights, likelihood, queries, tasks, problem.are_numbers, inner.n_threads
                )

            tasks = problem.data.task[test]
            return {
                situation: forecast(np.full_like(tasks, UNSEEN) if situation == NEW_TASK else tasks)
                for situation, listed in splits.items()
                if any(other is split for other in listed)
            }

        found = dict(zip(map(id, jobs), in_threads(held_out, jobs, n_threads), strict=True))
        whole.release()
        nothing = Forecast(
            np.empty((0, problem.n_outputs)), np.empty(0) if problem.are_numbers else None
        )
        return member, {
            situation: Forecast.joined([nothing, *(found[id(s)][situation] for s in listed)])
            for situation, listed in splits.items()
        }

    @classmethod
    def conditioned(
        cls,
        problem: Problem,
        design: Design,
        likelihood: Likelihood,
        covariance: Covariance,
        functions: Functions | None = None,
    ) -> tuple[Self, Array, Exact | LowRank]:
        """On all rows; f there, of shape (n_samples, n_outputs); and the system, to release."""
        rows = np.arange(len(problem.y))
        observed = Observed(problem, likelihood, rows, covariance)
        start = likelihood.start(problem, rows)
        _, noise = observed.at(start)
        basis, B = functions or (basis_for(problem, design, covariance, noise), None)
        is_large = basis is None and len(rows) > DOUBLE_ROWS and not design.nests
        is_single = is_large and covariance.suits_single(design.training(problem, rows), noise)
        design = replace(design, is_single=is_single)
        posterior = Posterior.of(problem, design, covariance, basis, rows, B=B)
        # Tasks that share nothing must not feel each other through where the search ends.
        mode = find_mode(posterior.system, observed, start, N_FACTORS, design.nests)
        member = cls(design, likelihood, covariance, basis, mode.weights, mode.noise)
        member._keep(problem, posterior)
        return member, mode.f, posterior.system

    def _left_out(
        self, problem: Problem, system: Exact | LowRank, f: Array, rows: Array
    ) -> Forecast:
        """For some training rows, each from all the others. ``f`` is at the mode, for all rows."""
        if isinstance(system, Exact):
            mean, variance = (part[rows] for part in system.left_out(self.weights, f))
        else:
            score, _ = Observed(problem, self.likelihood, rows, self.covariance).at(f[rows])
            inputs = self.design.training(problem, rows)
            mean, variance = system.left_out(rows, inputs, f[rows], score)
        tasks = problem.data.task[rows]
        noise = self.covariance.noise[tasks]
        return self.likelihood.forecast(tasks, mean, 0 * noise, variance, noise)

    def _keep(self, problem: Problem, posterior: Posterior) -> None:
        """An exact posterior holds its rows' features, which would be a copy for each target."""
        if self.basis is not None or not isinstance(problem.cells, Subset):
            vars(self)["_posterior"] = posterior

    def _is_mostly_shared(self, problem: Problem) -> bool:
        """Whether the shared terms vary more than a usual task's own, its level aside."""
        if len(problem.data.ids) == 1:
            return True
        c = self.covariance
        inputs = self.design.training(problem, evenly_spaced(len(problem.y), BLOCK_ROWS))
        spreads = inputs.linear.var(axis=0)
        Z = c.embed(inputs)
        rough = 1 - matern(Z, Z)[0].mean()
        effects = c.effects[:-1] @ (self.design.n_flagged == 0)
        shared = spreads @ c.slopes + rough * c.function + effects
        specific = spreads[: len(c.task_slopes)] @ c.task_slopes + rough * c.task_function
        return bool(np.median(c.deviation[:-1]) * specific[0] < shared[0])

    def credit(self, problem: Problem) -> float:
        """Other processes weigh each column on the rows that then test them, which flatters."""
        return PLAIN_CREDIT if problem.is_wide and self.covariance.is_plain else 1.0

    def fit(self, problem: Problem) -> Self:
        return self  # the search has fitted it to all rows

    def update(self, problem: Problem, task: int, outputs: Array) -> Self:
        member, _, system = self.conditioned(problem, *self.with_task_learned(problem, task))
        system.release()
        return member

    def with_task_learned(
        self, problem: Problem, task: int
    ) -> tuple[Design, Likelihood, Covariance]:
        """Learns the task's noise, and how far it departs from the others, beside their rows."""
        covariance = self.covariance
        if task == len(covariance.noise) - 1:
            deviation, noise = (
                np.append(v, v[-1]) for v in (covariance.deviation, covariance.noise)
            )
            covariance = replace(covariance, deviation=deviation, noise=noise)
        likelihood = self.likelihood.updated(problem, task)
        design = self.design
        if design.shifts is not None:
            design = replace(design, shifts=updated_shifts(problem, design.shifts, task))
        is_its = problem.data.task == task
        its, others = (np.flatnonzero(mask) for mask in (is_its, ~is_its & self.pools))
        block = np.sort(
            np.concatenate([rows[evenly_spaced(len(rows), BLOCK_ROWS)] for rows in (its, others)])
        )
        prior = Prior.for_task(covariance, design, task, min(len(its), BLOCK_ROWS))
        [covariance] = learn(design, [Lesson(problem, likelihood, prior, [block])])
        return design, likelihood, covariance

    def _posterior_of(self, problem: Problem, is_factored: bool = False) -> Posterior:
        """A file holds no matrix over the rows, so it is made again when it is first needed."""
        posterior = vars(self).get("_posterior")
        if posterior is None or (is_factored and not hasattr(posterior.system, "noise")):
            rows = np.arange(len(problem.y))
            posterior = Posterior.of(problem, self.design, self.covariance, self.basis, rows)
            if is_factored:
                posterior.system.factor(self.noise)
                posterior.system.release()
            self._keep(problem, posterior)
        return posterior

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._derived}

    def predict(self, problem: Problem, cells: Array, tasks: Array, with_std: bool) -> Forecast:
        def queries(at: Array) -> Inputs:
            return self.design(problem, cells[at], tasks[at])

        posterior = self._posterior_of(problem, with_std)
        return posterior.forecast(
            self.weights, self.likelihood, queries, tasks, with_std, problem.n_threads
        )

    def embed(self, problem: Problem, cells: Array, task: int) -> Array:
        """The metric, and beside it the slopes: the squared distance is about f's expected one."""
        c = self.covariance
        inputs = self.design(problem, cells, np.full(len(cells), task))
        steepness = 3 * c.metric * (c.function + c.task_function) + c.slopes
        steepness[: len(c.task_slopes)] += c.task_slopes
        return inputs.smooth * np.sqrt(steepness)

    def task_effects(self, problem: Problem) -> Effects:
        system = self._posterior_of(problem, is_factored=True).system
        return task_effects(problem, self.design, self.likelihood, system, self.weights)

    def check_shapes(self, problem: Problem) -> None:
        self.likelihood.check_shapes(problem)
        c = self.covariance
        shape = len(c.noise), len(problem.roles)
        checks.require(
            self.design.shifts is None or self.design.shifts.shape == shape, "has odd shifts"
        )
        try:
            inputs = self.design.training(problem, np.arange(1))
            shapes = inputs.linear.shape[1], inputs.smooth.shape[1], inputs.levels.shape[1]
            checks.require(
                shapes == (len(c.slopes), len(c.metric), len(c.effects)), "has another design"
            )
            checks.require(len(c.noise) == len(problem.data.ids) + 1, "has other tasks")
            n_weights = self._posterior_of(problem).system.n_weights
        except IndexError as error:
            raise ValueError("has an odd design") from error
        finally:
            vars(self).pop("_posterior", None)
        checks.require(self.weights.shape == (n_weights, problem.n_outputs), "has odd weights")
        checks.require(len(self.noise) == len(problem.y) and self.noise.min() > 0, "has odd noise")


def likelihoods_for(problem: Problem) -> list[Likelihood]:
    """Those that y allows. Where there are two, held-out rows weigh them."""
    if not problem.are_numbers:
        return [Softmax.of(problem, pools=True)]
    normal = Normal(problem.units)
    if not problem.are_amounts:
        return [normal]
    return [LogLink.of(problem), *[normal] * (problem.skewness < ONLY_LOG_SKEW)]
