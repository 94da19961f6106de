"""Losses for `~mtml.SharedSubspace`, and the two ways to write one."""

from .._solvers.evaluation import Evaluation, Request
from ._classic import Contrastive, Triplet
from ._pairs import PairLoss
from ._protocol import Loss, LossData, Task

__all__ = [
    "Contrastive",
    "Evaluation",
    "Loss",
    "LossData",
    "PairLoss",
    "Request",
    "Task",
    "Triplet",
]
