"""The bytes of an input: read once, unpacked, and within the limit of size."""

import bz2
import gzip
import io
import lzma
import mmap
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from .._validation.memory import available_bytes

STDIN = Path("-")
# A table of one-digit cells grows fourfold as floats, and is held twice while it is parsed.
GROWTH = 8
CHUNK = 1 << 24


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    files = [member for member in archive.infolist() if not member.is_dir()]
    members = [member for member in files if not member.filename.startswith("__MACOSX/")]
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


def checked_archive(data: bytes) -> IO[bytes]:
    """`zipfile` never reads past the sizes that an archive declares."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise ValueError("it is empty, cut short, or not what its suffix says. Save it again.")
    check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    return io.BytesIO(data)


def read_bytes(path: Path) -> Any:
    """A large file is mapped, since a copy of it takes longer to make than to parse."""
    if path == STDIN:
        return _drained(sys.stdin.buffer)
    with path.open("rb") as file:
        check_size(size := path.stat().st_size)
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if size > CHUNK else _drained(file)
    unpack = UNPACKERS.get(path.suffix.lower())
    return _drained(unpack(io.BytesIO(data))) if unpack else data


def _drained(stream: IO[bytes]) -> bytes:
    held = io.BytesIO()
    while chunk := stream.read(CHUNK):
        check_size(held.tell() + len(chunk))
        held.write(chunk)
    return held.getvalue()
