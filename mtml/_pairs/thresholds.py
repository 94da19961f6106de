"""Choosing the distance up to which a pair counts as the same."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from .._validation.parameters import check_choice, check_number

# The rate that each strategy must reach, and the one that it then makes as high as it can.
_BOUNDED = {
    "precision": ("precision", "recall"),
    "recall": ("recall", "precision"),
    "max_tpr": ("specificity", "recall"),
    "max_tnr": ("recall", "specificity"),
}


@dataclass(frozen=True)
class Criterion:
    strategy: str = "accuracy"
    min_rate: float | None = None
    beta: float = 1.0

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, ("accuracy", "f_beta", *_BOUNDED))
        if self.strategy in _BOUNDED:
            check_number(f"min_rate, with strategy={self.strategy!r},", self.min_rate, 1)
        if self.strategy == "f_beta":
            check_number("beta", self.beta)

    def threshold(self, distances: Array, is_same: Array) -> tuple[float, bool]:
        """The best threshold, and whether it reaches ``min_rate``. Both arrays are (n_pairs,).

        It lies midway between two distances, so tied pairs get one answer. If none reaches the
        rate, it is the one that comes nearest.
        """
        values, at = np.unique(distances, return_inverse=True)
        hits = np.append(0, np.bincount(at, is_same).cumsum())
        alarms = np.append(0, np.bincount(at, ~is_same).cumsum())
        middles = values[:-1] + np.diff(values) / 2
        # Between neighbouring floats, the middle may round up.
        middles = np.where(middles < values[1:], middles, values[:-1])
        options = np.concatenate([[np.nextafter(values[0], -np.inf)], middles, values[-1:]])
        rates = {
            "recall": hits / max(hits[-1], 1),
            "precision": hits / np.maximum(hits + alarms, 1),
            "specificity": 1 - alarms / max(alarms[-1], 1),
        }
        if self.strategy == "accuracy":
            return float(options[np.argmax(hits - alarms)]), True
        if self.strategy == "f_beta":
            f_scores = hits / np.maximum(self.beta**2 * hits[-1] + hits + alarms, 1e-300)
            return float(options[np.argmax(f_scores)]), True
        bounded, sought = (rates[name] for name in _BOUNDED[self.strategy])
        assert self.min_rate is not None
        reached = np.minimum(bounded, self.min_rate - 1e-12)
        best = np.lexsort((bounded, sought, reached))[-1]
        return float(options[best]), bool(bounded[best] >= self.min_rate - 1e-12)
