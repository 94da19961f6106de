"""The share of matches among pairs: in use, and as a batch shows it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._types import Array
from .thresholds import Criterion

# A batch plainly has another share if it is off by this many standard errors, in its odds by this
# factor, and by this much outright.
PLAIN_ERRORS = 4.0
PLAIN_FACTOR = 3.0
PLAIN_GAP = 0.05
FEWEST_PAIRS = 50


def tilt(is_same: Array, share: float) -> float:
    """What each other pair must weigh, beside a match, for matches to have that share."""
    return float(is_same.sum() / np.sum(~is_same) * (1 - share) / share)


@saved(
    "mtml.pairs.Gauge",
    share=Field("share", checks.positive),
    cut=Field("cut", checks.number),
    near=Field("near", checks.floats("n_kinds")),
    variances=Field("variances", checks.floats("n_kinds")),
)
@dataclass(frozen=True)
class Gauge:
    """Reads a batch's share of matches from how many of its pairs lie within one distance."""

    share: float  # that the model assumes
    cut: float
    near: Array  # (2,) how often other pairs, and matches, lie within it
    variances: Array  # (2,) of those

    @classmethod
    def of(cls, distances: Array, is_same: Array, share: float) -> Self:
        """From held-out pairs of both kinds. The arrays are (n_pairs,)."""
        cut, _ = Criterion().threshold(distances, is_same, tilt(is_same, 0.5))
        counts = np.bincount(is_same) + 2
        near = (np.bincount(is_same, distances <= cut) + 1) / counts
        return cls(share, cut, near, near * (1 - near) / counts)

    def other_share(self, distances: Array) -> float | None:
        """That of a batch, of shape (n_pairs,), if it plainly is not the assumed one."""
        if len(distances) < FEWEST_PAIRS or self.near[1] <= self.near[0]:
            return None
        mix = np.array([1 - self.share, self.share])
        expected = mix @ self.near
        excess = np.mean(distances <= self.cut) - expected
        variance = mix**2 @ self.variances + expected * (1 - expected) / len(distances)
        found = float(np.clip(self.share + excess / (self.near[1] - self.near[0]), 0, 1))
        low, high = sorted([found, self.share])
        is_far = high - low > PLAIN_GAP and high * (1 - low) > PLAIN_FACTOR * low * (1 - high)
        return found if is_far and excess**2 > PLAIN_ERRORS**2 * variance else None

    def _verify_saved(self) -> None:
        checks.require(len(self.near) == 2 and self.share < 1, "has odd shares")
