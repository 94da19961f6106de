"""Rows of totals, subtotals or means, which are no data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._columns.notation import as_amount
from .._types import Array
from .._warnings import note
from .table import Table, empty_rows

_TOTAL = r"(sub-?)?totals?|totale|totaal|sum|summe|suma|gesamt|合计|合計|итого|average|mean"
WORDS = rf"(?i)^\s*(({_TOTAL})([\s:].*)?|.*\s({_TOTAL}):?\s*)$"
CHECKED_COLUMNS = 30
FEWEST_TERMS = 8  # of a sum that no word announces


def without_totals(table: Table) -> Table:
    """A word such as Total may be a name, so its rows must add up, or have no other text."""
    texts = [column for column in table.cells.columns if column.type == pa.string()]
    is_total = np.zeros(len(table), dtype=bool)
    for column in texts:
        words = column.unique()
        words = words.filter(pc.match_substring_regex(words, WORDS))
        if len(words) and len(rows := np.flatnonzero(pc.is_in(column, words))) < len(table) / 2:
            is_total[rows] |= _are_totals(table, rows)
    filled = table.trimmed()
    # The first rows clear most columns of being summed in the last.
    ends = replace(filled, cells=pa.concat_tables([filled.cells[:-1][:100], filled.cells[-1:]]))
    names = [own for own in table.cells.column_names[:CHECKED_COLUMNS] if _share(ends, own) > 0.999]
    is_total[len(filled) - 1] |= any(abs(_share(filled, name) - 1) < 1e-5 for name in names)
    for row in np.flatnonzero(is_total).tolist():
        note("totals left out", table.place(row).replace(",", ""))
    return replace(table.only(~is_total), all_lines=table.lines) if is_total.any() else table


def _numbers(table: Table, name: str) -> Array:
    """NaN for a cell that holds none: (n_rows,)."""
    try:
        values = table.values(name)
    except ValueError:  # which is for whoever needs the column to report
        return np.zeros(len(table))
    if values.dtype != float:
        found = {word: as_amount(word) for word in values.dropna().unique()}
        values = values.map({word: own.number(".") for word, own in found.items() if own})
    return values.to_numpy(float)


def _are_totals(table: Table, rows: Array) -> bool:
    n_agreeing, n_numbers, n_words, n_lacking = np.zeros((4, len(rows)))
    for name in table.cells.column_names[:CHECKED_COLUMNS]:
        terms = pd.Series(_numbers(table, name), copy=True)
        totals, terms[rows] = terms[rows].to_numpy(), np.nan
        if terms.isna().all():
            is_empty = empty_rows(table.cells.select([name]))
            n_words += ~is_empty[rows]
            n_lacking += is_empty[rows] & ~np.delete(is_empty, rows).any()
            continue
        runs = terms.groupby(np.searchsorted(rows, terms.index)).agg(["sum", "mean"])
        found = [*runs.to_numpy()[: len(rows)].T, terms.sum(), terms.mean()]
        # A number that a row of data has too, as in a column of 0 and 1, may agree by chance.
        is_new = np.isfinite(totals) & ~np.isin(totals, terms)
        n_agreeing += is_new & np.any([np.isclose(totals, own, 2e-3, 0) for own in found], axis=0)
        n_numbers += is_new
    adds_up = (n_agreeing > 0) & (2 * n_agreeing >= n_numbers)
    return bool(np.mean(adds_up | ((n_lacking > 0) & (n_words <= 1))) > 0.5)


def _share(table: Table, name: str) -> float:
    """The last number over the sum of the others, if they are many and none is negative."""
    numbers = np.nan_to_num(_numbers(table, name), posinf=0)
    terms = numbers[:-1]
    is_apt = np.sum(terms > 0) >= FEWEST_TERMS and terms.min() >= 0
    return numbers[-1] / terms.sum() if is_apt else 0
