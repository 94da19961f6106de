"""Between the files and the library: what to read, how it was read, and where a fault lies."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import mtml

from .._files.header import Request
from .._files.stack import Stack


def request(args: Namespace, as_text: Sequence[str], others: Sequence[str]) -> Request:
    options = args.sep, args.decimal, args.thousands, args.encoding, args.sheet
    return Request(as_text, others, *options)


@contextmanager
def locating_faults(stack: Stack) -> Iterator[None]:
    """Gives each bad column its file and line. The library must get the stack's rows, in order."""
    try:
        yield
    except mtml.ColumnError as error:
        faults = [
            f"{stack.place(fault.row, str(fault.column))}: column {fault.column!r} "
            f"{fault.problem}. {fault.remedy}"
            for fault in error.faults
        ]
        remedy = (
            "--decimal and --thousands say how numbers are written; --drop leaves a column out."
        )
        raise ValueError(" ".join([*faults, remedy])) from error
    except ValueError as error:
        if len(stack.tables) > 1:
            raise
        raise ValueError(f"{stack.tables[0].path}: {error}") from error
