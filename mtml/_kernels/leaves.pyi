from .._types import Array

class Leaves:
    def twin(self) -> Leaves: ...

def pack(
    X: Array,
    slots: Array,
    origins: Array,
    leaf_origins: Array,
    scale: float,
    basis: Array | None,
    reach: Array | None,
    n_threads: int,
) -> Leaves: ...
