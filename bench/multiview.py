"""MultiViewClassifier and MultiViewRegressor in the six situations of `bench.multiview_jobs`.

Each figure is the test loss over that of the best baseline, which is picked on the test subjects.
"""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from joblib import Memory
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression

import mtml
from mtml._members.views import metrics

from . import data
from . import multiview_jobs as protocol
from .measure import measure, table
from .multiview_jobs import OTHERS, SCORED, SITUATIONS, Spec

VARIANTS: dict[str, Callable[[], Any]] = {
    "default": nullcontext,
    "without HMTML": partial(mock.patch.object, metrics.Metrics, "_fit", lambda *_: {}),
    "with its tensor": partial(mock.patch.dict, metrics.SETTINGS, gamma=mtml.HMTML().gamma),
}
LARGE_WIDTHS, N_LARGE, N_LARGE_LABELLED, N_LARGE_TESTED = (384, 768, 1024), 200_000, 2000, 5000


def all_jobs(spec: Spec, directory: Path | None, is_skewed: bool) -> list[protocol.Job]:
    X, y = protocol.load(spec, directory)
    seeds = range(5 if spec.kind == "spectra" else 3)
    found = [job for seed in seeds for job in protocol.jobs(spec, X, y, seed, is_skewed)]
    return [job for job in found if not is_skewed or np.isnan(job.y).any()]


def best_baseline(spec: Spec, directory: Path | None, is_skewed: bool) -> dict[str, float]:
    losses: Any = defaultdict(lambda: defaultdict(list))
    for job in all_jobs(spec, directory, is_skewed):
        for situation, new in job.tests.items():
            for name, scores in protocol.baselines(spec.kind, job.X, job.y, new):
                losses[situation][name].append(protocol.loss(scores, job.truth))
    return {situation: min(map(np.mean, own.values())) for situation, own in losses.items()}


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def ours(spec: Spec, directory: Path | None, is_skewed: bool) -> tuple[dict[str, float], Any]:
    """The mean loss in each situation, and the most seconds and CPU seconds that a fit took."""
    losses, slowest, are_numbers = defaultdict(list), np.zeros(2), spec.kind == "spectra"
    for job in all_jobs(spec, directory, is_skewed):
        model = mtml.MultiViewRegressor() if are_numbers else mtml.MultiViewClassifier()
        began = _clocks()
        model.fit(job.X, job.y)
        slowest = np.maximum(slowest, _clocks() - began)
        for situation, new in job.tests.items():
            scores = model.predict(new)[:, None] if are_numbers else model.predict_proba(new)
            losses[situation].append(protocol.loss(scores, job.truth))
    return {situation: float(np.mean(own)) for situation, own in losses.items()}, slowest


def large(n_subjects: int) -> None:
    """Planted embeddings: each view sees 20 classes of 3 clusters through its own noise."""
    rng, n_rows = np.random.default_rng(0), n_subjects + N_LARGE_TESTED
    clusters = rng.integers(60, size=n_rows)
    centres, y, X, new = rng.normal(size=(60, 32)), clusters % 20, {}, {}
    for width in LARGE_WIDTHS:
        latent = (centres[clusters] + 1.5 * rng.normal(size=(n_rows, 32))).astype(np.float32)
        rows = rng.standard_normal((n_rows, width), np.float32)
        rows += latent @ (rng.standard_normal((32, width), np.float32) / 16)
        X[str(width)], new[str(width)] = rows[:n_subjects], rows[n_subjects:]
    given = np.where(np.arange(n_subjects) < N_LARGE_LABELLED, y[:n_subjects], np.nan)
    began = time.process_time()
    model, seconds, megabytes = measure(lambda: mtml.MultiViewClassifier().fit(X, given))
    print(f"CPU seconds: {time.process_time() - began:.1f}")
    accuracy, asking, _ = measure(lambda: model.score(new, y[n_subjects:]))
    joined = np.hstack([rows[:N_LARGE_LABELLED] for rows in X.values()]), y[:N_LARGE_LABELLED]
    peer, peer_seconds, _ = measure(lambda: LogisticRegression(C=0.01).fit(*joined))
    peer_accuracy = peer.score(np.hstack(list(new.values())), y[n_subjects:])
    print(f"{n_subjects:,} subjects: {seconds:.1f} s, {megabytes:.0f} MB, accuracy {accuracy:.3f}")
    print(f"predicting {N_LARGE_TESTED:,}: {asking:.1f} s")
    print(f"logistic regression: {peer_seconds:.1f} s, accuracy {peer_accuracy:.3f}")


def main() -> None:
    parser = data.parser(__doc__)
    sets = SCORED | OTHERS
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    parser.add_argument("--variant", choices=VARIANTS, default="default")
    parser.add_argument("--skewed", action="store_true", help="labels out of proportion")
    parser.add_argument("--large", type=int, nargs="?", const=N_LARGE, help="planted subjects")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' losses")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.large:
        large(args.large)
        return
    baseline = Memory(args.cache, verbose=0).cache(best_baseline)
    situations = SITUATIONS[3 * args.skewed :]
    ratios, rows = {}, []
    for name in [name for name in args.sets if not (args.skewed and sets[name].kind == "spectra")]:
        best = baseline(sets[name], args.data, args.skewed)
        with VARIANTS[args.variant]():
            losses, seconds = ours(sets[name], args.data, args.skewed)
        ratios[name] = [losses[situation] / best[situation] for situation in situations]
        rows.append([name, *(f"{ratio:.3f}" for ratio in ratios[name]), *np.round(seconds, 1)])
    for title, group in ("scored", SCORED), ("other", OTHERS):
        if found := [ratios[n] for n in ratios if n in group and group[n].kind != "spectra"]:
            rows.append([f"classes, {title}", *(f"{ratio:.3f}" for ratio in gmean(found)), "", ""])
    print(table(["", *situations, "slowest fit, s", "CPU s"], rows))


if __name__ == "__main__":
    main()
