"""The pairs that a ``_Supervised`` estimator draws from class labels."""

import numpy as np
from numpy.typing import ArrayLike

from .._types import Array, MatrixLike, Seed
from .._warnings import gathered_warnings
from ._base import Classic, read_labels
from ._tuples import Tuples
from .constraints import Constraints

PAIRS_PER_SQUARED_CLASS = 20
TOO_FEW_LABELS = (
    "There is nothing to learn from: y has only one class, or only 1 sample of each. A negative "
    "label means unknown here. Give two classes, one of them with two rows."
)


class FromLabels(Classic):
    random_state: Seed

    def _draw(self, X: MatrixLike, y: ArrayLike, same_length: bool = False) -> tuple[Tuples, Array]:
        """Pairs, the similar ones first, and whether each is similar: (n_pairs,)."""
        points, columns = self._read_points(X)
        labels = read_labels(y, len(points))
        count = self._parameter("n_constraints")
        # Fewer pairs than a default asks for is no fault of the user's.
        with gathered_warnings(ignoring=Warning if count is None else None):
            if count is None:
                count = PAIRS_PER_SQUARED_CLASS * len(set(labels.tolist())) ** 2
            a, b, c, d = Constraints(labels).positive_negative_pairs(
                count, same_length, self.random_state
            )
        if not (len(a) and len(c)):
            raise ValueError(TOO_FEW_LABELS)
        indices = np.column_stack([np.append(a, c), np.append(b, d)])
        return Tuples(points, indices, columns), np.arange(len(indices)) < len(a)
