"""Losses for `~mtml.SharedSubspace`, and the protocol for writing one."""

from ._classic import Contrastive, Triplet
from ._pairs import PairLoss, Task

__all__ = ["Contrastive", "PairLoss", "Task", "Triplet"]
