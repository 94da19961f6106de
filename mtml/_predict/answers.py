"""One target's forecast for some rows, and what a user can ask of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._members.protocol import Forecast, Problem
from .._types import Array
from .calibration import Calibration
from .mixture import Mixture

# How much a prediction from values far out of range counts, beside one without them.
FAR_WEIGHT = 0.25


@dataclass(frozen=True)
class Answer:
    mean: Array  # (n_samples, n_outputs) calibrated probabilities, or one number
    std: Array | None  # (n_samples,) before calibration; 0 where the number is known
    parts: list[tuple[Calibration, Array]]  # each situation's, and its rows

    @classmethod
    def of(
        cls,
        mixture: Mixture,
        problem: Problem,
        cells: Array,
        tasks: Array,
        with_std: bool = False,
        is_far: Array | None = None,
    ) -> Self:
        """``cells`` and ``is_far`` are (n_samples, n_cells); ``tasks`` is (n_samples,)."""
        usual = cells if is_far is None else np.where(is_far, np.nan, cells)
        situations = mixture.situations(problem, cells, tasks)
        parts = []
        for blend, rows in situations:
            mean, std = mixture.forecast(problem, blend, usual[rows], tasks[rows], with_std)
            if is_far is not None and len(at := np.flatnonzero(is_far[rows].any(axis=1))):
                taken = mixture.forecast(problem, blend, cells[rows[at]], tasks[rows[at]], with_std)
                change = taken.mean - mean[at]
                if std is not None and taken.std is not None:
                    std[at] = np.hypot(np.maximum(std[at], taken.std), change[:, 0])
                if not problem.are_numbers:
                    mean[at] += FAR_WEIGHT * change
            if not problem.are_numbers:
                mean = blend.calibration.probabilities(problem, mean)
            parts.append(Forecast(mean, std))
        order = np.argsort(np.concatenate([rows for _, rows in situations]))
        calibrations = [(blend.calibration, rows) for blend, rows in situations]
        return cls(*Forecast.joined(parts, order), calibrations)

    def given(self, y: Array, problem: Problem) -> Self:
        """Certain in the rows where y, of shape (n_samples,), is not NaN."""
        is_known = ~np.isnan(y)
        certain = y[:, None] if problem.are_numbers else y[:, None] == range(problem.n_outputs)
        std = None if self.std is None else self.std * ~is_known
        return replace(self, mean=np.where(is_known[:, None], certain, self.mean), std=std)

    def _each(self, ask: Callable[[Calibration, Array], Array]) -> Array:
        order = np.argsort(np.concatenate([rows for _, rows in self.parts]))
        return np.concatenate([ask(*part) for part in self.parts])[order]

    def deviations(self) -> Array:
        """Calibrated, of shape (n_samples,)."""
        return self._each(lambda calibration, rows: calibration.scale * np.asarray(self.std)[rows])

    def quantiles(self, levels: Array) -> Array:
        """Of shape (n_samples, n_levels)."""
        is_known = self.std == 0
        std = np.where(is_known, 1, np.asarray(self.std))
        found = self._each(lambda c, at: c.quantiles_of(Forecast(self.mean[at], std[at]), levels))
        return np.where(np.reshape(is_known, (-1, 1)), self.mean, found)

    def sets(self, coverage: float) -> Array:
        """Booleans of shape (n_samples, n_classes)."""
        return self._each(lambda calibration, rows: calibration.sets(self.mean[rows], coverage))
