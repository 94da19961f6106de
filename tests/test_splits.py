"""The one splitter, and the dataset that it cuts."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mtml._data.duplicates import are_equal_by_chance, cell_hashes, with_duplicates_grouped
from mtml._data.reading import read_rows
from mtml._splits.narrowing import thinned
from mtml._splits.splits import make_splits

SEEDS = st.integers(0, 10**6)


def dataset(rng):
    """Ninety rows, of which some are duplicates."""
    data = read_rows(rng.randn(150, 4)[rng.randint(150, size=90)], rng.randint(6, size=90))
    known = {"y": rng.randint(8, size=90), "group": rng.randint(150, size=90)}
    return replace(data, classes=np.arange(8), time=rng.randint(12, size=90) * 1.0, **known)


@given(SEEDS, st.sampled_from(["groups", "tasks", "classes"]))
def test_what_is_held_out_is_never_on_both_sides(seed, hold_out):
    rng = np.random.RandomState(seed)
    data = dataset(rng)
    hashes = cell_hashes(data.as_one_matrix())
    units = {"groups": [data.group, hashes], "tasks": [data.task], "classes": [data.y]}[hold_out]
    splits = make_splits(with_duplicates_grouped(data, hashes), hold_out, 3, rng)
    assert not any(set(unit[train]) & set(unit[test]) for train, test in splits for unit in units)
    assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), range(90))


@given(SEEDS)
def test_the_future_is_predicted_from_all_of_its_past(seed):
    data = dataset(np.random.RandomState(seed))
    splits = make_splits(data, "future", 3, None)
    assert data.time[splits[-1].test].max() == data.time.max()
    for train, test in splits:
        assert_array_equal(train, np.flatnonzero(data.time < data.time[test].min()))


@pytest.mark.parametrize(("n_values", "is_chance"), [(2, True), (1000, False)])
def test_equal_rows_are_natural_only_among_few_values(n_values, is_chance, rng):
    X = np.repeat(rng.integers(n_values, size=(60, 3)), 4, axis=0) * 1.0
    assert are_equal_by_chance(read_rows(X, None), cell_hashes(X)) == is_chance


@given(SEEDS)
def test_rows_taken_from_a_dict_keep_their_values_tasks_and_numbers(seed):
    rng = np.random.default_rng(seed)
    X = {"a": rng.normal(size=(7, 2)), "b": rng.normal(size=(5, 2))}
    first, second = rng.permutation(12)[:9], rng.permutation(9)[:6]
    data = read_rows(X, None).take(first).take(second)
    expected = [X[data.ids[t]][at] for t, at in zip(data.task, data.row_numbers[:, 1], strict=True)]
    assert_array_equal(data.as_one_matrix(), expected)
    assert_array_equal(data.row_numbers[:, 0], first[second])


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(1, 30))
def test_thinning_keeps_as_many_rows_of_each_task_as_it_may(sizes, most):
    tasks = np.repeat(np.arange(len(sizes)), sizes)
    kept = thinned(np.arange(len(tasks)), tasks, most)
    assert_array_equal(np.bincount(tasks[kept]), np.minimum(sizes, most))
