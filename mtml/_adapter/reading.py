"""From what the user passes the adapter to each task's training set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.labelled import NothingToLearn
from .._data.reading import read_rows
from .._data.several import has_several
from .._data.supervision import SideInformation
from .._fit.training import TrainingTask, read_training_tasks
from .._kernels.batches import batches
from .._linalg.matrices import row_hashes
from .._text import listed
from .._types import Array
from .._validation.directions import check_directions
from .._validation.ids import encode
from .._validation.parameters import check_integer
from .._warnings import gathered_warnings, warn
from ..losses._protocol import LossInputs, Task
from .groups import BatchSampler, tell_apart
from .labels import of_one_label, of_several_labels
from .objective import Source
from .training import Sets, TrainingSet

SCANNED_ROWS = 8192
# The automatic batch size, up to each number of rows. More rows make up for fewer negatives.
BATCH_SIZES = {1 << 15: 2048, 1 << 18: 1024, np.inf: 512}
LARGEST_BATCH = 16_384


class AdapterInputs(LossInputs):
    takes_tuples = True
    takes_weights = True
    needs = (
        "two classes, one of them with two rows; or a triplet; or a similar pair and a third row"
    )

    def learns_from(self, task: Task) -> bool:
        has_match = bool(np.any(np.diff(task.similar))) and task.n_rows > 2
        return task.has_targets or has_match or len(task.triplets) > 0


class AnyRows(AdapterInputs):
    def learns_from(self, task: Task) -> bool:
        return True


@dataclass(frozen=True)
class ExactDuplicates:
    """Finds only those. At unit length no row is an outlier, and near duplicates do no harm."""

    data: Dataset
    n_threads: int

    @cached_property
    def row_hashes(self) -> list[Array]:
        return self.data.by_task(list(map(self._hashes, self.data.sources)))

    def _hashes(self, X: Array) -> Array:
        dtype = np.result_type(X, np.float32)
        blocks = (np.asarray(X[slice(*bounds)], dtype) for bounds in batches(len(X), SCANNED_ROWS))
        return np.concatenate([row_hashes(block, self.n_threads) for block in blocks])

    def survey(self, tasks: list[int], rows: list[Array], labels: list[Array]) -> list[Array]:
        return [np.arange(len(part)) for part in rows]


def read_embeddings(X: Any, task: Any, read: Callable[..., Dataset] = read_rows) -> Dataset:
    """Dense rows that each have a direction. float16 is not converted, and so not copied."""
    data = read(X, task, keeps_half=True)
    for i, matrix in enumerate(data.sources):
        check_directions(matrix, data.name(i))
    return data


def read_training_sets(
    data: Dataset,
    given: SideInformation,
    batch_size: int | str,
    adapt: str,
    rng: np.random.Generator,
    n_threads: int,
    adding: bool,
) -> tuple[Sets, BatchSampler]:
    """Of each task that has something to teach; and what dealt their groups."""
    if batch_size != "auto":
        check_integer("batch_size (unless 'auto')", batch_size, 16, LARGEST_BATCH)
    given = replace(given, pair_labels=_with_matches(given.pairs, given.pair_labels))
    inspector = ExactDuplicates(data, n_threads)
    if has_several(given.y):
        tasks, labels = _with_several_labels(data, given, inspector, adding)
    else:
        tasks = read_training_tasks(data, given, AdapterInputs(), None, inspector, adding)
        labels = list(of_one_label(data, given.y, tasks))
    if batch_size == "auto":
        n_samples = sum(len(task.rows) for task in tasks)
        batch_size = next(size for most, size in BATCH_SIZES.items() if n_samples <= most)
    sampler = BatchSampler(int(batch_size), adapt == "queries", rng)
    sets = {}
    for task, classes in zip(tasks, labels, strict=True):
        X, rows = data.part(task.index)
        tuples = replace(task.supervision, labels=None)
        found = TrainingSet(Source(X, rows[task.rows]), tuples, classes, task.weight, [])
        sets[task.index] = found.dealt(sampler)
    return sets, sampler


def _with_several_labels(
    data: Dataset, given: SideInformation, inspector: ExactDuplicates, adding: bool
) -> tuple[list[TrainingTask], list[Array | None]]:
    """The tasks that have something to teach, and their classes: (n_samples, n_labels)."""
    classes, is_known = of_several_labels(data, given.y)
    # Duplicates are merged only if all their labels agree, so each combination stands for a class.
    together = encode(row_hashes(classes.astype(float), inspector.n_threads))[1]
    given = replace(given, y=data.shaped(np.where(is_known, together, np.nan)))
    with gathered_warnings(ignoring=Warning):  # they would speak of the combinations
        tasks = read_training_tasks(data, given, AnyRows(), None, inspector, adding=True)
    if n_unknown := np.count_nonzero(~is_known):
        warn(f"{n_unknown:,} of {data.n_samples:,} rows have no label, and are left out.")
    usable = []
    found: list[Array | None] = []
    for task in tasks:
        own = classes[data.positions[task.index][task.rows]]
        task = replace(task, supervision=replace(task.supervision, labels=None))
        if tell_apart(own) or task.teaches(AdapterInputs()):
            usable.append(task)
            found.append(own if tell_apart(own) else None)
    needs = "a label that two rows share and a third does not"
    if not (usable or adding):
        raise NothingToLearn(f"There is nothing to learn from: no task has {needs}.")
    if idle := sorted(set(range(len(data.ids))) - {task.index for task in usable}):
        warn(
            f"Task {listed([data.ids[t] for t in idle])} lacks {needs}, and gets the shared metric."
        )
    return usable, found


def _with_matches(pairs: Any, pair_labels: Any) -> Any:
    """``pair_labels``, with ones for pairs that have none."""
    if isinstance(pairs, Mapping) and (pair_labels is None or isinstance(pair_labels, Mapping)):
        labels = dict(pair_labels or {})
        return labels | {
            task: _with_matches(part, labels.get(task)) for task, part in pairs.items()
        }
    if pairs is None or pair_labels is not None:
        return pair_labels
    return np.ones(np.shape(pairs)[:1])
