"""The classifier and the regressor for several feature spaces."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from ..._data.labelled import accuracy
from ..._io import checks
from ..._io.state import Field, saved
from ..._members.protocol import Forecast
from ..._types import Array, TaskIds
from ..._validation.parameters import check_number
from ..calibration import read_levels
from .base import ViewPredictor
from .mixture import Blend


@saved("mtml.MultiViewClassifier", classes=Field("classes_", checks.ids("n_classes")))
class MultiViewClassifier(ClassifierMixin, ViewPredictor):
    """Classify subjects that are measured in several feature spaces, with nothing to tune.

    It puts kernel regressions on each view, on all views together and on `HMTML`'s metrics, and
    mixes them for whichever views a subject has. All views together label the unlabelled subjects,
    and each view learns from those too. A view may be a table as it comes, a sparse matrix, spectra
    or embeddings. A fitted or saved model holds up to 2,500 training rows of each view.

    Parameters
    ----------
    columns : dict, default=None
        For any view, by its name, a dict of kinds of column as in `MultiTaskClassifier`.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int, default=None
        Threads; None uses all available cores. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and the choice among very many subjects.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    tasks_ : ndarray of shape (n_tasks,)
    views_ : list of str
    column_kinds_ : dict
        For each view, how each of its columns was read, as in `MultiTaskClassifier`.
    view_sizes_ : dict
        How many training subjects had each view.
    subjects_ : ndarray of shape (n_subjects,)
        The ids of the training subjects, or their positions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MultiViewClassifier().fit({"sepal": X[:, :2], "petal": X[:, 2:]}, y)
    >>> model.predict({"petal": X[[0, 60, 120], 2:]})
    array([0, 1, 2])
    """

    classes_: Array
    _are_numbers = False

    def predict_proba(self, X: Any, task: TaskIds | None = None) -> Array:
        """Each class's probability, of shape (n_subjects, n_classes), from any of the views."""
        return self._points(self._ask(X), task)

    def predict(self, X: Any, task: TaskIds | None = None) -> Array:
        """The likeliest label of each of ``subjects(X)``, of shape (n_subjects,)."""
        likeliest = self.predict_proba(X, task).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_set(self, X: Any, task: TaskIds | None = None, *, coverage: float = 0.9) -> Array:
        """A few classes for each subject, among which the true one is in ``coverage`` of all.

        It gives booleans of shape (n_subjects, n_classes), in the order of ``classes_``.
        """
        check_number("coverage", coverage, high=1, positive=True)
        return self._answers(
            self._ask(X), task, lambda blend, f: blend.calibration.sets(blend.point(f), coverage)
        )

    def score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, task: TaskIds | None = None
    ) -> float:
        """Accuracy over all labelled subjects."""
        known, probabilities = self._scored(X, y, sample_weight, task)
        predicted = self.classes_[probabilities.argmax(axis=1)]
        return accuracy(predicted, np.asarray(known.classes)[known.y], known.weight)


@saved("mtml.MultiViewRegressor")
class MultiViewRegressor(RegressorMixin, ViewPredictor):
    """Predict a number for subjects that are measured in several feature spaces.

    It is `MultiViewClassifier` for a y of numbers, with the same parameters and attributes, and
    gives each prediction a standard deviation.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MultiViewRegressor().fit({"body": X[:300, :4], "serum": X[:300, 4:]}, y[:300])
    >>> mean, std = model.predict({"body": X[300:, :4]}, return_std=True)
    >>> bool(np.mean(abs(mean - y[300:]) < 1.645 * std) > 0.8)
    True
    """

    _are_numbers = True

    def predict(self, X: Any, task: TaskIds | None = None, *, return_std: bool = False) -> Any:
        """The prediction for each of ``subjects(X)``, of shape (n_subjects,), from any views.

        With ``return_std``, also the standard deviation of its error, noise included.
        """

        def with_std(blend: Blend, forecast: Forecast) -> Array:
            std = blend.calibration.scale * np.asarray(forecast.std)
            return np.column_stack([forecast.mean, std])

        mean, std = self._answers(self._ask(X), task, with_std).T
        return (mean, std) if return_std else mean

    def predict_quantiles(
        self, X: Any, quantiles: ArrayLike = (0.05, 0.5, 0.95), task: TaskIds | None = None
    ) -> Array:
        """For each subject, the values that its y lies below with the probabilities ``quantiles``.

        It gives (n_subjects, n_quantiles). Those of counts are whole, and of amounts not negative.
        """
        levels = read_levels(quantiles)

        def found(blend: Blend, forecast: Forecast) -> Array:
            values = blend.calibration.quantiles_of(forecast, levels)
            return np.round(values) if blend.targets.are_counts else values

        return self._answers(self._ask(X), task, found)

    def score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, task: TaskIds | None = None
    ) -> float:
        """R² over all labelled subjects."""
        known, means = self._scored(X, y, sample_weight, task)
        return float(r2_score(known.y, means[:, 0], sample_weight=known.weight))
