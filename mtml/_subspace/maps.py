"""The maps L_t = R_t L0 of a shared subspace.

With G_t the gradient in L_t, the chain rule gives Σ_t R_t' G_t for L0 and G_t L0' for R_t.
"""

import numpy as np

from .._fit.parametrization import Backward, MapGradients, TaskMaps, Workspace
from .._kernels import products
from .._linalg.rows import RepeatedRows
from .._linalg.segments import multiply_segments
from .._types import Array


def as_rows(maps: Array) -> Array:
    """Maps of shape (n_tasks, rank, n), one below another: (n_tasks * rank, n)."""
    return maps.reshape(-1, maps.shape[-1])


class SubspaceMaps(TaskMaps):
    """``shared`` is L0, of shape (rank, n_features). ``own`` is R: (n_tasks, rank, rank)."""

    def embed(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        n_samples, n_features = workspace.rows.shape
        n_tasks = len(self.own)
        # L0 meets a repeated row only once, which pays where it is far wider than its projection.
        is_shared = isinstance(workspace.rows, RepeatedRows) and n_features > 3 * len(self.shared)
        # Forming every L_t saves three passes over the rows, unless the maps outweigh them.
        are_light = n_tasks == 1 or n_tasks * n_features <= n_samples
        if are_light and not (workspace.rows.is_sparse or is_shared):
            return self._through_task_maps(workspace, dtype)
        return self._through_subspace(workspace, dtype)

    def _through_task_maps(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        rows = workspace.rows
        L0 = self.shared
        R = self.own

        def backward(dZ: Array) -> MapGradients:
            G = rows.back_project_segments(dZ, workspace.starts)
            G *= workspace.task_weights[:, None, None]
            return as_rows(R).T @ as_rows(G), G @ L0.T

        room = workspace.buffer("Z", len(L0), dtype)
        return rows.project_segments((R @ L0).astype(dtype), workspace.starts, room), backward

    def _through_subspace(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        rows = workspace.rows
        starts = workspace.starts
        weights = workspace.task_weights[:, None, None]
        L0: Array = self.shared.astype(dtype, copy=False)
        R: Array = self.own.astype(dtype, copy=False)
        Y = rows.project(L0, workspace.buffer("Y", len(L0), dtype))
        Z = multiply_segments(Y, starts, R, rows.n_threads, workspace.buffer("Z", len(L0), dtype))

        def backward(dZ: Array) -> MapGradients:
            dR = products.back_project(Y, None, None, starts, dZ, rows.n_threads)
            weighted = R
            if np.any(weights != 1):
                dR *= weights
                weighted = weights.astype(dtype) * R
            dY = multiply_segments(dZ, starts, weighted.mT, rows.n_threads, Y)
            return rows.back_project(dY), dR

        return Z, backward
