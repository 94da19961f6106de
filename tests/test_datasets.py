import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import NearestCentroid
from sklearn.utils import Bunch

from mtml import datasets


def test_dropping_the_noise_axis_helps_each_task_of_the_shared_plane():
    train, test = (datasets.make_shared_plane(n, random_state=n) for n in (6, 2000))
    for t in range(2):
        full, flat = (
            NearestCentroid()
            .fit(train.X[train.task == t] @ P.T, train.y[train.task == t])
            .score(test.X[test.task == t] @ P.T, test.y[test.task == t])
            for P in (np.eye(3), train.plane)
        )
        assert flat > full


def test_ellipses_are_nested_rings_in_their_plane():
    data = datasets.make_ellipses(200, random_state=0)
    reach = np.linalg.norm(data.X @ data.plane.T, axis=1)
    assert_array_equal(np.bincount(data.task), [400, 600, 600, 400])
    assert [round(reach[data.y == ring].max()) for ring in range(3)] == [1, 2, 3]


def test_one_task_for_each_label_column():
    data = datasets.one_task_per_label([[1], [2]], pd.DataFrame({"hot": [0, 1], "wet": [5, 4]}))
    assert list(zip(data.task, data.X[:, 0], data.y, data.source_row, strict=True)) == [
        ("hot", 1, 0, 0), ("hot", 2, 1, 1), ("wet", 1, 5, 0), ("wet", 2, 4, 1),
    ]  # fmt: skip


@pytest.fixture
def openml(monkeypatch):
    """Stands in for the download: each column holds its own number."""
    shapes = {
        40691: (1599, 11),
        40498: (4898, 11),
        300: (7797, 617),
        41082: (9298, 256),
        298: (9822, 86),
    }
    shapes |= {
        i: (2000, w) for i, w in zip(range(12, 23, 2), (216, 76, 64, 6, 240, 47), strict=True)
    }

    def fetch(data_id, target_column="class", **options):
        n, width = shapes[data_id]
        target = target_column and (1 + np.arange(n) % (26 if data_id == 300 else 6)).astype(str)
        return Bunch(data=np.tile(np.arange(width), (n, 1)), target=target)

    monkeypatch.setattr(datasets._openml, "fetch_openml", fetch)
    return shapes


def test_loaders_split_the_downloads_into_tasks(openml):
    wine, coil = datasets.fetch_wine_quality(), datasets.fetch_coil2000()
    assert (wine.task[1598], wine.task[1599], wine.y.min()) == ("red", "white", 3)
    assert_array_equal(np.unique(coil.y), range(36, 41))
    assert not set(coil.X[0]) & set(coil.y)
    assert np.bincount(datasets.fetch_isolet().task)[-1] == 1559
    assert datasets.fetch_usps().is_test.sum() == 2007
    assert datasets.fetch_mfeat().views["zer"].shape == (2000, 47)


def test_classes_are_numbered_in_the_order_of_their_numbers(openml):
    assert datasets.fetch_isolet().y[:26].tolist() == list(range(26))


def test_a_download_of_another_shape_is_refused(openml):
    openml[300] = (10, 617)
    with pytest.raises(ValueError, match=r"has shape \(10, 617\)"):
        datasets.fetch_isolet()
