"""Between the files and the library: what to read, how it was read, and where a fault lies."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import mtml

from .._files.header import Request
from .._files.stack import Stack


def request(args: Namespace, as_text: Sequence[str], others: Sequence[str]) -> Request:
    decimal = args.decimal or {".": ",", ",": "."}.get(args.thousands)
    return Request(as_text, others, args.sep, decimal, args.encoding, args.sheet)


def few(names: list[Any], most: int = 8) -> str:
    return ", ".join(map(repr, names[:most])) + ", ..." * (len(names) > most)


@contextmanager
def locating_faults(stack: Stack | Mapping[str, Stack]) -> Iterator[None]:
    """Gives each bad column its file and line. The library must get the stack's rows, in order.

    Views have a stack each, under their names.
    """

    def place(fault: Any) -> str:
        if isinstance(stack, Stack):
            return stack.place(fault.row, str(fault.column))
        own = next(stack[name] for name in stack if fault.table == f"X[{name!r}]")
        return own.place(fault.row, str(fault.column))

    try:
        yield
    except mtml.ColumnError as error:
        faults = [
            f"{place(fault)}: column {fault.column!r} {fault.problem}. {fault.remedy}"
            for fault in error.faults
        ]
        raise ValueError(" ".join([*faults, "--drop leaves a column out."])) from error
    except ValueError as error:
        if not isinstance(stack, Stack) or len(stack.tables) > 1:
            raise
        raise ValueError(f"{stack.tables[0].path}: {error}") from error
