"""What ``mtml compare`` does with no arguments."""

import numpy as np
from sklearn.datasets import load_digits

from mtml import MultiTaskKNN, MultiTaskLMCA
from mtml.baselines import PerTask

LABELS_PER_TASK = 100


def compare_on_digits() -> None:
    X, digit = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    train, test = np.array_split(rng.permutation(len(X)), 2)
    labelled = {t: rng.choice(train, LABELS_PER_TASK, replace=False) for t in range(10)}
    metrics = {"Euclidean": None, "per task": PerTask(MultiTaskLMCA()), "shared": MultiTaskLMCA()}
    print(f"Digits, ten one-against-rest tasks with {LABELS_PER_TASK} labels each. 1-NN error:")
    for name, metric in metrics.items():
        model = MultiTaskKNN(metric, n_neighbors=1).fit(
            {t: X[rows] for t, rows in labelled.items()},
            {t: digit[rows] == t for t, rows in labelled.items()},
        )
        accuracy = np.mean([model.score(X[test], digit[test] == t, task=t) for t in labelled])
        print(f"{name:<10} {1 - accuracy:.2%}")
