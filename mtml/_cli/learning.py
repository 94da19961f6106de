"""The commands that learn from tables: ``compare``, ``fit`` and ``adapt``."""

import re
import sys
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtml

from .._files.spelling import INTEGER
from .._files.writing import check_output, write_table
from .inputs import locating_faults
from .training import Training, read_training

# Where each file is a task, the saved model keeps the file's name in a column called this.
FILE_TASK = "(file)"
VOTE = "the vote that --loss, --components, --neighbors or --no-scale selects"


def wants_vote(args: Namespace) -> bool:
    return args.no_scale or (args.loss, args.components, args.neighbors) != (None, None, None)


def _vote(args: Namespace, verbose: bool) -> Any:
    for flag, is_given in [
        ("--target", args.target is not None),
        ("More than one --label", len(args.label or ()) > 1),
        ("--time", args.time is not None and args.command == "fit"),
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
    if wants_vote(args):
        model = _vote(args, verbose)
        rows = read_training(args, VOTE)
        return model, replace(rows, X=rows.X.astype(float))
    make = mtml.MultiTaskClassifier if args.target is None else mtml.MultiTaskRegressor
    model = make(unseen_tasks=args.unseen_tasks, verbose=verbose, random_state=args.seed)
    rows = read_training(args)
    return model.set_params(columns=rows.kinds or None), rows


def compare(args: Namespace) -> None:
    check_output(args.output, args.files)
    is_retrieval = bool(re.fullmatch(r"mrr|\w+_at_(r|\d+)", args.scoring or ""))
    if is_retrieval and not wants_vote(args):
        model, rows = None, read_training(args, "the adapter")
    else:
        model, rows = _model_and_rows(args, verbose=False)
    y = rows.y
    if y.ndim == 2:
        y = y if args.target else y.apply(_typed_column)
    elif len(set(rows.task)) < 2:
        raise ValueError(
            "compare needs two tasks or targets. Name several files, pass --task, or repeat "
            "--label or --target."
        )
    else:
        y = y if args.target else typed(y)
        if not is_retrieval and args.scoring not in (None, "accuracy"):
            check_scoring(args.scoring, y[rows.task == rows.task[0]], args.target is not None)
    report_comparison(
        args,
        rows.stack,
        rows.X,
        y,
        task=rows.task,
        estimator=model,
        groups=rows.groups,
        time=rows.time,
        columns=rows.kinds or None,
        shared_labels=args.shared_labels,
    )


def report_comparison(args: Namespace, stacks: Any, X: Any, y: Any, **params: Any) -> None:
    """Run `mtml.compare` under the command's options, and print and write its result."""
    with locating_faults(stacks):
        result = mtml.compare(
            X,
            y,
            cv=args.cv,
            scoring=args.scoring,
            hold_out=args.hold_out,
            verbose=sys.stderr.isatty(),
            random_state=args.seed,
            **params,
        )
    print(result)
    if args.output:
        write_table(result.to_frame().reset_index(), args.output)


def typed(labels: np.ndarray) -> np.ndarray:
    """Whole numbers and truth values as such, since scorers look for the class 1."""
    distinct = set(labels)
    if all(map(INTEGER.fullmatch, distinct)):
        return labels.astype(np.int64)
    if all(word.lower() in ("true", "false") for word in distinct):
        return np.char.lower(labels.astype(str)) == "true"
    return labels


def _typed_column(labels: Any) -> Any:
    present = labels.dropna()
    return pd.Series(typed(present.to_numpy(object)), present.index, object).reindex(labels.index)


def check_scoring(scoring: str, y: np.ndarray, are_numbers: bool) -> None:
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
    check_model_output(args.output, args.files)
    model, rows = _model_and_rows(args, sys.stderr.isatty())
    _save(
        args,
        model,
        rows,
        **({} if wants_vote(args) else {"groups": rows.groups, "time": rows.time}),
    )


def adapt(args: Namespace) -> None:
    check_model_output(args.output, args.files)
    adapter = mtml.EmbeddingAdapter(
        args.components,
        unseen_tasks=args.unseen_tasks,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )
    if args.alpha is not None:
        adapter.set_params(alpha=args.alpha)
    fitted = _save(args, adapter, read_training(args, "the adapter")).estimator_
    for kind, gain in (fitted.expected_gain_ or {}).items():
        told = "unknown" if gain is None else f"{100 * gain:+.1f} points of average precision"
        print(f"Expected gain on {kind} classes: {told}.")


def check_model_output(output: Path, inputs: list[Path]) -> None:
    """With the name after -o forgotten, the first table would take its place."""
    check_output(output, inputs, is_table=False)
    if output.exists() and output.stat().st_size > 0:
        try:
            mtml.load(output)
        except ValueError as error:
            raise ValueError(
                f"{output} exists and is not a model, so it is left as it is. Put the model's name "
                "after -o, or remove that file."
            ) from error


def _save(args: Namespace, estimator: Any, rows: Training, **params: Any) -> Any:
    column = args.task or FILE_TASK
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        X = rows.X.assign(**{column: rows.task})
    with locating_faults(rows.stack):
        model = mtml.TaskColumn(estimator, column).fit(X, rows.y, **params)
    mtml.save(model, args.output)
    n_features = rows.X.shape[1] - list(getattr(model, "column_kinds_", {}).values()).count("id")
    print(
        f"Saved {args.output}: {len(X)} rows, {n_features} features, {len(set(rows.task))} tasks."
    )
    return model
