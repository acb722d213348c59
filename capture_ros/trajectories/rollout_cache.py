"""Rollouts kept on disk as they arrive, so that an interrupted fit loses none."""

import hashlib
import json
import logging
import math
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
from capture_ros.trajectories.replay import MAX_REPLAYS, Replays, differs, subsample

_FORMAT = "capture_ros/rollouts", 1
_CALLS = 8  # to the rollout function, for each request
_MAX_BATCH = 500
_LEAST_BATCH = 16  # of a request that has no name, as those are many and small
MAX_NUMBERS = 2e8  # in the trajectories that a fit holds at once, which take 1.6 GB
_RESUME_STAGES = ((3, np.inf), (16, 0.0), (64, 0.0))  # over three replays only if those are off
_logger = logging.getLogger(__name__)


class RolloutCache:
    """Runs a closed loop's rollouts in batches, and keeps them if it has a folder.

    Args:
        black_box: The closed loop. If it has uncertain constants, they follow every state here.
        folder: Where rollouts are kept and looked for, or None to keep none.
        batch: The most starts in one call to the rollout function. With 0, it is an eighth of each
            request, and 500 at most.

    Attributes:
        count: How many rollouts it has handed out, stored ones included.
    """

    def __init__(self, black_box: BlackBox, folder: Path | None = None, batch: int = 0) -> None:
        self.count = 0
        self._black_box = black_box.extended
        self._folder = folder
        self._batch = batch
        self._samples: dict[tuple[str, int], tuple[Array, Array]] = {}

    @classmethod
    def beside(
        cls, fitted: Path, black_box: BlackBox, settings: object, batch: int = 0
    ) -> "RolloutCache":
        """A cache in FITTED.rollouts, which resumes an interrupted fit of the same controller.

        Args:
            fitted: The file that the fit will write.
            black_box: The closed loop. A few stored rollouts are run again, to see that it is
                unchanged; if it is not, they are left alone and a new folder is used.
            settings: JSON of all else that decides which starts are drawn, such as the seed.
            batch: As for the constructor.
        """
        key = hashlib.sha256(json.dumps([black_box.describe(), settings]).encode()).hexdigest()[:12]
        folders = (Path(f"{fitted}.rollouts", f"{key}-{attempt}") for attempt in count())
        usable = (folder for folder in folders if _can_resume(folder, black_box.extended))
        return cls(black_box, next(usable), batch)

    def run(self, name: str | None, starts: Array) -> list[Array]:
        """A trajectory (T, d) from each of `starts` (n, d). None kept under `name` is run again.

        With no `name`, only runs that were kept for these very starts are used.

        Raises:
            InputError: The trajectories would not fit in memory together.
        """
        paths: dict[int, Array] = {}
        numbers = 0
        for batch in self.batches(name, starts):
            paths |= batch
            numbers += sum(path.size for path in batch.values())
            mean_size = numbers / len(paths)
            if mean_size * len(starts) > MAX_NUMBERS:
                raise InputError(
                    f"{len(starts):,} rollouts of this length are too many to hold at once; lower "
                    f"the budget or the calibration, for {MAX_NUMBERS // mean_size:,.0f} at most"
                )
        return [paths[index] for index in range(len(starts))]

    def batches(self, name: str | None, starts: Array) -> Iterator[dict[int, Array]]:
        """What `run` gives for `name` and `starts`, in batches of any order, by start index."""
        size = self.batch_size(len(starts))
        if name is None:
            name = hashlib.sha256(starts.tobytes()).hexdigest()[:16]
            size = self.batch_size(max(len(starts), _CALLS * _LEAST_BATCH))
        stride = max(1, len(starts) // MAX_REPLAYS)
        for batch in self._stored_or_run(name, starts, size):
            for index, path in batch.items():
                if index % stride == 0:
                    self._samples[name, index] = path[0].copy(), subsample([path])[0]
            yield batch
        self.count += len(starts)

    def batch_size(self, count: int) -> int:
        """The starts in each call to the rollout function, when `count` are asked for."""
        return self._batch or min(math.ceil(count / _CALLS), _MAX_BATCH) or 1

    def _stored_or_run(self, name: str, starts: Array, size: int) -> Iterator[dict[int, Array]]:
        wanted = {*range(len(starts))}
        for file in self._folder.glob(f"{name}-*.npz") if self._folder else ():
            if stored := {index: path for index, path in _read(file).items() if index in wanted}:
                wanted -= stored.keys()
                yield stored
        missing = sorted(wanted)
        batches = [missing[first : first + size] for first in range(0, len(missing), size)]
        for number, paths in self._black_box.rollouts([starts[batch] for batch in batches]):
            fresh = dict(zip(batches[number], paths, strict=True))
            if self._folder:
                _write(self._folder / f"{name}-{batches[number][0]}.npz", fresh)
            yield fresh

    def replays(self) -> Replays:
        """A sample of the rollouts so far, by which a change in the controller will be seen."""
        samples = [self._samples[key] for key in sorted(self._samples)]
        if not samples:
            return Replays.none(len(self._black_box.spec.state))
        chosen = np.random.default_rng(0).permutation(len(samples))[:MAX_REPLAYS]
        return Replays(*(np.array(column)[chosen] for column in zip(*samples, strict=True)))

    def clear(self) -> None:
        """Remove this fit's rollouts. Call it once the fit's result is safely written."""
        if self._folder and self._folder.exists():
            shutil.rmtree(self._folder)
            with suppress(OSError):  # another fit's are still there
                self._folder.parent.rmdir()


def _can_resume(folder: Path, black_box: BlackBox) -> bool:
    """Whether a few of the rollouts in `folder` repeat to their ends, or it has none."""
    paths = [path for file in sorted(folder.glob("*.npz"))[:8] for path in _read(file).values()]
    if not paths:
        return True
    paths.sort(key=lambda path: -np.ptp(path, axis=0).sum())  # those that go furthest show most
    starts = np.array([path[0] for path in paths])
    stored = _subsample_with_ends(paths)
    distance = Replays(starts, stored[:, :-2]).distance(black_box)
    if differs(black_box, starts, stored, _subsample_with_ends, distance, _RESUME_STAGES):
        _logger.warning("The rollouts in %s are another controller's", folder)
        return False
    _logger.info("Resuming with the rollouts in %s", folder)
    return True


def _subsample_with_ends(paths: list[Array]) -> Array:
    """As `subsample`, with one more row for the last state, and one for the length."""
    ends = [(path[-1], np.full(path.shape[1], len(path))) for path in paths]
    return np.concatenate([subsample(paths), np.array(ends, np.float32)], axis=1)


def _write(file: Path, paths: dict[int, Array]) -> None:
    arrays = {
        "states": np.concatenate([*paths.values()]),
        "indices": np.array([*paths]),
        "rows": np.array([*map(len, paths.values())]),
    }
    with atomic_write(file) as out:
        out.write(pack(*_FORMAT, {}, arrays))


def _read(file: Path) -> dict[int, Array]:
    _, arrays = unpack(read_bytes(file), *_FORMAT, file)
    paths = np.split(arrays["states"], np.cumsum(arrays["rows"])[:-1])
    return dict(zip(arrays["indices"].tolist(), paths, strict=True))
