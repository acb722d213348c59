"""Fitted files: versioned `.npz` archives of plain arrays and one JSON header."""

import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.disk import read_bytes

_MAX_MB = 500


def pack(form: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """The bytes of a fitted file. Equal contents give equal bytes.

    Args:
        form: The format's name, such as "capture_ros/roa".
        version: The format's version.
        header: JSON values.
        arrays: Plain arrays by name.
    """
    text = json.dumps({"format": form, "version": version, **header})
    contents: dict[str, Any] = {"header": np.array(text), **arrays}
    contents["checksum"] = np.array(_checksum(contents))
    buffer = io.BytesIO()
    np.savez(buffer, **contents)
    return buffer.getvalue()


def _checksum(contents: Mapping[str, Array]) -> str:
    """The archive's own checksums say nothing of a file that some tool has saved again."""
    total = hashlib.sha256()
    for name, values in sorted(contents.items()):
        array = np.asarray(values)
        total.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return total.hexdigest()


def digest(data: bytes) -> str:
    """Eight hexadecimal digits that identify `data`."""
    return hashlib.sha256(data).hexdigest()[:8]


def read_fitted(path: Path) -> bytes:
    """The bytes of the fitted file at `path`.

    Raises InputError if it is too large, or is no plain file: a request could name a pipe.
    """
    if not os.path.isfile(path):  # noqa: PTH113, as Path.is_file raises for some names
        raise InputError(f"{path}: cannot be read, as there is no such plain file; check the path")
    return read_bytes(path, _MAX_MB)


def unpack(
    data: bytes, form: str, version: int, source: object
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and arrays in `data`, the bytes of a fitted file.

    Raises:
        InputError: They are damaged, are not of the format `form`, or are newer than `version`.
            The message begins with `source`.
    """
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > _MAX_MB * 1e6:
                raise ValueError("it unpacks to more than any fit writes")
            arrays = dict(archive)
        is_intact = str(arrays.pop("checksum", "")) == _checksum(arrays)
        header = json.loads(str(arrays.pop("header")))
        stored_form = header["format"]
        stored_version = int(header["version"])
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own
        raise InputError(f"{source}: not a fitted file, or a damaged one; fit it again") from error
    if stored_form != form:
        raise InputError(f"{source}: holds {stored_form}, but {form} is needed here")
    if stored_version > version:
        raise InputError(
            f"{source}: has format version {stored_version}, and this release reads up to "
            f"{version}; upgrade capture_ros"
        )
    if not is_intact:
        raise InputError(f"{source}: is damaged, or was edited; fit it again")
    return header, arrays


def another_task(source: object, part: str) -> InputError:
    """The error for the file `source`, which was fitted for a task that differs in `part`."""
    return InputError(
        f"{source}: was fitted for another task, whose {part} differs; use that task, or fit again"
    )


def require_task(stored: Mapping[str, Any], described: Mapping[str, Any], source: object) -> None:
    """Raise InputError if the file `source` has `stored` another task than is `described` now."""
    for key, value in json.loads(json.dumps(described)).items():
        if stored[key] != value:
            raise another_task(source, key)


@contextmanager
def interpreting(source: object) -> Iterator[None]:
    """Raise any error in making sense of a file's contents as an InputError about `source`."""
    try:
        yield
    except InputError as error:
        raise error.within(source) from error
    except OSError as error:  # the contents are in memory, so this is the machine's fault
        raise InputError(f"{source}: could not be loaded here ({error})") from error
    except Exception as error:
        problem = str(error).partition("\n")[0]
        raise InputError(f"{source}: is damaged ({problem}); fit it again") from error


def require_shapes(
    arrays: Mapping[str, Array], dtype: type = np.float64, **shapes: tuple[int | None, ...]
) -> None:
    """Check a file's `arrays` before a kernel indexes them unchecked.

    Raises:
        ValueError: One that `shapes` names has another shape or `dtype`, or is not finite. In a
            shape, None is any length.
    """
    for name, shape in shapes.items():
        array = arrays[name]
        fits = all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
        if not (fits and array.dtype == dtype and np.isfinite(array).all()):
            raise ValueError(f"its array '{name}' does not agree with the rest")
