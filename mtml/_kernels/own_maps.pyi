from .._types import Array

def penalise(
    R: Array,
    ridge: Array,
    tie: Array,
    gram: Array,
    overlap: Array,
    dR: Array,
    out: Array,
    n_threads: int,
) -> tuple[Array, Array, float]: ...
