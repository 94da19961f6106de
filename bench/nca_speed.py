"""NCA beside scikit-learn's: ten iterations on the reference job's rows, from its start."""

import os
import sys

from . import data, exact, reference
from .measure import table


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    args = parser.parse_args()
    if args.rows > 20_000:
        parser.error("scikit-learn holds four n x n arrays, so give it at most 20,000 rows")
    X, y, X_test, y_test = reference.fashion(args.data, args.rows)
    rows = []
    for name in ("mtml_nca", "sklearn_nca"):
        result = reference.run(sys.executable, name, X, y, os.cpu_count() or 1)
        L = result["L"]
        loss = exact.soft_neighbour_loss(X @ L.T, y)
        accuracy = exact.accuracy(X @ L.T, y, X_test @ L.T, y_test, 3)
        rows.append([name, *reference.costs(result), f"{loss:.1f}", f"{accuracy:.2%}"])
    print(table(["", *reference.HEADER[3:], "exact loss", "3-NN"], rows))


if __name__ == "__main__":
    main()
