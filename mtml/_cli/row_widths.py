"""Counting the lines of UTF-8 text, and the cells in each. pandas does not report short rows."""

import csv
from collections.abc import Iterator
from itertools import chain
from typing import IO

import numpy as np

from .._types import Array

CACHED_BYTES = 1 << 19


def _chunks(file: IO[bytes]) -> Iterator[Array]:
    file.seek(0)
    while chunk := file.read(CACHED_BYTES):
        yield np.frombuffer(chunk, np.uint8)


def count_lines(file: IO[bytes]) -> int:
    """At least as many as there are. A NUL is refused, as pandas would cut its cell there."""
    n_feeds = n_returns = 0
    for chunk in _chunks(file):
        if chunk.min() == 0:
            line = n_feeds + np.count_nonzero(chunk[: chunk.argmin()] == ord("\n")) + 1
            raise UnicodeError(f"line {line} has a NUL character")
        n_feeds += int(np.count_nonzero(chunk == ord("\n")))
        n_returns += int(np.count_nonzero(chunk == ord("\r")))
    return 1 + max(n_feeds, n_returns)


def count_separators(file: IO[bytes], separator: str) -> int:
    """Those outside quotes."""
    total = is_inside = 0
    for chunk in _chunks(file):
        is_separator = chunk == ord(separator)
        quotes = np.flatnonzero(chunk == ord('"'))
        if len(quotes) == 0:
            total += 0 if is_inside else int(np.count_nonzero(is_separator))
        else:
            between = np.add.reduceat(is_separator, np.append(0, quotes), dtype=np.int32)
            total += int(between[is_inside::2].sum())
            is_inside = (is_inside + len(quotes)) % 2
    return total


def row_widths(lines: IO[str], separator: str) -> Iterator[int]:
    for line in lines:
        if '"' in line:
            rows = csv.reader(chain([line], lines), delimiter=separator, skipinitialspace=True)
            yield len(next(rows))
        else:
            yield line.count(separator) + 1
