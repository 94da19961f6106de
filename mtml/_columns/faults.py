"""One error for all the columns that cannot be read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Fault:
    column: str | int  # its name, or its position if it has none
    row: int | None  # the position in the table that was passed
    problem: str
    remedy: str
    table: str = "X"

    def __str__(self) -> str:
        row = "" if self.row is None else f", at row {self.row},"
        return f"Column {self.column!r} of {self.table}{row} {self.problem}. {self.remedy}"


class ColumnError(ValueError):
    """Some columns of a table cannot be read.

    Attributes
    ----------
    faults : list of records
        One for each bad column, with its ``column`` (a name or a position), its first bad ``row``
        (a position, or None), the ``problem``, a ``remedy``, and the name of its ``table``.
    """

    def __init__(self, faults: list[Fault]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class CellTypeError(ColumnError, TypeError):
    """For cells such as lists, where scikit-learn's contract asks for a TypeError."""


def for_each_column(read: Callable[[int], Result], columns: Iterable[int]) -> dict[int, Result]:
    """``read`` of each column. It goes on past bad ones, so that one error names them all."""
    results = {}
    errors = []
    for at in columns:
        try:
            results[at] = read(at)
        except ColumnError as error:
            errors.append(error)
    if errors:
        cls = CellTypeError if CellTypeError in map(type, errors) else ColumnError
        raise cls([fault for error in errors for fault in error.faults])
    return results
