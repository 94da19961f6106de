"""``compare``, ``fit`` and ``predict`` on several views of the same subjects."""

import sys
from argparse import Namespace
from typing import Any

import pandas as pd

import mtml

from .._files.formats import read_table
from .._files.spelling import matched
from .._files.stack import Stack
from .._files.writing import check_output, write_table
from .applying import predicting
from .inputs import few, locating_faults, request
from .joining import Keyed, by_subject, keyed, note_gaps, read_view_training, view_paths
from .learning import check_model_output, check_scoring, report_comparison, typed, wants_vote


def _model(args: Namespace) -> Any:
    for flag, is_given in [
        ("--loss, --components, --neighbors or --no-scale", wants_vote(args)),
        ("--time", args.time is not None),
        ("--unseen-tasks shared", args.unseen_tasks == "shared"),
    ]:
        if is_given:
            raise ValueError(f"{flag} does not work with --view. Leave it out.")
    make = mtml.MultiViewClassifier if args.target is None else mtml.MultiViewRegressor
    return make(random_state=args.seed)


def _inputs(args: Namespace) -> list[Any]:
    return [*view_paths(args).values(), *[args.labels] * (args.labels is not None)]


def compare(args: Namespace) -> None:
    check_output(args.output, _inputs(args))
    model, rows = _model(args), read_view_training(args)
    y = rows.y if args.target else pd.Series(typed(rows.y.to_numpy()), rows.y.index)
    if args.scoring not in (None, "accuracy"):
        check_scoring(args.scoring, y.to_numpy(), args.target is not None)
    report_comparison(
        args, rows.stacks, rows.X, y, estimator=model, columns=rows.kinds, **rows.params
    )


def fit(args: Namespace) -> None:
    check_model_output(args.output, _inputs(args))
    model, rows = _model(args), read_view_training(args)
    model.set_params(columns=rows.kinds, verbose=sys.stderr.isatty())
    with locating_faults(rows.stacks):
        model.fit(rows.X, rows.y, **rows.params)
    mtml.save(model, args.output)
    print(f"Saved {args.output}: {model.summary()}")


def predict(args: Namespace) -> None:
    if args.known:
        raise ValueError("--known does not work with --view. Leave it out.")
    paths = view_paths(args)
    check_output(args.output, [args.model, *paths.values()])
    model = mtml.load(args.model)
    if not hasattr(model, "views_"):
        raise ValueError(f"{args.model} was not fitted on views. Name its tables without --view.")
    if unknown := [name for name in paths if name not in model.views_]:
        raise ValueError(f"{args.model} has no view {few(unknown)}; it has {few(model.views_)}.")
    answer = predicting(args, model)
    kinds = {name: model.column_kinds_[name] for name in paths}
    if unnamed := [name for name in paths if not all(isinstance(c, str) for c in kinds[name])]:
        raise ValueError(f"View {few(unnamed)} has no column names. Predict from Python.")
    id_column = args.id or _fitted_id(kinds)
    used = {name: [c for c, kind in own.items() if kind != "id"] for name, own in kinds.items()}
    worded = {name: [c for c in used[name] if kinds[name][c] != "number"] for name in paths}
    named = [id_column, *[args.task] * (args.task is not None), *args.keep]
    files = [read_table(paths[v], request(args, [*named, *worded[v]], used[v])) for v in paths]
    tables = dict(zip(paths, keyed(files, id_column), strict=True))
    for name, own in tables.items():
        own.table.find(used[name])
    X = {name: own.frame(used[name], worded[name]) for name, own in tables.items()}
    subjects = pd.Index(model.subjects(X))
    # A subject with nothing measured keeps its row in the output, with no answer.
    is_filled = {name: frame.notna().any(axis=1).to_numpy() for name, frame in X.items()}
    X = {name: X[name][is_filled[name]] for name in X}
    note_gaps(X, subjects)
    if not (X := {name: frame for name, frame in X.items() if len(frame)}):
        raise ValueError("The tables hold nothing but ids, so there is nothing to predict from.")
    asked = pd.Index(model.subjects(X))
    task = _tasks(args, model, list(tables.values()), asked)
    with locating_faults({name: Stack([tables[name].only(is_filled[name]).table]) for name in X}):
        found = answer(lambda method, **options: getattr(model, method)(X, task=task, **options))
    found = found.astype(dict.fromkeys(found.select_dtypes("integer"), "Int64")).set_axis(asked)
    found.insert(0, "views", ["+".join(v for v in X if id_ in X[v].index) for id_ in asked])
    found = found.reindex(subjects)
    for name in args.keep:
        kept = by_subject(list(tables.values()), name, subjects)
        found[f"{name} (input)" if name in found else name] = kept
    found.insert(0, f"{id_column} (input)" if id_column in found else id_column, subjects)
    write_table(found.reset_index(drop=True), args.output)


def _fitted_id(kinds: dict[str, dict[str, str]]) -> str:
    """`fit` puts the subjects' column first in every view."""
    [(name, kind), *others] = {next(iter(own.items())) for own in kinds.values()}
    if others or kind != "id":
        raise ValueError("Name the column that tells the subjects apart with --id.")
    return name


def _tasks(args: Namespace, model: Any, tables: list[Keyed], subjects: Any) -> Any:
    """Each subject's task, spelled as the model has it."""
    known = model.tasks_.tolist()
    if args.task_id is None and args.task is None:
        if len(known) > 1:
            raise ValueError(
                f"The model has the tasks {few(known)}. Name their column with --task, or one "
                "for all subjects with --task-id."
            )
        return None
    if args.task_id is None:
        words = by_subject(tables, args.task, subjects).fillna("")
    else:
        words = pd.Series(args.task_id, subjects)
    spelled = dict(zip(words.unique(), matched(words.unique(), known), strict=True))
    if unknown := [word for word, task in spelled.items() if task is None]:
        raise ValueError(f"The model has no task {few(unknown)}; it has {few(known)}.")
    return words.map(spelled)
