"""The entry point."""

from typing import Any

from distributed import Client, get_client

from .._hmtml.estimator import HMTML
from .._subspace.estimator import SharedSubspace
from .._subspace.single import SingleTaskMetric
from ._cluster import Cluster
from ._hmtml import fit_hmtml
from ._subspace import fit_subspace


def fit(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    task: Any = None,
    unlabeled: Any = None,
    pairs: Any = None,
    pair_labels: Any = None,
    triplets: Any = None,
    client: Client | None = None,
    n_shards: int | None = None,
) -> Any:
    """Fit ``estimator`` with its rows held on Dask workers, and return it as an ordinary model.

    Only parameters and gradients move during the fit, and it survives the loss of a worker. The
    client holds the labels and task ids; for HMTML, also the labelled rows and a sample of 10,000
    unlabelled ones. A task of a shared-subspace model must fit in one worker's memory.

    Parameters
    ----------
    estimator : SharedSubspace, MultiTaskLMCA, MultiTaskNCA, LMNN, NCA or HMTML
        Its ``n_jobs`` is the threads of each shard. None leaves that to the worker, which by
        default says 1.
    X, y, task, unlabeled, pairs, pair_labels, triplets
        As for the estimator's ``fit``. Matrices, labels and ids may be Dask arrays.
    client : distributed.Client, default=None
        None is the current client.
    n_shards : int, default=None
        None is one for each worker thread.
    """
    cluster = Cluster(client or get_client(), n_shards)
    name, is_single = type(estimator).__name__, isinstance(estimator, SingleTaskMetric)
    if isinstance(estimator, HMTML) and triplets is None:
        fit_hmtml(estimator, cluster, X, y, task, unlabeled, pairs, pair_labels)
    elif isinstance(estimator, SharedSubspace) and unlabeled is None:
        fit_subspace(estimator, name, cluster, X, task, y, pairs, pair_labels, triplets)
    elif is_single and task is None and unlabeled is None and not isinstance(X, dict):
        model = estimator._delegate()
        fit_subspace(model, name, cluster, X, None, y, pairs, pair_labels, triplets)
        estimator._adopt(model)
    else:
        raise ValueError(
            f"{name} cannot be fitted on Dask with these arguments. Use a shared-subspace "
            "estimator, LMNN, NCA or HMTML, with the arguments that its own fit takes."
        )
    return estimator
