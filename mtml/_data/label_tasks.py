"""Several labels for each row: each column of y is a task, and all tasks hold the same X."""

from dataclasses import replace

import numpy as np

from .._types import Array
from .._validation.ids import encode, id_array, is_missing, read_ids
from .._validation.numbers import read_numbers
from .dataset import Dataset
from .several import target_columns
from .supervision import SideInformation
from .targets import marked_as_unlabelled
from .weights import read_sample_weight


def labels_as_tasks(
    data: Dataset, given: SideInformation, target: str
) -> tuple[Dataset, SideInformation]:
    """What ``{label: X}`` and ``{label: column}`` would give. A gap becomes a weight of zero.

    ``target`` says whether y holds "classes" or "numbers".
    """
    if data.ids != [None]:
        raise ValueError(
            "y has several columns, and each of them is a task, so the rows cannot have tasks too. "
            "Pass one matrix without task=, or one column of y with it."
        )
    if any(part is not None for part in (given.pairs, given.pair_labels, given.triplets)):
        raise ValueError(
            "y has several columns, and a pair or triplet does not say which of them it is for. "
            "Leave the pairs and triplets out, or pass dicts keyed by label."
        )
    n_samples = data.n_samples
    columns = target_columns(data, given.y)
    names = read_ids(list(columns), "The header of y", len(columns)).tolist()
    weight = read_sample_weight(data, given.sample_weight)
    y = {}
    weights = {}
    for name, column in zip(names, columns.values(), strict=True):
        y[name], is_known = _read_column(column, f"y[{name!r}]", target)
        weights[name] = is_known * (1.0 if weight is None else weight)
    if not any(map(np.any, weights.values())):
        raise ValueError("y is missing (NaN) in every row that has a weight. Label some rows.")
    [block] = data.blocks
    blocks = [replace(block, rows=block.rows + t * n_samples, index=None) for t in range(len(y))]
    task = np.repeat(np.arange(len(y)), n_samples)
    ids = id_array(sorted(names)).tolist()
    return Dataset(blocks, ids, task, keyed=True), SideInformation(y, sample_weight=weights)


def _read_column(column: Array, name: str, target: str) -> tuple[Array, Array]:
    """Its numbers or its classes' codes, and a mask of those that are known: all (n_samples,)."""
    n_samples = len(column)
    is_known = ~is_missing(column)
    if not is_known.any():
        return np.zeros(n_samples), is_known
    filled = column[np.where(is_known, np.arange(n_samples), is_known.argmax())]
    if target == "numbers":
        return read_numbers(filled, name, n_samples), is_known
    labels = read_ids(filled, name, n_samples)
    return encode(labels)[1], is_known & ~marked_as_unlabelled(labels)
