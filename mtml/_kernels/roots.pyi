from .._types import Array

LEAF_ROWS: int

def invert_leaf(K: Array, root: Array) -> bool: ...
