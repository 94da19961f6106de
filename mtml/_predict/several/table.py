"""The targets' values, checked, with NaN in the gaps.

A predictor's rows keep one y, which is a line of this table. So duplicates merge as for one target.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._data.dataset import Dataset
from ..._data.several import target_columns, without_cells
from ..._data.targets import read_targets
from ..._data.weights import read_sample_weight
from ..._io import checks
from ..._io.state import Field, saved
from ..._members.process.member import MOST_CLASSES
from ..._text import listed
from ..._types import Array
from ..._validation.ids import find_ids, is_missing, spelled
from ..._validation.matrices import headers_of
from ..rows import outlying_targets, with_classes, without_added_outliers, without_outliers

MOST_TARGETS = 500
MOST_OUTPUTS = 1200  # classes, of all targets together


@saved(
    "mtml.predictor.TargetTable",
    names=Field("names", checks.instance(list)),
    classes=Field("classes", checks.optional(checks.instance(list))),
    values=Field("values", checks.array("f", "n_lines", "n_targets")),
)
@dataclass(frozen=True)
class TargetTable:
    names: list[Any]  # headers, or else positions
    classes: list[Array] | None  # of each target, sorted; None for numbers
    values: Array  # (n_lines, n_targets) numbers, or indices of classes

    @classmethod
    def read(
        cls, given: Dataset, y: Any, are_numbers: bool, sample_weight: Any, groups: Any
    ) -> tuple[Self, Dataset]:
        """The table, and the rows that have any target and a weight."""
        columns = target_columns(given, y)
        if len(columns) > MOST_TARGETS:
            raise ValueError(
                f"y has {len(columns):,} columns, and the limit is {MOST_TARGETS} targets. Fit "
                "them in groups or, if each row has one class, pass that as a 1d array."
            )
        weights = read_sample_weight(given, sample_weight)
        parts = {
            name: _read_target(given, column, _title(name), are_numbers, weights)
            for name, column in columns.items()
        }
        if empty := [name for name, part in parts.items() if part is None]:
            raise ValueError(f"Target {listed(empty)} has no value in any row. Drop it from y.")
        values = np.full((given.n_samples, len(parts)), np.nan)
        for at, (name, part) in enumerate(parts.items()):
            assert part is not None
            if are_numbers:
                part = without_outliers(part, outlying_targets(part), _title(name))
            values[part.row_numbers[:, 0], at] = part.y
        classes = None if are_numbers else [np.asarray(p.classes) for p in parts.values() if p]
        names = [name if checks.is_id(name) else str(name) for name in parts]
        table = cls(names, classes, values[:0])
        return table._with_lines(values, given, sample_weight, groups)[:2]

    def values_of(self, rows: Dataset, at: int | slice = slice(None)) -> Array:
        """Of rows whose y is a line: (n_samples, n_targets), or (n_samples,) for one target."""
        return self.values[np.asarray(rows.y, int), at]

    def check_apart(self, rows: Dataset, cell_names: list[str]) -> None:
        """Refuse a target that was left among the features. ``rows`` hold cells, and lines as y."""
        for at, name in enumerate(self.names):
            if name not in cell_names:
                continue
            y = self.values_of(rows, at)
            x, y = (v[~np.isnan(y)] for v in (rows.sources[0][:, cell_names.index(name)], y))
            # A category's codes need not be the classes' indices.
            n_pairs = np.unique([x, y], axis=1).shape[1]
            is_recoded = self.classes and n_pairs == len(np.unique(x)) == len(np.unique(y)) < len(y)
            if np.ptp(y) and (is_recoded or np.array_equal(x, y)):
                raise ValueError(
                    f"Target {name!r} is also a column of X, which would give it away. Drop it "
                    "from X. To use measured targets at prediction, pass them as known=."
                )

    def extended(self, given: Dataset, y: Any, sample_weight: Any) -> tuple[Self, Dataset, Array]:
        """With more rows' lines and classes; those rows; and where each earlier line now stands."""
        earlier = self.values.copy()
        classes = self.classes and list(self.classes)
        values = np.full((given.n_samples, len(self.names)), np.nan)
        for at, part in enumerate(self.measured(given, y, "y", sample_weight)):
            if part is None:
                continue
            is_measured = ~np.isnan(earlier[:, at])
            if classes:
                classes[at], found, outputs = with_classes(classes[at], part)
                earlier[is_measured, at] = outputs[earlier[is_measured, at].astype(int)]
            else:
                fitted = earlier[is_measured, at]
                part = without_added_outliers(part, fitted, 0 * fitted, 0, _title(self.names[at]))
                found = np.asarray(part.y)
            values[part.row_numbers[:, 0], at] = found
        table = replace(self, classes=classes, values=earlier)
        return table._with_lines(values, given, sample_weight, None)

    def _with_lines(
        self, values: Array, given: Dataset, sample_weight: Any, groups: Any
    ) -> tuple[Self, Dataset, Array]:
        for name, classes in zip(self.names, self.classes or (), strict=False):
            if len(classes) > MOST_CLASSES:
                raise ValueError(
                    f"Target {name!r} has {len(classes):,} classes, and among several targets the "
                    f"limit is {MOST_CLASSES}. Fit it alone or, for numbers, use a regressor."
                )
        if (count := sum(map(len, self.classes or ()))) > MOST_OUTPUTS:
            raise ValueError(
                f"The targets have {count:,} classes in all, and the limit is {MOST_OUTPUTS:,}. "
                "Fit them in groups."
            )
        has_any = ~np.isnan(values).all(axis=1)
        both = np.nan_to_num(np.vstack([self.values, values[has_any]]), nan=np.inf)
        lines, at = np.unique(both, axis=0, return_inverse=True)
        earlier, added = np.split(at.ravel(), [len(self.values)])
        y = np.full(given.n_samples, np.nan)
        y[has_any] = added
        if given.keyed:
            y = given.shaped(y)
        data = read_targets(given, y, True, sample_weight, groups)
        return replace(self, values=np.where(np.isinf(lines), np.nan, lines)), data, earlier

    def measured(
        self, rows: Dataset, y: Any, name: str, sample_weight: Any = None
    ) -> list[Dataset | None]:
        """For each target, the rows in which y has it; None if there are none."""
        columns = self._matched(rows, y, name)
        weights = read_sample_weight(rows, sample_weight)
        classes: list[Any] = [*(self.classes or [])] or [None] * len(self.names)
        return [
            _read_target(rows, columns[target], _title(target, name), known is None, weights, known)
            if target in columns
            else None
            for target, known in zip(self.names, classes, strict=True)
        ]

    def coded(self, rows: Dataset, y: Any, name: str) -> Array:
        """Some of the targets, like ``values``: (n_samples, n_targets)."""
        values = np.full((rows.n_samples, len(self.names)), np.nan)
        for at, part in enumerate(self.measured(rows, y, name)):
            if part is None:
                continue
            found = np.asarray(part.y)
            if self.classes is not None:
                codes = {label: code for code, label in enumerate(self.classes[at].tolist())}
                labels = find_ids(np.asarray(part.classes).tolist(), codes)
                if new := [label for label in labels if label not in codes]:
                    raise ValueError(
                        f"{_title(self.names[at], name)} holds {listed(new)}, but its classes at "
                        f"fit were {listed(list(codes))}. Pass one of those, or leave it empty."
                    )
                found = np.array([codes[label] for label in labels])[found]
            values[part.row_numbers[:, 0], at] = found
        return values

    def _matched(self, rows: Dataset, y: Any, name: str) -> dict[Any, Array]:
        """A frame's columns go by name, and may be any of the targets. Others go by position."""
        if hasattr(y, "to_frame") and len(y.shape) == 1 and y.name in self.names:
            y = y.to_frame()
        columns = target_columns(rows, y, name)
        by_text = {spelled(target): target for target in self.names}
        is_frame = any(map(headers_of, y.values() if rows.keyed else [y]))
        if is_frame and set(map(spelled, columns)) <= set(by_text):
            return {by_text[spelled(header)]: values for header, values in columns.items()}
        is_unnamed = list(range(len(self.names))) in (list(columns), self.names)
        if not is_unnamed or len(columns) != len(self.names):
            raise ValueError(
                f"{name} has the columns {listed(list(columns))}, but the targets are "
                f"{listed(self.names)}. Pass a frame with some of those, or an array with all."
            )
        return dict(zip(self.names, columns.values(), strict=True))

    def _verify_saved(self) -> None:
        checks.require(len(self.names) == self.values.shape[1], "has other targets")
        is_named = all(map(checks.is_id, self.names)) and len(set(self.names)) == len(self.names)
        checks.require(is_named and not np.isinf(self.values).any(), "has odd targets")
        if self.classes is not None:
            for classes, codes in zip(self.classes, self.values.T, strict=True):
                checks.ids("n_classes")(classes, checks.Sizes())
                found = np.unique(codes[~np.isnan(codes)])
                checks.require(np.array_equal(found, range(len(classes))), "has odd classes")


def _title(target: Any, name: str = "y") -> str:
    return f"{name}[{target!r}]"


def _read_target(
    rows: Dataset, column: Array, name: str, are_numbers: bool, weights: Any, classes: Any = None
) -> Dataset | None:
    """The rows in which it was measured, without their cells; None if there are none."""
    if is_missing(column)[slice(None) if weights is None else weights > 0].all():
        return None
    return read_targets(
        without_cells(rows), column, are_numbers, weights, None, True, classes, name
    )
