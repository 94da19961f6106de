"""Four scores of how well an embedding fits each class, all in closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from ..._linalg.lengths import unit_rows
from ..._types import Array
from ..._validation.ids import group_positions

# Added to the variances inside classes, as a multiple of their mean.
SHRINKAGE = 6.0
# The sharpness s of the kernel exp(s (cosine - 1)), and the ridge.
ROW_KERNEL = 2.0, 0.1
PROTOTYPE_KERNEL = 1.0, 0.3
SPREAD_RIDGE = 1.0
# The scores are lowered by these over the classes, and over a class's rows, so that one set of
# weights is calibrated for any number of either.
FEW_CLASSES = 1.15
FEW_ROWS = 0.25


@dataclass(frozen=True)
class Whitening:
    """Centres rows, shrinks the directions in which classes vary, and gives unit length."""

    centre: Array  # (n_features,)
    axes: Array  # (n_axes, n_features)
    cuts: Array  # (n_axes,) the share of each that is taken away

    @classmethod
    def of(cls, X: Array, means: Array, y: Array) -> Self:
        """From rows, (n_samples, n_features), their classes' means, and their classes."""
        residuals = X - means[y]
        if len(X) < X.shape[1]:
            _, deviations, axes = linalg.svd(residuals, full_matrices=False, check_finite=False)
            variances = deviations**2
        else:
            variances, columns = linalg.eigh(residuals.T @ residuals, check_finite=False)
            axes = columns.T
        added = SHRINKAGE * variances.sum() / X.shape[1] + 1e-12 * np.vdot(X, X) + 1e-300
        return cls(means.mean(axis=0), axes, 1 - (1 + np.maximum(variances, 0) / added) ** -0.5)

    def __call__(self, X: Array) -> Array:
        X = X - self.centre
        return unit_rows(X - (X @ self.axes.T * self.cuts) @ self.axes)


@dataclass(frozen=True)
class Scorer:
    classes: Array  # (n_classes,) those that have rows
    whitening: Whitening
    rows: Array  # (n_samples, n_features) whitened
    means: Array  # (n_classes, n_features)
    of_rows: Array  # (n_samples, n_classes) a kernel ridge regression on the rows
    of_prototypes: Array  # (n_classes, n_classes) one on the means, at unit length
    spreads: Array  # (n_samples, n_features) class after class, the directions that it varies in
    starts: Array  # (n_classes,) of each class among those
    offsets: Array  # (n_samples,) its mean along each
    tilts: Array  # (n_classes,) the log of the mean weight of each one's rows

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array) -> Self:
        """X is (n_samples, n_features), and the others (n_samples,)."""
        classes, y = np.unique(y, return_inverse=True)
        members = group_positions(y, len(classes))

        def means_of(Z: Array) -> Array:
            return np.array([weights[at] @ Z[at] / weights[at].sum() for at in members])

        whitening = Whitening.of(X, means_of(X), y)
        rows = whitening(X)
        means = means_of(rows)
        spreads = np.vstack([_spread(rows[at] - means[c]) for c, at in enumerate(members)])
        owners = np.sort(y)
        identity = np.eye(len(classes))
        return cls(
            classes,
            whitening,
            rows,
            means,
            _regression(rows, identity[y], *ROW_KERNEL),
            _regression(unit_rows(means), identity, *PROTOTYPE_KERNEL),
            spreads,
            np.searchsorted(owners, np.arange(len(classes))),
            np.einsum("ij,ij->i", spreads, means[owners]),
            np.log(np.bincount(y, weights) / np.bincount(y)),
        )

    def __call__(self, X: Array) -> Array:
        """From (n_queries, n_features) to (n_queries, n_classes, 4). The scores are

        0. the cosine to the class's mean;
        1. the log density of a Gaussian that is wider where the class's own rows vary;
        2. the regression on the rows;
        3. the regression on the means. Taken from score 2, it leaves what the single rows add.
        """
        Z = self.whitening(X)
        cosines = Z @ unit_rows(self.means).T
        explained = np.add.reduceat((Z @ self.spreads.T - self.offsets) ** 2, self.starts, axis=1)
        scores = (
            cosines,
            Z @ self.means.T + (explained - np.sum(self.means**2, axis=1)) / 2,
            self._regressed(Z),
            _kernel(cosines, PROTOTYPE_KERNEL[0]) @ self.of_prototypes,
        )
        n_classes = len(self.classes)
        doubt = (1 - FEW_CLASSES / max(n_classes, 2)) * (1 - FEW_ROWS * n_classes / len(self.rows))
        return doubt * np.stack(scores, axis=-1)

    def best_fit(self, X: Array) -> Array:
        """Near 1 for a row like those of some class, and near 0 for one of none: (n_queries,)."""
        return self._regressed(self.whitening(X)).max(axis=1)

    def _regressed(self, Z: Array) -> Array:
        return _kernel(Z @ self.rows.T, ROW_KERNEL[0]) @ self.of_rows


def _kernel(cosines: Array, sharpness: float) -> Array:
    return np.exp(sharpness * (cosines - 1))


def _regression(Z: Array, targets: Array, sharpness: float, ridge: float) -> Array:
    system = _kernel(Z @ Z.T, sharpness) + ridge * np.eye(len(Z))
    return linalg.cho_solve(linalg.cho_factor(system, check_finite=False), targets)


def _spread(residuals: Array) -> Array:
    """S, like them (n_rows, n_features), with I - S'S the inverse of I + their scatter / ridge."""
    root = np.linalg.cholesky(residuals @ residuals.T + SPREAD_RIDGE * np.eye(len(residuals)))
    return linalg.solve_triangular(root, residuals, lower=True, check_finite=False)
