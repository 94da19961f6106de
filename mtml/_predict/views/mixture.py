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
from ..._members.weighing import mixing_weights
from ..._types import Array
from ..calibration import Calibration

FEWEST_CALIBRATING = 15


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
    slopes: Array  # turn scores into probabilities; for numbers, the held-out error
    calibration: Calibration
    rows: Array  # the subjects that calibrated it
    targets: Targets  # of those
    tested: Forecast  # for those, before calibration

    def forecast(self, labels: Labels, scores: Array) -> Forecast:
        """From each weighted member's scores: (n_weighted, n_samples, n_outputs)."""
        weights = self.weights[self.weights > 0]
        mixed = np.tensordot(weights, scores, 1)
        mean = labels.centre + labels.scale * mixed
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
        weights = np.zeros(len(self.members))
        weights[serving] = mixing_weights(list(errors), (labels.weights * cover**2)[rows])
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
        if targets.are_numbers:
            errors = mixed[:, 0] - (targets.y / labels.scale - labels.centre / labels.scale)
            slopes = np.sqrt([np.average(errors**2, weights=targets.weights) + 1e-24])
        else:
            is_possible = np.ones(mixed.shape, bool)
            slopes = fit_slopes(labels.centre + mixed, targets.y, targets.weights, is_possible)
        blend = Blend(weights, slopes, Calibration(), rows, targets, Forecast(mixed))
        tested = blend.forecast(labels, scores)
        at = np.arange(len(rows))
        if targets.are_numbers:
            n_units = len(np.unique(np.asarray(data.group)))
            calibration = Calibration.of_numbers(targets, at, tested, n_units, 0.0)
        else:
            calibration = Calibration.of_classes(targets, at, tested.mean, False)
        return replace(blend, calibration=calibration, tested=tested)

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


def patterns_of(has: Array, rows: Array) -> list[tuple[Array, Array]]:
    """Each pattern among those ``rows`` of ``has``, (n_subjects, n_views), and its rows."""
    patterns, codes = np.unique(has[rows], axis=0, return_inverse=True)
    return [(pattern, rows[codes.ravel() == at]) for at, pattern in enumerate(patterns)]
