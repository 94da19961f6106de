"""FLOP rates of the kernels, against NumPy's float32 matrix product on the same threads.

The two are timed in turn, and the median of the ratios is reported, since machines drift.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mtml import LMNN
from mtml._kernels.tensor import mode_products
from mtml._search.impostors import ImpostorSearch
from mtml._threads import thread_count

from . import data, exact, reference
from .hmtml_speed import WIDTHS
from .measure import best_seconds, table

SGEMM_SIZE = 3000


def against_sgemm(name: str, job: Callable[[], Any], flops: float) -> list[str]:
    A = np.ones((SGEMM_SIZE, SGEMM_SIZE), np.float32)
    rates = []
    for _ in range(7):
        sgemm = 2 * SGEMM_SIZE**3 / best_seconds(lambda: A @ A, 2)
        time.sleep(0.3)  # lets BLAS's workers stop spinning
        rates.append((flops / best_seconds(job, 2) / 1e9, sgemm / 1e9))
    ours, theirs = np.transpose(rates)
    return [
        name,
        f"{np.median(ours):.0f}",
        f"{np.median(theirs):.0f}",
        f"{np.median(ours / theirs):.2f}",
    ]


def main() -> None:
    args = data.parser(__doc__).parse_args()
    X, y, *_ = reference.fashion(args.data)
    model = LMNN(init=reference.START, alpha=0, callback=lambda step: step.n_iter == 10)
    Z = model.fit_transform(X, y)
    reach = 1 + ((Z[:, None] - Z[exact.find_targets(X, y, 3)]) ** 2).sum(axis=2).max(axis=1)
    # Without pruning, every pair of different classes is evaluated once.
    search = ImpostorSearch(y, y * 0, thread_count(None), prune=False)
    flops = (len(y) ** 2 - np.sum(np.bincount(y) ** 2)) * Z.shape[1]
    rows = [against_sgemm("impostor sweep", lambda: sum(map(len, search.sweep(Z, reach))), flops)]
    views = [np.random.default_rng(0).random((200_000, w), np.float32) for w in WIDTHS]
    factors, flops = [view[:64].T for view in views], 4 * 64 * sum(view.size for view in views)
    tensor_pass = partial(mode_products, views, factors, [0, 1, 2], thread_count(None))
    rows.append(against_sgemm("tensor pass", tensor_pass, flops))
    print(table(["", "GFLOP/s", "sgemm", "ratio"], rows))


if __name__ == "__main__":
    main()
