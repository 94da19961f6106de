"""Multi-task large margin nearest neighbour, at full rank."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._base.stored import StoredMaps
from .._fit.layout import stack_tasks_by_class
from .._fit.monitor import Iteration, Progress
from .._fit.shard import Shard
from .._io import checks
from .._io.state import ITERATIONS, Field, saved
from .._linalg.matrices import column_means
from .._linalg.principal import square_root
from .._solvers.lbfgs import LBFGS
from .._subspace.starts import unit_length
from .._threads import serial_blas
from .._validation.labelled import warn_if_labels_are_thin
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer, check_number, read_rank
from .._validation.supervision import read_supervision
from .._validation.tasks import read_rows
from .._validation.units import warn_if_units_differ
from ..losses._lmca import LargeMargin
from .parametrization import FullRankObjective


@saved(
    "mtml.MultiTaskLMNN",
    shared_components=Field("shared_components_", checks.floats("n_components", "n_features")),
    **ITERATIONS,
)
class MultiTaskLMNN(StoredMaps):
    """Multi-task LMNN (Parameswaran and Weinberger 2010): task t uses the metric ``M_0 + M_t``.

    ``M_0`` is drawn to the identity and each ``M_t`` to zero. It keeps a features x features
    matrix for each task, so reduce wide data first. Two points are our reading, as we could not
    check the paper: that it constrains each ``M_t`` as "strict" does, and that it weights both
    terms by 1, which is ``push_weight=0.5`` with the gammas halved.

    Parameters
    ----------
    n_components : int or None, default=None
        Cut each metric to its leading axes after the fit. None keeps them all.
    n_neighbors : int, default=3
    push_weight : float, default=0.5
    gamma_shared, gamma_task : float, default=1.0
        Weights of the two penalties. The loss is a sum, so good values grow with the rows.
    constraint : {"relaxed", "strict"}, default="relaxed"
        "strict" keeps each ``M_t`` positive semi-definite, so a task can only add to the shared
        metric. "relaxed", as in the authors' code, asks that only of ``M_0 + M_t``.
    normalize : bool, default=True
        Measure in units of the typical distance between target neighbours, not in those of X.
    max_iter : int, default=1000
    tol, callback, verbose, n_jobs
        As in `SharedSubspace`.

    Attributes
    ----------
    shared_components_ : ndarray of shape (n_components, n_features)
        The map of ``M_0``.
    tasks_, n_components_, n_iter_, history_
        As in `SharedSubspace`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 3,
        push_weight: float = 0.5,
        gamma_shared: float = 1.0,
        gamma_task: float = 1.0,
        constraint: str = "relaxed",
        normalize: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        callback: Callable[[Iteration], Any] | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.push_weight = push_weight
        self.gamma_shared = gamma_shared
        self.gamma_task = gamma_task
        self.constraint = constraint
        self.normalize = normalize
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published problem: strict constraints, in the units of X. It is convex."""
        settings: dict[str, Any] = {"constraint": "strict", "normalize": False}
        return cls(**(settings | overrides))

    def fit(self, X: Any, y: Any = None, *, task: Any = None) -> Self:
        """Learn the metrics. Arguments are as for `SharedSubspace.fit`."""
        check_choice("constraint", self.constraint, ("relaxed", "strict"))
        check_choice("normalize", self.normalize, (True, False))
        gammas = (
            check_number("gamma_shared", self.gamma_shared, positive=True),
            check_number("gamma_task", self.gamma_task, positive=True),
        )
        recipe = LargeMargin(check_number("push_weight", self.push_weight, high=1, positive=True))
        k, tol = check_integer("n_neighbors", self.n_neighbors, 1), check_number("tol", self.tol)
        progress = Progress(type(self).__name__, self.get_params())
        data, n_threads = read_rows(X, task), self._n_threads()
        X, supervision = data.as_one_matrix(), read_supervision(data, y)
        usable = [i for i, given in enumerate(supervision) if given.has_targets]
        warn_if_labels_are_thin(data.ids, supervision, usable)
        warn_if_units_differ(X, data.columns[0])
        n_features = X.shape[1]
        rank = read_rank(self.n_components, n_features, n_features)
        check_memory(
            n_features * (35 * n_features * (len(usable) + 1) + 4 * X.shape[0]),
            "This fit",
            "Reduce the features.",
        )
        with progress, serial_blas():
            stack = stack_tasks_by_class(
                [data.positions[i] for i in usable], [supervision[i] for i in usable]
            )
            shard = Shard.build(
                X, column_means(X), stack, np.ones(len(usable)), recipe, None, k, n_threads
            )
            unit = unit_length(shard, np.eye(n_features)) if self.normalize else 1.0
            loss = recipe.build(stack, shard.targets, None, n_threads)
            rows = shard.rows.take(np.arange(len(stack.index))) / unit
            is_strict = self.constraint == "strict"
            objective = FullRankObjective(rows, stack.starts, loss, *gammas, is_strict)
            method = LBFGS(n_threads=n_threads)
            x, _ = progress.minimize(objective, objective.start(), method, tol, loss.expire)
            M0, N = objective.metrics(x)
            shared, own = (square_root(M)[..., :rank, :] / unit for M in (M0, N))
        maps = dict(zip(usable, own, strict=True))
        self.shared_components_, self.n_iter_ = shared, progress.n_iter
        self.history_ = progress.history()
        n_tasks = len(data.ids)
        return self._store(
            data, [maps.get(i, shared) for i in range(n_tasks)], [shard.rows.centre] * n_tasks
        )
