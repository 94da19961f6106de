"""Fits one correction by passes over all its rows: as a whole matrix, or as two thin factors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import linalg

from .._fit.run import Run
from .._fit.solving import Stage, solve
from .._solvers.evaluation import always_exact
from .._solvers.lbfgs import LBFGS
from .._solvers.minimize import Status
from .._types import Array
from .objective import GroupedLoss, Piece

# P and Q in B = P.T @ Q: (rank, n_outputs) and (rank, n_inputs).
Factors: TypeAlias = tuple[Array, Array]
Objective: TypeAlias = Callable[[Array], tuple[float, Array]]
# Keeps the steps of a factor short where the other one is still small, as a share of its mean.
DAMPING = 0.1


@dataclass(frozen=True)
class Problem:
    """Minimise the pieces' loss under the map ``start + B``, plus ``ridge`` times |B|²."""

    pieces: list[Piece]
    start: Array  # (n_outputs, n_inputs)
    ridge: float
    hessian: Array  # (n_inputs, n_inputs) a rough one, of each row of B
    inverse: Array  # of the Hessian, in float32
    is_sampled: bool  # whether the rows are too many for passes over all
    n_threads: int

    def objective(self, dtype: type = np.float32) -> Objective:
        """Of B, with a gradient of its shape."""
        loss = GroupedLoss(self.pieces, self.n_threads, dtype)

        def of_matrix(B: Array) -> tuple[float, Array]:
            value, gradient = loss(self.start + B)
            gradient += 2 * self.ridge * B
            return value + self.ridge * float(np.vdot(B, B)), gradient

        return of_matrix


def fit_whole(problem: Problem, B: Array, run: Run) -> tuple[Array, Status]:
    """The best correction, from the start B, of shape (n_outputs, n_inputs)."""
    of_matrix = problem.objective()

    def objective(x: Array) -> tuple[float, Array]:
        value, gradient = of_matrix(x.reshape(B.shape))
        return value, gradient.ravel()

    def precondition(x: Array) -> Array:
        return (x.reshape(B.shape).astype(np.float32) @ problem.inverse).astype(float).ravel()

    solver = LBFGS(precondition)
    x, status = solve(run, Stage(0, B.ravel()), always_exact(objective), solver)
    return x.reshape(B.shape), status


def fit_factors(
    problem: Problem, start: Factors | None, rank: int, run: Run
) -> tuple[Factors, Status]:
    """The best correction of that rank. With no start, it begins at zero."""
    of_matrix = problem.objective()
    if start is None:
        # Zero is a saddle if both factors are, so P starts where Newton's step would lead.
        step = -of_matrix(np.zeros(problem.start.shape))[1] @ problem.inverse
        P, usual = factors_of(step, problem.hessian, rank)
        Q = np.zeros(usual.shape)
    else:
        basis, triangle = linalg.qr(start[0].T.astype(float), mode="economic", check_finite=False)
        P = basis.T
        Q = usual = triangle @ start[1]
    curvature = usual @ problem.hessian @ usual.T  # of each column of P
    curvature += (DAMPING * np.trace(curvature) / rank + 1e-12) * np.eye(rank)
    inverse = linalg.inv(curvature, check_finite=False)

    def precondition(x: Array) -> Array:
        of_P, of_Q = _split(x, P.shape)
        return np.append(inverse @ of_P, of_Q.astype(np.float32) @ problem.inverse)

    objective = always_exact(in_factors(of_matrix, P.shape))
    solver = LBFGS(precondition)
    x, status = solve(run, Stage(0, np.append(P, Q)), objective, solver)
    return _split(x, P.shape), status


def in_factors(of_matrix: Objective, shape: tuple[int, ...]) -> Objective:
    """An objective of B as one of a vector that holds P, of that shape, and then Q."""

    def objective(x: Array) -> tuple[float, Array]:
        P, Q = _split(x, shape)
        value, gradient = of_matrix(P.T @ Q)
        return value, np.append(Q @ gradient.T, P @ gradient)

    return objective


def _split(x: Array, shape: tuple[int, ...]) -> Factors:
    rank, n_outputs = shape
    return x[: rank * n_outputs].reshape(shape), x[rank * n_outputs :].reshape(rank, -1)


def factors_of(B: Array, hessian: Array, rank: int) -> Factors:
    """Of the correction of that rank which moves the rows most nearly as B does."""
    P = principal_axes((B @ linalg.cholesky(hessian, lower=True, check_finite=False)).T, rank)
    return P, P @ B


def principal_axes(Z: Array, rank: int) -> Array:
    """Z's leading axes about the origin, from (n_samples, n_features) to (rank, n_features)."""
    if rank <= len(Z) < Z.shape[1]:
        return linalg.svd(Z, full_matrices=False, check_finite=False)[2][:rank]
    leading = (Z.shape[1] - rank, Z.shape[1] - 1)
    moment = (Z.T @ Z).astype(float)
    return linalg.eigh(moment, subset_by_index=leading, check_finite=False)[1].T[::-1]
