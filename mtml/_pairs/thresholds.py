"""Choosing the distance up to which a pair counts as the same."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from .._validation.parameters import check_choice, check_number
from .calibration import least_precisions
from .confidence import design_effect, lower_bound

ROUNDING = 1e-12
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

    def threshold(self, distances: Array, is_same: Array, tilt: float = 1.0) -> tuple[float, bool]:
        """The best threshold, and whether it reaches ``min_rate``. Both arrays are (n_pairs,).

        A pair that is not the same counts ``tilt`` times. If no threshold reaches the rate, it is
        the one that comes nearest.
        """
        options, hits, alarms = _cuts(distances, is_same)
        if self.strategy == "accuracy":
            return float(options[np.argmax(hits - tilt * alarms)]), True
        if self.strategy == "f_beta":
            totals = np.maximum(self.beta**2 * hits[-1] + hits + tilt * alarms, 1e-300)
            return float(options[np.argmax(hits / totals)]), True
        rates = _rates(hits, tilt * alarms)
        threshold, rate = self._best(options, *(rates[name] for name in _BOUNDED[self.strategy]))
        return threshold, self.is_met_by(rate)

    def sure_threshold(
        self, distances: Array, is_same: Array, tilt: float, units: Array, confidence: float
    ) -> tuple[float, float]:
        """As `threshold`, for a lower bound on the precision or recall; and that bound.

        ``units`` is (n_pairs, 2), and says what each pair's rows are of.
        """
        options, hits, alarms = _cuts(distances, is_same)
        is_taken = distances <= self.threshold(distances, is_same, tilt)[0]
        sought = _rates(hits, tilt * alarms)[_BOUNDED[self.strategy][1]]
        if self.strategy == "recall":
            effect = design_effect(is_taken[is_same], units[is_same], confidence)
            least = lower_bound(hits / effect, hits[-1] / effect, confidence)
            return self._best(options, least, sought)
        # Held-out precision wavers as the threshold grows, so the search gets several chances to
        # be lucky. Half the risk is set aside for that.
        confidence = (1 + confidence) / 2
        effect = design_effect(is_same[is_taken], units[is_taken], confidence)
        least = lower_bound(hits / effect, (hits + alarms) / effect, confidence)
        threshold, rate = self._best(options, least / (least + tilt * (1 - least)), sought)
        if not self.is_met_by(rate):
            # Counts favour a loose threshold, which has more pairs to vouch for it. A stricter one
            # is likelier to meet the rate, and a smooth curve can tell how strict.
            ordered, least = least_precisions(distances, is_same, confidence, effect)
            if len(enough := ordered[least / (least + tilt * (1 - least)) >= self.min_rate]):
                threshold = min(threshold, float(enough[-1]))
        return threshold, rate

    def is_met_by(self, rate: float) -> bool:
        return self.min_rate is None or rate >= self.min_rate - ROUNDING

    def _best(self, options: Array, bounded: Array, sought: Array) -> tuple[float, float]:
        assert self.min_rate is not None
        best = np.lexsort((bounded, sought, np.minimum(bounded, self.min_rate - ROUNDING)))[-1]
        return float(options[best]), float(bounded[best])


def _cuts(distances: Array, is_same: Array) -> tuple[Array, Array, Array]:
    """Each threshold, and the matches and other pairs within it. All are (n_thresholds,).

    They lie midway between two distances, so tied pairs get one answer.
    """
    values, at = np.unique(distances, return_inverse=True)
    hits = np.append(0, np.bincount(at, is_same).cumsum())
    alarms = np.append(0, np.bincount(at, ~is_same).cumsum())
    middles = values[:-1] + np.diff(values) / 2
    # Between neighbouring floats, the middle may round up.
    middles = np.where(middles < values[1:], middles, values[:-1])
    return np.concatenate([[np.nextafter(values[0], -np.inf)], middles, values[-1:]]), hits, alarms


def _rates(hits: Array, alarms: Array) -> dict[str, Array]:
    return {
        "recall": hits / max(hits[-1], 1),
        "precision": hits / np.maximum(hits + alarms, 1),
        "specificity": 1 - alarms / (alarms[-1] or 1),
    }
