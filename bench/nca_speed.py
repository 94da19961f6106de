"""NCA beside scikit-learn's: ten iterations on the reference job's rows, from its start."""

import os
import sys

from . import data, exact, large, reference
from .measure import table


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    args = parser.parse_args()
    X, y, X_test, y_test = reference.fashion(args.data)
    if args.rows > len(X):
        X, y = large.shifted_fashion(args.data, args.rows)
    X, y, rows = X[: args.rows], y[: args.rows], []
    # scikit-learn holds four n x n arrays.
    for name in ["mtml_nca", "sklearn_nca"][: 1 + (args.rows <= 20_000)]:
        result = reference.run(sys.executable, name, X, y, os.cpu_count() or 1)
        L, cost = result["L"], [f"{result['seconds']:.2f}", f"{result['megabytes']:.0f}"]
        accuracy = exact.accuracy(X @ L.T, y, X_test @ L.T, y_test, 3)
        # Outside the library, the loss of more rows would take hours.
        is_checked = args.rows <= 60_000
        loss = (
            exact.soft_neighbour_loss(X @ L.T, y) if is_checked else result["history_objective"][-1]
        )
        rows.append([name, *cost, f"{loss:.1f}", f"{accuracy:.2%}"])
    print(table(["", "seconds", "peak MB", "exact loss", "3-NN accuracy"], rows))


if __name__ == "__main__":
    main()
