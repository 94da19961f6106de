"""One line that says how the files and their cells were interpreted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._warnings import taking_notes


@contextmanager
def reporting_notes(report: Callable[[str], None], most: int = 4) -> Iterator[None]:
    with taking_notes() as notes:
        yield
    more = {how: f" and {len(at) - most} more" * (len(at) > most) for how, at in notes.items()}
    if parts := [f"{how} ({', '.join(at[:most])}{more[how]})" for how, at in notes.items()]:
        report("; ".join(parts[:20]) + "; ..." * (len(parts) > 20))
