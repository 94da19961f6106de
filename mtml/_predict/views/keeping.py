"""Which subjects a model keeps, and which of them are held out together."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._data.dataset import Dataset
from ..._data.duplicates import cell_hashes, with_duplicates_grouped
from ..._linalg.matrices import row_hashes
from ..._members.views.view import View
from ..._types import Array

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
    hashes = np.zeros(data.n_samples, np.uint64)
    for view in views:
        is_sparse = sparse.issparse(view.cells)
        hashes *= np.uint64(31)
        hashes[view.rows] += row_hashes(view.cells, 1) if is_sparse else cell_hashes(view.cells)
    cells = [view.cells for view in views if view.features and len(view.rows) == data.n_samples]
    joined = np.hstack(cells) if len(cells) == len(views) else sparse.csr_array((len(hashes), 1))
    group = with_duplicates_grouped(data.with_matrix(joined), hashes).group
    return replace(data, group=np.arange(data.n_samples) if group is None else group)
