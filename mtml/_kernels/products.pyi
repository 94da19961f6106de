from .._types import Array

def project(
    X: Array,
    rows: Array | None,
    centre: Array | None,
    starts: Array,
    maps: Array,
    n_threads: int,
    out: Array | None = None,
) -> Array: ...
def back_project(
    X: Array, rows: Array | None, centre: Array | None, starts: Array, W: Array, n_threads: int
) -> Array: ...
