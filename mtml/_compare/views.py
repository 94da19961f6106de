"""Is a view worth measuring? `compare` for several views of the same subjects."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from tqdm import tqdm

from .._data.dataset import Dataset
from .._data.reading import is_keyed
from .._data.targets import read_targets
from .._predict.views.base import ViewPredictor
from .._predict.views.estimators import MultiViewClassifier, MultiViewRegressor
from .._predict.views.keeping import grouped
from .._predict.views.scores import lines_of
from .._predict.views.subjects import Subjects
from .._splits.folds import assign_groups
from .._types import Array
from .._validation.ids import encode, id_array
from .._warnings import gathered_warnings
from .estimators import default_estimator
from .fitting import Fold, Predictions, plain, trivial
from .holding import choose_hold_out, given_splits, held_out, testable
from .intervals import N_BLOCKS, half_widths
from .scorers import TaskScorer, perfect, task_scorer
from .scores import suits
from .view_comparison import ViewComparison

LOGISTIC_C = 100.0  # on views whose rows lie about 1 apart
RIDGES = np.logspace(-8, 2, 21)


def are_views(X: Any, y: Any, estimator: Any) -> bool:
    """Tasks have a y each, and views share one."""
    if estimator is not None:
        return isinstance(estimator, ViewPredictor)
    return is_keyed(X) and y is not None and not is_keyed(y)


def compare_views(
    X: Any,
    y: Any,
    task: Any,
    groups: Any,
    estimator: Any,
    cv: Any,
    hold_out: Any,
    scoring: Any,
    settings: dict[str, Any],
    verbose: bool,
    rng: np.random.RandomState,
) -> ViewComparison:
    """``settings`` are parameters for the estimator."""
    subjects = Subjects.of(X)
    names = list(subjects.given)
    if len(names) < 2:
        raise ValueError("compare needs two views or more. Pass X as a dict of them.")
    held = choose_hold_out(hold_out, cv, False, groups, None)
    if held in ("tasks", "future"):
        raise ValueError(f"hold_out={held!r} does not work with views. Hold out rows or groups.")
    passed, y = subjects.dataset(task), subjects.beside(y, "y", may_lack=True)
    if estimator is None:
        are_numbers = is_regressor(default_estimator(passed, y, scoring, False, False))
        estimator = MultiViewRegressor() if are_numbers else MultiViewClassifier()
    model = clone(estimator).set_params(**{k: v for k, v in settings.items() if v is not None})
    if named := [name for name in (task, groups) if isinstance(name, str)]:
        # The folds' models get their values, and must not take the columns for features.
        kinds = model._kinds(names, True)
        model.columns = {v: subjects.kinds(v, kinds.get(v), named) for v in names}
    group = np.arange(len(subjects))
    if groups is not None and held != "rows":
        group = encode(passed.labels(subjects.beside(groups, "groups"), "groups"))[1]
    passed = replace(passed, group=group)
    is_seen = 1.0 * subjects.has.any(axis=1)
    data = read_targets(passed, y, is_regressor(model), is_seen, group, expects_unlabelled=True)
    scoring = scoring or ("r2" if data.classes is None else "accuracy")
    if not suits(scorer := task_scorer(scoring, data), data, np.arange(data.n_samples)):
        raise ValueError(f"scoring={scoring!r} is undefined on so few subjects, or one value of y.")
    rows = data.row_numbers[:, 0]
    has, lines = subjects.has[rows], lines_of(names)
    with gathered_warnings():
        kinds = model._kinds(names, True)
        seen = [name for name, own in zip(names, has.T, strict=True) if own.any()]
        data = grouped(data, [subjects.view(name, rows, kinds.get(name)) for name in seen])
        splits = given_splits(cv, passed, data) if held is None else held_out(data, held, cv, rng)
        splits = testable(splits, data)[0]
        runner = _Runner(model, X, subjects, passed, data, [pattern for *_, pattern in lines])
        folds = [runner.run(*split) for split in tqdm(splits, "compare", disable=not verbose)]
    tested = np.concatenate([test for _, test in splits])
    found = [
        {name: Predictions.joined([fold[at][name] for fold in folds]) for name in folds[0][at]}
        for at in range(len(lines))
    ]
    blocks = assign_groups(0 * data.task, np.asarray(data.group), N_BLOCKS, rng)
    scores = _Scores(scorer, data, tested, blocks)
    title = scoring if isinstance(scoring, str) else "score"
    return _tabulated(scores, found, has[tested], names, title, type(model).__name__)


@dataclass(frozen=True)
class _Runner:
    model: ViewPredictor
    X: Any
    subjects: Subjects
    passed: Dataset  # all the subjects
    data: Dataset  # the labelled ones
    patterns: list[Array]

    def run(self, train: Array, test: Array) -> list[dict[str, Predictions]]:
        """Each candidate's predictions from each pattern. They are void where no view is left."""
        fold = Fold(self.data.take(train), self.data.take(test))
        trained, tested = (data.row_numbers[:, 0] for data in (fold.train, fold.test))
        y, group = np.full(len(self.subjects), np.nan), np.asarray(self.passed.group)
        y[trained] = fold.train.y
        # Unlabelled subjects teach too, unless they are of a group that is held out.
        weights = 1.0 * ~np.isin(group, group[tested])
        weights[self.data.row_numbers[:, 0]] = 0
        weights[trained] = 1
        task = None if self.passed.ids == [None] else id_array(self.passed.ids)[self.passed.task]
        model = clone(self.model).fit(self.X, y, task=task, sample_weight=weights, groups=group)
        sides = [self._features(model, rows) for rows in (trained, tested)]
        found = []
        for pattern in self.patterns:
            places = np.where(pattern, self.subjects.places[tested], -1)
            at = np.flatnonzero((places >= 0).any(axis=1))
            guess = trivial(fold)
            answers = np.zeros((len(test), len(getattr(model, "classes_", [0]))))
            if len(at):
                asked = replace(self.subjects, places=places[at], index=None)
                answers[at] = model._points(asked, None if task is None else task[tested[at]])
            own = Predictions(answers[:, 0])
            if guess.probabilities is not None:
                probabilities = np.zeros_like(guess.probabilities)
                probabilities[:, model.classes_.astype(int)] = answers
                own = Predictions(probabilities.argmax(axis=1), probabilities)
            found.append({"model": own, "linear": _linear(fold, sides, pattern), "trivial": guess})
        return found

    def _features(self, model: ViewPredictor, rows: Array) -> list[Any]:
        """Each view's plain features, with zeros where it is missing, and then the tasks' flags."""
        parts = []
        for view in model._views:
            at, cells = self.subjects.cells(view, rows, "compare")
            spread = sparse.eye_array(len(rows), format="csc")[:, at]
            parts.append(spread @ view.scaled(cells, view.scalings[0]))
            parts[-1] /= view.space(view.scalings[0]).unit
        return [*parts, np.eye(len(self.passed.ids))[self.passed.task[rows], 1:]]


def _linear(fold: Fold, sides: list[list[Any]], pattern: Array) -> Predictions:
    matrices = []
    for parts in sides:
        used = [parts[at] for at in np.flatnonzero([*pattern, True])]
        is_sparse = any(map(sparse.issparse, used))
        joined = sparse.hstack(list(map(sparse.csr_array, used))) if is_sparse else np.hstack(used)
        matrices.append(joined / np.sqrt(pattern.sum()))
    model = RidgeCV(RIDGES) if fold.train.classes is None else LogisticRegression(C=LOGISTIC_C)
    with warnings.catch_warnings(action="ignore"):  # the user can do nothing about its remarks
        return plain(model)(fold.with_matrices(*matrices))


@dataclass(frozen=True)
class _Scores:
    scorer: TaskScorer
    data: Dataset
    tested: Array
    blocks: Array  # (n_labelled,) the jackknife's

    def of(self, found: Predictions, at: Array) -> float:
        y = np.asarray(self.data.y)[self.tested[at]]
        try:
            return self.scorer(found.take(at), y) if len(at) else np.nan
        except ValueError:  # as some scorers do where a class is absent
            return np.nan

    def gain(self, new: Predictions, old: Predictions, guess: Predictions, at: Array) -> Array:
        """The score of ``new`` less that of ``old``, and the ends of its interval."""

        def difference(at: Array) -> float:
            return self.of(new, at) - self.of(old, at)

        if np.isnan(gain := difference(at)):
            return np.full(3, np.nan)
        span = abs(self.of(perfect(self.data, self.tested), at) - self.of(guess, at))
        span = span if self.data.classes is None else 1.0
        width = half_widths(difference, [at], self.blocks[self.tested], span)[0]
        return gain + np.array([0, -width, width])


def _tabulated(
    scores: _Scores,
    found: list[dict[str, Predictions]],
    has: Array,
    names: list[str],
    scoring: str,
    estimator: str,
) -> ViewComparison:
    """``found`` has an entry for each line, and ``has`` is (n_tested, n_views)."""
    titles, _, _, patterns = zip(*lines_of(names), strict=True)
    rows = [np.flatnonzero(has[:, pattern].any(axis=1)) for pattern in patterns]

    def columns(scores: _Scores) -> dict[str, Array]:
        lines = list(zip(found, rows, strict=True))
        return {n: np.array([scores.of(own[n], at) for own, at in lines]) for n in found[0]}

    whole = found[len(names)]
    # Of two views, all but one is the other.
    without = found[len(names) + 1 :] or found[1::-1]
    paired = [np.flatnonzero(own & (has.sum(axis=1) > 1)) for own in has.T]
    gains = [
        scores.gain(whole["model"], others["model"], whole["trivial"], at)
        for others, at in zip(without, paired, strict=True)
    ]
    over_linear = scores.gain(whole["model"], whole["linear"], whole["trivial"], rows[len(names)])
    log_loss = {}
    if scores.data.classes is not None:
        proper = columns(replace(scores, scorer=task_scorer("neg_log_loss", scores.data)))
        log_loss = {name: -values for name, values in proper.items()}
    gain, low, high = np.transpose(gains)
    return ViewComparison(
        names,
        list(titles),
        np.array(list(map(len, rows))),
        columns(scores),
        gain,
        low,
        high,
        np.array(list(map(len, paired))),
        tuple(over_linear.tolist()),
        scoring,
        estimator,
        log_loss,
    )
