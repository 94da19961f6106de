from .._types import Array

def project(
    M: Array, deltas: Array, signs: Array, duals: Array, bounds: Array, softness: float
) -> None: ...
