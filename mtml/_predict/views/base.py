"""What the multi-view classifier and regressor share."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state

from ..._base.estimator import TaskEstimator
from ..._data.dataset import Dataset
from ..._data.labelled import warn_if_labels_look_like_numbers
from ..._data.reading import is_keyed
from ..._data.targets import read_targets
from ..._data.weights import read_sample_weight
from ..._io import checks
from ..._io.state import Field, saved
from ..._kernels.batches import batches
from ..._members.protocol import Forecast
from ..._members.views.ridge import Sample
from ..._members.views.view import METRIC, Space, View, presence
from ..._text import aligned_lines, as_text, listed
from ..._threads import in_threads, serial_blas
from ..._types import Array, Seed, TaskIds
from ..._validation.ids import encode, id_array
from ..._validation.index import index_of
from ..._validation.memory import check_memory
from ..._warnings import warn
from ..progress import ticking
from ..rows import outlying_targets, without_outliers
from .keeping import kept_subjects, merged
from .mixture import Blend, Mixture, patterns_of
from .scores import score_lines, view_scores
from .subjects import Subjects
from .training import Training, sample_of

ASKED_SUBJECTS = 2000  # in one thread's turn
MOST_CLASSES = 500
FEWEST_LINKED = 3  # subjects that can teach a new view


@saved(
    views=Field("_views", checks.listing(checks.instance(View))),
    mixture=Field("_mixture", checks.instance(Mixture)),
    subjects=Field("subjects_", checks.array("biufUO", "n_subjects")),
    kept=Field("_kept", checks.array("i", "n_kept")),
    is_indexed=Field("_is_indexed", checks.instance(bool)),
    n_labelled=Field("_n_labelled", checks.instance(int)),
)
class ViewPredictor(TaskEstimator):
    _are_numbers: bool
    _views: list[View]
    _mixture: Mixture
    _kept: Array  # (n_kept,) positions in ``subjects_``
    _derived = (*TaskEstimator._derived, "_train", "views_", "column_kinds_", "view_sizes_")

    def __init__(
        self,
        *,
        columns: Mapping[str, Mapping[Any, str]] | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.columns = columns
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @staticmethod
    def subjects(X: Any) -> Array:
        """The subjects of X, in the order of every answer: (n_subjects,).

        For frames that is the first view's index, and then the ids that each later view adds.
        """
        return Subjects.of(X).ids

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        task: TaskIds | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit members on each view and on all together, and test them on held-out subjects.

        Parameters
        ----------
        X : dict of tables or matrices, keyed by the views' names
            pandas frames are joined on their index. Anything else goes by position. An absent row,
            a row of NaN or an empty sparse row is a missing view. A lone matrix is one view.
        y : array of shape (n_subjects,), or Series
            A Series is joined on its index, as are those below. Subjects without a label teach too.
        task : array of shape (n_subjects,), or Series
            Each subject's task. None means a single task. This and the two below may also name a
            column of any view.
        sample_weight : array of shape (n_subjects,), or Series
            A weight of k equals k duplicates, and 0 drops a subject. Only their ratios matter.
        groups : array of shape (n_subjects,), or Series
            Subjects of one patient or source. They are held out together, as duplicates are.
        """
        subjects = Subjects.of(X)
        if isinstance(y, str) or is_keyed(y):
            raise ValueError(
                "y must have one value for each subject, since a dict X holds views of the same "
                "subjects. Pass a Series indexed like them, and take its column out of the views."
            )
        kinds = self._kinds(list(subjects.given), subjects.is_keyed)
        data, n_labelled = self._read_labels(subjects, y, task, sample_weight, groups)
        rng = check_random_state(self.random_state)
        has, seed = subjects.has[data.row_numbers[:, 0]], rng.randint(2**31)
        data = data.take(kept_subjects(data, has, np.random.RandomState(seed)))
        if (n_used := np.count_nonzero(np.asarray(data.weight))) < n_labelled:
            warn(
                f"The model learns from a sample of {n_used:,} of the {n_labelled:,} labelled "
                "subjects. MultiTaskClassifier and MultiTaskRegressor use all rows of one table."
            )
        self._check_size(data, len(subjects.given))
        kept, named = data.row_numbers[:, 0], [task, groups, sample_weight]
        views = [subjects.view(name, kept, kinds.get(name), named) for name in subjects.given]
        data, views = merged(data, views)
        # The work is done on a copy, so that a failure leaves an earlier model intact.
        model = copy.copy(self)
        classes = None if data.classes is None else np.arange(len(data.classes))
        coded = replace(data, ids=list(range(len(data.ids))), classes=classes)
        with self._training(views, rng) as training:
            model._views, model._mixture = training.mixture(coded)
        model._check_served()
        model._kept = data.row_numbers[:, 0]
        model._n_labelled = n_labelled
        model._is_indexed = subjects.index is not None
        model.subjects_ = _plain_ids(subjects.ids)
        if data.classes is not None:
            model.classes_ = data.classes
        model._remember(data.ids, [views[0].schema.columns] * len(data.ids))
        self.__dict__ = model.__dict__
        return self

    def _check_size(self, data: Dataset, n_views: int) -> None:
        if data.classes is not None and len(data.classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(data.classes):,} classes, and the limit is {MOST_CLASSES}. Merge the "
                "rare ones or, if y is a number, use MultiViewRegressor."
            )
        # A member on all views holds a kernel for each, and few such members run at once.
        n_values = min(self._n_threads(), 4) * (n_views + 3) * data.n_samples**2
        check_memory(n_values, f"A fit of {n_views} views", "Lower n_jobs, or join some views.")

    def _kinds(self, names: list[str], has_names: bool) -> Mapping[str, Any]:
        kinds: Any = self.columns or {}
        if not has_names and not (isinstance(kinds, Mapping) and set(kinds) <= set(names)):
            return {names[0]: kinds}
        if not isinstance(kinds, Mapping) or not set(kinds) <= set(names):
            raise ValueError(
                f"columns={kinds!r} must be keyed by the views, {listed(names)}, as in "
                f"{{{names[0]!r}: {{'zip': 'category'}}}}."
            )
        return kinds

    def _read_labels(
        self, subjects: Subjects, y: Any, task: Any, sample_weight: Any, groups: Any
    ) -> tuple[Dataset, int]:
        """The subjects to learn from, with a weight of 0 for no label; and how many have one."""
        data = subjects.dataset(task)
        if groups is not None:
            groups = data.labels(subjects.beside(groups, "groups"), "groups")
            data = replace(data, group=encode(groups)[1])
        passed = read_sample_weight(data, subjects.beside(sample_weight, "sample_weight"))
        is_seen = subjects.has.any(axis=1)
        if not is_seen.all():
            lost = subjects.ids[~is_seen].tolist()
            warn(f"{len(lost):,} subjects have no view, and are left out: {listed(lost, 3)}.")
        given = np.where(is_seen, 1.0 if passed is None else passed, 0.0)
        y = subjects.beside(y, "y", may_lack=True)
        known = read_targets(data, y, self._are_numbers, given, expects_unlabelled=True)
        if known.classes is None:
            known = without_outliers(known, outlying_targets(known))
        else:
            warn_if_labels_look_like_numbers(known.classes, np.asarray(known.y))
        rows = known.row_numbers[:, 0]
        values = np.full(data.n_samples, np.asarray(known.y)[0])
        values[rows] = known.y
        weights = np.zeros(data.n_samples)
        weights[rows] = np.maximum(given[rows] / given[rows].max(), 1e-300)
        data = replace(data, y=values, classes=known.classes, weight=weights)
        return data.only(given > 0), len(rows)

    @contextmanager
    def _training(self, views: list[View], rng: np.random.RandomState) -> Iterator[Training]:
        with serial_blas(), ticking(type(self).__name__, self.verbose) as tick:
            yield Training(views, rng, self._n_threads(), tick)

    def _check_served(self) -> None:
        served = zip(self._views, self._mixture.served, strict=True)
        if idle := [view.name for view, is_served in served if not is_served]:
            raise ValueError(
                f"Nothing can be learned of view {listed(idle)}: none of its subjects has a label, "
                "or a view that has labels. Check that the subjects' ids are alike in all views."
            )

    def _derive(self) -> None:
        super()._derive()
        self.views_ = [view.name for view in self._views]
        self.view_sizes_ = {view.name: view.size for view in self._views}
        self.column_kinds_ = {view.name: view.kinds for view in self._views}
        with serial_blas():
            mixture = self._mixture
            self._train = sample_of(self._views, mixture.members, mixture.labels.data.task)

    def add_view(self, name: str, rows: Any, *, columns: Mapping[Any, str] | None = None) -> Self:
        """Add a view, in place. It needs no labels, only subjects that were there at ``fit``.

        ``rows`` is a frame indexed by subject, or a matrix with a row for each of ``subjects_``
        and NaN where it is missing. Predictions that do not use the new view stay as they were.
        """
        self._check_fitted()
        if name in self.views_:
            raise ValueError(f"View {name!r} is already fitted. Choose a new name, or fit again.")
        subjects = Subjects.of({name: rows})
        if self._is_indexed and index_of(rows) is not None:
            own = dict(zip(_plain_ids(subjects.ids).tolist(), subjects.places[:, 0], strict=True))
            if len(own) < len(subjects):
                raise ValueError(f"The index of view {name!r} repeats. Give each subject one row.")
            places = np.array([[own.get(id_, -1)] for id_ in self.subjects_.tolist()])
            subjects = replace(subjects, places=places, index=None)
        elif len(subjects) != len(self.subjects_):
            raise ValueError(
                f"View {name!r} has {len(subjects):,} rows, but the model was fitted on "
                f"{len(self.subjects_):,} subjects. Put a row of NaN for each that lacks the view."
            )
        n_linked = np.sum(subjects.has[self._kept, 0] & (self._mixture.labels.weights > 0))
        if n_linked < FEWEST_LINKED:
            raise ValueError(
                f"Only {n_linked} subjects of view {name!r} are among the {len(self._kept):,} that "
                "the model keeps. Check their ids, or fit again with this view among the others."
            )
        if 2 * n_linked < (n_known := subjects.has.sum()):
            warn(
                f"View {name!r} learns from only {n_linked:,} of its {n_known:,} subjects, as the "
                "model did not keep the others. To use more, fit again with it among the views."
            )
        model = copy.copy(self)
        model._views = [*self._views, subjects.view(name, self._kept, columns)]
        with self._training(model._views, check_random_state(self.random_state)) as training:
            model._mixture = training.extended(self._mixture)
        model._derive()
        self.__dict__ = model.__dict__
        return self

    def _ask(self, X: Any) -> Subjects:
        self._check_fitted()
        subjects = Subjects.of(X)
        if not subjects.is_keyed and len(self.views_) == 1:
            [given] = subjects.given.values()
            return replace(subjects, given={self.views_[0]: given})
        if not subjects.is_keyed or not set(subjects.given) <= set(self.views_):
            found = listed(list(subjects.given)) if subjects.is_keyed else "no name"
            raise ValueError(
                f"X must be a dict of some of the views {listed(self.views_)}, but it has {found}. "
                "A new view is added with add_view."
            )
        if len(lost := subjects.ids[~subjects.has.any(axis=1)].tolist()):
            raise ValueError(f"Every view is missing for subject {listed(lost)}. Leave those out.")
        return subjects

    def _answers(
        self, subjects: Subjects, task: TaskIds | None, answer: Callable[[Blend, Forecast], Array]
    ) -> Array:
        """For each subject, what ``answer`` makes of its forecast: (n_subjects, ...)."""
        is_id = isinstance(task, str) and task in self._task_indices
        data = subjects.dataset([task] * len(subjects) if is_id else task)
        tasks = np.array(self._indices(data.ids))[data.task]
        mixture, owner = self._mixture, type(self).__name__

        def answered(bounds: tuple[int, int]) -> Array:
            chosen = np.arange(*bounds)
            cells = [subjects.cells(view, chosen, owner) for view in self._views]
            spaces = {
                (at, scaling): Space(cells[at][0], self._views[at].scaled(cells[at][1], scaling))
                for at, scaling in self._train.spaces
                if len(cells[at][0])
            }
            asked = Sample(spaces, tasks[chosen])
            has = np.column_stack([np.isin(chosen - bounds[0], at) for at, _ in cells])
            order, parts = [], []
            for pattern, rows in patterns_of(has, chosen - bounds[0]):
                blend = mixture.blend(pattern)
                scores = mixture.scores(self._train, asked, rows, pattern)
                order.append(rows)
                parts.append(answer(blend, blend.forecast(mixture.labels, scores)))
            return np.concatenate(parts)[np.argsort(np.concatenate(order))]

        with serial_blas():
            turns = list(batches(len(subjects), ASKED_SUBJECTS))
            return np.concatenate(in_threads(answered, turns, self._n_threads()))

    def _points(self, subjects: Subjects, task: TaskIds | None) -> Array:
        """Probabilities or numbers, of shape (n_subjects, n_outputs)."""
        return self._answers(subjects, task, Blend.point)

    def _scored(self, X: Any, y: Any, sample_weight: Any, task: Any) -> tuple[Dataset, Array]:
        """The labelled subjects of X, and their probabilities or numbers."""
        subjects = self._ask(X)
        known = read_targets(
            subjects.dataset(None),
            subjects.beside(y, "y", may_lack=True),
            self._are_numbers,
            subjects.beside(sample_weight, "sample_weight"),
            expects_unlabelled=True,
            classes=getattr(self, "classes_", None),
        )
        return known, self._points(subjects, task)[known.row_numbers[:, 0]]

    def view_scores(self) -> dict[str, Array]:
        """Is a view worth measuring? The held-out score of each view, of all, and of all but one.

        It gives the columns of a table, which ``pandas.DataFrame`` takes: "views", a title; "kind",
        which is "alone", "all" or "without"; "view"; "subjects", the labelled ones that were
        scored; "accuracy" and "log loss", or "RMSE"; and the "standard error" of the accuracy or
        RMSE. A line's model may have learned from all views, but predicts from those named.
        The members were tuned on the same subjects, so the scores are a little too good.
        """
        self._check_fitted()
        with serial_blas():
            return view_scores(self._mixture, self.views_)

    def summary(self) -> str:
        """The views, the scores of `view_scores`, and the members that count when all are there."""
        scores = self.view_scores()
        heading = (
            f"{type(self).__name__} on {len(self.subjects_):,} subjects, {self._n_labelled:,} of "
            "them labelled."
        )
        if len(self._kept) < len(self.subjects_):
            heading += f" It keeps {len(self._kept):,}."
        views = [
            ["view", *map(as_text, self.views_)],
            ["subjects", *(f"{view.size:,}" for view in self._views)],
            ["columns", *(f"{view.n_columns:,}" for view in self._views)],
        ]
        weights = self._mixture.blend(np.ones(len(self._views), bool)).weights
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        used = [self._mixture.members[at] for at in order]
        members = [
            ["member", *(member.title for member in used)],
            ["on", *(", ".join(as_text(self.views_[at]) for at in m.views) for m in used)],
            ["weight", *(f"{weight:.2f}" for weight in weights[order])],
        ]
        parts = [[heading], aligned_lines(views, str.ljust), score_lines(scores)]
        return "\n\n".join(map("\n".join, [*parts, aligned_lines(members, str.ljust)]))

    def _verify_saved(self) -> None:
        super()._verify_saved()
        mixture, views = self._mixture, self._views
        data = mixture.labels.data
        checks.require(len({view.name for view in views}) == len(views) > 0, "has odd views")
        is_sound = all(view.rows[-1] < data.n_samples for view in views)
        is_sound &= np.array_equal(mixture.has, presence(views, data.n_samples))
        is_sound &= len(self._kept) == data.n_samples and bool(mixture.served.all())
        is_sound &= self._kept.min() >= 0 and self._kept.max() < len(self.subjects_)
        checks.require(is_sound, "has views of other subjects")
        checks.require(np.isin(data.task, range(len(self.tasks_))).all(), "has other tasks")
        shapes = [getattr(own, "shape", None) for own in (data.classes, vars(self).get("classes_"))]
        checks.require(len(set(shapes)) == 1, "has another kind of y")
        for at, scaling in (key for member in mixture.members for key in member.keys):
            known = (*views[at].scalings, *[METRIC] * (views[at].metric is not None))
            checks.require(scaling in known, "has an odd scaling")


def _plain_ids(ids: Array) -> Array:
    """As a file can hold them: numbers, or else text."""
    return ids if ids.dtype.kind in "biufU" else id_array([_plain_id(id_) for id_ in ids])


def _plain_id(id_: Any) -> Any:
    return id_ if isinstance(id_, str | int | float) else str(id_)
