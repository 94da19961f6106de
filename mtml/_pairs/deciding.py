"""Each task's threshold, from its held-out pairs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._text import listed
from .._types import Array
from .._warnings import warn
from .reading import Pairs
from .shares import tilt
from .thresholds import Criterion


@dataclass(frozen=True)
class HeldOut:
    distances: Array  # (n_pairs,) NaN where a pair could not be held out
    is_same: Array  # (n_pairs,)
    units: Array  # (n_pairs, 2) what each one's rows are of
    share: float = 0.5  # of matches, in use

    @property
    def tilt(self) -> float:
        return tilt(self.is_same, self.share)

    def part(self, at: Array, prevalence: float | None) -> Self:
        """Those of some pairs that have a distance. The share is of all of them, if not given."""
        known = at[~np.isnan(self.distances[at])]
        share = prevalence or float(self.is_same[at].sum() / max(len(at), 1))
        return replace(
            self,
            distances=self.distances[known],
            is_same=self.is_same[known],
            units=self.units[known],
            share=share,
        )


def of_each_task(held: HeldOut, pairs: Pairs, prevalence: float | None) -> list[HeldOut]:
    """A task that lacks either kind of pair gets those of all tasks."""
    whole = held.part(np.arange(len(held.is_same)), prevalence)
    parts = [held.part(at, prevalence) for at in pairs.by_task]
    parts = [own if own.is_same.any() and not own.is_same.all() else whole for own in parts]
    if lacking := [id_ for id_, own in zip(pairs.data.ids, parts, strict=True) if own is whole]:
        warn(
            f"Task {listed(lacking)} lacks held-out pairs of both kinds, so it takes the "
            "threshold of all tasks together."
        )
    return parts


def fit_thresholds(
    tasks: list[HeldOut], ids: list[Any], criterion: Criterion, confidence: float
) -> tuple[Array, Array | None]:
    """The thresholds and, given a ``min_rate``, the rates that they assure. Both are (n_tasks,)."""
    plain = [criterion.threshold(own.distances, own.is_same, own.tilt) for own in tasks]
    if criterion.min_rate is None:
        return np.array([threshold for threshold, _ in plain]), None
    thresholds, rates = np.transpose(
        [
            criterion.sure_threshold(own.distances, own.is_same, own.tilt, own.units, confidence)
            for own in tasks
        ]
    )
    asked = f"a {criterion.strategy} of {criterion.min_rate}"
    for is_reached, fault, remedy in (
        (False, f"No threshold reaches {asked}", "Lower min_rate."),
        (True, f"Too few held-out pairs vouch for {asked}", "Label more pairs, or lower min_rate."),
    ):
        at = [t for t, (_, met) in enumerate(plain) if met == is_reached]
        if short := [t for t in at if not criterion.is_met_by(rates[t])]:
            where = "" if ids == [None] else f" in task {listed([ids[t] for t in short])}"
            warn(
                f"{fault}{where}: with a confidence of {confidence}, only "
                f"{rates[short].min():.3f} is assured. {remedy}"
            )
    return thresholds.copy(), rates.copy()
