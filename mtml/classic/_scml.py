"""Sparse compositional metric learning (Shi, Bellet and Sha 2014), in its global form.

minimise  mean [1 + d²(a, b) - d²(a, c)]₊ + β Σ w,   M = Σ w_k b_k b_k',   w >= 0
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._fit.run import Run, running
from .._io.state import saved
from .._kernels.batches import batches
from .._kernels.dual_averaging import take_steps
from .._kernels.pairs import pair_distances
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.ids import encode
from .._validation.matrices import read_matrix
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer, check_number
from .._warnings import warn
from ._base import Classic, read_labels
from ._bases import from_regions, from_triplets
from ._classifiers import TripletsClassifier
from ._matrices import factor
from ._supervised import TOO_FEW_LABELS
from ._tuples import Tuples
from .constraints import Constraints

TRIPLET_BASES_PER_FEATURE = 80
LDA_BASES_PER_FEATURE = 20
ADAGRAD_FLOOR = 1e-3
BATCH_VALUES = 1 << 27  # triplets times bases, between two looks for Ctrl-C


class Composition(Classic):
    beta: float
    basis: str | ArrayLike
    n_basis: int | None
    gamma: float
    max_iter: int
    output_iter: int
    batch_size: int

    def _fit_triplets(self, triplets: Tuples, labels: Array | None = None) -> Self:
        """``labels`` holds each point's class, if that is known."""
        run = self._run(tol=0)
        check_integer("output_iter", self.output_iter, 1)
        check_integer("max_iter", self.max_iter, 1)
        check_integer("batch_size", self.batch_size, 1)
        check_number("beta", self.beta)
        check_number("gamma", self.gamma, positive=True)
        with running(run):
            L = self._descend(run, triplets, self._read_basis(run, triplets, labels))
        if len(L) == 0:
            L = np.eye(triplets.columns.count)
            warn(
                "SCML gave no basis any weight, so it keeps the Euclidean metric. Lower beta, or "
                "scale the features up."
            )
        return self._store(L, triplets.columns, n_iter_=self.max_iter)

    def _read_basis(self, run: Run, triplets: Tuples, labels: Array | None) -> Array:
        n_points, n_features = triplets.points.shape
        if not isinstance(self.basis, str):
            basis = np.asarray(read_matrix(self.basis, "basis")[0], dtype=float)
            if basis.shape[1] != n_features:
                raise ValueError(f"basis needs {n_features} columns; it has {basis.shape[1]}.")
            return basis
        names = ("triplet_diffs",) if labels is None else ("triplet_diffs", "lda")
        check_choice("basis (unless an array)", self.basis, names)
        per_feature = LDA_BASES_PER_FEATURE if self.basis == "lda" else TRIPLET_BASES_PER_FEATURE
        count = per_feature * n_features if self.n_basis is None else self.n_basis
        check_integer("n_basis", count, 1)
        check_memory(count * (n_points / 2 + 3 * n_features), "SCML", "Lower n_basis.")
        if labels is not None and self.basis == "lda":
            n_threads = self._n_threads()
            return from_regions(triplets.points, labels, count, run.random_state, n_threads)
        return from_triplets(triplets, count, run.random_state)

    def _descend(self, run: Run, triplets: Tuples, basis: Array) -> Array:
        """The best map among those after every ``output_iter`` steps: (rank, n_features)."""
        X = triplets.points - triplets.points.mean(axis=0)
        # The projections are float32, so they are kept near 1.
        peak = np.abs(X).max() * np.abs(basis).max() or 1
        P = (X / (np.abs(X).max() or 1)).astype(np.float32)
        P = P @ (basis.T / (np.abs(basis).max() or 1)).astype(np.float32)
        state = np.zeros((3, len(basis)))
        best = (np.inf, basis[:0])
        run.monitor.record(1.0)
        most_steps = 1 + BATCH_VALUES // (self.batch_size * len(basis))
        for first, stop in batches(self.max_iter, self.output_iter):
            for done, end in batches(stop - first, most_steps):
                drawn = run.random_state.randint(
                    len(triplets.indices), size=(end - done, self.batch_size)
                )
                take_steps(
                    P, peak**2, triplets.indices[drawn], first + done, state,
                    self.beta, self.gamma, ADAGRAD_FLOOR,
                )  # fmt: skip
            L = _compose(basis, state[0])
            value = _mean_hinge(X @ L.T, triplets.indices) + self.beta * state[0].sum()
            best = min(best, (value, L), key=lambda found: found[0])
            for _ in range(first, stop):
                run.monitor.record(value)
        return best[1]


def _compose(basis: Array, weights: Array) -> Array:
    """A map with a row for each basis in use, or for each feature if those are fewer."""
    L = np.sqrt(weights[weights > 0, None]) * basis[weights > 0]
    return L if len(L) < basis.shape[1] else factor(L.T @ L)


def _mean_hinge(Z: Array, triplets: Array) -> float:
    if Z.size == 0:
        return 1.0
    near, far = (pair_distances(Z, triplets[:, [0, k]].copy(), 1) for k in (1, 2))
    return float(np.maximum(1 + near - far, 0).mean())


@saved("mtml.classic.SCML")
class SCML(Composition, TripletsClassifier):
    """A metric that is a sparse, weighted sum of given directions, from triplets.

    Parameters
    ----------
    beta : float, default=1e-5
        The L1 penalty on the weights.
    basis : "triplet_diffs" or ndarray of shape (n_basis, n_features), default="triplet_diffs"
    n_basis : int or None, default=None
        None is 80 for each feature.
    gamma : float, default=5e-3
        The inverse of the learning rate.
    max_iter : int, default=10000
        Stochastic steps. All are taken.
    output_iter : int, default=500
        Steps between two looks at the whole objective. The best weights seen are kept.
    batch_size : int, default=10
    verbose, preprocessor, random_state
        As in `ITML`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        It has fewer rows than features if fewer directions got any weight.
    n_iter_ : int
    """

    def __init__(
        self,
        beta: float = 1e-5,
        basis: str | ArrayLike = "triplet_diffs",
        n_basis: int | None = None,
        gamma: float = 5e-3,
        max_iter: int = 10000,
        output_iter: int = 500,
        batch_size: int = 10,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
    ) -> None:
        self.beta = beta
        self.basis = basis
        self.n_basis = n_basis
        self.gamma = gamma
        self.max_iter = max_iter
        self.output_iter = output_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state

    def fit(self, triplets: ArrayLike) -> Self:
        """Learn from an array of shape (n_triplets, 3, n_features), or of indices.

        In each triplet, the second point should be nearer to the first than the third is.
        """
        return self._fit_triplets(self._read_tuples(triplets).distinct())


@saved("mtml.classic.SCML_Supervised")
class SCML_Supervised(Composition):
    """`SCML` on the triplets of `Constraints.generate_knntriplets`.

    Parameters
    ----------
    k_genuine : int, default=3
    k_impostor : int, default=10
    basis : {"lda", "triplet_diffs"} or ndarray, default="lda"
        "lda" takes Fisher's axes in many regions of the data: by default, 20 for each feature.
    """

    def __init__(
        self,
        k_genuine: int = 3,
        k_impostor: int = 10,
        beta: float = 1e-5,
        basis: str | ArrayLike = "lda",
        n_basis: int | None = None,
        gamma: float = 5e-3,
        max_iter: int = 10000,
        output_iter: int = 500,
        batch_size: int = 10,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
    ) -> None:
        self.k_genuine = k_genuine
        self.k_impostor = k_impostor
        self.beta = beta
        self.basis = basis
        self.n_basis = n_basis
        self.gamma = gamma
        self.max_iter = max_iter
        self.output_iter = output_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        points, columns = self._read_points(X)
        labels = read_labels(y, len(points))
        triplets = Constraints(labels).generate_knntriplets(points, self.k_genuine, self.k_impostor)
        if len(triplets) == 0:
            raise ValueError(TOO_FEW_LABELS)
        rows, indices = np.unique(triplets, return_inverse=True)
        named = Tuples(points[rows], indices.reshape(triplets.shape), columns)
        return self._fit_triplets(named, encode(labels[rows])[1])
