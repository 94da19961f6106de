"""What `compare` sets beside each kind of estimator."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._base.steps import takes_task
from .._data.dataset import Dataset
from .._hmtml.cv import HMTMLCV
from .._hmtml.estimator import HMTML
from .._knn.estimator import MultiTaskKNN
from .._splits.splits import strata
from ..baselines import PerTask, Pooled
from .baselines import encoded, linear, nearest
from .estimators import is_metric, is_predictor, predicts
from .fitting import Candidate, after, each_task, multi_task, plain, quiet, trivial, with_task_flags
from .inputs import Cells

POOLED_LINEAR = "pooled linear"
# A predictor takes about 0.2 s however few its rows, which is minutes for a hundred small tasks.
ALWAYS_FITTED_ALONE = 12
SMALL_TASK = 50


def candidates(last: Any, data: Dataset, cells: Cells | None) -> dict[str, Candidate]:
    """A candidate for each column, on the rows that reach the estimator's ``last`` step."""
    if not is_metric(last):
        alone = _alone(last)
        stand_ins = dict.fromkeys(left_to_linear(last, data), encoded(linear, cells))
        found = {
            "Euclidean": each_task(encoded(nearest, cells)),
            "per task": each_task(alone, stand_ins),
            "pooled": quiet(alone),
            "shared": multi_task(last) if takes_task(last) else with_task_flags(alone),
        }
    elif data.classes is None:
        found = {
            name: after([] if metric is None else [metric], each_task(nearest))
            for name, metric in variants(last).items()
        }
    else:
        voter = _voter(last)
        found = {}
        for name, metric in variants(voter.metric).items():
            takes_unlabeled = metric is not None and not isinstance(metric, PerTask | Pooled)
            found[name] = multi_task(clone(voter).set_params(metric=metric), takes_unlabeled)
    found["trivial"] = each_task(trivial)
    found["linear"] = each_task(encoded(linear, cells))
    share_classes = data.classes is None or strata(data).max() >= len(data.classes)
    if len(data.blocks) == 1 and share_classes:
        found[POOLED_LINEAR] = encoded(with_task_flags(linear), cells)
    return found


def candidates_for_unseen(last: Any, data: Dataset, cells: Cells | None) -> dict[str, Candidate]:
    """As `candidates`, for tasks that have no training row. The plain models pool the others."""
    if not is_metric(last):
        found = {
            "Euclidean": quiet(encoded(nearest, cells)),
            "pooled": quiet(_alone(last)),
            "shared": multi_task(last) if takes_task(last) else _alone(last),
        }
    elif data.classes is None:
        found = {"Euclidean": nearest, "shared": after([last], nearest)}
    else:
        voter = _voter(last)
        vote = plain(clone(voter).set_params(metric=None))
        found = {"Euclidean": vote, "shared": after([voter.metric], vote)}
    return found | {"trivial": trivial, "linear": encoded(linear, cells)}


def left_to_linear(last: Any, data: Dataset) -> list[int]:
    """The tasks for which a linear model stands in for the estimator fitted alone."""
    sizes = np.bincount(data.task)
    smallest = np.argsort(-sizes, kind="stable")[ALWAYS_FITTED_ALONE:]
    return smallest[sizes[smallest] < SMALL_TASK].tolist() if is_predictor(last) else []


def variants(metric: Any) -> dict[str, Any]:
    alone = PerTask(metric)
    if isinstance(metric, HMTML | HMTMLCV):
        base = metric if isinstance(metric, HMTML) else metric.estimator or HMTML()
        alone = clone(base).set_params(gamma=0, inferred_weight=0, aligned_space=False)
    return {"Euclidean": None, "per task": alone, "pooled": Pooled(metric), "shared": metric}


def _alone(last: Any) -> Candidate:
    return plain(last) if predicts(last) else after([last], nearest)


def _voter(last: Any) -> MultiTaskKNN:
    return last if isinstance(last, MultiTaskKNN) else MultiTaskKNN(last, n_neighbors=1)
