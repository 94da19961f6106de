"""What a correction learns from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from scipy import linalg

from .._data.supervision import Supervision
from .._linalg.matrices import evenly_spaced
from .._types import Array
from .groups import BatchSampler, Group
from .objective import Source

# Rows that stand for all in a second moment.
SAMPLED_ROWS = 4096
# With fewer rows than this share of the features, it pays to work in the rows' span.
FEW_ROWS = 0.75


@dataclass(frozen=True)
class TrainingSet:
    """One task's rows, what is known of them, and the groups that its loss is summed over."""

    source: Source
    supervision: Supervision  # its labels are in ``classes``
    classes: Array | None  # (n_samples, n_labels) codes that all tasks share, or NO_LABEL
    weight: float
    groups: list[Group]

    def __len__(self) -> int:
        return len(self.source.index)

    def take(self, rows: Array) -> Self:
        """Some distinct rows, with the tuples among them, and no groups."""
        return replace(
            self,
            source=Source(self.source.X, self.source.index[rows]),
            supervision=self.supervision.take(rows),
            classes=None if self.classes is None else self.classes[rows],
            groups=[],
        )

    def dealt(self, sampler: BatchSampler) -> Self:
        weights = self.supervision.weights
        weights = np.ones(len(self)) if weights is None else weights
        groups = sampler.groups(self.classes, self.supervision, weights)
        # A row that is paired only with itself is compared with nothing.
        return replace(self, groups=[own for own in groups if len(own.mapped) + len(own.plain) > 1])


Sets: TypeAlias = dict[int, TrainingSet]  # by the task's index


def in_their_span(sources: list[Source]) -> tuple[list[Source], Array | None]:
    """Few rows in coordinates of their own, and those axes: (n_samples, n_features).

    A gradient is a sum of rows, so nothing outside their span ever changes. Many rows stay as they
    are, with None.
    """
    ends = np.cumsum([len(source.index) for source in sources])
    if ends[-1] >= FEW_ROWS * sources[0].X.shape[1]:
        return sources, None
    rows = np.vstack([source.take(slice(None)) for source in sources])
    basis, coordinates = linalg.qr(rows.T, mode="economic", check_finite=False)
    parts = np.split(np.arange(ends[-1]), ends[:-1])
    return [Source(coordinates.T, part) for part in parts], basis.T


def sample_rows(sources: list[Source]) -> Array:
    """Evenly spaced rows at unit length, or all if they are few: (n_sampled, n_features)."""
    chosen = sampled(len(source.index) for source in sources)
    return np.vstack([source.take(rows) for source, rows in zip(sources, chosen, strict=True)])


def sampled(n_rows: Iterable[int]) -> list[Array]:
    """Which rows of each task stand for all."""
    sizes = list(n_rows)
    ends = np.cumsum(sizes)
    chosen = evenly_spaced(ends[-1], SAMPLED_ROWS)
    parts = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    return [rows - first for rows, first in zip(parts, ends - sizes, strict=True)]
