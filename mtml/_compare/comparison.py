"""The result of `compare`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._text import aligned_lines, as_text
from .._types import Array

_TITLES = {
    "per task": "a model per task",
    "per target": "a model per target",
    "trivial": "the trivial guess",
    "Euclidean": "Euclidean distance",
    "cosine": "the raw cosine",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Cross-validated scores. Each array has an entry for each task, and a last one for their mean.

    A task whose score is undefined has NaN, and is left out of the mean.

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
        "shared" less ``reference``, and its 95 % interval, which is infinite if rows are too few.
    scoring : str
    estimator : str
        The name of its class.
    simple : {"trivial", "linear", "pooled linear", "Euclidean", "cosine"}
        The best of those.
    over_simple : tuple of float
        The mean of "shared" less that of ``simple``, and the ends of its 95 % interval.
    reference : str
        "per task" or, if whole tasks were held out and so there is none, ``simple``.
    best : str
        The model with the best mean score. Of equals it is the simplest.
    log_loss : dict of ndarray
        For classes, that of each model that gives probabilities. Lower is better.
    log_loss_over_simple : tuple of float
        How much lower that of "shared" is than the best simple model's, with its 95 % interval.
    notes : tuple of str
        What qualifies the table.
    unit : {"task", "target"}
        What a line is. Several targets stand in ``tasks``, and "per target" for "per task".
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
    reference: str = "per task"
    best: str = "shared"
    log_loss: dict[str, Array] = field(default_factory=dict)
    log_loss_over_simple: tuple[float, float, float] | None = None
    notes: tuple[str, ...] = ()
    unit: str = "task"

    @property
    def verdicts(self) -> Array:
        """Whether sharing is "better", "worse" or "unclear" than ``reference``."""
        return np.select([self.low > 0, self.high < 0], ["better", "worse"], "unclear")

    @property
    def advice(self) -> str:
        """Whether the estimator is worth having beside the simplest models, and which did best."""
        if self.over_simple is None:
            return ""
        return " ".join(filter(None, [self._worth(*self.over_simple), self._winner, self._proper]))

    def _worth(self, gain: float, low: float, high: float) -> str:
        other = f"{self._title(self.simple)}: {as_interval(gain, low, high)}."
        if low > 0:
            return f"{self.estimator} beats {other}"
        relation = "loses to" if high < 0 else "is level with"
        # On a rare outcome, accuracy cannot tell good probabilities from the trivial guess.
        if self.log_loss_over_simple and self.log_loss_over_simple[1] > 0:
            return f"{self.estimator} gives better probabilities, but {relation} {other}"
        verb = "is not" if high < 0 else "may not be"
        return f"{self.estimator} {verb} needed here. It {relation} {other}"

    @property
    def _winner(self) -> str:
        means = {name: scores[-1] for name, scores in self.scores.items()}
        return self._leader(f"The best {self.scoring}", self.best, max(means.values()), means)

    @property
    def _proper(self) -> str:
        means = {name: losses[-1] for name, losses in self.log_loss.items()}
        if "shared" not in means or self.scoring == "neg_log_loss":
            return ""
        best = min(means, key=lambda name: (means[name], name == "shared"))
        return self._leader("The best log loss", best, means[best], means)

    def _leader(self, subject: str, best: str, figure: float, means: dict[str, float]) -> str:
        against = "" if best == "shared" else f" against {means['shared']:.3f}"
        return f"{subject} is that of {self._title(best)}: {figure:.3f}{against}."

    def _title(self, name: str) -> str:
        return self.estimator if name == "shared" else _TITLES.get(name, f"a {name} model")

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each task, and a last one labelled "(mean)"."""
        import pandas as pd

        interval = {"difference": self.difference, "low": self.low, "high": self.high}
        scores = dict(self.scores)
        simple = {name: scores.pop(name) for name in ("trivial", "linear") if name in scores}
        columns = {"rows": self.n_rows, **scores, **interval, "verdict": self.verdicts}
        losses = {f"{name} log loss": values for name, values in self.log_loss.items()}
        return pd.DataFrame(
            columns | simple | losses, pd.Index([*self.tasks, "(mean)"], name=self.unit)
        )

    def __repr__(self) -> str:
        intervals = zip(self.difference, self.low, self.high, strict=True)
        columns = [
            [self.unit, *map(as_text, self.tasks), "(mean)"],
            ["rows", *map(str, self.n_rows)],
            *([name, *map(as_figure, scores)] for name, scores in self.scores.items()),
            [f"shared - {self.reference}", *(as_interval(*row) for row in intervals)],
            ["sharing is", *np.where(np.isnan(self.difference), "", self.verdicts)],
        ]
        if self.log_loss:
            losses = [self.log_loss.get(name, [np.nan])[-1] for name in self.scores]
            row = ["(log loss)", "", *map(as_figure, losses), "", ""]
            for column, cell in zip(columns, row, strict=True):
                column.insert(-1, cell)
        title = f"Cross-validated {self.scoring}, with 95 % intervals"
        head = filter(None, [title, self.advice, *self.notes])
        return "\n".join([*head, *aligned_lines(columns, str.rjust)])


def as_figure(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f}"


def as_interval(middle: float, low: float, high: float) -> str:
    if np.isnan(middle):
        return ""
    return f"{middle:+.3f} " + (f"[{low:+.3f}, {high:+.3f}]" if np.isfinite(low) else "[too few]")
