"""What a column holds: ids, numbers or categories. It is judged over all the files at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._columns.column import FEW_VALUES as FEW_WORDS
from .._text import listed
from .._types import Array
from .._warnings import warn
from .spelling import GAPS, NUMBER, NUMBER_LIKE, TRUTHS, as_typed, loose, matched, plain, whole
from .table import Table

MISSING_IDS = {"", "N/A", "#N/A", "NaN", "nan", "NULL"}
NUMBER_REMEDY = "Fix the cell, or say how numbers are written with --decimal and --thousands."


@dataclass(frozen=True)
class Words:
    """One column of some tables, as text. A table that lacks the column has "" all through."""

    tables: Sequence[Table]
    name: str
    distinct: list[str]
    codes: Array  # (n_rows,) of all the tables, into ``distinct``

    @classmethod
    def of(cls, tables: Sequence[Table], name: str) -> Self:
        seen: dict[str, int] = {}
        parts = []
        for table in tables:
            codes, values = pd.factorize(
                table[name] if name in table else np.full(len(table), np.nan)
            )
            words = [*map(as_typed, values), *[""] * bool(codes.min() < 0)]
            parts.append(np.array([seen.setdefault(word, len(seen)) for word in words])[codes])
        return cls(tables, name, list(seen), np.concatenate(parts))

    @property
    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self.distinct, np.bincount(self.codes).tolist(), strict=True)))

    def refuse(self, is_bad: Callable[[str], Any], problem: str) -> None:
        """Raise at the first cell whose word is bad, if there is one."""
        are_bad = np.array([bool(is_bad(word)) for word in self.distinct])
        if not are_bad.any():
            return
        ends = np.cumsum([len(table) for table in self.tables])
        for table, own in zip(self.tables, np.split(are_bad[self.codes], ends[:-1]), strict=True):
            if own.any():
                raise table.fault(self.name, own, problem)

    def spelled(self, spelling: dict[str, Any]) -> Array:
        """Each row's word as ``spelling`` has it, or None: (n_rows,)."""
        return np.array([spelling.get(word) for word in self.distinct], dtype=object)[self.codes]

    def categorical(self, spelling: dict[str, str]) -> Any:
        """The same, as a Categorical."""
        return pd.Categorical([spelling.get(word) for word in self.distinct]).take(self.codes)

    def usual_spelling(self, gaps: Any) -> dict[str, str]:
        """For each word but the gaps, the commonest way in which it is written."""
        words = [word for word, _ in self.counts.most_common() if word not in gaps]
        if all(wholes := [whole(word) for word in words]):
            return dict(zip(words, map(str, wholes), strict=True))
        are_truths = all(word.lower() in TRUTHS for word in words)
        usual: dict[str, str] = {}
        return {w: usual.setdefault(w.lower() if are_truths else plain(w), w) for w in words}

    def refuse_variants(self, spelling: dict[str, str], remedy: str) -> None:
        first: dict[str, str] = {}
        for word in spelling.values():
            if (other := first.setdefault(loose(word), word)) != word:
                self.refuse(word.__eq__, f"which is also spelled another way, {other!r}. {remedy}")


def ids(tables: Sequence[Table], name: str) -> Array:
    """Labels, tasks or groups as text, so that every format gives the same ones: (n_rows,)."""
    words = Words.of(tables, name)
    real = [word for word in words.distinct if word not in GAPS]
    is_coded = real and all(map(NUMBER.fullmatch, real))
    words.refuse(
        (MISSING_IDS | {"NA"} if is_coded else MISSING_IDS).__contains__,
        "which means missing. Fill it in, or remove the row.",
    )
    if doubtful := [word for word in words.distinct if word in GAPS]:
        warn(
            f"Column {name!r} holds {listed(doubtful)}, which is taken as a name. If it means "
            "missing, remove those rows."
        )
    spelling = words.usual_spelling(())
    words.refuse_variants(spelling, "Use one spelling.")
    return words.spelled(spelling)


def labels(tables: Sequence[Table], name: str) -> Array:
    found = ids(tables, name)
    distinct = set(found)
    is_varied = len(distinct) > max(len(found) / 5, min(len(found) / 2, FEW_WORDS))
    if is_varied and all(NUMBER.fullmatch(word.replace(",", ".")) for word in distinct):
        Words.of(tables, name).refuse(
            lambda word: whole(word) is None,
            "a measurement and not a class. To predict a number, use --target.",
        )
    return found


def numbers(tables: Sequence[Table], name: str, no_gaps: str = "", remedy: str = "") -> Array:
    """A column as floats, with NaN for a gap, unless ``no_gaps`` says why not: (n_rows,)."""
    parts = []
    for table in tables:
        if name not in table and not no_gaps:
            parts.append(np.full(len(table), np.nan))
            continue
        values = _floats(table, name, remedy)
        if (is_infinite := np.isinf(values)).any():
            raise table.fault(name, is_infinite, "which is infinite. Fix the cell, or empty it.")
        if no_gaps and (is_gap := np.isnan(values)).any():
            raise table.fault(name, is_gap, f"but {no_gaps}")
        parts.append(values)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _floats(table: Table, name: str, remedy: str) -> Array:
    column = table[name]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(np.float32 if column.dtype in ("e", "f") else float)
    codes, values = pd.factorize(column)
    found = [*map(table.notation.number, np.asarray(values, dtype=object)), np.nan]
    if None in found:
        is_bad = np.array([own is None for own in found])[codes]
        raise table.fault(name, is_bad, f"which is not a number. {NUMBER_REMEDY} {remedy}")
    return np.array(found)[codes]


def feature(tables: Sequence[Table], name: str, is_categorical: bool) -> Any:
    """Numbers or a Categorical, whichever most of the cells suggest. Either is (n_rows,)."""
    having = [table for table in tables if name in table]
    if not is_categorical and all(table[name].dtype.kind in "biuf" for table in having):
        return numbers(tables, name)
    words = Words.of(tables, name)
    spelling = words.usual_spelling(GAPS)
    if not is_categorical:
        remedy = "If the column holds categories, name it in --categorical; or --drop it."
        counts = Counter({word: n for word, n in words.counts.items() if word not in GAPS})
        n_numbers = sum(
            n for w, n in counts.items() if NUMBER_LIKE.fullmatch(plain(w)) or w.lower() in TRUTHS
        )
        if 2 * n_numbers >= counts.total():
            return numbers(tables, name, remedy=remedy)
        n_counted = sum(word[0].isdigit() for word in counts)
        if n_counted > FEW_WORDS or len(counts) > max(FEW_WORDS, counts.total() / 2):
            words.refuse(
                counts.__contains__,
                f"one of {len(counts):,} different texts, so it looks like ids, dates, amounts "
                f"with units, or free text. {remedy}",
            )
        words.refuse_variants(spelling, "Use one spelling, or keep both with --categorical.")
    return words.categorical(spelling)


def known_categories(table: Table, name: str, known: list[str]) -> Any:
    """A Categorical of shape (n_rows,), spelled as a model has its categories."""
    words = Words.of([table], name)
    present = [word for word in words.distinct if word not in GAPS]
    found = dict(zip(present, matched(present, known), strict=True))
    if unseen := [word for word in present if found[word] is None]:
        warn(
            f"{table.path}: the model has not seen {listed(unseen)} in column {name!r}, and "
            "takes that as no evidence."
        )
    return words.categorical({word: own or word for word, own in found.items()})
