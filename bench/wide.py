"""Default fits on wide data: 3,000 images of 784 pixels, and 100 rows of 20,000 columns."""

import warnings
from argparse import Namespace

import numpy as np
from sklearn.neighbors import NeighborhoodComponentsAnalysis

import mtml

from . import data, exact
from .measure import measure, table


def pixels(args: Namespace) -> str:
    train, test = (data.load(f"fashion_mnist_{part}", args.data) for part in ("train", "test"))
    X, y = train["X"][-3000:] / 255, train["y"][-3000:]
    X_test = test["X"] / 255
    rows = [["Euclidean", "", "", "", f"{exact.accuracy(X, y, X_test, test['y'], 1):.2%}"]]
    models = {"NCA()": mtml.NCA(), "LMNN()": mtml.LMNN()}
    if not args.alone:
        models["scikit-learn's NCA"] = NeighborhoodComponentsAnalysis()
    for name, model in models.items():
        _, seconds, peak = measure(lambda model=model: model.fit(X, y))
        L = model.components_
        accuracy = exact.accuracy(X @ L.T, y, X_test @ L.T, test["y"], 1)
        rows.append([name, f"{seconds:.2f}", f"{peak:.0f}", model.n_iter_, f"{accuracy:.2%}"])
    return table(["3,000 x 784", "seconds", "peak MB", "steps", "1-NN accuracy"], rows)


def few_rows() -> str:
    rng = np.random.default_rng(0)
    y = np.arange(100) % 4
    X = rng.standard_normal((100, 20_000)) + 0.1 * rng.standard_normal((4, 20_000))[y]
    rows = []
    for make in mtml.NCA, mtml.LMNN:
        for rank in 99, None:
            model = make(n_components=rank)
            _, seconds, peak = measure(lambda model=model: model.fit(X, y))
            rows.append(
                [f"{make.__name__}, rank {rank or 'full'}", f"{seconds:.2f}", f"{peak:.0f}"]
            )
    del model
    _, seconds, peak = measure(lambda: np.ones((20_000, 20_000)))
    rows.append(["filling such a matrix with ones", f"{seconds:.2f}", f"{peak:.0f}"])
    return table(["100 x 20,000", "seconds", "peak MB"], rows)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--alone", action="store_true", help="leave scikit-learn out")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(pixels(args), few_rows(), sep="\n\n")


if __name__ == "__main__":
    main()
