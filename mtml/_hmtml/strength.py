"""How well a task's own features part its classes, and so how much weight a partner gets."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from .._linalg.matrices import dense, evenly_spaced
from .._types import Array, Matrix

JUDGED_ROWS = 1000
RUN = 4


def strength(X: Matrix, labels: Array) -> float | None:
    """The odds that a row of a row's own class is nearer to it than one of another class.

    They do not depend on how many classes there are. X is (n_samples, n_features), and ``labels``
    (n_samples,). None means that there is no pair of one kind to judge by.
    """
    rows = np.argsort(labels, kind="stable")
    if len(rows) > JUDGED_ROWS:
        # Runs of the sorted rows keep pairs of one class together, however small the classes are.
        firsts = RUN * evenly_spaced(len(rows) // RUN, JUDGED_ROWS // RUN)
        rows = rows[np.add.outer(firsts, np.arange(RUN)).ravel()]
    Z = dense(X[rows])
    is_other = ~np.eye(len(rows), dtype=bool)
    shape = (len(rows), len(rows) - 1)
    ranks = stats.rankdata(cdist(Z, Z, "sqeuclidean")[is_other].reshape(shape), axis=1)
    is_same = np.equal.outer(labels[rows], labels[rows])[is_other].reshape(shape)
    n_same = is_same.sum(axis=1)
    n_comparisons = np.sum(n_same * (shape[1] - n_same))
    if n_comparisons == 0:
        return None
    share_lost = (ranks[is_same].sum() - np.sum(n_same * (n_same + 1) / 2)) / n_comparisons
    # One row's worth of each outcome keeps the odds finite, and modest where rows are few.
    return float((1 - share_lost + 1 / len(rows)) / (share_lost + 1 / len(rows)))


def relative(partner: float | None, own: float | None) -> float:
    """A partner's strength over one's own; 1 if either is unknown."""
    return 1.0 if partner is None or own is None else partner / own
