from .._types import Array

class Links:
    n_pairs: int
    def __init__(self, batches: list[Array], n_rows: int, n_threads: int) -> None: ...
