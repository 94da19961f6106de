"""What the targets that are known for a row say of the others: their errors go together.

The errors are taken as jointly normal. Their correlations are shrunk as far as held-out rows ask.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ..._io import checks
from ..._io.state import Field, saved
from ..._kernels.batches import batches
from ..._linalg.matrices import evenly_spaced
from ..._types import Array
from .readings import HeldOut, Reading, correlations

# A correlation is dropped below this many standard errors, squared, and lessened above.
THRESHOLDS = (4.0, 0.0)
RIDGES = (2.0, 0.6, 0.2, 0.05, 0.003)
STRENGTHS = (0.0, 0.25, 0.5, 0.7, 1.0)  # of the evidence on a class
MOST_LOG_ODDS = 2.5  # that a loose link may add
N_FOLDS = 4
MOST_TESTED = 1200
TESTED_BUDGET = 1e8  # tested rows times the cube of the variables
SOLVED_VALUES = 4e6  # at once
LARGEST_ERROR = 4.0  # in deviations. A known number that is further off counts as if just there.


@saved(
    "mtml.predictor.Coupling",
    sizes=Field("sizes", checks.vector("f", "n_variables")),
    correlation=Field("correlation", checks.vector("f", "n_pairs")),
    strength=Field("strength", checks.number),
)
@dataclass(frozen=True)
class Coupling:
    sizes: Array  # (n_variables,) the root mean square of each one's errors
    correlation: Array  # (n_variables²,) of the errors
    # How much of what normal errors would promise came true: of the fall in a number's variance,
    # or of the change in a class's log odds.
    strength: float

    @classmethod
    def none(cls, n_variables: int) -> Self:
        return cls(np.ones(n_variables), np.eye(n_variables).ravel(), 0.0)

    @classmethod
    def of(cls, held: list[HeldOut]) -> Self:
        """Each fold's rows have half of their targets hidden, and then the other half."""
        errors = np.hstack([reading.errors(y) for reading, y, _ in held])
        counts = np.maximum(np.sum(~np.isnan(errors), axis=0), 1)
        sizes = np.maximum(np.sqrt(np.nansum(errors**2, axis=0) / counts), 1e-12)
        plain = replace(cls.none(len(sizes)), sizes=sizes)
        are_numbers = held[0].reading.problem.are_numbers
        z = plain._standardised(errors, are_numbers)
        rows = np.flatnonzero(np.sum([~np.isnan(part.y) for part in held], axis=0) > 1)
        if len(rows) < 2 * N_FOLDS or len(sizes) < 2:
            return plain
        most = int(np.clip(TESTED_BUDGET / len(sizes) ** 3, 4 * N_FOLDS, MOST_TESTED))
        rows = rows[evenly_spaced(len(rows), most)]
        owners = np.repeat(range(len(held)), [part.reading.n_variables for part in held])
        ranks = np.random.default_rng(0).random((len(rows), len(held))).argsort(axis=1)
        is_first = (ranks % 2 == 0)[:, owners]
        folds = np.arange(len(rows)) % N_FOLDS
        found = [correlations(np.delete(z, rows[folds == f], axis=0)) for f in range(N_FOLDS)]

        def tested(setting: tuple[float, float]) -> Array:
            """The means and explained variances of the rows' errors: (2, n_rows, n_variables)."""
            results = np.zeros((2, *is_first.shape))
            for fold, estimate in enumerate(found):
                R, at = _shrunk(*estimate, *setting), folds == fold
                for is_hidden in is_first[at], ~is_first[at]:
                    given = np.where(is_hidden, np.nan, z[rows[at]])
                    results[:, at] += np.array(_conditional(R, given)) * is_hidden
            return results

        def loss(means: Array) -> float:
            return float(np.nansum((z[rows] - means) ** 2))

        results = {setting: tested(setting) for setting in product(THRESHOLDS, RIDGES)}
        best = min(results, key=lambda setting: loss(results[setting][0]))
        means, explained = results[best]
        if (gain := loss(0 * means) - loss(means)) <= 0:
            return plain
        chosen = replace(plain, correlation=_shrunk(*correlations(z), *best).ravel())
        if are_numbers:
            promised = np.sum(explained, where=~np.isnan(z[rows]))
            return replace(chosen, strength=float(min(gain / promised, 1)))
        readings = [part.reading.take(rows) for part in held]

        def log_loss(strength: float) -> float:
            moved = replace(chosen, strength=strength)._moved(readings, means, explained)
            return sum(r.log_loss(part.y[rows]) for r, part in zip(moved, held, strict=True))

        return replace(chosen, strength=min(STRENGTHS, key=log_loss))

    @property
    def matrix(self) -> Array:
        return self.correlation.reshape(len(self.sizes), len(self.sizes))

    def applied(self, readings: list[Reading], known: Array) -> tuple[list[Reading], Array]:
        """The forecasts, and factors on numbers' variances. ``known`` is (n_samples, n_targets).

        Those of the known targets themselves mean nothing.
        """
        errors = np.hstack(
            [reading.errors(y) for reading, y in zip(readings, known.T, strict=True)]
        )
        z = self._standardised(errors, readings[0].problem.are_numbers)
        means, explained = _conditional(self.matrix, z)
        # A wild value is no reason to be sure.
        is_usual = ~np.any(np.abs(z) >= LARGEST_ERROR, axis=1, keepdims=True)
        return self._moved(readings, means, explained), 1 - is_usual * self.strength * explained

    def _standardised(self, errors: Array, are_numbers: bool) -> Array:
        limit = LARGEST_ERROR if are_numbers else np.inf
        return np.clip(errors / self.sizes, -limit, limit)

    def _moved(self, readings: list[Reading], means: Array, explained: Array) -> list[Reading]:
        cuts = np.cumsum([reading.n_variables for reading in readings[:-1]])
        parts = (np.split(v, cuts, axis=-1) for v in (self.sizes, means, explained))
        moved = []
        for reading, sizes, mean, share in zip(readings, *parts, strict=True):
            if reading.problem.are_numbers:
                change = mean * sizes * reading.spreads / reading.units
            else:
                # The log ratio of the known errors' densities, with the class and without it.
                middle = (0.5 - reading.mean[:, 1:]) / sizes
                change = self.strength * (mean - share * middle) / (sizes * (1 - share))
                # A rare class's errors are far from normal, and would make a loose link too sure.
                most = MOST_LOG_ODDS / (1 - share)
                change = most * np.tanh(change / most)
            moved.append(reading.moved(change))
        return moved

    def _verify_saved(self) -> None:
        is_square = len(self.correlation) == len(self.sizes) ** 2
        checks.require(is_square and np.all(self.sizes > 0), "has odd errors")
        R = self.matrix
        is_definite = np.all(np.linalg.eigvalsh(R) > 0) and np.allclose(R.diagonal(), 1)
        checks.require(is_definite and 0 <= self.strength <= 1, "has odd correlations")


def _shrunk(R: Array, counts: Array, threshold: float, ridge: float) -> Array:
    """A positive definite correlation matrix, from one of pairs that have ``counts`` rows each."""
    R = R * np.maximum(1 - threshold * (1 - R**2) / np.maximum(counts * R**2, 1e-300), 0)
    np.fill_diagonal(R, 1)
    values, vectors = np.linalg.eigh(R)
    R = vectors * (np.maximum(values, 0) + ridge) @ vectors.T
    return R / np.sqrt(np.outer(R.diagonal(), R.diagonal()))


def _conditional(R: Array, z: Array) -> tuple[Array, Array]:
    """Each variable's mean given those of its row that are not NaN, and its variance explained.

    z and the results are (n_samples, n_variables). Both are 0 for a variable that is given.
    """
    means, explained = np.zeros((2, *z.shape))
    for first, stop in batches(len(z), 1 + int(SOLVED_VALUES / max(R.size, 1))):
        given = z[first:stop]
        patterns, at = np.unique(~np.isnan(given), axis=0, return_inverse=True)
        among = np.where(patterns[:, :, None] & patterns[:, None], R, np.eye(len(R)))
        across = R * (patterns[:, :, None] & ~patterns[:, None])
        slopes = np.linalg.solve(among, across)
        means[first:stop] = np.einsum("ij,ijk->ik", np.nan_to_num(given), slopes[at.ravel()])
        explained[first:stop] = np.sum(slopes * across, axis=1)[at.ravel()]
    return means, explained
