"""Domain adaptation by manifold alignment."""

from typing import Self

import numpy as np
from scipy import linalg, sparse

from .._base.stored import StoredMaps
from .._data.aligned import read_aligned
from .._io.state import saved
from .._linalg.matrices import dense
from .._linalg.rows import Rows
from .._linalg.scatter import pair_scatter
from .._search.neighbors import nearest_in_groups
from .._text import listed
from .._threads import serial_blas
from .._types import AlignedRows, Array, TaskIds, TaskMatrices, TaskValues
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer, check_number, read_rank
from ._dense import class_means, read_dense

RIDGE = 1e-6


def label_scatters(Z: Array, labels: Array) -> tuple[Array, Array]:
    """Z'LZ for the same-class and other-class graphs, each scaled to a total weight of 1.

    Z is (n_samples, n_features), and both results (n_features, n_features).
    """
    sizes = np.bincount(labels)
    within = Z - class_means(Z, labels)
    centred = Z - Z.mean(axis=0)
    same = (within.T * sizes[labels]) @ within
    other = len(Z) * centred.T @ centred - same
    return same / (sizes @ sizes), other / (len(Z) ** 2 - sizes @ sizes)


def neighbour_scatter(X: Array, k: int, n_threads: int) -> tuple[Array, int]:
    """X'LX for the symmetric 0/1 graph of nearest neighbours, and that graph's total weight.

    X is (n_samples, n_features), and the scatter (n_features, n_features).
    """
    rows = np.arange(len(X))
    k = min(k, len(X) - 1)
    if k == 0:
        return np.zeros((X.shape[1],) * 2), 0
    nearest = nearest_in_groups(X, rows, np.array([0, len(X)]), k, n_threads)[1]
    graph = sparse.csr_array(
        (np.ones(nearest.size), (np.repeat(rows, k), nearest.ravel())), (len(X),) * 2
    )
    edges = np.column_stack(sparse.triu(graph + graph.T).nonzero()).astype(np.int64)
    return pair_scatter(Rows(X, rows, X[0], n_threads), edges, np.ones(len(edges))), 2 * len(edges)


@saved("mtml.baselines.DAMA")
class DAMA(StoredMaps):
    """Domain adaptation by manifold alignment (Wang and Mahadevan 2011).

    All tasks land in one space, where a class gathers, classes part, and each task keeps its
    neighbourhoods. **A label must mean the same in every task.** The 0/1 neighbour weights, the
    defaults and the scale of the components are our reading; we could not check the paper.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        "auto" is the number of classes less one.
    mu : float, default=1.0
        Weight of the neighbourhoods.
    n_neighbors : int, default=10
    scale : {"within", "unit"}, default="within"
        Give each component a within-class and neighbourhood scatter of 1, or a length of 1.
    n_jobs : int, default=None
    """

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        mu: float = 1.0,
        n_neighbors: int = 10,
        scale: str = "within",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.mu = mu
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.n_jobs = n_jobs

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        unlabeled: AlignedRows | None = None,
    ) -> Self:
        """Fit, with arguments as for `~mtml.HMTML`. The alignment of ``unlabeled`` is not used."""
        mu = check_number("mu", self.mu)
        k = check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("scale", self.scale, ("within", "unit"))
        data, tasks = read_dense(X, y, task, "its first features")
        columns = dict(zip(data.ids, data.columns, strict=True))
        groups = read_aligned(unlabeled, columns)
        if len(columns) > len(tasks):
            raise ValueError(f"DAMA needs labels for task {listed(list(columns)[len(tasks) :])}.")
        labels = np.asarray(data.y)[np.concatenate(data.positions)]
        widths = [t.X.shape[1] for t in tasks]
        rank = read_rank(self.n_components, sum(widths), labels.max())
        check_memory(
            sum(widths) * (6 * sum(widths) + 4 * len(labels)), "DAMA", "Reduce the features."
        )
        with serial_blas():
            labelled = []
            means = []
            graphs = []
            for id_, t in zip(data.ids, tasks, strict=True):
                rows = np.vstack([t.X + t.mean, *(dense(g[id_]) for g in groups if id_ in g)])
                means.append(rows.mean(axis=0))
                labelled.append(rows[: len(t.X)] - means[-1])
                graphs.append(neighbour_scatter(rows, k, self._n_threads()))
            same, other = label_scatters(linalg.block_diag(*labelled), labels)
            scatters, weights = zip(*graphs, strict=True)
            A = same + mu * linalg.block_diag(*scatters) / sum(weights)
            ridge = RIDGE * (np.trace(A) + RIDGE * np.trace(other)) / len(A) or 1
            ratios, F = linalg.eigh(other, A + ridge * np.eye(len(A)))
        F /= np.linalg.norm(F, axis=0) if self.scale == "unit" else 1
        F = (F * (ratios > 1e-10 * ratios[-1]))[:, ::-1][:, :rank]
        parts = zip(np.split(F, np.cumsum(widths)[:-1]), tasks, strict=True)
        maps = [U.T if t.teaches else np.eye(rank, len(U)) for U, t in parts]
        return self._store(data, maps, means)
