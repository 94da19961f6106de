"""The classic estimators that minimise one of mtml's losses, with no prior.

Their loss has its minimum at a metric that overfits few labels. They serve as metric-learn's do
only by starting, stepping and stopping as those do.
"""

from typing import Any, Self

from numpy.typing import ArrayLike
from scipy import optimize

from .._data.labelled import NothingToLearn
from .._data.reading import read_rows
from .._data.supervision import SideInformation, read_supervision
from .._fit.fit import Method, read_tasks
from .._fit.run import Run, running
from .._fit.shard import ShardSettings
from .._fit.solving import warn_if_unfinished
from .._fit.threads import ThreadBackend
from .._solvers.evaluation import Evaluation, Objective, Request
from .._solvers.minimize import Status, check_start
from .._subspace.one_map import NO_OWN_PART, OneMap
from .._subspace.plain import plain_start, warn_of_keeping_start
from .._types import Array, MatrixLike, Seed
from ..losses._protocol import Loss
from ._base import Classic


class Descent(Classic):
    init: str | ArrayLike
    n_components: int | None
    random_state: Seed

    def _minimize(self, run: Run, objective: Objective, x: Array, y: Array) -> tuple[Array, Status]:
        """From the flattened start x. y holds the rows' class codes or numbers."""
        raise NotImplementedError

    def _fit_loss(
        self, X: MatrixLike, y: ArrayLike, loss: Loss, n_neighbors: int, tol: float | None
    ) -> Self:
        run = self._run(tol=tol or 0)
        method = Method(loss, n_neighbors, self._n_threads(), cleans_rows=False).checked()
        points, columns = self._read_points(X)
        backend = ThreadBackend(read_rows(points, None).with_columns([columns]), method.n_threads)
        [known] = read_supervision(backend.data, SideInformation(y), loss.target)
        start = plain_start(self.init, self.n_components, points, known.labels, self.random_state)
        try:
            tasks = read_tasks(backend, SideInformation(y), method)
        except NothingToLearn as reason:
            warn_of_keeping_start(run.name, reason)
            return self._store(start, columns, n_iter_=0, **self._extras(known.labels))
        with running(run):
            shards = backend.shards(tasks, ShardSettings(loss, n_neighbors, None), None)

            def objective(x: Array, request: Request) -> Evaluation[float, Array]:
                found = shards.evaluate(OneMap(x.reshape(start.shape), NO_OWN_PART), request)
                gradient = found.gradient[0].ravel()
                return Evaluation(found.value, gradient, found.is_exact, found.is_stale)

            targets = known.values if known.labels is None else known.labels
            assert targets is not None
            x, status = self._minimize(run, objective, start.flatten(), targets)
            warn_if_unfinished(run, status)
        extras = self._extras(known.labels)
        return self._store(x.reshape(start.shape), columns, n_iter_=run.monitor.n_iter, **extras)

    def _extras(self, labels: Array | None) -> dict[str, Any]:
        return {}


def quasi_newton(run: Run, objective: Objective, x: Array, scale: float) -> tuple[Array, Status]:
    """SciPy's L-BFGS-B on ``scale`` times the objective. A ``tol`` of 0 stands for its own."""

    def function(x: Array) -> tuple[float, Array]:
        found = objective(x, Request())
        if run.monitor.n_records == 0:
            check_start(found.value, found.gradient)
            run.monitor.record(scale * found.value)
        return scale * found.value, scale * found.gradient

    def observe(intermediate_result: optimize.OptimizeResult) -> None:
        run.monitor.record(intermediate_result.fun)

    if run.max_iter == 0:
        return x, "max_iter"
    result = optimize.minimize(
        function,
        x,
        method="L-BFGS-B",
        jac=True,
        tol=run.tol or None,
        callback=observe,
        options={"maxiter": run.max_iter},
    )
    return result.x, "max_iter" if result.status == 1 else "converged"
