"""The base of every estimator that is fitted by `fit_maps`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from .._data.dataset import Dataset
from .._data.reading import read_training_rows
from .._data.supervision import SideInformation
from .._fit.backend import Backend
from .._fit.fit import Fit, Method, Parametrize, fit_maps, read_tasks
from .._fit.run import Run, read_run
from .._fit.threads import ThreadBackend
from .._fit.training import TrainingTask
from .._io.state import ITERATIONS, saved
from .._types import TaskIds, TaskMatrices
from .estimator import TaskEstimator


@saved(**ITERATIONS)
class MetricLearner(TaskEstimator):
    """A subclass names its method and its parametrization, and keeps the result."""

    def _method(self) -> Method:
        raise NotImplementedError

    def _parametrize(self, backend: Backend, tasks: list[TrainingTask]) -> Parametrize[Any]:
        """Check the parameters and the memory against the data, before any long work."""
        raise NotImplementedError

    def _solve(
        self, backend: Backend, tasks: list[TrainingTask], method: Method, run: Run
    ) -> Fit[Any]:
        return fit_maps(backend, tasks, method, self._parametrize(backend, tasks), run)

    def _keep(self, fit: Fit[Any], data: Dataset, tasks: list[TrainingTask]) -> None:
        """Store the maps of all of ``data``'s tasks, of which ``tasks`` were learned from."""
        raise NotImplementedError

    def _stops_on_neighbours(self, data: Dataset, run: Run) -> bool:
        return False

    def _run_params(self) -> Mapping[str, Any]:
        return self.get_params(deep=False)

    def _threads(self, X: TaskMatrices, task: TaskIds | None) -> ThreadBackend:
        return ThreadBackend(read_training_rows(X, task), self._n_threads())

    def _fit(self, backend: Backend, given: SideInformation) -> Self:
        method = self._method().checked()
        run = read_run(type(self).__name__, self._run_params())
        data = backend.data
        data.check_same_columns()
        task_weights = getattr(self, "task_weights", None)
        tasks = read_tasks(backend, given, method, task_weights)
        method = replace(method, stops_on_neighbours=self._stops_on_neighbours(data, run))
        fit = self._solve(backend, tasks, method, run)
        self._keep(fit, data, tasks)
        self.n_iter_ = run.monitor.n_iter
        self.history_ = run.monitor.history()
        self.status_ = fit.status
        self._remember(data.ids, data.columns)
        return self
