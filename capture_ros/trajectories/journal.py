"""Rollouts kept on disk as they arrive, so that an interrupted fit loses none."""

import hashlib
import json
import logging
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.archive import pack, unpack
from capture_ros.files.disk import atomic_write, read_bytes
from capture_ros.trajectories.black_box import BlackBox

_FORMAT, _VERSION = "capture_ros/rollouts", 1
_CALLS = 8  # to the rollout function, for each request
_LARGEST_CALL = 500
_logger = logging.getLogger(__name__)


class Journal:
    """Runs a black box's rollouts, and keeps them in a `folder` if it has one.

    `batch` is the most starts in one call to the rollout function; by default, an eighth of each
    request. `spent` counts the rollouts that were handed out, stored ones too.
    """

    def __init__(self, box: BlackBox, folder: Path | None = None, batch: int = 0) -> None:
        self._box, self._folder, self._batch, self.spent = box, folder, batch, 0
        self._code = box.code_digest()

    @classmethod
    def beside(cls, fitted: Path, box: BlackBox, settings: object, batch: int = 0) -> "Journal":
        """In FITTED.rollouts, where a fit with the same task and `settings` finds them again."""
        key = hashlib.sha256(json.dumps([box.describe(), settings]).encode()).hexdigest()[:12]
        folders = (Path(f"{fitted}.rollouts", f"{key}-{attempt}") for attempt in count())
        journals = (cls(box, folder, batch) for folder in folders)
        return next(journal for journal in journals if journal._is_this_controller())

    def _is_this_controller(self) -> bool:
        """Once its code has been edited, a few stored rollouts must repeat."""
        files = sorted(self._folder.glob("*.npz")) if self._folder else []
        if not files:
            return True
        code, paths = _read(files[0])
        if code != self._code:
            longest = sorted(paths.values(), key=len)[-3:]
            again = self._box.rollout(np.array([path[0] for path in longest]))
            if not all(map(self._box.same, longest, again)):
                _logger.warning("The rollouts in %s are another controller's", self._folder)
                return False
        _logger.info("Resuming with the rollouts in %s", self._folder)
        return True

    def run(self, name: str, starts: Array) -> list[Array]:
        """A trajectory for each of `starts` (n, d). None stored under this `name` is rerun."""
        paths: dict[int, Array] = {}
        for file in self._folder.glob(f"{name}-*.npz") if self._folder else ():
            paths |= _read(file)[1]
        size = self._batch or min(-(-len(starts) // _CALLS), _LARGEST_CALL) or 1
        missing = [index for index in range(len(starts)) if index not in paths]
        batches = [missing[first : first + size] for first in range(0, len(missing), size)]
        for number, fresh in self._box.rollouts([starts[batch] for batch in batches]):
            if self._folder:
                rows = {"indices": np.array(batches[number]), "rows": np.array([*map(len, fresh)])}
                with atomic_write(self._folder / f"{name}-{batches[number][0]}.npz") as out:
                    out.write(
                        pack(
                            _FORMAT,
                            _VERSION,
                            {"code": self._code},
                            {"states": np.concatenate(fresh), **rows},
                        )
                    )
            paths |= zip(batches[number], fresh, strict=True)
        self.spent += len(starts)
        return [paths[index] for index in range(len(starts))]

    def finish(self) -> None:
        """Remove this fit's rollouts, once its result is safely written."""
        if self._folder and self._folder.exists():
            shutil.rmtree(self._folder)
            with suppress(OSError):  # another fit's are still there
                self._folder.parent.rmdir()


def _read(file: Path) -> tuple[str, dict[int, Array]]:
    header, arrays = unpack(read_bytes(file), _FORMAT, _VERSION, file)
    paths = np.split(arrays["states"], np.cumsum(arrays["rows"])[:-1])
    return header["code"], dict(zip(arrays["indices"].tolist(), paths, strict=True))
