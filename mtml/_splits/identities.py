"""The things that rows are of, as far as pairs of the same thing tell."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._types import Array


def linked(pairs: Array, n_samples: int) -> Array:
    """A code for each row, (n_samples,), that rows share if a chain of ``pairs`` joins them."""
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (n_samples, n_samples))
    return csgraph.connected_components(links)[1].astype(np.int64)
