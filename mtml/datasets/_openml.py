"""Public sets, downloaded and cached by scikit-learn's ``fetch_openml``."""

from typing import Any

import numpy as np
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from .._types import Array, FilePath
from ._tasks import one_task_per_label


def _fetch(
    data_id: int, shape: tuple[int, int], data_home: Any, **options: Any
) -> tuple[Array, Array]:
    """Features and class numbers. Rows are later picked by position, so the shape must be right."""
    found = fetch_openml(
        data_id=data_id, data_home=data_home, as_frame=False, parser="liac-arff", **options
    )
    if found.data.shape != shape:
        raise ValueError(
            f"OpenML set {data_id} has shape {found.data.shape}, not {shape}. "
            "Fetch it with sklearn.datasets.fetch_openml, and split it into tasks yourself."
        )
    # OpenML gives the classes as text, in which "10" would sort before "2".
    labels = (
        np.zeros(shape[0]) if found.target is None else np.char.rjust(found.target.astype(str), 8)
    )
    return found.data.astype(float), np.unique(labels, return_inverse=True)[1]


def fetch_wine_quality(*, data_home: FilePath | None = None) -> Bunch:
    """Wine quality (Cortez et al. 2009): ``X``, the grade ``y``, and ``task``, "red" or "white"."""
    red = _fetch(40691, (1599, 11), data_home)
    white = _fetch(40498, (4898, 11), data_home)
    # Both colours have every grade from 3 up.
    X = np.vstack([red[0], white[0]])
    y = 3 + np.append(red[1], white[1])
    return Bunch(X=X, y=y, task=np.repeat(["red", "white"], [1599, 4898]))


def fetch_isolet(*, data_home: FilePath | None = None) -> Bunch:
    """Isolet (Fanty and Cole 1991): ``X``, the letter ``y``, and ``task``, the speakers."""
    X, y = _fetch(300, (7797, 617), data_home)
    return Bunch(X=X, y=y, task=np.repeat(np.arange(5), [1560, 1560, 1560, 1558, 1559]))


def fetch_usps(*, data_home: FilePath | None = None) -> Bunch:
    """USPS digits (Hull 1994): ``X``, ``y`` and ``is_test``. See `one_task_per_label` for tasks."""
    X, y = _fetch(41082, (9298, 256), data_home)
    return Bunch(X=X, y=y, is_test=np.arange(len(y)) >= 7291)


def fetch_coil2000(*, data_home: FilePath | None = None) -> Bunch:
    """CoIL 2000 (van der Putten and van Someren): five tasks that predict variables 37 to 41.

    Returns what `one_task_per_label` does.
    """
    table = _fetch(298, (9822, 86), data_home, target_column=None)[0]
    targets = np.arange(36, 41)
    return one_task_per_label(np.delete(table, targets, axis=1), table[:, targets].astype(int))


def fetch_mfeat(*, data_home: FilePath | None = None) -> Bunch:
    """Multiple features (van Breukelen et al. 1998): ``views``, six aligned matrices, and ``y``."""
    sets = {
        "fac": (12, 216),
        "fou": (14, 76),
        "kar": (16, 64),
        "mor": (18, 6),
        "pix": (20, 240),
        "zer": (22, 47),
    }
    found = {
        name: _fetch(data_id, (2000, width), data_home) for name, (data_id, width) in sets.items()
    }
    return Bunch(views={name: X for name, (X, _) in found.items()}, y=found["fac"][1])
