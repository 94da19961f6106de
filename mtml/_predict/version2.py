"""Migrates a predictor of format 2, whose mixture was of kernel heads alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._io.state import migrates
from .._members.protocol import SITUATIONS
from .._members.version2 import members_of
from .._validation.matrices import Columns
from .calibration import Calibration
from .mixture import NO_MEMBER, Blend, Mixture
from .scores import Scores


@migrates("mtml.predictor.Rows")
def _rows(parameters: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    return state


@migrates("mtml.MultiTaskClassifier", "mtml.MultiTaskRegressor")
def _predictor(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    if not state:
        return
    rows = state["rows"]
    classes = np.arange(len(state["classes"])) if "classes" in state else None
    columns = Columns(rows["cells"].shape[1], None)
    state["rows"] = replace(
        Dataset.of_matrix(rows["cells"], columns, list(range(len(state["tasks"]))), rows["tasks"]),
        keyed=state.pop("is_keyed"),
        y=rows["y"] if classes is None else rows["y"].astype(np.int64),
        classes=classes,
        weight=rows["weights"],
        origin=np.column_stack([rows["numbers"], rows["own_numbers"]]),
    )
    members = members_of(state)
    weights = np.eye(len(members))
    blends = {
        SITUATIONS[at]: Blend(weights[at], at if classes is None else NO_MEMBER, Calibration())
        for at in range(len(members))
    }
    head_weights, figures = state.pop("held_out").T
    name = "RMSE" if classes is None else "accuracy"
    scores = Scores(state.pop("tried"), head_weights.copy(), {name: figures.copy()}, None)
    state["mixture"] = Mixture(members, blends, scores)
