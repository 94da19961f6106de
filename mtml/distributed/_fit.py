"""The entry point."""

from typing import Any

from distributed import Client, get_client
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from .._base.learner import MetricLearner
from .._data.reading import is_keyed
from .._data.supervision import SideInformation
from .._hmtml.estimator import HMTML
from .._types import AlignedRows, TaskIds, TaskMatrices, TaskValues
from ._backend import DaskBackend
from ._cluster import Cluster
from ._hmtml import read_remote_views


def fit(
    estimator: BaseEstimator,
    X: TaskMatrices,
    y: TaskValues | None = None,
    *,
    task: TaskIds | None = None,
    unlabeled: AlignedRows | None = None,
    pairs: TaskValues | None = None,
    pair_labels: TaskValues | None = None,
    triplets: TaskValues | None = None,
    sample_weight: TaskValues | None = None,
    client: Client | None = None,
    n_shards: int | None = None,
) -> Any:
    """Fit ``estimator`` with its rows held on Dask workers, and return it as an ordinary model.

    Only parameters and gradients move during the fit, and it survives the loss of a worker. The
    client holds the labels and task ids; for HMTML, also the labelled rows and a sample of 10,000
    unlabelled ones. A task of a shared-subspace model must fit in one worker's memory.

    Parameters
    ----------
    estimator : any of mtml's metrics but HMTMLCV and the baselines
        Its ``n_jobs`` is the threads of each shard. None is 1, or the worker's
        ``OMP_NUM_THREADS``.
    X, y, task, unlabeled, pairs, pair_labels, triplets, sample_weight
        As for the estimator's ``fit``. Matrices, labels and ids may be Dask arrays.
    client : distributed.Client, default=None
        None is the current client.
    n_shards : int, default=None
        None is one for each worker thread.
    """
    cluster = Cluster(client or get_client(), n_shards)
    given = {"y": y, "pairs": pairs, "pair_labels": pair_labels, "triplets": triplets}
    given["sample_weight"] = sample_weight
    passed = [name for name, value in given.items() if value is not None]
    passed += ["task"] * (task is not None or is_keyed(X)) + ["unlabeled"] * (unlabeled is not None)
    is_known = isinstance(estimator, MetricLearner | HMTML)
    if not (is_known and all(has_fit_parameter(estimator, name) for name in passed)):
        raise ValueError(
            f"{type(estimator).__name__} cannot be fitted on Dask with these arguments. Use any of "
            "mtml's metrics but HMTMLCV and the baselines, with the arguments of its own fit."
        )
    side = SideInformation(**cluster.fetch(given))
    if isinstance(estimator, HMTML):
        return estimator._fit(read_remote_views(cluster, X, task, side, unlabeled, estimator))
    return estimator._fit(DaskBackend(cluster, X, task, estimator.n_jobs), side)
