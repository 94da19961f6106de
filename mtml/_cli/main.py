"""Entry point of the ``mtml`` command: its arguments, and how it reports trouble."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._version import __version__
from .demo import compare_on_digits


def _parser() -> argparse.ArgumentParser:
    reading = argparse.ArgumentParser(add_help=False)
    reading.add_argument("--sep", help="column separator (default: found in the file)")
    reading.add_argument(
        "--decimal", default=".", choices=list(".,"), metavar="MARK", help="decimal mark"
    )
    reading.add_argument("--encoding", default="utf-8-sig", help="text encoding (default: UTF-8)")
    learning = argparse.ArgumentParser(add_help=False, parents=[reading])
    learning.add_argument("files", nargs="*", type=Path, help="CSV, TSV, Parquet or .npz tables")
    learning.add_argument("--label", help="column of class labels")
    learning.add_argument("--task", help="column of task ids (default: each file is a task)")
    learning.add_argument("--drop", nargs="+", default=[], metavar="COLUMN", help="not features")
    learning.add_argument("--loss", choices=["lmca", "nca"], default="lmca")
    learning.add_argument("--components", type=int, help="rank (default: automatic)")
    learning.add_argument("--neighbors", type=int, default=1, help="voters (default: 1)")
    learning.add_argument("--no-scale", action="store_true", help="do not standardise the features")
    learning.add_argument("--seed", type=int, default=0)
    applying = argparse.ArgumentParser(add_help=False, parents=[reading])
    applying.add_argument("model", type=Path)
    applying.add_argument("files", nargs="+", type=Path)
    applying.add_argument("--task-id", help="task of every row (default: its column, or file name)")
    applying.add_argument("-o", "--output", type=Path, help="table to write (default: print CSV)")

    parser = argparse.ArgumentParser(prog="mtml", description="Multi-task metric learning.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    compare = commands.add_parser(
        "compare", parents=[learning], help="does sharing help? With no files, a demo"
    )
    compare.add_argument("--groups", help="column whose rows stay in one fold")
    compare.add_argument("--cv", type=int, default=5, help="folds (default: 5)")
    compare.add_argument("--scoring", default="accuracy", help="a scikit-learn scorer")
    compare.add_argument("--shared-labels", action="store_true", help="also score a pooled metric")
    compare.add_argument("-o", "--output", type=Path, help="also write the table")
    fit = commands.add_parser("fit", parents=[learning], help="fit a classifier and save it")
    fit.add_argument("-o", "--output", type=Path, required=True, help="model file to write")
    commands.add_parser("transform", parents=[applying], help="embed rows with a saved model")
    commands.add_parser("predict", parents=[applying], help="classify rows with a saved model")
    return parser


def _report(kind: str, message: Any) -> None:
    line = " ".join(str(message).split())
    print(f"mtml: {kind}: {line if line.isprintable() else ascii(line)}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings(action="default"):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            if args.command == "compare" and not args.files and args.label is None:
                compare_on_digits()
            else:
                from . import commands

                getattr(commands, args.command)(args)
    except ImportError as error:
        _report("error", f"{error}. Reading tables needs the 'cli' extra: pip install '.[cli]'")
    except BrokenPipeError:
        return 141
    except (ValueError, TypeError, OSError, MemoryError) as error:
        _report("error", error)
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return 130
    else:
        return 0
    return 1
