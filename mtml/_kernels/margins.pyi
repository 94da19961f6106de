from .._types import Array
from .links import Links

class MarginSums:
    distances: Array
    reach: Array
    n_impostors: int
    def __init__(
        self,
        targets: Array,
        pull_weight: float,
        push_weights: Array,
        weights: Array | None,
        n_threads: int,
    ) -> None: ...
    def begin(self, Z: Array) -> None: ...
    def add(self, links: Links) -> None: ...
    def finish(self) -> tuple[Array, Array]: ...
