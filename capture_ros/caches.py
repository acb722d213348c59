"""Where to keep what can be made again: calibrations and compiled kernels."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def is_writable(folder: Path) -> bool:
    """Whether `folder`, which is made if need be, takes a new file with something in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\0")
    except OSError:
        return False
    return True


def user_cache() -> Path:
    """The package's folder in the user's cache, which may be missing or read-only."""
    return user_cache_path("capture_ros")


def writable_cache() -> Path:
    """The user's cache; or if that is read-only, any spare one."""
    root = user_cache()
    return root if is_writable(root) else spare_cache() or root


def spare_cache() -> Path | None:
    """The cache for a read-only home, among the temporary files; None if there can be none."""
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"capture_ros-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        # Kernels are code, so a folder that somebody else could have filled will not do.
        is_private = status.st_uid == os.getuid() and not status.st_mode & 0o22
        if stat.S_ISDIR(status.st_mode) and is_private:
            return folder
    return None
