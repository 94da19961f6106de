"""`EmbeddingAdapter` on planted 384-wide embeddings: a small fit, and one from a memory map.

A row is its class's centre, plus noise that is louder in 48 directions which all classes share.
MAP@R is on new rows of 1,000 of the classes. The largest fit runs on one thread too.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

import mtml
from mtml.metrics import map_at_r

from .measure import best_seconds, measure, table

N_FEATURES = 384
N_CLASSES = 10_000
WRITTEN_ROWS = 50_000


def planted(y: np.ndarray, seed: int) -> np.ndarray:
    fixed = np.random.default_rng(0)
    turn = np.linalg.qr(fixed.standard_normal((N_FEATURES, N_FEATURES)))[0].astype(np.float32)
    centres = fixed.standard_normal((N_CLASSES, N_FEATURES), np.float32)
    loudness = np.where(np.arange(N_FEATURES) < 48, 5, 1.8).astype(np.float32)
    noise = np.random.default_rng(seed).standard_normal((len(y), N_FEATURES), np.float32)
    return normalize((centres[y] + loudness * noise) @ turn)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_samples = parser.parse_args().rows
    few = np.arange(1500) % 150
    small = best_seconds(partial(mtml.EmbeddingAdapter().fit, planted(few, 1), few))
    print(f"1,500 rows in 150 classes: {small:.2f} s")
    truth = np.arange(10_000) % 1000
    tests = planted(truth, 2)
    y = np.arange(n_samples) % N_CLASSES
    rows = [["raw", "", "", "", "", f"{100 * map_at_r(tests, truth):.2f}"]]
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", "f4", (n_samples, N_FEATURES))
        # Writing makes its pages resident, so the peaks below are beyond the data.
        for first in range(0, n_samples, WRITTEN_ROWS):
            X[first : first + WRITTEN_ROWS] = planted(y[first : first + WRITTEN_ROWS], 3 + first)
        for size, n_jobs in (n_samples // 10, None), (n_samples, None), (n_samples, 1):
            fit = partial(mtml.EmbeddingAdapter(n_jobs=n_jobs).fit, X[:size], y[:size])
            model, seconds, megabytes = measure(fit)
            score = 100 * map_at_r(model.transform(tests), truth)
            figures = (
                f"{seconds:.1f}",
                f"{megabytes:.0f}",
                model.n_iter_,
                model.alpha_,
                f"{score:.2f}",
            )
            rows.append([f"{size:,} rows" + (", one thread" if n_jobs else ""), *figures])
    print(table(["", "seconds", "MB", "iterations", "alpha", "MAP@R"], rows))


if __name__ == "__main__":
    main()
