"""How members are mixed and calibrated for each pattern: a mask of the views that a subject has."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..._data.dataset import Dataset
from ..._io import checks
from ..._io.state import Field, saved
from ..._members.kernel.calibration import fit_slopes, probabilities
from ..._members.protocol import Forecast, Targets
from ..._members.views.ridge import Sample, ViewRidge, mean_of_present
from ..._members.views.view import METRIC
from ..._members.weighing import mixing_weights
from ..._types import Array
from ..calibration import Calibration

FEWEST_CALIBRATING = 15
# A ridge draws scores towards the classes' shares, so that rare classes would seldom win.
STRETCHES = (1.0, 1.4, 2.0)
EVENNESS_OF_NUMBERS = 5.0  # their members differ far more in error than those of classes do


@saved(
    "mtml.views.Labels",
    data=Field("data", checks.instance(Dataset)),
    is_labelled=Field("is_labelled", checks.array("b", "n_subjects")),
    Y=Field("Y", checks.floats("n_subjects", "n_outputs")),
    centre=Field("centre", checks.floats("n_outputs")),
    scale=Field("scale", checks.positive),
)
@dataclass(frozen=True)
class Labels:
    """The kept subjects' labels, given or inferred."""

    # An unlabelled subject's y is a draw from the teacher's forecast. Until then its weight is 0.
    data: Dataset
    is_labelled: Array  # (n_subjects,)
    Y: Array  # (n_subjects, n_outputs) what members predict: less ``centre``, over ``scale``
    centre: Array  # (n_outputs,)
    scale: float

    @classmethod
    def of(cls, data: Dataset) -> Self:
        y, weights = np.asarray(data.y), np.asarray(data.weight)
        if data.classes is None:
            units = Targets(replace(data, task=0 * data.task).take(np.flatnonzero(weights))).units
            Y, centre, scale = y[:, None], units.centres[-1:], float(units.scales[-1])
        else:
            Y = np.eye(len(data.classes))[y]
            centre, scale = np.average(Y, 0, weights), 1.0
        return cls(data, weights > 0, (Y / scale - centre / scale), centre, scale)

    @property
    def weights(self) -> Array:
        return np.asarray(self.data.weight)

    def _verify_saved(self) -> None:
        y, targets = np.asarray(self.data.y), Targets(self.data)
        checks.require(self.Y.shape == (len(y), targets.n_outputs), "has other subjects")
        is_known = np.isfinite(y) if targets.are_numbers else np.isin(y, range(targets.n_outputs))
        checks.require(is_known.all() and (targets.are_numbers or y.dtype.kind == "i"), "is odd")
        checks.require(self.weights.min() >= 0 and self.data.group is not None, "has odd weights")


@dataclass(frozen=True)
class Blend:
    """The mixture for one pattern."""

    weights: Array  # (n_members,)
    stretch: float  # multiplies the centred scores
    slopes: Array  # turn scores into probabilities; for numbers, the held-out error
    calibration: Calibration
    rows: Array  # the subjects that calibrated it
    targets: Targets  # of those
    tested: Forecast  # for those, before calibration

    def forecast(self, labels: Labels, scores: Array) -> Forecast:
        """From each weighted member's scores: (n_weighted, n_samples, n_outputs)."""
        weights = self.weights[self.weights > 0]
        mixed = np.tensordot(weights, scores, 1)
        mean = labels.centre + labels.scale * self.stretch * mixed
        if not self.targets.are_numbers:
            return Forecast(probabilities(mean, self.slopes, np.ones(mean.shape, bool)))
        # Members part ways on subjects that are unlike the training set.
        variance = self.slopes[0] ** 2 + weights @ (scores - mixed)[:, :, 0] ** 2
        least = 0 if self.targets.are_amounts else -np.inf
        return Forecast(np.maximum(mean, least), labels.scale * np.sqrt(variance))

    def point(self, forecast: Forecast) -> Array:
        """The calibrated probabilities or numbers, of shape (n_samples, n_outputs)."""
        if self.targets.are_numbers:
            return forecast.mean
        return self.calibration.probabilities(self.targets, forecast.mean)


@saved(
    "mtml.views.Mixture",
    labels=Field("labels", checks.instance(Labels)),
    has=Field("has", checks.array("b", "n_subjects", "n_views")),
    members=Field("members", checks.listing(checks.instance(ViewRidge))),
)
@dataclass(frozen=True)
class Mixture:
    """Patterns are too many to list, so each is weighed when it is first met."""

    labels: Labels
    has: Array  # (n_subjects, n_views)
    members: list[ViewRidge]

    _derived = ("_blends",)

    @cached_property
    def _blends(self) -> dict[bytes, Blend]:
        return {}

    @property
    def served(self) -> Array:
        """A mask of the views that some member reads."""
        return np.isin(range(self.has.shape[1]), np.concatenate([m.views for m in self.members]))

    def blend(self, pattern: Array) -> Blend:
        if pattern.tobytes() not in self._blends:
            self._blends[pattern.tobytes()] = self._weighed(pattern)
        return self._blends[pattern.tobytes()]

    def _weighed(self, pattern: Array) -> Blend:
        labels = self.labels
        serving = [
            at
            for at, member in enumerate(self.members)
            if pattern[member.views].sum() >= min(len(member.views), 2)
        ]
        scores = np.array([self.members[at].tested(pattern) for at in serving])
        # Where a subject lacks a member's view, the other members stand in.
        usual = mean_of_present(scores, 0)
        scores = np.where(np.isnan(scores), usual, scores)
        cover = self.has[:, pattern].mean(axis=1) * ~np.isnan(usual[:, 0])
        rows = np.flatnonzero(cover)
        errors = scores[:, rows] - labels.Y[rows]
        row_weights, weights = (labels.weights * cover**2)[rows], np.zeros(len(self.members))
        if labels.data.classes is None:
            weights[serving] = mixing_weights(list(errors), row_weights, EVENNESS_OF_NUMBERS)
        else:
            is_metric = np.array([METRIC in self.members[at].scalings for at in serving])
            weights[serving] = _by_family(errors, row_weights, is_metric, labels.is_labelled[rows])
        scores = scores[weights[serving] > 0]
        tiers = [labels.is_labelled & (cover == 1), labels.is_labelled & (cover > 0), cover > 0]
        enough = min(FEWEST_CALIBRATING, labels.is_labelled.sum())
        rows = np.flatnonzero(next((t for t in tiers if t.sum() >= enough), tiers[-1]))
        return self._calibrated(weights, rows, scores[:, rows])

    def _calibrated(self, weights: Array, rows: Array, scores: Array) -> Blend:
        labels = self.labels
        data = labels.data.take(rows)
        targets = Targets(replace(data, task=0 * data.task, ids=[0]))
        mixed = np.tensordot(weights[weights > 0], scores, 1)
        blend = Blend(weights, 1.0, np.empty(0), Calibration(), rows, targets, Forecast(mixed))
        if targets.are_numbers:
            errors = mixed[:, 0] - (targets.y / labels.scale - labels.centre / labels.scale)
            error = np.sqrt([np.average(errors**2, weights=targets.weights) + 1e-24])
            blend = replace(blend, slopes=error)
        else:
            stretch, slopes = _stretch_and_slopes(labels.centre, mixed, targets)
            blend = replace(blend, stretch=stretch, slopes=slopes)
        tested = blend.forecast(labels, scores)
        at = np.arange(len(rows))
        if targets.are_numbers:
            n_units = len(np.unique(np.asarray(data.group)))
            calibration = Calibration.of_numbers(targets, at, tested, n_units, 0.0)
        else:
            calibration = Calibration.of_classes(targets, at, tested.mean, False)
        return replace(blend, calibration=calibration, tested=tested)

    def held_out(self) -> Array:
        """Each taught subject's held-out scores, from the views it has: (n_subjects, n_outputs)."""
        found = np.zeros_like(self.labels.Y)
        for pattern, rows in patterns_of(self.has, np.flatnonzero(self.labels.weights)):
            weights = self.blend(pattern).weights
            for at in np.flatnonzero(weights):
                found[rows] += weights[at] * self.members[at].tested(pattern)[rows]
        return found

    def scores(self, train: Sample, asked: Sample, rows: Array, pattern: Array) -> Array:
        """Of each weighted member, for ``rows`` of one pattern: (n_weighted, n_rows, n_outputs)."""
        used = np.flatnonzero(self.blend(pattern).weights)
        return np.array([self.members[at].predict(train, asked, rows, pattern) for at in used])

    def _verify_saved(self) -> None:
        n_subjects, n_outputs = self.labels.Y.shape
        checks.require(len(self.has) == n_subjects and self.members, "has other subjects")
        for member in self.members:
            is_sound = member.held_out.shape[::2] == (n_subjects, n_outputs)
            is_sound &= np.diff([-1, *member.points, n_subjects]).min() > 0
            is_sound &= np.diff([-1, *member.views, self.has.shape[1]]).min() > 0
            checks.require(is_sound and not np.isinf(member.held_out).any(), "has an odd member")


def _stretch_and_slopes(shares: Array, scores: Array, targets: Targets) -> tuple[float, Array]:
    """Those with the least log loss on held-out centred ``scores``: (n_tested, n_classes)."""
    is_possible, found = np.ones(scores.shape, bool), {}
    for stretch in STRETCHES:
        slopes = fit_slopes(shares + stretch * scores, targets.y, targets.weights, is_possible)
        P = probabilities(shares + stretch * scores, slopes, is_possible)
        loss = -targets.weights @ np.log(P[np.arange(len(P)), targets.y] + 1e-300)
        found[loss, stretch] = slopes
    return min(found)[1], found[min(found)]


def _by_family(errors: Array, row_weights: Array, is_metric: Array, is_labelled: Array) -> Array:
    """Of members whose errors are (n_members, n_rows, n_outputs), within and then between families.

    Inferred labels come from the plain family and would favour it, so the given ones set its share.
    """
    families = [own for own in (~is_metric, is_metric) if own.any()]
    weights = np.zeros((len(families), len(errors)))
    for own, family in zip(weights, families, strict=True):
        own[family] = mixing_weights(list(errors[family]), row_weights)
    at = is_labelled if is_labelled.any() else ~is_labelled
    mixed = np.tensordot(weights, errors[:, at], 1)
    return mixing_weights(list(mixed), row_weights[at]) @ weights


def patterns_of(has: Array, rows: Array) -> list[tuple[Array, Array]]:
    """Each pattern among those ``rows`` of ``has``, (n_subjects, n_views), and its rows."""
    patterns, codes = np.unique(has[rows], axis=0, return_inverse=True)
    return [(pattern, rows[codes.ravel() == at]) for at, pattern in enumerate(patterns)]
