"""The commands that learn from tables: ``compare``, ``fit`` and ``adapt``."""

import sys
import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtml

from .._compare.retrieval import read_retrieval
from .._types import Array
from .spelling import INTEGER, TRUTHS
from .training import Training, read_training
from .writing import check_output, write_table

# Where each file is a task, the saved model keeps the file's name in a column called this.
FILE_TASK = "(file)"
VOTE = "the vote that --loss, --components, --neighbors or --no-scale selects"


def _wants_vote(args: Namespace) -> bool:
    return args.no_scale or (args.loss, args.components, args.neighbors) != (None, None, None)


def _vote(args: Namespace, verbose: bool) -> Any:
    for flag, is_given in [
        ("--target", args.target is not None),
        ("--categorical", args.categorical),
        ("--unseen-tasks shared", args.unseen_tasks == "shared"),
    ]:
        if is_given:
            raise ValueError(f"{flag} does not work with {VOTE}. Leave one or the other out.")
    make = mtml.MultiTaskNCA if args.loss == "nca" else mtml.MultiTaskLMCA
    rank = "auto" if args.components is None else args.components
    metric = make(rank, verbose=verbose, random_state=args.seed)
    voter = mtml.MultiTaskKNN(metric, 1 if args.neighbors is None else args.neighbors)
    return make_pipeline(*[StandardScaler()] * (not args.no_scale), voter)


def _model_and_rows(args: Namespace, verbose: bool) -> tuple[Any, Training]:
    if _wants_vote(args):
        model = _vote(args, verbose)
        rows = read_training(args, VOTE)
        return model, replace(rows, X=rows.X.astype(float))
    make = mtml.MultiTaskClassifier if args.target is None else mtml.MultiTaskRegressor
    model = make(unseen_tasks=args.unseen_tasks, verbose=verbose, random_state=args.seed)
    return model, read_training(args)


def compare(args: Namespace) -> None:
    check_output(args.output, args.files)
    is_retrieval = read_retrieval(args.scoring) is not None
    if is_retrieval and not _wants_vote(args):
        model, rows = None, read_training(args, "the adapter")
    else:
        model, rows = _model_and_rows(args, verbose=False)
    if len(set(rows.task)) < 2:
        raise ValueError("compare needs two tasks or more. Name several files, or pass --task.")
    y = rows.y if args.target else _typed(rows.y)
    if not is_retrieval and args.scoring != "accuracy":
        _check_scoring(args.scoring, y[rows.task == rows.task[0]], args.target is not None)
    result = mtml.compare(
        rows.X,
        y,
        task=rows.task,
        estimator=model,
        cv=args.cv,
        scoring=args.scoring,
        groups=rows.groups,
        shared_labels=args.shared_labels,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )
    print(result)
    if args.output:
        write_table(result.to_frame().reset_index(), args.output)


def _typed(labels: Array) -> Array:
    """Whole numbers and truth values as such, since scorers look for the class 1."""
    distinct = set(labels)
    if all(map(INTEGER.fullmatch, distinct)):
        return labels.astype(np.int64)
    if all(word.lower() in TRUTHS for word in distinct):
        return np.char.lower(labels.astype(str)) == "true"
    return labels


def _check_scoring(scoring: str, y: Array, are_numbers: bool) -> None:
    scorer = get_scorer(scoring)
    X = np.zeros((len(y), 1))
    guess = (DummyRegressor() if are_numbers else DummyClassifier()).fit(X, y)
    try:
        with warnings.catch_warnings(action="ignore"):
            scorer(guess, X, y)
    except (ValueError, AttributeError, TypeError) as error:
        others = "r2" if are_numbers else "balanced_accuracy, f1_macro or neg_log_loss"
        raise ValueError(
            f"--scoring {scoring} does not suit this column ({error}). Try {others}."
        ) from error


def fit(args: Namespace) -> None:
    check_output(args.output, args.files, is_table=False)
    model, rows = _model_and_rows(args, sys.stderr.isatty())
    is_grouped = rows.groups is not None and not _wants_vote(args)
    _save(args, model, rows, **({"groups": rows.groups} if is_grouped else {}))


def adapt(args: Namespace) -> None:
    check_output(args.output, args.files, is_table=False)
    adapter = mtml.EmbeddingAdapter(
        args.components,
        unseen_tasks=args.unseen_tasks,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )
    if args.alpha is not None:
        adapter.set_params(alpha=args.alpha)
    _save(args, adapter, read_training(args, "the adapter"))


def _save(args: Namespace, estimator: Any, rows: Training, **params: Any) -> None:
    column = args.task or FILE_TASK
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        X = rows.X.assign(**{column: rows.task})
    mtml.save(mtml.TaskColumn(estimator, column).fit(X, rows.y, **params), args.output)
    n_rows, n_features = rows.X.shape
    print(
        f"Saved {args.output}: {n_rows} rows, {n_features} features, {len(set(rows.task))} tasks."
    )
