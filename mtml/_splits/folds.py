"""Assigning rows to folds."""

import numpy as np
from scipy import sparse

from .._types import Array


def assign_rows(strata: Array, n_folds: int, random_state: np.random.RandomState | None) -> Array:
    """A fold for each row. Every stratum is spread as evenly as its size allows, however small.

    ``strata`` and the result are (n_samples,).
    """
    within = (
        np.arange(len(strata)) if random_state is None else random_state.permutation(len(strata))
    )
    folds = np.empty(len(strata), dtype=np.int64)
    folds[np.lexsort((within, strata))] = np.arange(len(strata)) % n_folds
    return folds


def assign_groups(
    strata: Array, groups: Array, n_folds: int, random_state: np.random.RandomState | None
) -> Array:
    """A fold for each row, keeping groups whole: largest first, where its strata are rarest.

    ``strata``, ``groups`` and the result are (n_samples,).
    """
    groups = np.unique(groups, return_inverse=True)[1]
    table = sparse.csr_array((np.ones(len(strata)), (groups, strata)))
    shares = table.data / np.bincount(strata)[table.indices]
    sizes = np.bincount(groups)
    loads = np.zeros((n_folds, table.shape[1]))
    order = np.arange(len(sizes)) if random_state is None else random_state.permutation(len(sizes))
    folds = np.empty(len(sizes), dtype=np.int64)
    filled = np.zeros(n_folds)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        own = slice(*table.indptr[group : group + 2])
        fold = folds[group] = np.lexsort((filled, loads[:, table.indices[own]] @ shares[own]))[0]
        loads[fold, table.indices[own]] += shares[own]
        filled[fold] += sizes[group]
    return folds[groups]
