"""A few files that must outlive a process, even where the home folder cannot be written."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_state_path

from capture_ros.caches import is_writable, spare_cache
from capture_ros.files.disk import replacing


class StateFolder:
    """The files of one `owner`, in the user's state folder, or else among the temporary files.

    The spare folder exists only while it is the newer. One thread at a time may use this.
    """

    def __init__(self, owner: str) -> None:
        self.home = user_state_path("capture_ros") / quote(owner, safe="")[-200:]
        name = hashlib.sha256(bytes(self.home)).hexdigest()[:16]
        spare = spare_cache()
        self._spare = spare / "state" / name if spare else None
        self._folder: Path | None = None
        self._written: Mapping[str, bytes] = {}
        self._unsynced: set[Path] = set()

    def read(self) -> dict[str, bytes]:
        """Each file's contents, by name. One that cannot be read is empty."""
        folder = self._spare if self._spare and self._spare.is_dir() else self.home
        files = {}
        with suppress(OSError):
            for path in sorted(folder.glob("[!.]*")):
                files[path.name] = b""
                with suppress(OSError):
                    files[path.name] = path.read_bytes() if path.is_file() else b""
        return files

    def write(self, files: Mapping[str, bytes]) -> Path | None:
        """Keep just these `files`, safe from a kill. Returns their folder, if any took them."""
        for folder in filter(None, (self.home, self._spare)):
            with suppress(OSError):
                self._write_in(folder, files)
                return folder
        self._folder = None
        return None

    def sync(self) -> None:
        """Make what was written safe from a power cut too, which takes far longer."""
        while self._unsynced:
            with suppress(OSError):
                descriptor = os.open(self._unsynced.pop(), os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def _write_in(self, folder: Path, files: Mapping[str, bytes]) -> None:
        moved = folder != self._folder
        if moved and not is_writable(folder):
            raise PermissionError(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            if moved or self._written.get(name) != data:
                with replacing(folder / name) as partial:
                    partial.write_bytes(data)
                self._unsynced |= {folder / name, folder}
        for path in folder.iterdir():
            if path.name not in files:
                path.unlink()
        self._folder = folder
        self._written = files
        if folder == self.home:
            if moved and self._spare:
                shutil.rmtree(self._spare, ignore_errors=True)
            if not files:
                folder.rmdir()
