"""Where HMTML's tensor term helps, on top of the inferred labels and the rest of the defaults.

The first column is 1-NN accuracy in per cent without the term. The others are points gained with
it, and their standard error over the draws. Planted rows need no ``--data``; see ``--sets``.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from mtml._hmtml import coupling

from . import data, views
from .measure import table
from .transfer import hmtml
from .views import Draw

N_LABELLED, N_ALIGNED, N_TESTED = 24, 1500, 500
WIDTH = 40
N_CLASSES = 4
REAL = ["mfeat", "msrc", "bbc"]
MOST_STEPS = 50  # only the strongest weights need more

# From a generator and a number of rows, to what each view sees and to its labels.
Plant = Callable[[np.random.Generator, int], list[tuple[np.ndarray, np.ndarray]]]


def factors(rng: np.random.Generator, n: int, n_views: int, is_shared: bool) -> list[Any]:
    """Every view sees three independent classes. All label the first, or each labels its own."""
    classes = rng.integers(N_CLASSES, size=(3, n))
    signal = 2.5 * np.hstack(np.eye(N_CLASSES)[classes])
    return [(signal, classes[0 if is_shared else v % 3]) for v in range(n_views)]


def parity(rng: np.random.Generator, n: int) -> list[Any]:
    """Any two views are independent, and together give the third: only order three shows it."""
    a, b = rng.integers(2, size=(2, n))
    return [(3.0 * bit[:, None], bit) for bit in (a, b, a ^ b)]


def planted(plant: Plant, is_skewed: bool, seed: int) -> Draw:
    """Each view mixes its signal with noise of its own. Skewed views are counts."""
    rng = np.random.default_rng(seed)
    n = N_ALIGNED + N_TESTED
    X, y = {}, {}
    for v, (signal, y[v]) in enumerate(plant(rng, n)):
        latent = rng.normal(size=(n, WIDTH))
        latent[:, : signal.shape[1]] += signal
        latent[:, -10:] *= 2
        X[v] = latent @ np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
        if is_skewed:
            X[v] = rng.poisson(5 * np.exp(0.5 * X[v])).astype(float)
    labelled = {v: slice(v * N_LABELLED, (v + 1) * N_LABELLED) for v in X}
    return Draw(
        *({v: part[v][labelled[v]] for v in X} for part in (X, y)),
        {v: X[v][:N_ALIGNED] for v in X},
        *({v: part[v][N_ALIGNED:] for v in X} for part in (X, y)),
    )


def unrelated(draw: Draw) -> Draw:
    """Each task halves the classes in a way of its own, so that their labels say little of it."""
    rng, n_classes = np.random.default_rng(0), 1 + max(y.max() for y in draw.y.values())
    half = {t: rng.permutation(n_classes) % 2 for t in draw.y}
    y, y_test = ({t: half[t][part[t]] for t in part} for part in (draw.y, draw.y_test))
    return replace(draw, y=y, y_test=y_test)


def situations(names: list[str], directory: Path | None, seeds: range) -> Iterator[Any]:
    plants = {
        "3 views, one label": (partial(factors, n_views=3, is_shared=True), False),
        "3 views, one label, counts": (partial(factors, n_views=3, is_shared=True), True),
        "3 views, independent labels": (partial(factors, n_views=3, is_shared=False), False),
        "3 views, independent labels, counts": (partial(factors, n_views=3, is_shared=False), True),
        "5 views, three labels, counts": (partial(factors, n_views=5, is_shared=False), True),
        "3 views, parity": (parity, False),
    }
    for title, plant in plants.items() if "planted" in names else ():
        yield f"planted: {title}", [planted(*plant, seed) for seed in seeds]
    for name in [name for name in names if name != "planted"]:
        draws = list(views.draws(name, directory, seeds))
        yield f"{name}: one label", draws
        yield f"{name}: each view's own two classes", list(map(unrelated, draws))


def without_order_three(draw: Draw, **settings: Any) -> float:
    with mock.patch.object(coupling, "HIGHEST_ORDER", 2):
        return hmtml(draw, **settings)


SETTINGS: dict[str, Callable[..., float]] = {
    "γ = 0": partial(hmtml, gamma=0),
    "0.1, the default": hmtml,
    "1": partial(hmtml, gamma=1),
    "10": partial(hmtml, gamma=10),
    "1, pairs of views alone": partial(without_order_three, gamma=1),
}


def main() -> None:
    parser = data.parser(__doc__)
    choices = ["planted", *views.SETS]
    parser.add_argument("--sets", nargs="+", choices=choices, default=["planted", *REAL])
    parser.add_argument("--draws", type=int, default=4)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for title, draws in situations(args.sets, args.data, range(args.draws)):
        runs = (partial(run, max_iter=MOST_STEPS, n_jobs=1) for run in SETTINGS.values())
        off, *on = np.array([list(map(run, draws)) for run in runs])
        gains = [f"{g.mean():+.1f} ± {g.std(ddof=1) / len(g) ** 0.5:.1f}" for g in on - off]
        rows.append([title, f"{off.mean():.1f}", *gains])
    print(table(["", *SETTINGS], rows))


if __name__ == "__main__":
    main()
