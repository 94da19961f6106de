"""Holds out whole classes, and some rows of the others, to judge the adapter's strength by.

Where there are only tuples, a class is a set of rows that similar pairs link.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._splits.identities import linked
from .._types import Array
from .groups import NO_LABEL, BatchSampler, rarest_classes, shuffled_by_class
from .training import Sets, TrainingSet

# The most that take part. Rows are taken class by class, CLASS_ROWS at a time.
MOST_TASKS = 32
MOST_ROWS = 4096
CLASS_ROWS = 32
# Folds are added until they have this many rows in all.
ENOUGH_ROWS = 3500
MOST_FOLDS = 5
JUDGED_BATCH = 1024
NEW_SHARE = 1 / 3  # of the classes
SEEN_SHARE = 1 / 4  # of the other classes' rows
# Both of those, for tuples: one is lost to training with any of its rows.
TUPLE_SHARE = 0.15
FEWEST_CLASSES = 4  # two to learn from, and two to tell apart
TUPLES = ("similar", "dissimilar", "triplets")


@dataclass(frozen=True)
class Fold:
    """Each part has only the tasks that can teach or judge."""

    training: Sets
    seen: Sets  # other rows or tuples of the training classes
    new: Sets
    share: float  # of its classes' rows or tuples, that train


def make_folds(sets: Sets, sampler: BatchSampler) -> Iterator[Fold]:
    """Those that leave something to learn from, and something to judge by."""
    rng = sampler.rng
    judge = replace(sampler, batch_size=JUDGED_BATCH, is_judging=True)
    if len(sets) > MOST_TASKS:
        sizes = np.array(list(map(len, sets.values())))
        kept = rng.choice(list(sets), MOST_TASKS, replace=False, p=sizes / sizes.sum())
        sets = {t: sets[t] for t in sorted(kept.tolist())}
    sets, classes, share = _thinned(sets, _classes(sets), rng)
    of_rows = np.concatenate(classes)
    order = rng.permutation(np.setdiff1d(of_rows, NO_LABEL))
    has_labels = any(task.classes is not None for task in sets.values())
    n_new = max(2, round(len(order) * (NEW_SHARE if has_labels else TUPLE_SHARE)))
    for fold in range(np.clip(round(ENOUGH_ROWS / len(of_rows)), 1, MOST_FOLDS)):
        new = np.roll(order, -fold * n_new)[: n_new * (len(order) >= FEWEST_CLASSES)]
        parts: tuple[Sets, Sets, Sets] = {}, {}, {}
        n_known = n_trained = 0
        for (t, task), own in zip(sets.items(), classes, strict=True):
            is_new = np.isin(own, new)
            known = task.take(np.flatnonzero(~is_new))
            training, seen = _split(known, rng)
            n_known += len(_firsts(known))
            n_trained += len(_firsts(training))
            of_new = _only(task, is_new[_firsts(task)])
            dealt = training.dealt(sampler), seen.dealt(judge), of_new.dealt(judge)
            for part, found in zip(parts, dealt, strict=True):
                if found.groups:
                    part[t] = found
        if parts[0] and (parts[1] or parts[2]):
            yield Fold(*parts, share * n_trained / n_known)


def count_classes(sets: Sets) -> int:
    """Of all labels."""
    labels = [task.classes for task in sets.values() if task.classes is not None]
    columns = np.vstack(labels).T if labels else [np.concatenate(_classes(sets))]
    return sum(map(_count, columns))


def _count(classes: Array) -> int:
    return int(np.count_nonzero(np.bincount(classes[classes != NO_LABEL])))


def _classes(sets: Sets) -> list[Array]:
    """Each task's, of shape (n_samples,). Of several labels, the one with the most classes."""
    if labels := [task.classes for task in sets.values() if task.classes is not None]:
        finest = np.argmax(list(map(_count, np.vstack(labels).T)))
        return [
            np.full(len(task), NO_LABEL) if task.classes is None else task.classes[:, finest]
            for task in sets.values()
        ]
    found = []
    n_rows = 0
    for task in sets.values():
        links = np.vstack([task.supervision.similar, task.supervision.triplets[:, :2]])
        found.append(n_rows + linked(links, len(task)))
        n_rows += len(task)
    return found


def _firsts(task: TrainingSet) -> Array:
    """The first row of each of a task's examples: its rows if it has labels, or else its tuples."""
    if task.classes is not None:
        return np.arange(len(task))
    return np.concatenate([getattr(task.supervision, kind)[:, 0] for kind in TUPLES])


def _with_tuples(task: TrainingSet, is_kept: Array) -> tuple[TrainingSet, Array]:
    """All its rows with the tuples of a mask, and which rows those name."""
    tuples = [getattr(task.supervision, kind) for kind in TUPLES]
    masks = np.split(is_kept, np.cumsum(list(map(len, tuples)))[:-1])
    kept = {kind: own[mask] for kind, own, mask in zip(TUPLES, tuples, masks, strict=True)}
    named = np.unique(np.concatenate([own.ravel() for own in kept.values()]))
    return replace(task, supervision=replace(task.supervision, **kept)), named


def _only(task: TrainingSet, is_kept: Array) -> TrainingSet:
    """Some examples, by a mask."""
    if task.classes is not None:
        return task.take(np.flatnonzero(is_kept))
    task, named = _with_tuples(task, is_kept)
    return task.take(named)


def _split(task: TrainingSet, rng: np.random.Generator) -> tuple[TrainingSet, TrainingSet]:
    """The examples that train, and those that judge."""
    if task.classes is None:
        is_held = rng.random(len(_firsts(task))) < TUPLE_SHARE
    else:
        classes = rarest_classes(task.classes)
        sizes = np.bincount(classes)[classes]
        # A held-out row needs another of its class to find, and so does one that trains.
        is_held = _places(classes, rng) < np.maximum(np.round(SEEN_SHARE * sizes), 2) * (sizes >= 4)
    return _only(task, ~is_held), _only(task, is_held)


def _thinned(
    sets: Sets, classes: list[Array], rng: np.random.Generator
) -> tuple[Sets, list[Array], float]:
    """A bounded sample, its classes, and the share of those classes' examples that it has."""
    if sum(map(len, classes)) <= MOST_ROWS:
        return sets, classes, 1.0
    parts = [own[_firsts(task)] for task, own in zip(sets.values(), classes, strict=True)]
    codes = np.concatenate(parts) + 1
    n_codes = codes.max() + 1
    turns = _places(codes, rng) // CLASS_ROWS * n_codes + rng.permutation(n_codes)[codes]
    has_labels = any(task.classes is not None for task in sets.values())
    most = min(MOST_ROWS // (1 if has_labels else 2), len(turns))
    is_kept = turns <= np.partition(turns, most - 1)[most - 1]
    masks = np.split(is_kept, np.cumsum(list(map(len, parts)))[:-1])
    kept = {t: _only(sets[t], mask) for t, mask in zip(sets, masks, strict=True) if mask.any()}
    return kept, _classes(kept), is_kept.sum() / np.isin(codes, codes[is_kept]).sum()


def _places(classes: Array, rng: np.random.Generator) -> Array:
    """Each example's place in a random order of its class. Both are (n,), and count from 0."""
    order = shuffled_by_class(classes, rng)
    sizes = np.bincount(classes)
    places = np.empty(len(classes), np.int64)
    places[order] = np.arange(len(classes)) - (np.cumsum(sizes) - sizes)[classes[order]]
    return places
