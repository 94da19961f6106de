"""The sum of the groups' terms as a function of the map, a few thousand rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .._kernels.batches import batches
from .._linalg import blocks
from .._linalg.lengths import unit_rows
from .._threads import in_threads
from .._types import Array
from .groups import Group

CHUNK_ROWS = 2048
# From this many chunks for each thread, threads take whole chunks.
CHUNKS_PER_THREAD = 4
# An output shorter than this has no direction to speak of.
SHORTEST = 1e-12


@dataclass(frozen=True)
class Source:
    """One task's rows, ``X[index]``. X may be on disk, in any precision."""

    X: Array  # (n, n_features)
    index: Array  # (n_samples,)

    def take(self, rows: Array | slice, dtype: type = np.float32) -> Array:
        """Some of them at unit length, of shape (n_rows, n_features)."""
        return unit_rows(self.X[self.index[rows]], dtype)


@dataclass(frozen=True)
class Piece:
    """A group, with where its rows come from. Plain rows may be in other coordinates."""

    group: Group
    weight: float
    mapped: Source
    plain: Source
    own: Array | None = None  # (2, rank, n_features) its task's correction, which is held fixed

    def add_own(self, X: Array, U: Array) -> None:
        """Add that correction of the rows X to their outputs U. Both are (n_rows, n_features)."""
        if self.own is not None:
            U += X @ self.own[1].T @ self.own[0]

    @property
    def n_rows(self) -> int:
        return len(self.group.mapped) + len(self.group.plain)


class GroupedLoss:
    def __init__(
        self,
        pieces: Iterable[Piece],
        n_threads: int,
        dtype: type = np.float32,
        chunk_rows: int | None = None,
    ) -> None:
        self.chunks = list(_chunks(pieces, chunk_rows or CHUNK_ROWS))
        # Threads gain nothing by sharing a smaller chunk.
        self.is_long = bool(chunk_rows) or len(self.chunks) >= CHUNKS_PER_THREAD * n_threads
        self.n_threads = n_threads
        self.dtype = dtype

    def __call__(self, W: Array) -> tuple[float, Array]:
        """The loss under the map W, of shape (n_outputs, n_inputs), and its gradient."""
        transposed: Array = np.ascontiguousarray(W.T, self.dtype)
        outer, inner = (self.n_threads, 1) if self.is_long else (1, self.n_threads)
        value = 0.0
        gradient = np.zeros(W.shape)
        for first, stop in batches(len(self.chunks), CHUNKS_PER_THREAD * outer):
            chunks = self.chunks[first:stop]
            for found in in_threads(lambda own: self._chunk(own, transposed, inner), chunks, outer):
                value += found[0]
                gradient += found[1]
        return value, gradient

    def _chunk(self, pieces: list[Piece], transposed: Array, n_threads: int) -> tuple[float, Array]:
        X = np.concatenate(
            [outputs.mapped.take(outputs.group.mapped, self.dtype) for outputs in pieces]
        )
        U = blocks.product(X, transposed, n_threads)
        ends = np.cumsum([len(piece.group.mapped) for piece in pieces])[:-1]
        for piece, *both in zip(pieces, np.split(X, ends), np.split(U, ends), strict=True):
            piece.add_own(*both)
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", U, U)), SHORTEST)[:, None]
        U /= lengths
        value = 0.0
        first = 0
        for piece in pieces:
            group = piece.group
            outputs = U[first : first + len(group.mapped)]
            rows = outputs
            if len(group.plain):
                rows = np.vstack([outputs, piece.plain.take(group.plain, self.dtype)])
            found, slopes = group.term(rows, n_threads)
            value += piece.weight * found
            # Only the part across a row turns it. The row itself is needed no more.
            outputs *= -np.einsum("ij,ij->i", outputs, slopes[: len(outputs)])[:, None]
            outputs += slopes[: len(outputs)]
            outputs *= np.divide(
                piece.weight, lengths[first : first + len(outputs)], dtype=self.dtype
            )
            first += len(outputs)
        return value, blocks.product(U.T, X, n_threads)


def _chunks(pieces: Iterable[Piece], most_rows: int) -> Iterator[list[Piece]]:
    """Small groups go together, as a chunk costs at least one pass over the map."""
    chunk: list[Piece] = []
    n_rows = 0
    for piece in pieces:
        if chunk and n_rows + piece.n_rows > most_rows:
            yield chunk
            chunk = []
            n_rows = 0
        chunk.append(piece)
        n_rows += piece.n_rows
    if chunk:
        yield chunk
