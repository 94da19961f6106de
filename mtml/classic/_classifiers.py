"""What an estimator that learns from tuples can say about other tuples."""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score
from sklearn.utils import ClassifierTags, Tags

from .._data.supervision import read_pair_labels
from .._io import checks
from .._io.state import Field, saved
from .._pairs.thresholds import Criterion
from .._types import Array
from .._warnings import warn
from ._base import Classic
from ._tuples import NAMES, Tuples, check_tuples


class TupleClassifier(Classic):
    classes_ = np.array([0, 1])  # as in metric-learn, though predictions may be -1 and 1
    _size: ClassVar[int]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.target_tags.required = self._size == 2
        return tags

    def fit_transform(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Not available: ``fit`` takes tuples, and ``transform`` rows."""
        raise ValueError(
            f"{type(self).__name__} learns from {NAMES[self._size]} and transforms rows. Call fit "
            f"and then transform, or use {type(self).__name__}_Supervised."
        )

    def _as_points(self, given: ArrayLike) -> Array:
        return check_tuples(self._look_up(given, 2), self._size)

    def _read_tuples(self, given: ArrayLike) -> Tuples:
        tuples = self._as_points(given)
        points, columns = self._read_points(tuples.reshape(-1, tuples.shape[2]))
        return Tuples(points, np.arange(len(points)).reshape(-1, self._size), columns)

    def _lead(self, given: ArrayLike, near: list[int], far: list[int]) -> Array:
        tuples = self._as_points(given)
        return self.pair_distance(tuples[:, far]) - self.pair_distance(tuples[:, near])


@saved(
    threshold=Field("threshold_", checks.number),
    has_zeros=Field("_has_zeros", checks.instance(bool), False),
)
class PairsClassifier(TupleClassifier):
    _size = 2
    threshold_: float
    _has_zeros = False  # whether y at fit had 0 in place of -1
    _fit_pairs: Callable[..., Any]  # from pairs and whether each is similar

    def decision_function(self, pairs: ArrayLike) -> Array:
        """The negative of each pair's distance, of shape (n_pairs,)."""
        return self.pair_score(self._as_points(pairs))

    def predict(self, pairs: ArrayLike) -> Array:
        """1 for each pair whose distance is at most ``threshold_``; else -1, or 0 if y had 0."""
        distances = -self.decision_function(pairs).astype(float)
        return np.where(distances <= self.threshold_, 1, 0 if self._has_zeros else -1)

    def score(self, pairs: ArrayLike, y: ArrayLike) -> float:
        """The area under the ROC curve, which needs no threshold."""
        scores = self.decision_function(pairs)
        return float(roc_auc_score(read_pair_labels(y, "y", len(scores)), scores))

    def set_threshold(self, threshold: float) -> Self:
        """Set the distance up to which a pair counts as similar."""
        self._check_fitted()
        try:
            value = float(threshold)
        except (TypeError, ValueError):
            value = np.nan
        if not np.isfinite(value):
            raise ValueError(f"threshold must be a finite real number; got {threshold!r}.")
        self.threshold_ = value
        return self

    def calibrate_threshold(
        self,
        pairs_valid: ArrayLike,
        y_valid: ArrayLike,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Choose the threshold on labelled pairs, best on some that ``fit`` has not seen.

        ``strategy`` is as in `~mtml.PairClassifier`; or "max_tpr", for the highest true positive
        rate at a true negative rate of ``min_rate``; or "max_tnr", for the reverse.
        """
        criterion = Criterion(strategy, min_rate, beta)
        distances = -self.decision_function(pairs_valid).astype(float)
        is_similar = read_pair_labels(y_valid, "y_valid", len(distances))
        self.threshold_, is_reached = criterion.threshold(distances, is_similar)
        if not is_reached:
            warn(f"No threshold reaches min_rate={min_rate}, so the nearest is taken. Lower it.")
        return self

    def _fit_and_calibrate(
        self, given: ArrayLike, y: ArrayLike, calibration: dict[str, Any] | None, **options: Any
    ) -> Self:
        calibration = calibration or {}
        Criterion(**calibration)
        pairs = self._read_tuples(given)
        is_similar = read_pair_labels(y, "y", len(pairs.indices))
        self._fit_pairs(pairs, is_similar, **options)
        self._has_zeros = bool((np.asarray(y) == 0).any())
        return self.calibrate_threshold(pairs.points[pairs.indices], is_similar, **calibration)


class TripletsClassifier(TupleClassifier):
    _size = 3

    def decision_function(self, triplets: ArrayLike) -> Array:
        """For each (a, b, c), by how much b is nearer to a than c is."""
        return self._lead(triplets, [0, 1], [0, 2])

    def predict(self, triplets: ArrayLike) -> Array:
        """1 for each (a, b, c) in which b is the nearer to a, and -1 for the rest."""
        return np.where(self.decision_function(triplets) > 0, 1, -1)

    def score(self, triplets: ArrayLike) -> float:
        """The share of the triplets that are in order."""
        return float(np.mean(self.predict(triplets) == 1))


class QuadrupletsClassifier(TupleClassifier):
    _size = 4

    def decision_function(self, quadruplets: ArrayLike) -> Array:
        """For each (a, b, c, d), by how much a and b are nearer than c and d."""
        return self._lead(quadruplets, [0, 1], [2, 3])

    def predict(self, quadruplets: ArrayLike) -> Array:
        """1 where the first pair is the nearer, -1 where the second is, and 0 for a tie."""
        return np.sign(self.decision_function(quadruplets))

    def score(self, quadruplets: ArrayLike) -> float:
        """The share of the quadruplets that are in order. A tie counts half."""
        return float(np.mean(self.predict(quadruplets) + 1) / 2)
