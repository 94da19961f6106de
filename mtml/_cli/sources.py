"""The bytes of an input: opened once, unpacked, and within the limit of size."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from .._validation.memory import available_bytes

STDIN = Path("-")
# A table of one-digit cells grows fourfold as floats, and is held twice while it is parsed.
GROWTH = 8
CHUNK = 1 << 24


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [
        own
        for own in archive.infolist()
        if not own.is_dir() and not own.filename.startswith("__MACOSX/")
    ]
    if len(members) != 1:
        raise ValueError(f"it holds {len(members)} files. Unpack it, and name the ones to read.")
    return archive.open(members[0])


UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def unpacked_name(path: Path) -> Path:
    """The file's name without its suffix of compression."""
    return Path(path.stem if path.suffix.lower() in UNPACKERS else path.name)


def check_size(n_bytes: float) -> None:
    limit = available_bytes() / GROWTH
    if n_bytes > limit:
        raise ValueError(
            f"unpacked, it is over the limit of {limit / 1e9:.2f} GB, an eighth of the memory "
            "here. Split it, or use mtml from Python."
        )


def check_archive(file: IO[bytes]) -> None:
    """`zipfile` never reads past the sizes that an archive declares."""
    if not zipfile.is_zipfile(file):
        raise ValueError("it is empty, cut short, or not what its suffix says. Save it again.")
    with zipfile.ZipFile(file) as archive:
        check_size(sum(own.file_size for own in archive.infolist()))
    file.seek(0)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file that can be read again from its start, even if ``path`` is a pipe."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as given:
        if path != STDIN and path.is_file():
            check_size(path.stat().st_size)
            file = given
        else:
            file = _in_memory(given)
        unpack = UNPACKERS.get(path.suffix.lower())
        yield _in_memory(unpack(file)) if unpack else file


def _in_memory(stream: IO[bytes]) -> IO[bytes]:
    held = io.BytesIO()
    while chunk := stream.read(CHUNK):
        check_size(held.tell() + len(chunk))
        held.write(chunk)
    held.seek(0)
    return held
