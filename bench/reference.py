"""The reference job, beside PyLMNN and metric-learn.

Fashion-MNIST / 255, reduced by PCA to 128 features; one task; rank 32; 3 target neighbours;
μ = 0.5; start eye(32, 128); 30 iterations; no regulariser. The time is that of the whole fit.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from . import data, exact
from .measure import table

PEERS = ["pylmnn", "metric_learn"]
# The peers need an older scikit-learn, and so an environment of their own.
PEER_PACKAGES = ["scikit-learn==1.5.*", "pylmnn==1.6.4", "metric-learn==0.7.0", "six"]
ROOT = Path(__file__).parent.parent
START = np.eye(32, 128)


def fashion(directory: Path | None) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Training rows and labels, then test rows and labels."""
    train, test = (data.load(f"fashion_mnist_{part}", directory) for part in ("train", "test"))
    pca = PCA(128, svd_solver="covariance_eigh").fit(train["X"] / 255)
    X, X_test = (np.ascontiguousarray(pca.transform(part["X"] / 255)) for part in (train, test))
    return X, train["y"].astype(int), X_test, test["y"].astype(int)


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


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--peer-env", type=Path, default=ROOT / ".venv-peers")
    args = parser.parse_args()
    X, y, X_test, y_test = fashion(args.data)
    X, y = X[: args.rows], y[: args.rows]
    results = {
        "mtml": run(sys.executable, "mtml_lmnn", X, y, args.threads),
        "mtml, float32": run(sys.executable, "mtml_lmnn", X.astype(np.float32), y, args.threads),
    }
    if args.threads > 1:
        results["mtml, one thread"] = run(sys.executable, "mtml_lmnn", X, y, 1)
    for peer in args.peers:
        results[peer] = run(peer_python(args.peer_env), peer, X, y, args.threads)

    targets = exact.find_targets(X, y, 3)

    def scores(L: np.ndarray) -> list[str]:
        loss = exact.large_margin_loss(X @ L.T, y, targets)
        accuracy = exact.accuracy(X @ L.T, y, X_test @ L.T, y_test, 3)
        reached = ours["history_seconds"][ours["history_objective"] <= loss * (1 + 1e-6)]
        return [f"{loss:,.0f}", f"{accuracy:.2%}", f"{reached[0]:.2f}" if len(reached) else ""]

    ours = results["mtml"]
    rows = [["start", "", "", "", *scores(START)]]
    for name, result in results.items():
        ratio = result["seconds"] / ours["seconds"]
        cost = [f"{result['seconds']:.2f}", f"{ratio:.2f}", f"{result['megabytes']:.0f}"]
        rows.append([name, *cost, *scores(result["L"])])
    header = ["seconds", "× mtml", "peak MB", "exact loss", "3-NN accuracy", "mtml there in"]
    print(f"{len(X):,} rows, {args.threads} threads\n{table(['', *header], rows)}")


if __name__ == "__main__":
    main()
