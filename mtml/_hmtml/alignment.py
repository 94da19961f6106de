"""A space in which rows of different tasks can be compared, from the pairwise moments.

HMTML's objective leaves each task's component scales free, so its factors cannot serve. This is
regularised multi-view canonical correlation on the same features.
"""

import numpy as np
from scipy import linalg
from scipy.sparse import csgraph

from .._types import Array
from .coupling import Group
from .view import View, dense_sample

# Set by hand, judged by `bench.retrieval --tune`.
RIDGE = 0.1
WEIGHT_POWER = 1.0


def _ridged(covariance: Array) -> Array:
    ridge = RIDGE * np.trace(covariance) / len(covariance) or 1
    return covariance + ridge * np.eye(len(covariance))


def _with_intercept(weights: Array, mean: Array) -> Array:
    return np.vstack([weights, -mean @ weights])


def align(groups: list[Group], n_tasks: int, rank: int) -> list[tuple[Array | None, int]]:
    """For each task, its map to the shared space (None without aligned rows), and its family.

    A map is (n_features + 1, rank), with the intercept last.
    """
    links = np.zeros((n_tasks, n_tasks), dtype=bool)
    for group in groups:
        links[np.ix_(list(group.views), list(group.views))] = True
    families = csgraph.connected_components(links)[1]
    maps: dict[int, Array] = {}
    for family in np.unique(families[links.any(axis=1)]):
        maps |= _align_family(groups, np.flatnonzero(families == family).tolist(), rank)
    return [(maps.get(t), int(families[t])) for t in range(n_tasks)]


def _align_family(groups: list[Group], tasks: list[int], rank: int) -> dict[int, Array]:
    samples = {
        t: np.vstack([dense_sample(g.views[t]) for g in groups if t in g.views]) for t in tasks
    }
    means = {t: X.mean(axis=0) for t, X in samples.items()}
    covariances = {t: _ridged(np.atleast_2d(np.cov(X.T, bias=True))) for t, X in samples.items()}

    def between(a: int, b: int) -> Array:
        having = [group for group in groups if (a, b) in group.cross]
        if not having:
            return np.zeros((len(covariances[a]), len(covariances[b])))
        moment = np.average([g.cross[a, b] for g in having], 0, [g.n_samples for g in having])
        return moment - np.outer(means[a], means[b])

    cross = np.block([[between(a, b) for b in tasks] for a in tasks])
    agreement, axes = linalg.eigh(cross, linalg.block_diag(*covariances.values()))
    axes = (axes * np.maximum(agreement, 0) ** WEIGHT_POWER)[:, ::-1][:, :rank]
    axes = np.pad(axes, ((0, 0), (0, rank - axes.shape[1])))
    parts = np.split(axes, np.cumsum([len(covariances[t]) for t in tasks])[:-1])
    return {t: _with_intercept(part, means[t]) for t, part in zip(tasks, parts, strict=True)}


def join(groups: list[Group], task: int, fitted: dict[int, View]) -> tuple[Array | None, int]:
    """The map that predicts, from a new task's features, where its partners put the same rows.

    It is (n_features + 1, rank), with the intercept last.
    """
    partners = [(g, t) for g in groups if task in g.views for t in g.views if t != task]
    known = [(g, t, M) for g, t in partners if (M := fitted[t].aligned) is not None]
    if not known:
        return None, -1
    family = fitted[known[0][1]].family
    known = [(g, t, M) for g, t, M in known if fitted[t].family == family]
    X = np.vstack([dense_sample(g.views[task]) for g, _, _ in known])
    Z = np.vstack([dense_sample(g.views[t]) @ M[:-1] + M[-1] for g, t, M in known])
    centred = X - X.mean(axis=0)
    weights = linalg.cho_solve(linalg.cho_factor(_ridged(centred.T @ centred)), centred.T @ Z)
    return _with_intercept(weights, X.mean(axis=0)), family
