"""The result of `compare`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._text import aligned_lines, as_text
from .._types import Array

_SIMPLE = {
    "trivial": "the trivial guess",
    "Euclidean": "Euclidean distance",
    "cosine": "the raw cosine",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Cross-validated scores. Each array has an entry for each task, and a last one for their mean.

    Attributes
    ----------
    tasks : list
    n_rows : ndarray
        Rows scored.
    scores : dict of ndarray
        For "Euclidean", "per task", "shared" and, with shared labels, "pooled"; then for the
        "trivial" guess, which is each task's commonest class or mean, and a "linear" model. That is
        logistic or ridge regression, for each task or pooled, whichever scored more. Higher is
        better. For retrieval those two are absent, and under an adapter "Euclidean" is "cosine".
    difference, low, high : ndarray
        "shared" less "per task", and its 95 % interval.
    scoring : str
    estimator : str
        The name of its class.
    simple : {"trivial", "linear", "pooled linear", "Euclidean", "cosine"}
        The best of the first three or, for retrieval, the plain distance.
    over_simple : tuple of float
        The mean of "shared" less that of ``simple``, and the ends of its 95 % interval.
    """

    tasks: list[Any]
    n_rows: Array
    scores: dict[str, Array]
    difference: Array
    low: Array
    high: Array
    scoring: str
    estimator: str = ""
    simple: str = ""
    over_simple: tuple[float, float, float] | None = None

    @property
    def verdicts(self) -> Array:
        """Whether sharing is "better", "worse" or "unclear" than learning each task alone."""
        return np.select([self.low > 0, self.high < 0], ["better", "worse"], "unclear")

    @property
    def advice(self) -> str:
        """One sentence on whether the estimator is worth having, beside the simplest models."""
        if self.over_simple is None:
            return ""
        _, low, high = self.over_simple
        other = _SIMPLE.get(self.simple, f"a {self.simple} model")
        gain = _interval(*self.over_simple)
        if low > 0:
            return f"{self.estimator} beats {other}: {gain}."
        if high < 0:
            return f"{self.estimator} is not needed here. It loses to {other}: {gain}."
        return f"{self.estimator} may not be needed here. It is level with {other}: {gain}."

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each task, and a last one labelled "(mean)"."""
        import pandas as pd

        interval = {"difference": self.difference, "low": self.low, "high": self.high}
        scores = dict(self.scores)
        simple = {name: scores.pop(name) for name in ("trivial", "linear") if name in scores}
        columns = {"rows": self.n_rows, **scores, **interval, "verdict": self.verdicts}
        return pd.DataFrame(columns | simple, pd.Index([*self.tasks, "(mean)"], name="task"))

    def __repr__(self) -> str:
        intervals = zip(self.difference, self.low, self.high, strict=True)
        columns = [
            ["task", *map(as_text, self.tasks), "(mean)"],
            ["rows", *map(str, self.n_rows)],
            *([name, *(f"{s:.3f}" for s in scores)] for name, scores in self.scores.items()),
            ["shared - per task", *(_interval(*row) for row in intervals)],
            ["sharing is", *self.verdicts],
        ]
        title = f"Cross-validated {self.scoring}, with 95 % intervals"
        return "\n".join([*filter(None, [title, self.advice]), *aligned_lines(columns, str.rjust)])


def _interval(middle: float, low: float, high: float) -> str:
    return f"{middle:+.3f} [{low:+.3f}, {high:+.3f}]"
