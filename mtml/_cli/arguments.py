"""The commands' arguments."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

import mtml

TABLES = "CSV or TSV (compressed or not), Parquet, .xlsx or .npz; - is standard input"


def _separator(text: str) -> str:
    if text in ("\\t", "tab"):
        return "\t"
    if text == "\\s+" or (text.isalnum() and len(text) > 1) or not text.isascii():
        raise ArgumentTypeError(f"give an ASCII character, or \\t for a tab, and not {text!r}")
    return text


def _level(text: str) -> float:
    if not 0 < float(text) < 1:
        raise ArgumentTypeError(f"give a share between 0 and 1, such as 0.95, and not {text}")
    return float(text)


def _kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not (name and kind):
        raise ArgumentTypeError(f"give a column and its kind, such as zip=category, and not {text}")
    return name, kind


def _view(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise ArgumentTypeError(f"give a name and its file, such as rna=rna.csv, and not {text}")
    return name, Path(path)


def _views(learns: bool) -> ArgumentParser:
    parser = ArgumentParser(add_help=False)
    meaning = "In place of files: tables that describe the same subjects in different columns."
    add = parser.add_argument_group("several views", meaning).add_argument
    add("--view", action="append", default=[], type=_view, metavar="NAME=FILE", help="one for each")
    add("--id", metavar="COLUMN", help="of subjects" + " (default: as at fit)" * (not learns))
    if learns:
        add("--labels", type=Path, metavar="FILE", help="has the column of --label or --target")
    else:
        add("--task", metavar="COLUMN", help="of each subject's task, if the model has several")
    return parser


def _columns(parser: ArgumentParser, flag: str, meaning: str, **options: Any) -> None:
    options.setdefault("metavar", "COLUMN")
    parser.add_argument(flag, nargs="+", action="extend", default=[], help=meaning, **options)


def _reading() -> ArgumentParser:
    parser = ArgumentParser(add_help=False)
    add = parser.add_argument_group("reading tables").add_argument
    add("--sep", type=_separator, help="column separator (default: found in the file)")
    add("--decimal", choices=list(".,"), metavar="MARK", help="decimal mark (default: found)")
    add("--thousands", choices=list(".,' "), metavar="MARK", help="mark between thousands")
    add("--encoding", help="such as cp1251 (default: UTF-8, UTF-16 or cp1252)")
    add("--sheet", help="of a workbook (default: the one with the columns asked for)")
    return parser


def _training() -> ArgumentParser:
    parser = ArgumentParser(add_help=False, parents=[_reading()])
    parser.add_argument("files", nargs="*", type=Path, help=TABLES)
    parser.add_argument("--task", help="column of task ids (default: each file is a task)")
    _columns(parser, "--drop", "not features")
    _columns(parser, "--feature", "features, though they look like ids or a row index")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def _predicting() -> ArgumentParser:
    parser = ArgumentParser(add_help=False, parents=[_training(), _views(learns=True)])
    add = parser.add_mutually_exclusive_group().add_argument
    add("--label", action="append", help="column of classes to predict; repeat it for several")
    add("--target", action="append", help="column of numbers to predict; repeat it for several")
    _columns(parser, "--categorical", "codes, and not amounts")
    _columns(
        parser, "--column", "number, category, date, text or id", type=_kind, metavar="NAME=KIND"
    )
    parser.add_argument("--time", help="column that orders rows in time (default: a lone date)")
    parser.add_argument("--groups", help="column whose rows are held out together")
    vote = "Any of these replaces the default model by a nearest-neighbour vote under one metric."
    add = parser.add_argument_group("a plain vote", vote).add_argument
    add("--loss", choices=["lmca", "nca"], help="(default: lmca)")
    add("--components", type=int, help="rank (default: automatic)")
    add("--neighbors", type=int, help="voters (default: 1)")
    add("--no-scale", action="store_true", help="do not standardise the features")
    return parser


def _unseen_tasks(parser: ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--unseen-tasks",
        choices=["raise", "shared"],
        default=default,
        help="what a task that was never fitted gets: an error, or what the others share",
    )


def _saving() -> ArgumentParser:
    parser = ArgumentParser(add_help=False)
    _unseen_tasks(parser, "raise")
    parser.add_argument("-o", "--output", type=Path, required=True, help="model file to write")
    return parser


def _applying(takes_views: bool = False) -> ArgumentParser:
    parser = ArgumentParser(add_help=False, parents=[_reading(), *[_views(False)] * takes_views])
    parser.add_argument("model", type=Path)
    # With nargs="*", files that follow an option would not be found.
    parser.add_argument("files", nargs="+", type=Path, help=TABLES).required = not takes_views
    parser.add_argument("--task-id", help="task of every row (default: its column, or file name)")
    _unseen_tasks(parser, None)
    _columns(parser, "--keep", "copied to the output")
    parser.add_argument("-o", "--output", type=Path, help="table to write (default: print CSV)")
    return parser


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="mtml", description="Multi-task metric learning.")
    parser.add_argument("--version", action="version", version=mtml.__version__)
    command = parser.add_subparsers(dest="command", required=True).add_parser

    compare = command("compare", parents=[_predicting()], help="does sharing help? Alone, a demo")
    compare.add_argument("--cv", type=int, default=5, help="folds (default: 5)")
    compare.add_argument("--scoring", help="a scikit-learn scorer (default: as mtml.compare)")
    compare.add_argument(
        "--hold-out",
        choices=["rows", "groups", "tasks", "future"],
        help="what each fold leaves out",
    )
    compare.add_argument("--shared-labels", action="store_true", help="also score a pooled model")
    compare.add_argument("-o", "--output", type=Path, help="also write the table")
    compare.set_defaults(unseen_tasks="raise")

    command("fit", parents=[_predicting(), _saving()], help="fit a predictor and save it")

    adapt = command("adapt", parents=[_training(), _saving()], help="adapt embeddings to labels")
    adapt.add_argument("--label", action="append", required=True, help="equal in rows that match")
    adapt.add_argument("--components", type=int, help="length of the outputs (default: as given)")
    adapt.add_argument("--alpha", type=float, help="lower fits the labels more (default: tuned)")
    adapt.set_defaults(target=None, groups=None, time=None, categorical=[], column=[])

    command("transform", parents=[_applying()], help="embed rows with a saved model")

    predict = command("predict", parents=[_applying(True)], help="predict with a saved model")
    predict.add_argument("--probabilities", action="store_true", help="a column for each class")
    predict.add_argument("--known", action="store_true", help="use the targets that rows have")
    predict.add_argument(
        "--interval",
        nargs="?",
        const=0.9,
        type=_level,
        metavar="LEVEL",
        help="bounds that hold this share of the true numbers (default: 0.9)",
    )
    return parser
