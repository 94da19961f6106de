"""What a predictor can say of its targets, one by one."""

import copy
from typing import Any, Self

import numpy as np

from ..._text import listed
from ..._types import Array
from ..._validation.ids import find_ids, id_array
from ..extending import ExtensiblePredictor
from .targets import Several


class SeveralTargets(ExtensiblePredictor):
    @property
    def targets_(self) -> Array | None:
        """The names of y's columns, or else their positions. None if y had just one."""
        self._check_fitted()
        return None if self._several is None else id_array(self._several.table.names)

    def target_correlations(self) -> Array:
        """How the targets' values go together, of shape (n_targets, n_targets).

        Each pair is taken on rows that have both, and is 0 if there are none. Between targets of
        more than two classes, it is that of their most related pair of classes.
        """
        return self._checked_several("target_correlations").links.related.copy()

    def for_target(self, target: Any) -> Self:
        """A predictor of one target, for its summary, effects and plots.

        It has the shared metric, but takes nothing from the other targets' predictions.
        """
        several = self._checked_several("for_target")
        names = several.table.names
        if (found := find_ids([target], names)[0]) not in names:
            raise ValueError(f"There is no target {target!r}. Pass one of {listed(names)}.")
        at = names.index(found)
        problem = several.problems(self._problem, lambda rows, _: np.asarray(rows.weight))[at]
        tasks = several.targets[at].tasks
        model = copy.copy(self)
        model._several = None
        model._mixture = copy.deepcopy(several.mixtures[at])
        model._rows = problem.data.with_matrix(problem.cells[:])
        model._counts_rows, model._weight_unit = False, 1.0
        model._n_given = self._n_given[tasks]
        model._n_dropped = int(self._n_dropped + self._n_given.sum() - model._n_given.sum())
        for name in "classes_", "class_weight":
            if isinstance(listing := vars(self).get(name), list):
                setattr(model, name, listing[at])
        model._remember(self.tasks_[tasks].tolist(), [self._schema.columns] * len(tasks))
        return model

    def _checked_several(self, method: str) -> Several:
        self._check_fitted()
        if self._several is None:
            raise ValueError(f"{method} is for several targets. Fit a y with a column for each.")
        return self._several

    def _check_single(self, method: str) -> None:
        self._check_fitted()
        if self._several is not None:
            name = self._several.table.names[0]
            raise ValueError(
                f"{method} is for one target. Choose it, as in model.for_target({name!r})."
            )
