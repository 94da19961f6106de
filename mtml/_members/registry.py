"""The families that a predictor tries, in order."""

from .kernel.member import KernelRidge
from .process.member import GaussianProcess
from .protocol import Member

FAMILIES: list[type[Member]] = [GaussianProcess, KernelRidge]
