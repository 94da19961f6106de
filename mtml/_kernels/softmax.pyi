from .._types import Array

class NeighbourMeans:
    means: Array
    def __init__(
        self, Z: Array, y: Array, are_numbers: bool, weights: Array, starts: Array, n_threads: int
    ) -> None: ...
    def gradient(self, slopes: Array) -> Array: ...
