"""Users' values and small tables, as plain text."""

from collections.abc import Callable, Sequence


def as_text(value: object) -> str:
    """An id as it can safely be shown on one line."""
    return str(value) if str(value).isprintable() else ascii(value)


def aligned_lines(columns: Sequence[Sequence[str]], pad: Callable[[str, int], str]) -> list[str]:
    """The lines of a table, from its columns of cells."""
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(pad, row, widths)).rstrip() for row in zip(*columns, strict=True)]


def listed(ids: Sequence[object], most: int = 8) -> str:
    """The first few ids, for a message."""
    more = f" and {len(ids) - most} more" if len(ids) > most else ""
    return ", ".join(map(repr, ids[:most])) + more
