"""Migrates the heads of a predictor of format 2."""

from typing import Any

import numpy as np

from .._io.state import migrates
from .kernel.member import KernelRidge, WeightedHead
from .kernel.spread import Spread
from .protocol import Member
from .units import Units


@migrates("mtml.predictor.Member")
def _head(parameters: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    return state


def members_of(state: dict[str, Any]) -> list[Member]:
    """Takes its heads and calibrations out of a predictor's ``state``.

    It gives a member for seen tasks and, if the predictor served them, one for new tasks.
    """
    heads = state.pop("members")
    y_scale = state.pop("y_scale", None)
    units = None if y_scale is None else Units(*np.outer(y_scale, np.ones(len(state["tasks"]) + 1)))
    slopes = state.pop("slopes", [None, None])
    terms = state.pop("variance_terms", None)
    factors = [state.pop("task_variances", None), np.ones(1)]
    members: list[Member] = []
    for at, key in enumerate(("share", "unseen_share")):
        used = [heads[0], *(head for head in heads[1:] if head[key])]
        if any(head[key] for head in used):
            weighted = [WeightedHead(head["space"], head["head"], head[key]) for head in used]
            spread = None if terms is None else Spread(terms[at], factors[at])
            pools = bool(at) or state["shared_labels"]
            members.append(KernelRidge(weighted, pools, units, slopes[at], spread))
    return members
