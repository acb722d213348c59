"""The part of a page of regions that is about a base's stops, and so about its shield."""

from typing import NamedTuple

import numpy as np

from capture_ros.conformal import Proportion
from capture_ros.files.logs import Log
from capture_ros.regions import RegionPredictor
from capture_ros.regions.rest import moving_rows
from capture_ros.regions.stop_findings import stop_findings, straight_stop
from capture_ros.regions.stopping.calibration import ALPHA
from capture_ros.regions.stopping.fitting import check_stops
from capture_ros.reports.evidence import Count, Evidence
from capture_ros.reports.page import Group, Row
from capture_ros.reports.wording import exactly


class Level(NamedTuple):
    """Stops from up to a `speed`, and their calibration `windows`, which are `worth` fewer.

    Their `size` is as `straight_stop` gives it, or None if a shield allows no such speed.
    """

    speed: float
    windows: int
    worth: float
    size: tuple[float, float, float] | None


class Stops:
    """What a `predictor` says of stops. Any `new` log checks it, by a `seed`, into the `evidence`.

    Attributes:
        levels: Empty if it has no stops.
        claim: Empty if a shield could not use it.
        lack: For the title, in that case.
        remarks: For the headline.
        new: The table of the check.
    """

    def __init__(
        self, predictor: RegionPredictor, evidence: Evidence, new: Log | None, seed: int
    ) -> None:
        system = predictor.system
        stops = predictor.calibration.stops
        self.levels: list[Level] = []
        self.claim = self.lack = ""
        self.remarks: list[str] = []
        self.new: list[Group] = []
        if stops is None:
            return
        top, thresholds, reason = stops.reach(ALPHA)
        counts = np.diff(stops.scores.offsets)
        for level, speed in enumerate(stops.speeds):
            size = None
            if level < len(thresholds) and not (level and stops.speeds[level - 1] >= top):
                speed = min(speed, top)
                size = straight_stop(stops, system.spec.period, speed, thresholds[level])
            worth = counts[level] / stops.inflation[level]
            self.levels.append(Level(speed, counts[level], worth, size))
        if not top:
            self.lack = "Too little data for a shield"
            self.remarks = stop_findings(predictor)
            return
        self.claim = (
            f"For a shield, there is a second claim: from up to {top:.2f} m/s, a stop leaves the "
            f"space that is kept clear for it at most {exactly(ALPHA)} of the time."
        )
        self.remarks = [f"A shield's speed is limited, as {reason}."] * bool(reason)
        if new:
            rng = np.random.default_rng(seed)
            held = check_stops(system.spec, stops, new, moving_rows(system, new), ALPHA, rng)
            self.new = [Group("New logs", self._rows(held, evidence))]

    def _rows(self, held: list[Proportion], evidence: Evidence) -> list[Row]:
        """One for each speed that is allowed. The fastest goes in the headline."""
        allowed = [level for level in self.levels if level.size]
        rows = []
        for level, stayed in zip(allowed, held, strict=False):
            speed = f"{level.speed:.2f} m/s"
            what = f"the shield's tubes for up to {speed} held the robot"
            count = Count(what, stayed, ALPHA, level.worth, is_part=level is not allowed[-1])
            rows.append(Row(f"Up to {speed}", evidence.add(count)))
        return rows
