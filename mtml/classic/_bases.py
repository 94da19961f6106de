"""The directions from which SCML builds its metric. Each set is (n_basis, n_features)."""

import numpy as np
from scipy import linalg
from sklearn.cluster import KMeans

from .._linalg.lengths import unit_rows
from .._linalg.matrices import row_hashes
from .._linalg.segments import centre_segments
from .._search.neighbors import nearest_rows
from .._types import Array
from .._validation.ids import group_positions
from ._tuples import Tuples

# Added to a region's scatter within classes, as a share of its mean: a region has few rows.
SHRINKAGE = 0.01
# Rows of each class in a region, at its two scales; and the same beyond WIDE features.
SCALES = (10, 20)
WIDE_SCALES = (20, 50)
WIDE = 50


def from_triplets(triplets: Tuples, n_basis: int, rng: np.random.RandomState) -> Array:
    """The axes along which random handfuls of triplets are most, and least, in order.

    Both kinds are kept, so that the axes of each handful span all features.
    """
    n_triplets = len(triplets.indices)
    n_features = triplets.columns.count
    found = []
    for _ in range(-(-n_basis // n_features)):
        chosen = triplets.indices[rng.randint(n_triplets, size=n_features)]
        anchors, near, far = triplets.points[chosen.T]
        near -= anchors
        far -= anchors
        found.append(np.linalg.eigh(far.T @ far - near.T @ near)[1].T[::-1])
    return np.vstack(found)[:n_basis]


def from_regions(
    X: Array, labels: Array, n_basis: int, rng: np.random.RandomState, n_threads: int
) -> Array:
    """Fisher's axes in the regions around cluster centres. ``labels`` count from 0."""
    n_features = X.shape[1]
    n_classes = labels.max() + 1
    n_axes = min(n_classes - 1, n_features)
    scales = WIDE_SCALES if n_features > WIDE else SCALES
    n_distinct = len(np.unique(row_hashes(X, n_threads)))
    n_regions = min(-(-n_basis // (len(scales) * n_axes)), n_distinct)
    centres = KMeans(n_regions, n_init=1, random_state=rng).fit(X).cluster_centers_
    nearest = [
        rows[nearest_rows(centres, X[rows], min(scales[-1], len(rows)), n_threads)[1]]
        for rows in group_positions(labels, n_classes)
    ]
    found = [
        _fisher_axes(X[rows], labels[rows])[:n_axes]
        for scale in scales
        for rows in np.hstack([neighbours[:, :scale] for neighbours in nearest])
    ]
    return unit_rows(np.vstack(found)[:n_basis])


def _fisher_axes(X: Array, labels: Array) -> Array:
    """As rows, the best first. X comes class by class."""
    X = X - X.mean(axis=0)
    X /= np.abs(X).max() or 1
    within = centre_segments(X, labels)
    scatter = within.T @ within
    scatter += (SHRINKAGE * np.trace(scatter) / len(scatter) + 1e-12) * np.eye(len(scatter))
    means = X - within
    return linalg.eigh(means.T @ means, scatter, check_finite=False)[1].T[::-1]
