"""Which members are tried: on each view, on all together, and on the graph of the subjects."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ..._threads import in_threads
from ..._types import Array
from .ridge import Lesson, Sample, ViewRidge
from .view import Key, Space, View

# Scalings and widths. The constants here were judged by `bench.multiview --tune`.
HEADS = (("scaled", None), ("raw", None), ("squashed", 2.0), ("raw", 2.0))
POOLED = 0.9  # the correlation of tasks that share their rows
GRAPH_NEIGHBORS = 10
DIFFUSION_STEPS = (3, 10)


def candidates(views: list[View], chosen: list[int], n_tasks: int) -> list[ViewRidge]:
    """Unfitted members on each of the ``chosen`` views, and on all of those together."""
    found: dict[tuple[tuple[Key, ...], float | None], None] = {}
    for subset in [*([at] for at in chosen), chosen]:
        for scaling, width in HEADS:
            own = (views[at].scalings for at in subset)
            scalings = [scaling if scaling in names else names[0] for names in own]
            found[tuple(zip(subset, scalings, strict=True)), width] = None
    return [member for keys, width in found for member in for_tasks(list(keys), width, n_tasks)]


def for_tasks(keys: list[Key], width: float | None, n_tasks: int) -> list[ViewRidge]:
    return [ViewRidge.blank(keys, width, s) for s in ((1.0,) if n_tasks == 1 else (POOLED, 0.0))]


def fit_all(
    members: list[ViewRidge],
    train: Sample,
    lesson: Lesson,
    folds: Array | None,
    n_threads: int,
    tick: Callable[[str], None],
) -> list[ViewRidge]:
    """Those that have something to learn from, fitted."""

    def fit(member: ViewRidge) -> ViewRidge | None:
        tick(member.title)
        return member.fit(train, lesson, folds)

    return [member for member in in_threads(fit, members, n_threads) if member is not None]


def diffused(spaces: list[Space], importances: Array, n_subjects: int) -> dict[str, Space]:
    """Each subject as the end of a walk from it, on the graph of neighbours in all views.

    A view counts by its entry in ``importances``, (n_views,).
    """
    rows = np.arange(n_subjects)
    squares, counts = np.zeros((2, n_subjects, n_subjects))
    for space, importance in zip(spaces, importances, strict=True):
        K = space.kernel(None, space, space.rows, space.rows)
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.maximum(K.diagonal(), 1e-12))
        squares[np.ix_(space.rows, space.rows)] += importance * (1 - K / lengths / lengths[:, None])
        counts[np.ix_(space.rows, space.rows)] += importance
    squares = np.divide(squares, counts, out=np.full_like(squares, np.inf), where=counts > 0)
    np.fill_diagonal(squares, np.inf)
    k = min(GRAPH_NEIGHBORS, n_subjects - 1)
    pairs = np.repeat(rows, k), np.argpartition(squares, k - 1, axis=1)[:, :k].ravel()
    links = sparse.csr_array((np.isfinite(squares[pairs]) * 1.0, pairs), squares.shape)
    step = (normalize(links + links.T, "l1") + sparse.eye_array(n_subjects)) / 2
    walks = np.eye(n_subjects)
    found = {}
    for n_steps in range(1, max(DIFFUSION_STEPS) + 1):
        walks = step @ walks
        if n_steps in DIFFUSION_STEPS:
            Z = normalize(walks)
            found[f"{n_steps} steps"] = Space(rows, Z - Z.mean(axis=0))
    return found
