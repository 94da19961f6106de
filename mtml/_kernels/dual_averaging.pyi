from .._types import Array

def take_steps(
    P: Array,
    unit: float,
    batches: Array,
    n_done: int,
    state: Array,
    beta: float,
    gamma: float,
    floor: float,
) -> None: ...
