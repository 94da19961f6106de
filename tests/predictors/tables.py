"""A small table as they come: numbers in any unit, words, booleans and gaps, from three sites."""

import numpy as np
import pandas as pd

SITES = np.array(["bergen", "oslo", "tromsø"])


def clinic(n_rows, seed=0):
    """The table, a number that depends on all its columns but "noise", and each row's site."""
    rng = np.random.default_rng(seed)
    site = np.arange(n_rows) % 3
    dose, age = rng.standard_normal((2, n_rows))
    ward, is_smoker = rng.integers(3, size=n_rows), rng.random(n_rows) < 0.5
    value = 2 * np.sin(1.5 * dose) + age + (ward - 1) + is_smoker + 0.5 * (site - 1) - 0.5
    frame = pd.DataFrame(
        {
            "dose": 1e-6 * dose,
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, 50 + 15 * age),
            "noise": 1e4 * rng.standard_normal(n_rows),
            "ward": np.array(["east", "north", "west"], dtype=object)[ward],
            "smoker": is_smoker,
        }
    )
    return frame, value + 0.3 * rng.standard_normal(n_rows), SITES[site]


def as_labels(value):
    return np.where(value > 0, "ill", "well")
