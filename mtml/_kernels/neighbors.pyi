from .._types import Array, Matrix
from .leaves import Leaves

NO_ROW: int

def sort_heaps(distances: Array, indices: Array) -> None: ...
def search_small_groups(
    X: Array, rows: Array, starts: Array, distances: Array, indices: Array, n_threads: int
) -> None: ...
def search_directly(Q: Array, X: Array, distances: Array, indices: Array) -> None: ...
def search_singly(
    Q: Array,
    queries: Leaves,
    X: Array,
    gallery: Leaves,
    distances: Array,
    indices: Array,
    n_threads: int,
) -> None: ...
def search_leaves(
    Q: Array,
    queries: Leaves,
    X: Array,
    gallery: Leaves,
    skip_self: bool,
    distances: Array,
    indices: Array,
    n_threads: int,
) -> None: ...
def search_sparse(
    queries: Matrix,
    query_rows: Array,
    query_norms: Array,
    gallery: Matrix,
    rows: Array,
    norms: Array,
    skip_self: bool,
    distances: Array,
    indices: Array,
    n_threads: int,
) -> None: ...
