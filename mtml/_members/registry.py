"""The families that a predictor tries."""

from .kernel.member import KernelRidge
from .protocol import Member

FAMILIES: list[type[Member]] = [KernelRidge]
