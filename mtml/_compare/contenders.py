"""What `compare` sets beside each kind of estimator."""

import warnings
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neighbors import KNeighborsRegressor

from .._base.column import TaskColumn
from .._base.steps import check_reachable, steps_of, takes_task
from .._hmtml.cv import HMTMLCV
from .._hmtml.estimator import HMTML
from .._knn.estimator import MultiTaskKNN
from ..baselines import PerTask, Pooled
from .entrants import (
    Answers,
    Entrant,
    Part,
    after,
    each_task,
    encoded,
    multi_task,
    plain,
    trivial,
    with_task_flags,
)

AVERAGED_NEIGHBORS = 5  # that predict a number
RIDGES = (1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4)
POOLED_LINEAR = "pooled linear"


def predicts(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and (is_classifier(step) or is_regressor(step))


def is_metric(step: Any) -> bool:
    """Whether it is a multi-task metric, or a vote under one."""
    metric = step.metric if isinstance(step, MultiTaskKNN) else step
    return hasattr(metric, "transform") and takes_task(metric) and not predicts(metric)


def check_estimator(estimator: Any) -> Any:
    """Its last step, once that is known to be of a kind that can be compared."""
    last = [None, *steps_of(estimator)][-1]
    if isinstance(last, TaskColumn):
        raise ValueError("compare takes task=, so pass the estimator inside the TaskColumn.")
    check_reachable(steps_of(estimator))
    is_known = predicts(last) or (hasattr(last, "fit") and hasattr(last, "transform"))
    if not is_known or (isinstance(last, MultiTaskKNN) and not is_metric(last)):
        raise ValueError(
            "estimator must be a classifier, a regressor, a transformer, a multi-task metric, a "
            "MultiTaskKNN around one, or a Pipeline that ends in one of those; got "
            f"{type(estimator).__name__}."
        )
    return last


def contenders(last: Any, are_numbers: bool, may_pool: bool) -> dict[str, Entrant]:
    """An entrant for each column, on the rows that reach the estimator's ``last`` step."""
    if not is_metric(last):
        found = _models(last)
    else:
        found = _metrics_of_numbers(last) if are_numbers else _votes(last)
    found["trivial"] = each_task(trivial)
    found["linear"] = each_task(encoded(_linear))
    if may_pool:
        found[POOLED_LINEAR] = encoded(with_task_flags(_linear))
    return found


def _models(last: Any) -> dict[str, Entrant]:
    alone = plain(last) if predicts(last) else after([last], _nearest)
    return {
        "Euclidean": each_task(encoded(_nearest)),
        "per task": each_task(alone),
        "pooled": alone,
        "shared": multi_task(last) if takes_task(last) else with_task_flags(alone),
    }


def variants(metric: Any) -> dict[str, Any]:
    alone = PerTask(metric)
    if isinstance(metric, HMTML | HMTMLCV):
        base = metric if isinstance(metric, HMTML) else metric.estimator or HMTML()
        alone = clone(base).set_params(gamma=0, inferred_weight=0, aligned_space=False)
    return {"Euclidean": None, "per task": alone, "pooled": Pooled(metric), "shared": metric}


def _votes(last: Any) -> dict[str, Entrant]:
    voter = last if isinstance(last, MultiTaskKNN) else MultiTaskKNN(last, n_neighbors=1)
    found = {}
    for name, metric in variants(voter.metric).items():
        takes_params = name in ("per task", "shared") and not isinstance(metric, PerTask)
        found[name] = multi_task(clone(voter).set_params(metric=metric), takes_params)
    return found


def _metrics_of_numbers(last: Any) -> dict[str, Entrant]:
    return {
        name: after([] if metric is None else [metric], each_task(_nearest))
        for name, metric in variants(last).items()
    }


def _nearest(train: Part, test: Part) -> Answers:
    if train.classes is not None:
        return plain(MultiTaskKNN(n_neighbors=1))(train, test)
    return plain(KNeighborsRegressor(min(AVERAGED_NEIGHBORS, len(train.y))))(train, test)


def _linear(train: Part, test: Part) -> Answers:
    if len(train.y) < 2:
        return trivial(train, test)
    model = RidgeCV(RIDGES) if train.classes is None else LogisticRegression(max_iter=200)
    with warnings.catch_warnings():
        # The user did not ask for this model, and can do nothing about its remarks.
        for category in ConvergenceWarning, UserWarning:
            warnings.simplefilter("ignore", category)
        return plain(model)(train, test)
