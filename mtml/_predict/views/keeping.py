"""Which subjects a model keeps, which are duplicates, and which are held out together."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._data.dataset import Dataset
from ..._data.duplicates import cell_hashes, equal_runs, with_duplicates_grouped
from ..._linalg.matrices import row_hashes
from ..._members.views.view import View
from ..._types import Array, Matrix

# Of the subjects that have any one view.
MOST_LABELLED = 2000
MOST_UNLABELLED = 1500
MOST_KEPT = 2500


def kept_subjects(data: Dataset, has: Array, rng: np.random.RandomState) -> Array:
    """Ascending. Every class and task is kept; unlabelled subjects with more views come first.

    ``data`` has a weight of 0 for no label, and ``has`` is (n_subjects, n_views).
    """
    is_labelled = np.asarray(data.weight) > 0
    order = rng.permutation(len(has))
    labelled, others = order[is_labelled[order]], order[~is_labelled[order]]
    others = others[np.argsort(-has[others].sum(axis=1), kind="stable")]
    kinds = data.task if data.classes is None else data.task * len(data.classes) + data.y
    kept = [labelled[np.unique(kinds[labelled], return_index=True)[1]]]
    for own in has.T:
        kept.append(labelled[own[labelled]][:MOST_LABELLED])
        kept.append(others[own[others]][: min(MOST_UNLABELLED, MOST_KEPT - len(kept[-1]))])
    return np.unique(np.concatenate(kept))


def grouped(data: Dataset, views: list[View]) -> Dataset:
    """With a group for each subject, which its duplicates share."""
    hashes = _hashes(views, data.n_samples)
    joined: Matrix = sparse.csr_array((len(hashes), 1))
    if len(set(hashes)) < len(hashes) and all(view.features for view in views):
        # Their cells show whether they are equal by chance.
        parts = [np.full((len(hashes), view.cells.shape[1]), np.nan) for view in views]
        for part, view in zip(parts, views, strict=True):
            part[view.rows] = view.cells
        joined = np.hstack(parts)
    group = with_duplicates_grouped(data.with_matrix(joined), hashes).group
    return replace(data, group=np.arange(data.n_samples) if group is None else group)


def merged(data: Dataset, views: list[View]) -> tuple[Dataset, list[View]]:
    """One weighted subject for each set of duplicates, in an order that only their values decide.

    The labelled subjects' weights then have a mean of 1.
    """
    data = grouped(data, views)
    y, weights, groups = map(np.asarray, (data.y, data.weight, data.group))
    order, starts = equal_runs(groups, y, weights > 0, data.task, _hashes(views, len(y)))
    weights, order = np.add.reduceat(weights[order], starts), order[starts]
    # Rounded, so that their scale leaves no trace in the last digits.
    relative = np.maximum(weights / weights[weights > 0].mean(), 1e-6).astype(np.float32)
    firsts, codes = np.unique(groups[order], return_index=True, return_inverse=True)[1:]
    groups = np.unique(firsts[codes], return_inverse=True)[1]
    data = replace(data.take(order), weight=np.where(weights > 0, relative, 0 * weights))
    return replace(data, group=groups), [view.take(order) for view in views]


def _hashes(views: list[View], n_subjects: int) -> Array:
    hashes = np.zeros(n_subjects, np.uint64)
    for view in views:
        is_sparse = sparse.issparse(view.cells)
        hashes *= np.uint64(31)
        hashes[view.rows] += row_hashes(view.cells, 1) if is_sparse else cell_hashes(view.cells)
    return hashes
