"""Small planted problems."""

import numpy as np


def related_tasks(n_tasks=3, n_rows=40, n_features=8, n_classes=3, seed=0):
    """Classes differ in the first two features only; the rest are wider noise."""
    rng = np.random.default_rng(seed)
    task = np.repeat(np.arange(n_tasks), n_rows)
    y = np.tile(np.arange(n_rows) % n_classes, n_tasks)
    angle = 2 * np.pi * y / n_classes + task
    X = 1.5 * rng.standard_normal((len(y), n_features))
    X[:, :2] = 1.5 * np.column_stack([np.cos(angle), np.sin(angle)]) + 0.25 * X[:, :2]
    return X, y, task


def by_task(values, task):
    return {t: values[task == t] for t in np.unique(task).tolist()}


def aligned_views(n_rows, widths=(12, 9, 15), seed=0):
    """Four classes, seen in each view behind that view's own wider nuisance."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres, y = 2 * np.linalg.qr(fixed.standard_normal((4, 4)))[0], np.arange(n_rows) % 4
    views = {}
    for name, width in zip("abcde", widths, strict=False):
        latent = 1.5 * rng.standard_normal((n_rows, width))
        latent[:, :4] = centres[y] + 0.4 * latent[:, :4]
        views[name] = latent @ np.linalg.qr(fixed.standard_normal((width, width)))[0]
    return views, dict.fromkeys(views, y)


def embeddings(n_classes=12, n_rows=10, n_features=24, n_tasks=1, seed=0):
    """Unit rows. All tasks share four loud directions of no meaning, and each has two more."""
    rng = np.random.default_rng(seed)
    y = np.tile(np.repeat(np.arange(n_classes), n_rows), n_tasks)
    task = np.repeat(np.arange(n_tasks), n_classes * n_rows)
    noise = 0.5 * rng.standard_normal((len(y), n_features))
    noise[:, :4] *= 6
    noise[np.arange(len(y))[:, None], 4 + 2 * task[:, None] + [0, 1]] *= 6
    X = rng.standard_normal((n_classes, n_features))[y] + noise
    return X / np.linalg.norm(X, axis=1, keepdims=True), y, task


def labelled_pairs(y, task, n_pairs, seed=0):
    """Pairs inside tasks, of which about half are of one class; and their labels, 1 or -1."""
    rng = np.random.default_rng(seed)
    pairs = []
    for at, first in enumerate(rng.integers(len(y), size=n_pairs)):
        allowed = (task == task[first]) & ((y == y[first]) == at % 2)
        pairs.append([first, rng.choice(np.setdiff1d(np.flatnonzero(allowed), first))])
    return np.array(pairs), np.resize([-1, 1], n_pairs)
