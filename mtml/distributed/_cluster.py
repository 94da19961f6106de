"""Placing pure tasks on workers.

Everything on a worker is the result of a task and changes only in what it caches, so Dask can make
it again if the worker dies. Results are added in shard order, never in order of arrival.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future

from .._linalg.matrices import row_hashes
from .._types import Array, Matrix, MatrixLike
from .._validation.matrices import Columns, read_matrix
from .._validation.parameters import check_integer


def as_dask(X: Any, name: str) -> tuple[Any, Columns]:
    """A Dask array of known shape. Its values are checked later, on the workers."""
    if not isinstance(X, da.Array):
        if hasattr(X, "dask"):
            raise ValueError(f"{name} must be a Dask array. Call to_dask_array(lengths=True).")
        matrix, columns = read_matrix(X, name)
        return da.from_array(matrix, chunks=(-1, -1), asarray=False), columns
    if X.ndim != 2 or not X.size > 0:
        raise ValueError(
            f"{name} must have two dimensions of known, non-zero size; got shape {X.shape}. "
            "If sizes are unknown, call compute_chunk_sizes()."
        )
    return X, Columns(X.shape[1], None)


def _checked(X: Any, name: str) -> Matrix:
    return read_matrix(X, name)[0]


def _hashes(X: MatrixLike, first: int) -> Array:
    return row_hashes(_checked(X, f"The chunk of X that starts at row {first}"), 1)


class Cluster:
    def __init__(self, client: Client, n_shards: int | None) -> None:
        self.client = client
        self.workers = sorted(client.nthreads())
        if not self.workers:
            raise ValueError("The cluster has no workers. Call client.wait_for_workers(1) first.")
        default = sum(client.nthreads().values())
        self.n_shards = default if n_shards is None else check_integer("n_shards", n_shards, 1)

    def submit(self, shard: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Run on the shard's own worker, or on any other once that is gone.

        Left to itself, Dask takes many steps on few shards for the roots of a graph, and copies
        shards to whichever worker is free.
        """
        home = self.workers[shard % len(self.workers)]
        return self.client.submit(
            function, *arguments, pure=False, workers=[home], allow_other_workers=True
        )

    def hold(self, shard: int, X: Any, name: str) -> Future:
        """Gather the chunks of X on one worker, as a checked matrix."""
        whole = self.client.compute(X.rechunk((-1, -1)).to_delayed().item())
        return self.submit(shard, _checked, whole, name)

    def map(
        self, function: Callable[..., Any], held: Sequence[Future], *arguments: Any
    ) -> list[Any]:
        """``function(item, *arguments)`` for each shard's item, where it is held."""
        return self.client.gather(
            [self.submit(shard, function, item, *arguments) for shard, item in enumerate(held)]
        )

    def row_hashes(self, X: da.Array) -> Array:
        """The hash of each row, of shape (n_samples,), worked out where its chunk is."""
        chunks = X.rechunk({1: -1}).to_delayed().ravel()
        bounds = pairwise(np.append(0, np.cumsum(X.chunks[0])))
        parts = [
            dask.delayed(_hashes)(chunk, first)
            for chunk, (first, stop) in zip(chunks, bounds, strict=True)
            if stop > first
        ]
        return np.concatenate(self.client.gather(self.client.compute(parts)))

    def fetch(self, values: Any) -> Any:
        """Labels and task ids are small, and come to the client."""
        if isinstance(values, dict):
            return {task: self.fetch(part) for task, part in values.items()}
        return (
            np.asarray(self.client.compute(values).result()) if hasattr(values, "dask") else values
        )
