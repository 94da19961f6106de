"""Lets the aligned rows choose a task's features.

A ridge regression from the task's raw columns to its partners' features finds the directions that
they confirm, however little variance those have. They are mixed with its principal axes: half and
half between equals, and towards the stronger side otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, stats
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import row_norms

from .._linalg.matrices import column_means, dense
from .._linalg.rows import Rows
from .._types import Array, Matrix

# These constants were set by hand, judged by `bench.transfer --tune` and `bench.lift --tune`.
RIDGE = 0.5  # times a row's mean squared length
SIGNIFICANCE = 1e-4
# A dense regression solves for its rows or its columns, whichever are fewer: at most this many.
LARGEST_SOLVE = 3000


@dataclass(frozen=True)
class AlignedSet:
    """What one group of aligned rows shows a task."""

    X: Matrix  # (n_samples, n_columns) the task's raw rows
    own: Array  # (n_samples, n_features) their features
    partners: list[tuple[Array, float]]  # the features of each, and its relative strength


def borrowed_basis(
    basis: Array, aligned_sets: list[AlignedSet], labelled: Matrix | None, n_threads: int
) -> Array:
    """Another basis of the same shape, (n_features, n_columns), and of the same scale.

    It is ``basis`` itself unless some partner is related beyond chance.
    """
    maps = []
    strengths = []
    for rows in aligned_sets:
        related = [(F, weight) for F, weight in rows.partners if _are_related(rows.own, F)]
        if related:
            targets = np.hstack([_unit(F) * np.sqrt(weight) for F, weight in related])
            maps.append(_regress(rows.X, _leading(targets, len(basis)), n_threads))
            strengths += [weight for _, weight in related]
    if not maps:
        return basis
    aligned = _centred(aligned_sets[0].X, n_threads)
    # A regression is flattered by the rows that it was fitted to, so others set its scale.
    fresh = aligned if labelled is None or labelled.shape[0] < 10 else _centred(labelled, n_threads)
    borrowed = np.vstack(maps)
    borrowed *= np.linalg.norm(fresh.project(basis)) / (
        np.linalg.norm(fresh.project(borrowed)) or 1
    )
    mixed = np.vstack([basis, np.sqrt(max(strengths)) * borrowed])
    if len(basis) == basis.shape[1]:
        # The symmetric root keeps each feature nearest to the column that it came from.
        mixed = linalg.polar(mixed)[1]
    else:
        Z = aligned.project(mixed)
        mixed = linalg.eigh(Z.T @ Z)[1].T[::-1][: len(basis)] @ mixed
    return mixed * np.linalg.norm(aligned.project(basis)) / np.linalg.norm(aligned.project(mixed))


def _centred(X: Matrix, n_threads: int) -> Rows:
    return Rows(X, np.arange(X.shape[0]), column_means(X), n_threads)


def _unit(F: Array) -> Array:
    centred = F - F.mean(axis=0)
    return centred / (np.linalg.norm(centred) or 1)


def _leading(Y: Array, rank: int) -> Array:
    return Y if Y.shape[1] <= rank else Y @ linalg.eigh(Y.T @ Y)[1][:, -rank:]


def _are_related(A: Array, B: Array) -> bool:
    """Whether aligned features covary more than shuffled rows would, by a scaled χ² test."""
    A = _unit(A)
    B = _unit(B)
    variance = np.sum((A.T @ A) ** 2) * np.sum((B.T @ B) ** 2)
    if variance == 0:
        return False
    found = (len(A) - 1) * np.sum((A.T @ B) ** 2)
    return bool(stats.chi2.sf(found / variance, 1 / variance) < SIGNIFICANCE)


def _regress(X: Matrix, Y: Array, n_threads: int) -> Array:
    """The ridge map, (n_targets, n_columns), from X to Y, of shape (n_samples, n_targets)."""
    if not sparse.issparse(X):
        if min(X.shape) > LARGEST_SOLVE:
            step = -(-len(X) // LARGEST_SOLVE)
            X = X[::step]
            Y = Y[::step]
        centred = dense(X) - X.mean(axis=0, dtype=float)
        ridge = RIDGE * np.mean(row_norms(centred, squared=True)) or 1
        return ridge_regression(centred, Y, ridge, solver="cholesky").reshape(Y.shape[1], -1)
    rows = _centred(X, n_threads)
    lengths = row_norms(X.astype(float), squared=True).mean()
    ridge = RIDGE * max(lengths - np.sum(rows.centre.astype(float) ** 2), 1e-12 * lengths) or 1

    def gram(dual: Array) -> Array:
        return rows.project(rows.back_project(dual.reshape(Y.shape))).ravel() + ridge * dual

    dual, _ = cg(
        LinearOperator((Y.size, Y.size), gram, dtype=float), Y.ravel(), rtol=1e-3, maxiter=200
    )
    return rows.back_project(dual.reshape(Y.shape))
