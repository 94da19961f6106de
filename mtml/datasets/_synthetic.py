"""The two toy problems of Yang, Huang and Liu (2012). It gives no sizes, so these are ours."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Bunch, check_random_state

from .._types import Seed
from .._validation.parameters import check_integer, check_number


def make_shared_plane(
    n_samples: int = 40, *, n_tasks: int = 2, noise: float = 3.0, random_state: Seed = None
) -> Bunch:
    """Binary tasks in three dimensions: each has its own boundary in the x-y plane, and z is noise.

    Parameters
    ----------
    n_samples : int, default=40
        Rows in each task.
    n_tasks : int, default=2
    noise : float, default=3.0
        Standard deviation along z. The class means are 2 apart.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    Bunch of ``X``, ``y``, ``task`` and ``plane``, whose two rows span the true subspace
    """
    rng = check_random_state(random_state)
    size = check_integer("n_samples", n_samples, 2)
    task = np.repeat(np.arange(check_integer("n_tasks", n_tasks, 1)), size)
    y = np.tile(np.arange(size) % 2, n_tasks)
    angles = np.pi * (task / n_tasks + y + 0.2)
    X = rng.standard_normal((len(y), 3)) * [0.6, 0.6, check_number("noise", noise)]
    X[:, :2] += np.column_stack([np.cos(angles), np.sin(angles)])
    return Bunch(X=X, y=y, task=task, plane=np.eye(2, 3))


def make_ellipses(
    n_samples: int = 20,
    *,
    n_classes: Sequence[int] = (2, 3, 3, 2),
    noise: float = 1.5,
    random_state: Seed = None,
) -> Bunch:
    """Classes that are elliptical rings, in a tilted plane that all tasks share.

    Parameters
    ----------
    n_samples : int, default=20
        Rows in each class.
    n_classes : sequence of int, default=(2, 3, 3, 2)
        Rings in each task.
    noise : float, default=1.5
        Standard deviation along the plane's normal. Ring c has a long radius of c + 1.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    Bunch of ``X``, ``y``, ``task`` and ``plane``, whose two rows span the true subspace
    """
    rng = check_random_state(random_state)
    size = check_integer("n_samples", n_samples, 2)
    counts = [check_integer("n_classes", count, 2) for count in n_classes]
    task = np.repeat(np.arange(len(counts)), size * np.array(counts))
    y = np.concatenate([np.repeat(np.arange(count), size) for count in counts])
    phase = rng.uniform(0, 2 * np.pi, len(y))
    flatness = rng.uniform(0.5, 0.9, len(counts))
    turn = rng.uniform(0, np.pi, len(counts))
    radius = y + 1 + 0.05 * rng.standard_normal(len(y))
    ring = radius * (np.cos(phase) + 1j * flatness[task] * np.sin(phase)) * np.exp(1j * turn[task])
    height = check_number("noise", noise) * rng.standard_normal(len(y))
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0]
    return Bunch(
        X=np.column_stack([ring.real, ring.imag, height]) @ axes, y=y, task=task, plane=axes[:2]
    )
