"""Missions that are run on every core, and kept as they end, so that none is run twice."""

import hashlib
import json
import logging
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from capture_ros.caches import writable_cache
from capture_ros.certify.search import Episode
from capture_ros.certify.simulation import Ending, Simulation
from capture_ros.certify.stack import Stack
from capture_ros.errors import InputError
from capture_ros.files.references import holds_objects
from capture_ros.parallel import as_finished
from capture_ros.progress import tracked
from capture_ros.runtime.certificate import Tested
from capture_ros.tasks import Outcome

_logger = logging.getLogger(__name__)


class Setting(NamedTuple):
    """A `stack` to simulate for at most `time_limit` seconds, and what it is `tested` as."""

    stack: Stack
    tested: Tested
    time_limit: float

    @property
    def key(self) -> str:
        """A name for all that decides a mission's ending, but its seed."""
        text = json.dumps([self.tested.model_dump(), self.time_limit], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]


_loaded: dict[str, Simulation] = {}
_one_at_a_time = threading.Lock()  # as a Dask worker may have several threads


def _simulate(setting: Setting, seed: int) -> Ending:
    """In any process. That must hold the very task and calibration that the certificate names."""
    with _one_at_a_time:
        if setting.key not in _loaded:
            if setting.stack.tested() != setting.tested:
                raise InputError(
                    "a worker has another task, calibration or capture_ros than this command; "
                    "give each the same files, at the same paths, and change none meanwhile"
                )
            _loaded.clear()
            _loaded[setting.key] = Simulation(setting.stack, setting.time_limit)
        return _loaded[setting.key].run(seed)


class Ledger:
    """A `Runner` for the `settings` of each of a knob's values.

    Endings are kept in the user's cache, unless the task is a mapping. Before any are used again
    one is simulated afresh, in case something has changed that no digest shows.
    """

    def __init__(self, settings: dict[float, Setting]) -> None:
        self._settings = settings
        self._endings: dict[float, dict[int, Ending]] = {}
        _loaded.clear()

    def __call__(
        self, wanted: Sequence[tuple[float, int]], label: str
    ) -> Generator[Episode, None, None]:
        """The episode of each `wanted` value and seed, in order, under a bar with this `label`."""
        self._recall({value for value, _ in wanted} - self._endings.keys())
        missing = [(value, seed) for value, seed in wanted if seed not in self._endings[value]]
        with closing(self._finishing(missing)) as finishing:
            for value, seed in tracked(wanted, label):
                while seed not in self._endings[value]:
                    self._keep(*next(finishing))
                yield Episode(*self._endings[value][seed][:2])

    def _finishing(
        self, wanted: Sequence[tuple[float, int]]
    ) -> Generator[tuple[float, int, Ending], None, None]:
        """Each with its ending, as it finishes. Objects that a task holds stay in this process."""
        jobs = [(self._portable(value), seed) for value, seed in wanted]
        endings: Iterator[tuple[int, Ending]]
        if jobs and not holds_objects(jobs[0][0].stack.task.spec):
            endings = as_finished(_simulate, jobs)
        else:
            endings = enumerate(_simulate(*job) for job in jobs)
        for index, ending in endings:
            yield *wanted[index], ending

    def _portable(self, value: float) -> Setting:
        """A copy of a task holds nothing that it has imported, so each worker imports its own."""
        setting = self._settings[value]
        return setting._replace(stack=replace(setting.stack, task=replace(setting.stack.task)))

    def _path(self, value: float) -> Path | None:
        setting = self._settings[value]
        return setting.stack.task.path and writable_cache() / "episodes" / f"{setting.key}.txt"

    def _recall(self, values: set[float]) -> None:
        for value in values:
            self._endings[value] = _read(self._path(value))
        samples = [(value, min(self._endings[value])) for value in values if self._endings[value]]
        for value, seed, ending in self._finishing(samples):
            kept = self._endings[value]
            if ending == kept[seed]:
                _logger.info("Resuming %g, with %s episodes", value, f"{len(kept):,}")
            elif path := self._path(value):
                _logger.info("The kept episodes of %g do not repeat, so it starts afresh", value)
                kept.clear()
                path.unlink(missing_ok=True)

    def _keep(self, value: float, seed: int, ending: Ending) -> None:
        self._endings[value][seed] = ending
        if path := self._path(value):
            with suppress(OSError):  # then an interruption only costs time
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("a") as file:
                    line = json.dumps([seed, ending.outcome.value, ending.seconds, ending.digest])
                    file.write(f"\n{line}")


def _read(path: Path | None) -> dict[int, Ending]:
    """The endings in a file by their seeds, but for any line that was cut short."""
    endings = {}
    for line in path.read_bytes().splitlines() if path and path.is_file() else ():
        with suppress(ValueError, TypeError):
            seed, outcome, seconds, digest = json.loads(line)
            endings[seed] = Ending(Outcome(outcome), seconds, digest)
    return endings
