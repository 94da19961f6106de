"""Sparse distance metric learning (Qi, Tang, Zha, Chua and Zhang 2009).

    minimise  tr(M C) - log det M + λ Σ_(i≠j) |M_ij|,   C = prior⁻¹ + η Σ ±δδ'

That is the graphical lasso of C. Where C is not positive definite it may have no minimum.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.covariance import graphical_lasso

from .._io.state import saved
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.parameters import check_number
from .._warnings import warn
from ._base import Classic
from ._classifiers import PairsClassifier
from ._matrices import factor, read_prior
from ._renamed import DEPRECATED
from ._supervised import FromLabels
from ._tuples import Tuples

# A balance that is too high is lowered to this share of the highest that has a minimum. Nearer
# that edge, one direction is stretched without bound, at a cost in held-out accuracy.
SAFE_SHARE = 0.3


class Lasso(Classic):
    balance_param: float
    sparsity_param: float
    prior: str | ArrayLike
    verbose: bool
    random_state: Seed

    def _fit_pairs(self, pairs: Tuples, is_similar: Array) -> Self:
        balance = check_number("balance_param", self.balance_param)
        sparsity = check_number("sparsity_param", self.sparsity_param)
        inverse_prior = np.linalg.inv(read_prior(self.prior, "prior", pairs, self.random_state))
        deltas = pairs.differences()
        scatter = (deltas.T * np.where(is_similar, 1, -1)) @ deltas
        steepest = -linalg.eigvalsh(scatter, inverse_prior)[0]
        if balance * steepest >= 1:
            balance = SAFE_SHARE / steepest
            warn(
                f"At balance_param={self.balance_param} the dissimilar pairs outweigh the prior, "
                f"so SDML has no minimum. It used {balance:.3g}; pass that or less."
            )
        C = inverse_prior + balance * scatter
        try:
            M = 1 / C if len(C) == 1 else graphical_lasso(C, sparsity, verbose=self.verbose)[1]
        except FloatingPointError as error:
            raise ValueError(
                "SDML's problem is too ill-conditioned to solve. Scale the features, lower "
                "balance_param, or raise sparsity_param."
            ) from error
        return self._store(factor(M), pairs.columns)


@saved("mtml.classic.SDML")
class SDML(Lasso, PairsClassifier):
    """A sparse Mahalanobis matrix near a prior, from similar and dissimilar pairs.

    Parameters
    ----------
    balance_param : float, default=0.5
        The weight of each pair against the prior. If the objective has no minimum at this
        weight, a lower one is used, with a warning.
    sparsity_param : float, default=0.01
        The L1 penalty on the entries off the diagonal.
    prior, verbose, preprocessor, random_state
        As in `ITML`.

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
    threshold_ : float
    """

    def __init__(
        self,
        balance_param: float = 0.5,
        sparsity_param: float = 0.01,
        prior: str | ArrayLike = "identity",
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
    ) -> None:
        self.balance_param = balance_param
        self.sparsity_param = sparsity_param
        self.prior = prior
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state

    def fit(
        self, pairs: ArrayLike, y: ArrayLike, calibration_params: dict[str, Any] | None = None
    ) -> Self:
        """Learn the metric, and a threshold on the same pairs. The arguments are as in `ITML`."""
        return self._fit_and_calibrate(pairs, y, calibration_params)


@saved("mtml.classic.SDML_Supervised")
class SDML_Supervised(Lasso, FromLabels):
    """`SDML` on pairs from class labels. ``n_constraints`` is as in `ITML_Supervised`."""

    def __init__(
        self,
        balance_param: float = 0.5,
        sparsity_param: float = 0.01,
        prior: str | ArrayLike = "identity",
        n_constraints: int | None = None,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        num_constraints: int | str = DEPRECATED,
    ) -> None:
        self.balance_param = balance_param
        self.sparsity_param = sparsity_param
        self.prior = prior
        self.n_constraints = n_constraints
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.num_constraints = num_constraints

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        return self._fit_pairs(*self._draw(X, y))
