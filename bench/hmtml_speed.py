"""The published HMTML beside the same algorithm in plain NumPy."""

import numpy as np

from mtml import HMTML

from .measure import measure, table
from .published_hmtml import fit_published
from .views import Draw, accuracy

N_CLASSES, N_FACTORS = 20, 40


def planted(
    widths: tuple[int, ...], n_unlabelled: int, n_labelled: int, dtype: type = np.float32
) -> Draw:
    """Each view mixes a shared class signal, nuisance factors of its own, and noise."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((N_CLASSES, N_FACTORS // 2))
    mixers = [rng.standard_normal((N_FACTORS, w), dtype) / dtype(w**0.5) for w in widths]

    def rows(view: int, y: np.ndarray) -> np.ndarray:
        signal = centres[y] + 0.8 * rng.standard_normal((len(y), N_FACTORS // 2))
        factors = np.hstack([signal, 2 * rng.standard_normal(signal.shape)]).astype(dtype)
        X = rng.standard_normal((len(y), widths[view]), dtype)
        for first in range(0, len(y), 8192):
            X[first : first + 8192] *= 0.3
            X[first : first + 8192] += factors[first : first + 8192] @ mixers[view]
        return X

    names = {f"view{view}": view for view in range(len(widths))}
    y, y_test = ({t: rng.integers(N_CLASSES, size=n) for t in names} for n in (n_labelled, 2000))
    aligned = dict.fromkeys(names, rng.integers(N_CLASSES, size=n_unlabelled))
    X, U, X_test = (
        {t: rows(v, part[t]) for t, v in names.items()} for part in (y, aligned, y_test)
    )
    return Draw(X, y, U, X_test, y_test)


def accuracy_of(draw: Draw, maps: list[np.ndarray]) -> str:
    X, X_test = (
        {t: part[t] @ L.T for t, L in zip(part, maps, strict=True)}
        for part in (draw.X, draw.X_test)
    )
    return f"{accuracy(Draw(X, draw.y, {}, X_test, draw.y_test)):.1f}"


def main() -> None:
    draw, rng = planted((245, 213, 107), 5000, 90, np.float64), np.random.default_rng(0)
    start = {t: rng.uniform(size=(X.shape[1], 50)) for t, X in draw.X.items()}
    model = HMTML.paper(n_components=50, init=start)
    _, seconds, _ = measure(lambda: model.fit(draw.X, draw.y, unlabeled=draw.unlabeled))
    parts = (list(part.values()) for part in (draw.X, draw.y, draw.unlabeled, start))
    (factors, values), peer_seconds, _ = measure(
        lambda: fit_published(*parts, model.gamma, model.gamma_m)
    )
    rows = [
        [
            name,
            f"{time:.2f}",
            f"{time / seconds:.1f}",
            len(path) - 1,
            f"{path[-1]:.6g}",
            accuracy_of(draw, maps),
        ]
        for name, time, path, maps in [
            ("HMTML.paper()", seconds, model.history_["objective"], list(model.components_)),
            ("NumPy", peer_seconds, values, [U.T for U in factors]),
        ]
    ]
    print(table(["", "seconds", "× mtml", "cycles", "objective", "1-NN %"], rows))


if __name__ == "__main__":
    main()
