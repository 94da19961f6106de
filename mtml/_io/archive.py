"""The container of models and checkpoints: one ``.npz`` of plain arrays and a JSON header."""

import json
import math
import os
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .._types import Array, FilePath
from .._version import __version__
from .drafts import replacing

FORMAT_VERSION = 3


def write_archive(
    path: FilePath, kind: str, content: Any, arrays: dict[str, Array], is_private: bool = False
) -> None:
    header = {"format": f"mtml {kind}", "version": FORMAT_VERSION, "mtml": __version__}
    text = json.dumps(header | {"content": content}).encode()
    entries: dict[str, Any] = {"header": np.frombuffer(text, np.uint8), **arrays}
    with replacing(path, is_private) as draft, draft.open("wb") as file:
        np.savez(file, **entries)


def read_archive(path: FilePath, kind: str) -> tuple[int, Any, dict[str, Array]]:
    """The format's version, the content and the arrays. It reads no more than the file has."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                declared = sum(entry.file_size for entry in archive.infolist())
                if declared > os.fstat(file.fileno()).st_size:
                    raise ValueError("it is compressed, or declares more data than it holds")
                arrays = {
                    name.removesuffix(".npy"): _read(archive, name) for name in archive.namelist()
                }
            header = json.loads(arrays.pop("header").tobytes())
            found = header["format"]
            version = int(header["version"])
            content = header["content"]
        except Exception as error:  # zipfile, NumPy and json each raise several kinds
            raise ValueError(
                f"{path} is not an mtml {kind}, or is truncated or damaged ({error!r}). "
                "Copy it again, or write a new one."
            ) from error
    if found != f"mtml {kind}":
        raise ValueError(f"{path} is not an mtml {kind}: its format is {found!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is in format {version}, newer than this release's {FORMAT_VERSION}. "
            "Upgrade mtml to read it."
        )
    return version, content, arrays


def _read(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as entry:
        npy.read_magic(entry)
        shape, _, dtype = npy.read_array_header_1_0(entry)
        is_plain = dtype.kind in "biufU" and dtype.itemsize > 0 and max(shape, default=0) < 2**31
        if not is_plain or math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} declares {dtype} of shape {shape}, which it cannot hold")
        entry.seek(0)
        return npy.read_array(entry, allow_pickle=False)
