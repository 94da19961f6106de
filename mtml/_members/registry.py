"""The families that a predictor tries, in order."""

from .kernel.member import KernelRidge
from .process.member import GaussianProcess
from .protocol import Member, Problem
from .prototypes.member import LONE_SHOTS, Prototypes

FAMILIES: list[type[Member]] = [GaussianProcess, KernelRidge, Prototypes]


def families_for(problem: Problem) -> list[type[Member]]:
    return [Prototypes] if Prototypes.suits(problem, LONE_SHOTS) else FAMILIES
