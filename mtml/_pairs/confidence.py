"""The least that a rate may be in use, given held-out pairs that are not independent."""

import numpy as np
from scipy import special

from .._types import Array


def lower_bound(n_right: Array, n_tried: Array, confidence: float) -> Array:
    """Clopper and Pearson's, for counts that need not be whole. The arrays have one shape."""
    found = special.betaincinv(np.maximum(n_right, 1e-9), n_tried - n_right + 1, 1 - confidence)
    return np.where(n_right > 0, found, 0)


def design_effect(is_right: Array, units: Array, confidence: float) -> float:
    """How many of these pairs tell as much as one independent pair would.

    ``is_right`` is (n_pairs,), and ``units`` (n_pairs, 2) holds what each one's rows are of. Pairs
    that share a unit err together, and few units show that variance only roughly.
    """
    if len(is_right) == 0:
        return 1.0
    residuals = is_right - is_right.mean()
    codes = np.unique(units, return_inverse=True)[1].reshape(-1, 2)
    spans = codes[:, 0] != codes[:, 1]
    totals = np.bincount(
        np.append(codes[:, 0], codes[spans, 1]), np.append(residuals, residuals[spans])
    )
    # A pair of two units is in two totals, and its own square must count once.
    variance = totals @ totals - residuals[spans] @ residuals[spans]
    level = max(confidence, 0.6)
    doubt = special.stdtrit(max(len(totals) - 1, 1), level) / special.ndtri(level)
    return float(max(variance / (residuals @ residuals or 1), 1) * doubt**2)
