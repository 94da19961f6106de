"""The command line's reader beside ``pandas.read_csv`` on a 1 GB CSV, each in a fresh process.

Then, under a cap of 3 GB of memory, how soon files past the limit are refused.
"""

import argparse
import gzip
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from mtml._cli.arguments import make_parser
from mtml._cli.training import read_training
from mtml._columns.schema import Schema
from mtml._columns.table import read_table
from mtml._files.sources import GROWTH

from .measure import measure, table

FLAGS = ["--label", "grade", "--task", "site", "-o", "unused.npz"]
CAP = 3 * 10**9


def write_csv(path: Path, n_bytes: float) -> None:
    """40 numbers, a category, a task and a label; the last column has gaps."""
    rng = np.random.default_rng(0)
    n_rows = 20_000
    words = {name: rng.choice(list("abcde"), n_rows) for name in ("site", "grade", "colour")}
    block = pd.DataFrame(words).join(
        pd.DataFrame(rng.normal(size=(n_rows, 40)).round(5)).add_prefix("x")
    )
    block.loc[::10, "x39"] = np.nan
    header, body = block.to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.writelines([header, "\n", *[body] * round(n_bytes / len(body))])


def read_and_check(path: Path) -> int:
    """All that ``mtml fit`` does until each column has its kind."""
    rows = read_training(make_parser().parse_args(["fit", str(path), *FLAGS]))
    Schema.of([read_table(rows.X, "X")])
    return len(rows.X)


def read(path: Path, is_ours: bool) -> tuple[int, float, float, float]:
    began = time.process_time()
    measured = measure(lambda: read_and_check(path) if is_ours else len(pd.read_csv(path)))
    return *measured, time.process_time() - began


def refusal(path: Path) -> list[str]:
    began = time.perf_counter()
    done = subprocess.run(
        [Path(sys.executable).with_name("mtml"), "fit", path.name, *FLAGS],
        cwd=path.parent,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    return [
        f"{path.stat().st_size / 1e6:,.0f}",
        f"{time.perf_counter() - began:.1f}",
        done.stderr.strip(),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=float, default=1e9)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        write_csv(path, parser.parse_args().bytes)
        rows = []
        for name in ("pandas", "mtml") * 3:
            with ProcessPoolExecutor(1) as pool:
                n_rows, seconds, megabytes, cpu = pool.submit(read, path, name == "mtml").result()
            rows.append([name, n_rows, f"{seconds:.1f}", f"{cpu:.1f}", f"{megabytes:,.0f}"])
        print(table(["", "Rows", "Seconds", "CPU seconds", "MB"], rows))
        bomb = Path(folder, "50GB.csv.gz")
        bomb.write_bytes(gzip.compress(b"0,0,0,0\n" * 12_500_000) * 500)
        # A file within the limit would be fitted.
        past = [path, bomb] if path.stat().st_size > CAP / GROWTH else [bomb]
        print(table(["MB on disk", "Seconds", "Message"], list(map(refusal, past))))


if __name__ == "__main__":
    main()
