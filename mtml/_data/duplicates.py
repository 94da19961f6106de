"""Duplicates of a row, exact or with a little noise. Left apart, they would predict each other."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._kernels.batches import batches
from .._linalg.matrices import row_hashes
from .._linalg.rows import squared_distances
from .._linalg.segments import order_of_codes, task_of_rows
from .._search.neighbors import nearest_in_groups
from .._threads import in_threads
from .._types import Array, Matrix
from .dataset import Dataset

# A row's near copies are its nearest in its class, if the next lies over 1 / GAP times as far off.
GAP = 0.3
MOST_COPIES = 16
# Rows that lie evenly along a line have such a gap 39 % of the time, and in a plane 10 %.
COPIED_SHARE = 0.7
SAMPLED_ROWS = 24
# Related columns, such as the flags of one category, agree together up to 1 / this more often.
DEPENDENCE = 1e-3
FEW_VALUES = 20


def equal_runs(*keys: Array) -> tuple[Array, Array]:
    """The rows in the order of ``keys``, the last one first; and where each run of equals starts.

    The keys and the order are (n_samples,), and the starts (n_distinct,).
    """
    order = np.lexsort(keys)
    is_new = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    return order, np.append(0, 1 + np.flatnonzero(is_new))


def merge_copies(hashes: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """The first of each set of rows with one hash and one y, and each set's summed weight.

    The arguments are (n_samples,), and the results (n_distinct,). Rows that weigh the same keep
    their order. Others take that of their hashes, so that weights and duplicates give the same bits
    however the rows were shuffled. Two of a million different rows share a hash once in 37 million.
    """
    if np.ptp(weights) == 0 and np.diff(np.sort(hashes)).all():
        return np.arange(len(hashes)), weights
    order, starts = equal_runs(y, hashes)
    sums = np.add.reduceat(weights[order], starts)
    rows = order[starts]
    return (np.sort(rows) if np.ptp(sums) == 0 else rows), sums


def cell_hashes(cells: Array) -> Array:
    """Equal for equal rows, missing values included: from (n_samples, n_cells) to (n_samples,)."""
    # NaN has many bit patterns, and no cell is infinite.
    return row_hashes(np.where(np.isnan(cells), np.inf, cells), 1)


def with_duplicates_merged(data: Dataset) -> Dataset:
    """One weighted row for each set of duplicates among a dataset's cells, task by task.

    Inside a task they are in the order of their hashes, which is as good as random and does not
    depend on the order in which they came.
    """
    assert data.y is not None and data.weight is not None
    groups = [] if data.group is None else [data.group]
    order, starts = equal_runs(data.y, *groups, cell_hashes(data.as_one_matrix()), data.task)
    return replace(data.take(order[starts]), weight=np.add.reduceat(data.weight[order], starts))


def with_duplicates_grouped(data: Dataset, hashes: Array) -> Dataset:
    """Rows with equal ``hashes``, (n_samples,), share a group, unless they are equal by chance."""
    distinct, codes = np.unique(hashes, return_inverse=True)
    if len(distinct) == data.n_samples or are_equal_by_chance(data, codes):
        return data
    return with_groups_joined(data, codes)


def with_groups_joined(data: Dataset, codes: Array) -> Dataset:
    """Rows with equal ``codes``, (n_samples,), share a group, as do those that shared one."""
    if data.group is None:
        return replace(data, group=codes)
    n_codes = codes.max() + 1
    size = n_codes + data.group.max() + 1
    links = sparse.coo_array((np.ones(len(codes)), (codes, n_codes + data.group)), (size,) * 2)
    return replace(data, group=csgraph.connected_components(links)[1][codes])


def are_equal_by_chance(data: Dataset, keys: Array) -> bool:
    """Whether equal rows, which have equal ``keys``, are natural, as in a table of a few flags.

    They are if two rows of a task agree in every column about as often as they would if the columns
    were independent. The user's next rows will then equal these too.
    """
    X = data.sources[0]
    if len(data.blocks) > 1 or not (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        return False
    weights = np.ones(data.n_samples) if data.weight is None else data.weight / data.weight.max()

    def pairs(values: Array) -> tuple[float, int]:
        """The weight of the pairs of one task that agree, and how many values there are."""
        distinct, codes = np.unique(values, return_inverse=True)
        order, starts = equal_runs(codes, data.task)
        return np.sum(np.add.reduceat(weights[order], starts) ** 2), len(distinct)

    n_pairs, _ = pairs(data.task)
    observed = pairs(keys)[0] / n_pairs
    expected = 1.0
    n_identifying = 0
    for column in X.T:
        agreeing, n_values = pairs(column)
        expected *= agreeing / n_pairs
        n_identifying += n_values > FEW_VALUES and agreeing < 2 * observed * n_pairs
        if n_identifying > 1 or expected < DEPENDENCE * observed:
            return False
    return True


def find_near_copies(
    X: Matrix, index: Array, starts: Array, groups: Array, n_threads: int, gap: float = GAP
) -> Array:
    """For each of the rows ``X[index]``, the position of the first row that it nearly copies.

    That is its own unless most rows of its task have near copies. A few do no harm. The arguments
    are as for `find_outliers`, and the result is (n_samples,).
    """
    firsts = np.arange(len(index))
    is_suspect = _share_with_copies(X, index, starts, groups, n_threads, gap) > COPIED_SHARE
    rows = np.flatnonzero(is_suspect[task_of_rows(starts)])
    if len(rows) == 0:
        return firsts
    rows = rows[np.argsort(groups[rows], kind="stable")]
    bounds = np.append(0, np.cumsum(np.unique(groups[rows], return_counts=True)[1]))
    squares, nearest = nearest_in_groups(X, index[rows], bounds, MOST_COPIES, n_threads)
    row, slot = np.nonzero(np.arange(MOST_COPIES) < _count_before_gap(squares, gap)[:, None])
    links = sparse.coo_array((np.ones(len(row)), (row, nearest[row, slot])), (len(rows),) * 2)
    clusters = csgraph.connected_components(links, directed=False)[1]
    firsts[rows] = rows[np.unique(clusters, return_index=True)[1]][clusters]
    return firsts


def _count_before_gap(squares: Array, gap: float) -> Array:
    """How many of each row's ascending squared distances come before the first gap; 0 if none does.

    ``squares`` is (n_samples, MOST_COPIES), padded with infinity.
    """
    is_gap = (squares[:, :-1] < gap**2 * squares[:, 1:]) & np.isfinite(squares[:, 1:])
    return np.where(is_gap.any(axis=1), 1 + is_gap.argmax(axis=1), 0)


def _share_with_copies(
    X: Matrix, index: Array, starts: Array, groups: Array, n_threads: int, gap: float
) -> Array:
    """For each task, the share of a sample of its rows that have a gap after their nearest."""
    members = order_of_codes(groups)
    sizes = np.bincount(groups)
    firsts = np.cumsum(sizes) - sizes
    counts = np.minimum(np.diff(starts), SAMPLED_ROWS)
    tasks = np.repeat(np.arange(len(counts)), counts)
    turns = np.arange(len(tasks)) - (np.cumsum(counts) - counts)[tasks]
    queries = members[starts[tasks] + turns * np.diff(starts)[tasks] // counts[tasks]]
    n_mates = sizes[groups[queries]]
    has_gap = np.zeros(len(queries), dtype=bool)
    # Queries whose classes are about as large share one padded table of distances.
    widths = 2 ** np.ceil(np.log2(n_mates)).astype(np.int64)
    tables = []
    for width in np.unique(widths[n_mates > 2]):
        chosen = np.flatnonzero(widths == width)
        tables += [
            chosen[first:stop] for first, stop in batches(len(chosen), 1 + (1 << 16) // width)
        ]

    def judge(at: Array) -> None:
        width = widths[at[0]]
        row, slot = np.nonzero(np.arange(width) < n_mates[at, None])
        asked = queries[at][row]
        pairs = index[np.column_stack([asked, members[firsts[groups[asked]] + slot]])]
        squares = np.full((len(at), width), np.inf)
        squares[row, slot] = squared_distances(X, pairs, 1)
        # The nearest of all is the query itself.
        has_gap[at] = _count_before_gap(np.sort(squares)[:, 1 : 1 + MOST_COPIES], gap) > 0

    in_threads(judge, tables, n_threads if n_mates.sum() > 1 << 16 else 1)
    return np.bincount(tasks, has_gap) / counts
