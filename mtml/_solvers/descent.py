"""Plain gradient descent, with the step rule of Weinberger and Saul's LMNN."""

import numpy as np

from .._types import Array
from .evaluation import Point, Probe

GROWTH = 1.01
SHRINKAGE = 0.5
# The first step moves the parameters by this share of their length.
FIRST_MOVE = 0.01
MAX_TRIALS = 60


class GradientDescent:
    """The step grows a little after each fall; after a rise it is undone and halved."""

    patience = 1
    first_slack = 0.0

    def __init__(self, rate: float = 0.0) -> None:
        self.rate = rate  # 0 leaves it to the first step

    def state(self) -> dict[str, Array]:
        return {"rate": np.array(self.rate)}

    def restore(self, state: dict[str, Array]) -> None:
        self.rate = float(state.get("rate", 0))

    def step(self, probe: Probe, point: Point) -> Point | None:
        steepness = np.linalg.norm(point.gradient)
        if steepness == 0:
            return None
        self.rate = self.rate or float(FIRST_MOVE * (np.linalg.norm(point.x) or 1) / steepness)
        for _ in range(MAX_TRIALS):
            trial = probe(point.x - self.rate * point.gradient)
            if trial.value < point.value:
                self.rate *= GROWTH
                return trial
            self.rate *= SHRINKAGE
        return None
