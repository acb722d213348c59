"""Rollouts kept on disk as they arrive, so that an interrupted fit loses none."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.archive import pack, unpack
from capture_ros.files.disk import atomic_write, read_bytes
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.replay import MOST_REPLAYS, Replays, differs, sketch, sketch_distance

_FORMAT, _VERSION = "capture_ros/rollouts", 1
_CALLS = 8  # to the rollout function, for each request
_LARGEST_CALL = 500
MOST_NUMBERS = 2e8  # in the trajectories that a fit holds at once, which take 1.6 GB
_RESUMING = ((3, np.inf), (16, 0.0), (64, 0.0))  # more than three replays only if those are off
_logger = logging.getLogger(__name__)


class Journal:
    """Runs a black box's rollouts, and keeps them in a `folder` if it has one.

    `batch` is the most starts in one call to the rollout function; by default, an eighth of each
    request. `spent` counts the rollouts that were handed out, stored ones too.
    """

    def __init__(self, black_box: BlackBox, folder: Path | None = None, batch: int = 0) -> None:
        self._black_box, self._folder, self._batch, self.spent = black_box, folder, batch, 0
        self._sketched: dict[tuple[str, int], tuple[Array, Array]] = {}

    @classmethod
    def beside(
        cls, fitted: Path, black_box: BlackBox, settings: object, batch: int = 0
    ) -> "Journal":
        """In FITTED.rollouts, where a fit with the same task and `settings` finds them again."""
        key = hashlib.sha256(json.dumps([black_box.describe(), settings]).encode()).hexdigest()[:12]
        folders = (Path(f"{fitted}.rollouts", f"{key}-{attempt}") for attempt in count())
        journals = (cls(black_box, folder, batch) for folder in folders)
        return next(journal for journal in journals if journal._is_this_controller())

    def _is_this_controller(self) -> bool:
        """A few stored rollouts must repeat, to their ends."""
        files = sorted(self._folder.glob("*.npz")) if self._folder else []
        if not files:
            return True
        paths = [path for file in files[:8] for path in _read(file).values()]
        paths.sort(key=lambda path: -np.ptp(path, axis=0).sum())  # these show the most
        starts, stored = np.array([path[0] for path in paths]), _to_the_end(paths)
        distance = sketch_distance(self._black_box, Replays(starts, sketch(paths)))
        if differs(self._black_box, starts, stored, _to_the_end, distance, _RESUMING):
            _logger.warning("The rollouts in %s are another controller's", self._folder)
            return False
        _logger.info("Resuming with the rollouts in %s", self._folder)
        return True

    def run(self, name: str, starts: Array) -> list[Array]:
        """A trajectory for each of `starts` (n, d). None stored under this `name` is rerun."""
        paths: dict[int, Array] = {}
        numbers = 0
        for batch in self.batches(name, starts):
            paths |= batch
            numbers += sum(path.size for path in batch.values())
            if (each := numbers / len(paths)) * len(starts) > MOST_NUMBERS:
                raise InputError(
                    f"{len(starts):,} rollouts of this length are too many to hold at once; "
                    f"lower the budget or the calibration, for {MOST_NUMBERS // each:,.0f} at most"
                )
        return [paths[index] for index in range(len(starts))]

    def batches(self, name: str, starts: Array) -> Iterator[dict[int, Array]]:
        """The same a few at a time, in any order, by the index of each one's start."""
        stride = max(1, len(starts) // MOST_REPLAYS)
        for batch in self._stored_or_run(name, starts):
            for index in (index for index in batch if index % stride == 0):
                self._sketched[name, index] = batch[index][0].copy(), sketch([batch[index]])[0]
            yield batch
        self.spent += len(starts)

    def batch_size(self, count: int) -> int:
        """The starts in each call to the rollout function, when so many are asked for."""
        return self._batch or min(-(-count // _CALLS), _LARGEST_CALL) or 1

    def _stored_or_run(self, name: str, starts: Array) -> Iterator[dict[int, Array]]:
        wanted = {*range(len(starts))}
        for file in self._folder.glob(f"{name}-*.npz") if self._folder else ():
            if stored := {index: path for index, path in _read(file).items() if index in wanted}:
                wanted -= stored.keys()
                yield stored
        size = self.batch_size(len(starts))
        missing = sorted(wanted)
        batches = [missing[first : first + size] for first in range(0, len(missing), size)]
        for number, paths in self._black_box.rollouts([starts[batch] for batch in batches]):
            fresh = dict(zip(batches[number], paths, strict=True))
            if self._folder:
                _write(self._folder / f"{name}-{batches[number][0]}.npz", fresh)
            yield fresh

    def replays(self) -> Replays:
        """A sample of the rollouts so far, by which a change in the controller will be seen."""
        kept = [self._sketched[key] for key in sorted(self._sketched)]
        if not kept:
            return Replays.none(len(self._black_box.spec.state))
        chosen = np.random.default_rng(0).permutation(len(kept))[:MOST_REPLAYS]
        return Replays(*(np.array(part)[chosen] for part in zip(*kept, strict=True)))

    def finish(self) -> None:
        """Remove this fit's rollouts, once its result is safely written."""
        if self._folder and self._folder.exists():
            shutil.rmtree(self._folder)
            with suppress(OSError):  # another fit's are still there
                self._folder.parent.rmdir()


def _to_the_end(paths: list[Array]) -> Array:
    """Sketches with one more row for the last state, and one for the length."""
    ends = [(path[-1], np.full(path.shape[1], len(path))) for path in paths]
    return np.concatenate([sketch(paths), np.array(ends, np.float32)], axis=1)


def _write(file: Path, paths: dict[int, Array]) -> None:
    arrays = {
        "states": np.concatenate([*paths.values()]),
        "indices": np.array([*paths]),
        "rows": np.array([*map(len, paths.values())]),
    }
    with atomic_write(file) as out:
        out.write(pack(_FORMAT, _VERSION, {}, arrays))


def _read(file: Path) -> dict[int, Array]:
    arrays = unpack(read_bytes(file), _FORMAT, _VERSION, file)[1]
    paths = np.split(arrays["states"], np.cumsum(arrays["rows"])[:-1])
    return dict(zip(arrays["indices"].tolist(), paths, strict=True))
