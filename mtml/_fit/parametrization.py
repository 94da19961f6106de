"""What a parametrization is: how one vector of parameters gives each task a linear map.

It has two halves. `Parametrization` stays with the solver, and holds the start and the penalties.
`TaskMaps` is its value at one point, and travels to wherever the rows are held.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol, Self, TypeAlias

import numpy as np

from .._kernels.buffers import aligned_empty
from .._linalg.rows import Rows
from .._types import Array

# Gradients in the shared part and in the tasks' own parts, each shaped like that part.
MapGradients: TypeAlias = tuple[Array, Array]
# From a gradient in the embedded rows, which it may overwrite, to new gradients in the maps.
Backward: TypeAlias = Callable[[Array], MapGradients]


@dataclass(frozen=True)
class Workspace:
    """A shard's rows as the maps see them, and room to embed them in."""

    rows: Rows  # (n_samples, n_features)
    starts: Array  # (n_tasks + 1,) task t holds the rows starts[t]:starts[t + 1]
    task_weights: Array  # (n_tasks,)
    _buffers: dict[str, Array] = field(default_factory=dict)

    def buffer(self, name: str, n_components: int, dtype: type) -> Array:
        """Room of shape (n_samples, n_components). It is kept, as touching fresh pages is slow."""
        shape = (self.rows.shape[0], n_components)
        kept = self._buffers.get(name)
        if kept is None or (kept.shape, kept.dtype) != (shape, dtype):
            kept = self._buffers[name] = aligned_empty(shape, dtype)
        return kept

    def dense_rows(self, dtype: type) -> Array:
        """A copy of the rows, of shape (n_samples, n_features), kept in the last precision."""
        kept = self._buffers.get("rows")
        if kept is None or kept.dtype != dtype:
            kept = self.rows.take(np.arange(self.rows.shape[0])).astype(dtype, copy=False)
            self._buffers["rows"] = kept
        return kept


@dataclass(frozen=True)
class TaskMaps(ABC):
    """The maps of some tasks, as a part that they share and a part for each."""

    shared: Array
    own: Array  # (n_tasks, ...)

    def of_tasks(self, tasks: slice) -> Self:
        return replace(self, own=self.own[tasks])

    @abstractmethod
    def embed(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        """The rows under their tasks' maps, of shape (n_samples, n_components), and the way back.

        The way back weights each task by ``workspace.task_weights``.
        """


class Parametrization(Protocol):
    """Its vectors x and their gradients have shape (n_parameters,)."""

    def start(self) -> Array: ...

    def maps(self, x: Array) -> TaskMaps: ...

    def objective(self, x: Array, loss: float, gradients: MapGradients) -> tuple[float, Array]:
        """The loss plus the penalties, and its gradient in x. It may overwrite ``gradients``."""
        ...

    def preconditioner(self) -> Callable[[Array], Array]:
        """Multiplies a gradient by a rough inverse Hessian."""
        ...
