"""What ties the targets' answers together: they borrow, and the known ones sharpen the others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._io import checks
from ..._io.state import Field, saved
from ..._members.protocol import Problem
from ..._types import Array
from ..answers import Answer
from .borrowing import borrowing
from .known import Coupling
from .readings import HeldOut, Reading, correlations, n_variables, standardised_values

GAIN_ROWS = 10  # held-out rows that count for as much as expecting no gain


@saved(
    "mtml.predictor.Links",
    coefficients=Field("coefficients", checks.vector("f", "n_coefficients")),
    kept=Field("kept", checks.floats("n_targets")),
    coupling=Field("coupling", checks.instance(Coupling)),
    related=Field("related", checks.floats("n_targets", "n_targets")),
)
@dataclass(frozen=True)
class Links:
    coefficients: Array  # ((1 + n_variables) n_variables,) as `borrowing` gives them
    kept: Array  # (n_targets,) the share of each one's held-out squared error that borrowing left
    coupling: Coupling
    related: Array  # (n_targets, n_targets) the correlations of their values

    @classmethod
    def none(cls, problems: list[Problem]) -> Self:
        count = sum(map(n_variables, problems))
        coefficients = np.zeros((1 + count) * count)
        return cls(
            coefficients, np.ones(len(problems)), Coupling.none(count), np.eye(len(problems))
        )

    @classmethod
    def of(cls, held: list[HeldOut]) -> Self:
        if not (len(held[0].y) and any(part.reading.n_variables for part in held)):
            return cls.none([part.reading.problem for part in held])
        coefficients, readings = borrowing(held)
        after = [part._replace(reading=new) for part, new in zip(held, readings, strict=True)]
        kept = np.ones(len(held))
        for at, (reading, y, weights) in enumerate(held):
            before, left = (
                weights @ np.nansum(r.errors(y) ** 2, 1) for r in (reading, readings[at])
            )
            n_rows = np.count_nonzero(weights)
            kept[at] = (n_rows * left / before + GAIN_ROWS) / (n_rows + GAIN_ROWS) if before else 1
        return cls(coefficients.ravel(), kept, Coupling.of(after), _related(held))

    def applied(
        self,
        problems: list[Problem],
        answers: list[Answer],
        tasks: list[Array],
        known: Array | None,
    ) -> list[Answer]:
        """Each list has an item for each target. ``known`` is (n_samples, n_targets)."""
        readings = list(map(Reading, problems, (answer.mean for answer in answers), tasks))
        signals = np.hstack([np.ones((len(tasks[0]), 1)), *(r.signals for r in readings)])
        # BLAS would let a row's last digits depend on the rest of its batch.
        changes = np.einsum("ij,jk->ik", signals, self.coefficients.reshape(signals.shape[1], -1))
        cuts = np.cumsum([reading.n_variables for reading in readings[:-1]])
        readings = list(map(Reading.moved, readings, np.split(changes, cuts, axis=1)))
        factors = np.ones_like(changes)
        if known is not None:
            readings, factors = self.coupling.applied(readings, known)
        linked = []
        for at, (answer, reading) in enumerate(zip(answers, readings, strict=True)):
            std = answer.std
            if std is not None:
                std = std * np.sqrt(self.kept[at] * factors[:, at])
            answer = replace(answer, mean=reading.mean, std=std)
            linked.append(answer if known is None else answer.given(known[:, at], problems[at]))
        return linked

    def updated(self, before: list[Array] | None, after: list[Array] | None) -> Self:
        """For the targets' classes as they now are. One that has gained a class loses its links."""
        if before is None or after is None:
            return self
        is_same = [len(old) == len(new) for old, new in zip(before, after, strict=True)]
        old, new = (np.repeat(is_same, [len(c) - 1 for c in side]) for side in (before, after))
        coefficients = np.zeros((1 + len(new), len(new)))
        earlier = self.coefficients.reshape(1 + len(old), len(old))
        coefficients[np.ix_(np.append(True, new), new)] = earlier[np.ix_(np.append(True, old), old)]
        sizes, R = np.ones(len(new)), np.eye(len(new))
        sizes[new] = self.coupling.sizes[old]
        R[np.ix_(new, new)] = self.coupling.matrix[np.ix_(old, old)]
        coupling = replace(self.coupling, sizes=sizes, correlation=R.ravel())
        return replace(self, coefficients=coefficients.ravel(), coupling=coupling)

    def check_shapes(self, problems: list[Problem]) -> None:
        count = sum(map(n_variables, problems))
        shapes = len(self.coefficients), len(self.coupling.sizes), len(self.kept)
        checks.require(shapes == ((1 + count) * count, count, len(problems)), "has odd links")
        checks.require(self.kept.min() > 0, "has odd links")


def _related(held: list[HeldOut]) -> Array:
    """Between targets of more than two classes, it is that of their most related pair."""
    R, _ = correlations(standardised_values(held))
    owners = np.repeat(range(len(held)), [part.reading.n_variables for part in held])
    related = np.zeros((len(held),) * 2)
    order = np.argsort(np.abs(R), axis=None, kind="stable")
    rows, columns = np.unravel_index(order, R.shape)
    related[owners[rows], owners[columns]] = R[rows, columns]
    np.fill_diagonal(related, 1)
    return related
