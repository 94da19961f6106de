"""Runs a pipeline step by step, handing the task to each step that takes one.

scikit-learn's own routing needs a global setting, and its scorers drop the argument.
"""

from collections.abc import Container, Mapping
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._data.aligned import aligned_groups
from .._data.reading import is_keyed
from .._data.task_stack import TaskStack
from .._validation.ids import find_ids
from .._validation.index import by_index, index_of
from .estimator import TaskEstimator

OF_EACH_ROW = ("sample_weight", "groups", "time")


def steps_of(estimator: Any) -> list[Any]:
    """The estimators in a pipeline, however nested; or the estimator alone."""
    if not isinstance(estimator, Pipeline):
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [inner for _, step in estimator.steps for inner in steps_of(step)]


def takes_task(step: Any) -> bool:
    return has_fit_parameter(step.estimator if isinstance(step, FrozenEstimator) else step, "task")


def routes_task(estimator: Any) -> bool:
    """Whether it takes a task, or is a pipeline with a step that does."""
    return any(map(takes_task, steps_of(estimator)))


def check_reachable(steps: list[Any]) -> None:
    """Refuse a multi-task estimator inside a step that would keep the task from it."""
    for step in steps:
        if takes_task(step) or isinstance(step, TaskEstimator) or not hasattr(step, "get_params"):
            continue
        for inner in step.get_params().values():
            if isinstance(inner, TaskEstimator) and takes_task(inner):
                raise ValueError(
                    f"{type(step).__name__} cannot hand the task to the {type(inner).__name__} "
                    "inside it. Make that a step of the pipeline, or put a TaskColumn around it "
                    f"inside the {type(step).__name__}."
                )


def fit_transform_step(step: Any, X: Any, y: Any, task: Any, arguments: Mapping[str, Any]) -> Any:
    routed = _routed(step, task)
    try:
        if hasattr(step, "fit_transform"):
            return step.fit_transform(X, y, **routed, **arguments)
        return step.fit(X, y, **routed, **arguments).transform(X, **routed)
    except (TypeError, ValueError, AttributeError) as error:
        # Not refused beforehand, since a user's own step may well take a dict.
        if routed or not (is_keyed(X) or isinstance(X, TaskStack)):
            raise
        name = type(step).__name__
        raise ValueError(
            f"{name} takes one matrix, and X holds one for each task. To scale or transform each "
            f"task alone, put mtml.baselines.PerTask({name}()) in its place, or do so before the "
            "fit. mtml.MultiViewClassifier scales each view itself."
        ) from error


def _routed(step: Any, task: Any) -> dict[str, Any]:
    return {"task": task} if takes_task(step) else {}


def _weights(step: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Unlike the other arguments of a fit, the rows' weights go to every step that takes them."""
    is_wanted = "sample_weight" in params and has_fit_parameter(step, "sample_weight")
    return {"sample_weight": params["sample_weight"]} if is_wanted else {}


def carried(step: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Unlabelled rows pass through the same steps as labelled ones."""
    groups = [
        {task: _carry(step, U, task) for task, U in group.items()}
        for group in aligned_groups(params.get("unlabeled"))
    ]
    return {**params, "unlabeled": groups} if groups else dict(params)


def _carry(step: Any, U: Any, task: Any) -> Any:
    if isinstance(step, TaskEstimator) and takes_task(step) and not step._serves_unseen_tasks():
        known = step.tasks_.tolist()
        if find_ids([task], known)[0] not in known:
            raise ValueError(
                f"Task {task!r} has only unlabelled rows, so the step {type(step).__name__} was "
                "not fitted to it. Scale or transform each task before the fit, and leave that "
                "step out."
            )
    return step.transform(U, **_routed(step, task))


def learner_of(steps: list[Any], params: Container[str] = ()) -> int:
    """The step that gets the extra arguments of a fit."""
    routed = [at for at, step in enumerate(steps) if takes_task(step)]
    if "unlabeled" in params:  # they pass through a step that only scales each task
        routed = [at for at in routed if has_fit_parameter(steps[at], "unlabeled")] or routed
    if routed:
        return next((at for at in routed if not isinstance(steps[at], FrozenEstimator)), routed[0])
    raise ValueError(
        "No step of the estimator takes a task, so the task would be ignored. Use a multi-task "
        "estimator, or wrap a plain one in mtml.baselines.PerTask."
    )


def fit_steps(estimator: Any, X: Any, y: Any, task: Any, params: Mapping[str, Any]) -> Any:
    steps = steps_of(estimator)
    check_reachable(steps)
    learner = learner_of(steps, params)
    y, params = in_order_of(X, y, params)
    for at, step in enumerate(steps):
        arguments = params if at == learner else _weights(step, params)
        if at == len(steps) - 1:
            step.fit(X, y, **_routed(step, task), **arguments)
        else:
            X = fit_transform_step(step, X, y, task, arguments)
            params = carried(step, params) if at < learner else params
    return estimator


def in_order_of(X: Any, y: Any, params: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """y and the keywords with a value for each row, matched to X before a step drops its index."""
    index = index_of(X)
    matched = {name: by_index(params[name], index, name) for name in OF_EACH_ROW if name in params}
    return by_index(y, index, "y"), {**params, **matched}


def call_steps(
    estimator: Any, method: str, X: Any, task: Any, *arguments: Any, **options: Any
) -> Any:
    *front, last = steps_of(estimator)
    for step in front:
        X = step.transform(X, **_routed(step, task))
    return getattr(last, method)(X, *arguments, **options, **_routed(last, task))


def add_task_to_steps(estimator: Any, X: Any, y: Any, task: Any, params: Mapping[str, Any]) -> None:
    """Plain steps stay as they were fitted."""
    steps = steps_of(estimator)
    learner = learner_of(steps, params)
    for step in filter(takes_task, steps):
        if not hasattr(step, "add_task"):
            raise ValueError(f"{type(step).__name__} cannot add a task. Fit it again on all tasks.")
    for at, step in enumerate(steps):
        if takes_task(step):
            step.add_task(X, y, task=task, **(params if at == learner else _weights(step, params)))
        if at < len(steps) - 1:
            X = step.transform(X, **_routed(step, task))
            params = carried(step, params) if at < learner else params


def add_rows_to_steps(estimator: Any, X: Any, y: Any, task: Any, params: Mapping[str, Any]) -> None:
    call_steps(estimator, "add_rows", X, task, y, **params)
