"""Pairs, triplets and chunks, drawn from class labels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._search.neighbors import nearest_in_groups, nearest_rows
from .._threads import thread_count
from .._types import Array, MatrixLike, Seed
from .._validation.ids import encode, read_ids
from .._validation.matrices import read_matrix
from .._validation.memory import check_memory
from .._validation.parameters import check_integer
from .._warnings import warn
from ._renamed import DEPRECATED

# Rounds in which pairs that came twice are drawn again.
DRAWS = 10


class Constraints:
    """Makes tuples of row indices from class labels.

    Parameters
    ----------
    partial_labels : array of shape (n_samples,)
        A negative number means that the row's class is unknown. Such rows are never used.

    Examples
    --------
    >>> Constraints([0, 0, -1, 1, 1]).chunks(n_chunks=2, random_state=0) >= 0
    array([ True,  True, False,  True,  True])
    """

    def __init__(self, partial_labels: ArrayLike) -> None:
        self.partial_labels = read_ids(partial_labels, "partial_labels", len(partial_labels))  # type: ignore[arg-type]

    def _classes(self) -> tuple[Array, Array]:
        """The labelled rows, class by class, and the starts of the classes among them."""
        labels = self.partial_labels
        is_known = labels >= 0 if labels.dtype.kind in "if" else np.ones(len(labels), bool)
        if not is_known.any():
            raise ValueError("Every label is negative, which means unknown. Label some rows.")
        codes = encode(labels[is_known])[1]
        rows = np.flatnonzero(is_known)[np.argsort(codes, kind="stable")]
        return rows, np.append(0, np.cumsum(np.bincount(codes)))

    def positive_negative_pairs(
        self,
        n_constraints: int,
        same_length: bool = False,
        random_state: Seed = None,
        num_constraints: int | str = DEPRECATED,
    ) -> tuple[Array, Array, Array, Array]:
        """Index arrays a, b, c, d: ``a[i]`` and ``b[i]`` share a class, ``c[i]`` and ``d[i]`` not.

        There are ``n_constraints`` distinct pairs of each kind, or fewer with a warning.
        ``same_length`` cuts the longer list to the shorter.
        """
        wanted = n_constraints if num_constraints == DEPRECATED else num_constraints
        count = check_integer("n_constraints", wanted, 1)
        rng = check_random_state(random_state)
        rows, starts = self._classes()
        n_rows = len(rows)
        size = np.repeat(np.diff(starts), np.diff(starts))
        first = np.repeat(starts[:-1], np.diff(starts))

        def of_same_class(anchors: Array) -> Array:
            step = rng.randint(1, size[anchors])
            return first[anchors] + (anchors - first[anchors] + step) % size[anchors]

        def of_other_class(anchors: Array) -> Array:
            return (first[anchors] + rng.randint(size[anchors], n_rows)) % n_rows

        similar = _draw(size - 1, of_same_class, count, rng, "positive")
        dissimilar = _draw(n_rows - size, of_other_class, count, rng, "negative")
        stop = min(len(similar), len(dissimilar)) if same_length else None
        a, b = rows[similar[:stop].T]
        c, d = rows[dissimilar[:stop].T]
        return a, b, c, d

    def generate_knntriplets(self, X: MatrixLike, k_genuine: int, k_impostor: int) -> Array:
        """Each row with its nearest rows of its own class and of others: (n_triplets, 3).

        A class that is too small gives the neighbours that it has, with a warning.
        """
        matrix = read_matrix(X)[0]
        if matrix.shape[0] != len(self.partial_labels):
            raise ValueError("X and partial_labels differ in length. Pass one label for each row.")
        rows, starts = self._classes()
        n_threads = thread_count(None)
        sizes = np.diff(starts)
        for name, k, most in [
            ("k_genuine", k_genuine, sizes.min() - 1),
            ("k_impostor", k_impostor, len(rows) - sizes.max()),
        ]:
            if check_integer(name, k, 1) > most:
                warn(f"Some rows have only {most} such neighbours, so {name}={k} is lowered there.")
        k_genuine, k_impostor = min(k_genuine, sizes.max()), min(k_impostor, len(rows))
        check_memory(6 * len(rows) * k_genuine * k_impostor, "The triplets", "Ask for fewer.")
        genuine = nearest_in_groups(matrix, rows, starts, k_genuine, n_threads)[1]
        impostors = np.full((len(rows), k_impostor), -1)
        for members in np.split(np.arange(len(rows)), starts[1:-1]):
            others = np.delete(np.arange(len(rows)), members)
            if k := min(k_impostor, len(others)):
                found = nearest_rows(matrix[rows[members]], matrix[rows[others]], k, n_threads)[1]
                impostors[members, :k] = others[found]
        anchors = np.arange(len(rows))[:, None, None]
        grid = np.broadcast_arrays(anchors, genuine[:, :, None], impostors[:, None, :])
        triplets = np.stack(grid, axis=-1).reshape(-1, 3)
        return rows[triplets[(triplets >= 0).all(axis=1)]]

    def chunks(
        self,
        n_chunks: int = 100,
        chunk_size: int = 2,
        random_state: Seed = None,
        num_chunks: int | str = DEPRECATED,
    ) -> Array:
        """Each row's chunk, or -1, of shape (n_samples,). A chunk's rows share a class.

        The classes take turns. If they hold fewer chunks than asked for, it warns.
        """
        count = check_integer("n_chunks", n_chunks if num_chunks == DEPRECATED else num_chunks, 1)
        size = check_integer("chunk_size", chunk_size, 1)
        rng = check_random_state(random_state)
        rows, starts = self._classes()
        by_class = [
            rng.permutation(members)[: len(members) // size * size].reshape(-1, size)
            for members in np.split(rows, starts[1:-1])
        ]
        turns = np.concatenate(
            [np.arange(len(members)) + rng.random(len(members)) for members in by_class]
        )
        chosen = np.vstack(by_class)[np.argsort(turns)[:count]]
        if len(chosen) < count:
            warn(f"The classes hold only {len(chosen)} chunks of {size} rows, not {count}.")
        chunks = np.full(len(self.partial_labels), -1)
        chunks[chosen] = np.arange(len(chosen))[:, None]
        return chunks


def wrap_pairs(X: ArrayLike, constraints: tuple[Array, ...]) -> tuple[Array, Array]:
    """The points of `Constraints.positive_negative_pairs`, and 1 or -1 for each pair.

    They are (n_pairs, 2, n_features) and (n_pairs,).
    """
    a, b, c, d = constraints
    pairs = np.column_stack([np.append(a, c), np.append(b, d)])
    return np.asarray(X)[pairs], np.repeat([1, -1], [len(a), len(c)])


def _draw(
    n_partners: Array,
    partner: Callable[[Array], Array],
    count: int,
    rng: np.random.RandomState,
    kind: str,
) -> Array:
    """Distinct pairs, of shape (n_pairs, 2). ``n_partners`` is (n_rows,)."""
    n_rows = len(n_partners)
    candidates = np.flatnonzero(n_partners)
    goal = min(count, int(n_partners.sum()))
    check_memory(8 * goal, f"{goal:,} pairs", "Lower n_constraints.")
    codes = np.empty(0, np.int64)
    for _ in range(DRAWS if goal else 0):
        if len(codes) < goal:
            anchors = rng.choice(candidates, goal)
            codes = np.append(codes, anchors * n_rows + partner(anchors))
            codes = codes[np.sort(np.unique(codes, return_index=True)[1])[:goal]]
    if len(codes) < count:
        warn(f"Only {len(codes)} {kind} pairs were found, not {count}.")
    return np.column_stack(np.divmod(codes, n_rows))
