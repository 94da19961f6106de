"""The reference job, beside PyLMNN and metric-learn.

Fashion-MNIST / 255, reduced by PCA to 128 features; one task; rank 32; 3 target neighbours;
μ = 0.5; start eye(32, 128); 30 iterations; no regulariser. The time is that of the whole fit.
Past 60,000 rows come shifted copies. "mtml, default" is LMNN(n_components=32), run to its end.
"""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from . import data, exact, million
from .measure import table

# Each contender's function in `bench.contenders`, and the most rows that it is given.
OURS = {"mtml, exact": ("mtml_lmnn", np.inf), "mtml, default": ("mtml_default", np.inf)}
PEERS = {"PyLMNN": ("pylmnn", 60_000), "metric-learn": ("metric_learn", 10_000)}
# The peers need an older scikit-learn, and so an environment of their own.
PEER_PACKAGES = ["scikit-learn==1.5.*", "pylmnn==1.6.4", "metric-learn==0.7.0", "six"]
ROOT = Path(__file__).parent.parent
START = np.eye(32, 128)
HEADER = ["learner", "rows", "threads", "seconds", "CPU seconds", "busy elsewhere", "peak MB"]
# Outside the library, the loss of more rows would take hours.
MOST_SCORED_ROWS = 60_000


def fashion(directory: Path | None, n_rows: int = 60_000) -> tuple[np.ndarray, ...]:
    """Training rows and labels, then test rows and labels."""
    train, test = (data.load(f"fashion_mnist_{part}", directory) for part in ("train", "test"))
    X, pca = million.shifted(train["X"], n_rows)
    X_test = np.ascontiguousarray(pca.transform(test["X"] / 255))
    return X, np.resize(train["y"].astype(int), n_rows), X_test, test["y"].astype(int)


def peer_python(environment: Path) -> Path:
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEER_PACKAGES], check=True)
    return python


def run(
    python: Path | str, name: str, X: np.ndarray, y: np.ndarray, threads: int
) -> dict[str, np.ndarray]:
    """Fit in a fresh process, so that no learner inherits another's memory or threads."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)}
    with tempfile.TemporaryDirectory() as folder:
        job, result = Path(folder, "job.npz"), Path(folder, "result.npz")
        np.savez(job, X=X, y=y, start=START)
        command = [python, "-m", "bench.contenders", name, job, result, str(threads)]
        subprocess.run(command, check=True, cwd=ROOT, env=environment)
        with np.load(result) as file:
            return dict(file)


def costs(result: dict[str, np.ndarray]) -> list[str]:
    seconds = [f"{result[name]:.3f}" for name in ("seconds", "cpu_seconds")]
    return [*seconds, f"{result['busy']:.0%}", f"{result['megabytes']:.0f}"]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000])
    parser.add_argument("--threads", nargs="+", type=int, default=[os.cpu_count()])
    parser.add_argument("--learners", nargs="+", choices=OURS | PEERS, default=[*OURS, *PEERS])
    parser.add_argument("--peer-env", type=Path, default=ROOT / ".venv-peers")
    parser.add_argument("--csv", type=Path, help="also write the table, for bench.figures.speed")
    args = parser.parse_args()
    X, y, X_test, y_test = fashion(args.data, max(args.rows))
    # Nothing is scored until all is timed.
    runs = []
    for n in args.rows:
        for name in args.learners:
            function, most_rows = (OURS | PEERS)[name]
            python = sys.executable if name in OURS else peer_python(args.peer_env)
            for threads in args.threads if n <= most_rows else ():
                result = run(python, function, X[:n], y[:n], threads)
                runs.append(([name, n, threads, *costs(result)], result["L"]))
                print(*runs[-1][0], sep=" | ", file=sys.stderr)
    rows = []
    for row, L in runs:
        name, n = row[:2]
        Z, loss = X[:n] @ L.T, ""
        if n <= MOST_SCORED_ROWS and name != "mtml, default":
            loss = f"{exact.large_margin_loss(Z, y[:n], exact.find_targets(X[:n], y[:n], 3)):.0f}"
        rows.append([*row, loss, f"{million.accuracy(Z, y[:n], X_test @ L.T, y_test):.2%}"])
    header = [*HEADER, "exact loss", "3-NN"]
    print(table(header, rows))
    if args.csv:
        with args.csv.open("w") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    main()
