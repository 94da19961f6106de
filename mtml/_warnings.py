"""Warnings that point at the user's line, and that many inner fits give only once."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

_PACKAGE = os.path.dirname(__file__) + os.sep
# Not warnings.catch_warnings, which is process-wide and so unsafe with fits in several threads.
_gathered: ContextVar[dict[type[Warning], list[str]] | None] = ContextVar("gathered", default=None)
_noted: ContextVar[dict[str, list[str]] | None] = ContextVar("noted", default=None)


def note(how: str, where: str) -> None:
    """Record how some input was interpreted, if anyone is `taking_notes`."""
    if (noted := _noted.get()) is not None and where not in noted.setdefault(how, []):
        noted[how].append(where)


@contextlib.contextmanager
def taking_notes() -> Iterator[dict[str, list[str]]]:
    """Gives the places of each interpretation."""
    noted: dict[str, list[str]] = {}
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    if (gathered := _gathered.get()) is not None:
        gathered.setdefault(category, []).append(message)
        return
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def gathered_warnings(ignoring: type[Warning] | None = None) -> Iterator[None]:
    """Merge what many inner fits pass to `warn` into one warning of each category.

    ``ignoring`` is a category to drop, or Warning to drop them all.
    """
    gathered: dict[type[Warning], list[str]] = {}
    token = _gathered.set(gathered)
    try:
        yield
    finally:
        _gathered.reset(token)
    for category, messages in gathered.items():
        if ignoring is not Warning and category is not ignoring:
            warn(" ".join(list(dict.fromkeys(messages))[:3]), category)
