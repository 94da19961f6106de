"""Which members are tried: on each view and on all together."""

from collections.abc import Callable

from ..._threads import in_threads
from ..._types import Array
from .ridge import Lesson, Sample, ViewRidge
from .view import Key, View

# Scalings and widths. The constants here were judged by `bench.multiview`.
HEADS = (("scaled", None), ("raw", None), ("squashed", 2.0), ("raw", 2.0))
POOLED = 0.9  # the correlation of tasks that share their rows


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
