"""The estimators that the contract covers. A new one joins with one line of ROSTER."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

import mtml
from mtml import baselines
from tests.samples import related_tasks

X, Y, TASK = related_tasks(n_tasks=2, n_rows=24, n_features=5)

ROSTER = {
    "MultiTaskLMCA": mtml.MultiTaskLMCA(random_state=0),
    "MultiTaskNCA": mtml.MultiTaskNCA(random_state=0),
    "SharedSubspace": mtml.SharedSubspace(loss="contrastive", random_state=0),
    "rbf": mtml.MultiTaskLMCA(kernel="rbf", random_state=0),
    "MultiTaskLMNN": mtml.MultiTaskLMNN(),
    "MultiTaskDiagonal": mtml.MultiTaskDiagonal(random_state=0),
    "NCA": mtml.NCA(random_state=0),
    "MTFL": baselines.MTFL(),
    "RDML": baselines.RDML(n_passes=2, max_pairs=300, random_state=0),
    "DAMA": baselines.DAMA(),
    "MTDA": baselines.MTDA(),
    "LMNN": mtml.LMNN(random_state=0),
    "HMTML": mtml.HMTML(random_state=0),
    "HMTMLCV": mtml.HMTMLCV(mtml.HMTML(), gammas=[0.5], gamma_ms=[0], cv=2, random_state=0),
    "PerTask": baselines.PerTask(mtml.MultiTaskLMCA(random_state=0)),
    "Pooled": baselines.Pooled(mtml.MultiTaskLMCA(random_state=0)),
    "EmbeddingAdapter": mtml.EmbeddingAdapter(),
    "MultiTaskClassifier": mtml.MultiTaskClassifier(),
    "MultiTaskRegressor": mtml.MultiTaskRegressor(),
    "MultiViewClassifier": mtml.MultiViewClassifier(),
    "MultiViewRegressor": mtml.MultiViewRegressor(),
}
# A test that is marked `each_metric` leaves these out. The predictors take missing values and any
# units, and the adapter sees only the directions of dense rows.
OF_VIEWS = ("MultiViewClassifier", "MultiViewRegressor")
PREDICTORS = ("MultiTaskClassifier", "MultiTaskRegressor", *OF_VIEWS)
NOT_METRICS = (*PREDICTORS, "EmbeddingAdapter")


def takes_tasks(estimator):
    return has_fit_parameter(estimator, "task")


def each(condition=lambda estimator: True, but=()):
    """Runs a test on every estimator that meets ``condition``, except those named."""
    names = [name for name, e in ROSTER.items() if condition(e) and name not in but]
    assert names and set(but) <= set(ROSTER)
    return pytest.mark.parametrize("estimator", [ROSTER[name] for name in names], ids=names)


def each_metric(condition=lambda estimator: True, but=()):
    """As `each`, for a test that holds only of a learned distance between the rows as they are."""
    return each(condition, (*but, *NOT_METRICS))


def configured(estimator, **settings):
    """A clone with those of the settings that it, or the estimator inside it, has."""
    names = [name for name in estimator.get_params() if name.split("__")[-1] in settings]
    return clone(estimator).set_params(**{n: settings[n.split("__")[-1]] for n in names})


def has(parameter):
    return lambda e: any(name.split("__")[-1] == parameter for name in e.get_params())


def routed(estimator, task):
    return {"task": task} if takes_tasks(estimator) else {}


def fit(estimator, X=X, y=Y, task=TASK):
    return clone(estimator).fit(X, y, **routed(estimator, task))


def answer(model, X=X, task=TASK):
    """What a model is for, as a matrix: its probabilities, its predictions or its embedding."""
    methods = (getattr(model, name, None) for name in ("predict_proba", "predict", "transform"))
    result = next(filter(None, methods))(X, **routed(model, task))
    return result.reshape(len(result), -1)


def embed(estimator, X=X, y=Y, task=TASK):
    Z = answer(fit(estimator, X, y, task), X, task)
    assert np.isfinite(Z).all()
    return Z


def assert_same_geometry(Z, other, task=TASK, tolerance=0.05):
    """Distances inside each task agree. Whole fits end near a minimum, not on the same bits."""
    for t in np.unique(task):
        ours, theirs = pdist(Z[task == t]), pdist(other[task == t])
        assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs) > 0
