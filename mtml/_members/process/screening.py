"""Products of two columns, steps in one, and tasks' own slopes, that all the rows show together.

A block of the evidence is too small to find them: a pure interaction has no slope to start from.
They become features with a head start, and the evidence then only has to weigh them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.roots import inverse_root
from ..._types import Array
from ..features import TAIL

SIGNIFICANT = 4.5  # standard errors, which chance hardly gives among thousands of candidates
FEWEST_ROWS = 900  # with fewer, the evidence sees as much, and is not misled by a first guess
FEWEST_EXTREME = 5
N_ROUNDS = 6
FOUND_IN_ROUND = 4  # of each sort
MOST_COLUMNS = 200
ROWS_IN_BIN = 100
MOST_BINS = 128
STRETCHES = (1, 2, 4, 8)  # bins on each side of a step


@saved(
    "mtml.predictor.Screened",
    first=Field("first", checks.vector("i", "n_products")),
    second=Field("second", checks.vector("i", "n_products")),
    stepped=Field("stepped", checks.vector("i", "n_steps")),
    lows=Field("lows", checks.vector("f", "n_steps")),
    sloped=Field("sloped", checks.vector("i", "n_sloped")),
    highs=Field("highs", checks.vector("f", "n_steps")),
    extreme=Field("extreme", checks.vector("i", "n_extreme")),
)
@dataclass(frozen=True)
class Screened:
    first: Array  # (n_products,) the two features of each product
    second: Array
    stepped: Array  # (n_steps,) the feature of each step
    lows: Array  # (n_steps,) where it starts to rise
    highs: Array  # (n_steps,) where it stops
    sloped: Array  # (n_sloped,) the features whose slopes differ between tasks
    # (0 or 1,) Whether there is a feature for how far out a row's farthest value lies. It holds the
    # feature that is most often that one.
    extreme: Array

    @classmethod
    def nothing(cls) -> Self:
        indices, values = np.empty(0, np.int64), np.empty(0)
        return cls(indices, indices, indices, values, values, indices, indices)

    @classmethod
    def of(cls, features: Array, additive: Array, z: Array, tasks: Array) -> Self:
        """Among ``features``, what best explains z beyond the ``additive`` terms and the tasks.

        Each array has a line for each row, and z a column for each output.
        """
        found = cls.nothing()
        if not (len(z) >= FEWEST_ROWS and 0 < features.shape[1] <= MOST_COLUMNS):
            return found
        z = _within_tasks(z, tasks)
        centred = (features - features.mean(axis=0)).astype(np.float32)
        n_bins = min(len(z) // ROWS_IN_BIN, MOST_BINS)
        ranks = np.argsort(features.T, axis=1, kind="stable")
        terms = _within_tasks(additive, tasks)
        for _ in range(N_ROUNDS):
            root = inverse_root((terms.T @ terms).astype(float), 1 + 1e-5 * len(z))
            residuals = z - terms @ (root.T @ (root @ (terms.T @ z))).astype(np.float32)
            steps = _steps(features, ranks, n_bins, residuals)
            more = cls(*_products(centred, residuals), *steps, found.sloped, found.extreme)
            if len(more.units) == 0:
                break
            terms = np.hstack([terms, _within_tasks(more(features), tasks)])
            found = cls(*map(np.append, vars(found).values(), vars(more).values()))
        return replace(found, sloped=_sloped(_within_tasks(features, tasks), residuals, tasks))

    def with_extremes(self, features: Array, z: Array) -> Self:
        """If a class goes with being far out in any column, as fraud and faults do."""
        excess = _excess(features)
        if np.count_nonzero(excess) < FEWEST_EXTREME:
            return self
        z, centred = z - z.mean(axis=0), excess[:, 0] - excess.mean()
        scores = np.abs(centred @ z) / np.sqrt(np.sum(z**2, axis=0) * centred.var() + 1e-20)
        if scores.max() < 2 * SIGNIFICANT:  # far rows are few, so chance has long tails
            return self
        farthest = np.abs(features[excess[:, 0] > 0]).argmax(axis=1)
        return replace(self, extreme=np.array([np.bincount(farthest).argmax()]))

    @property
    def units(self) -> Array:
        """The feature that each goes with: (n_products + n_steps + n_extreme,)."""
        return np.concatenate([self.first, self.stepped, self.extreme])

    def __call__(self, features: Array) -> Array:
        """Of shape (n_samples, n_products + n_steps + n_extreme)."""
        risen = np.clip((features[:, self.stepped] - self.lows) / (self.highs - self.lows), 0, 1)
        products = features[:, self.first] * features[:, self.second]
        return np.hstack([products, 2 * risen - 1, *(2 * _excess(features) for _ in self.extreme)])

    def _verify_saved(self) -> None:
        checks.require((self.lows < self.highs).all(), "has a step that does not rise")


def _excess(features: Array) -> Array:
    """From tamed features, and so a logarithm: (n_samples, 1)."""
    return np.abs(features).max(axis=1, initial=TAIL, keepdims=True) - TAIL


def _within_tasks(values: Array, tasks: Array) -> Array:
    """Less each task's mean, in float32. The rows run task by task."""
    _, firsts, sizes = np.unique(tasks, return_index=True, return_counts=True)
    means = np.add.reduceat(values, firsts) / sizes[:, None]
    return (values - np.repeat(means, sizes, axis=0)).astype(np.float32)


def _strongest(scores: Array) -> Array:
    best = np.argsort(-scores, kind="stable")[:FOUND_IN_ROUND]
    return best[scores[best] > SIGNIFICANT]


def _products(centred: Array, residuals: Array) -> tuple[Array, Array]:
    """Each is scored against its own standard error, as the noise need not be even."""
    first, second = np.triu_indices(centred.shape[1], 1)
    scores = np.zeros(len(first))
    for output in residuals.T:
        weighted = centred * output[:, None]
        errors = np.sqrt((weighted**2).T @ centred**2)
        scores = np.maximum(
            scores, (np.abs(weighted.T @ centred) / (errors + 1e-20))[first, second]
        )
    best = _strongest(scores)
    return first[best], second[best]


def _steps(
    features: Array, ranks: Array, n_bins: int, residuals: Array
) -> tuple[Array, Array, Array]:
    """Where the residuals of two neighbouring stretches of a feature differ most."""
    scores, lows, highs = np.zeros((3, len(ranks)))
    size = len(residuals) // n_bins
    for column, order in enumerate(ranks):
        bins = order[: n_bins * size].reshape(n_bins, size)
        found = residuals[bins]
        sums, squares = (
            np.cumsum(np.pad(v.sum(axis=1), ((1, 0), (0, 0))), 0) for v in (found, found**2)
        )
        values = features[bins.ravel(), column]
        for width in (w for w in STRETCHES if 2 * w <= n_bins):
            cuts = np.arange(width, n_bins - width + 1)
            jumps = np.abs(sums[cuts + width] - 2 * sums[cuts] + sums[cuts - width])
            jumps /= np.sqrt(squares[cuts + width] - squares[cuts - width] + 1e-20)
            starts, stops = (values[cuts * size + way * width * size // 2] for way in (-1, 1))
            # Equal values lie in the order of their tasks, so they say nothing of a step.
            jumps = jumps.max(axis=1) * (stops - starts > 1e-6)
            if jumps[at := jumps.argmax()] > scores[column]:
                scores[column], lows[column], highs[column] = jumps[at], starts[at], stops[at]
    best = _strongest(scores)
    return best, lows[best], highs[best]


def _sloped(centred: Array, residuals: Array, tasks: Array) -> Array:
    """The features along which each task's residuals lean more than chance would have it."""
    firsts = np.unique(tasks, return_index=True)[1]
    chances = np.ones(centred.shape[1])
    for output in residuals.T:
        terms = (centred * output[:, None]).astype(float)
        leans, expected = (
            np.add.reduceat(terms, firsts) ** 2,
            np.add.reduceat(terms**2, firsts) + 1e-20,
        )
        # Their sum is about a multiple of χ², with as many degrees as there are telling tasks.
        unit = np.sum(expected**2, axis=0) / expected.sum(axis=0)
        found = special.chdtrc(expected.sum(axis=0) / unit, leans.sum(axis=0) / unit)
        chances = np.minimum(chances, found)
    return np.flatnonzero(chances < 2 * special.ndtr(-SIGNIFICANT))
