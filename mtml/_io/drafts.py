"""Writing a file so that it appears whole, or not at all."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from .._types import FilePath


def check_target(path: FilePath) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise ValueError(f"Cannot write {path}: name a file in a directory that exists.")
    # Replacing a file needs no right to write it, so its mode is honoured here.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(f"{path} is read-only. Name another file, or make it writable.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(f"Cannot write {path}: its directory is read-only. Name another.")
    return target


@contextmanager
def replacing(path: FilePath, is_private: bool = False) -> Iterator[Path]:
    """A file to write that takes the place, and the mode, of ``path`` once it is on disk.

    If there is none yet, ``is_private`` makes it for its owner alone.
    """
    target = check_target(path)
    _clear_abandoned(target.parent)
    draft = target.with_name(f".mtml-{uuid4().hex}.part")
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    # The draft of a private file is private from its first byte.
    descriptor = os.open(
        draft,
        os.O_CREAT | os.O_EXCL | os.O_RDWR,
        0o666 if mode is None and not is_private else 0o600,
    )
    try:
        with suppress(OSError):  # not every file system has locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield draft
        if mode is not None and mode != stat.S_IMODE(os.fstat(descriptor).st_mode):
            os.fchmod(descriptor, mode)
        os.fsync(descriptor)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        os.close(descriptor)


def _clear_abandoned(folder: Path) -> None:
    """A writer holds its draft's lock for as long as it lives."""
    for draft in folder.glob(".mtml-*.part"):
        with suppress(OSError):
            # An empty one may be a moment old, and about to be locked.
            if draft.stat().st_size > 0:
                with draft.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()
