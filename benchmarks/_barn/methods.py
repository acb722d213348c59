"""What drives in the benchmark: the planner, or the follower behind one filter or none."""

import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks._barn.bases import BASES
from benchmarks._barn.cache import kept
from benchmarks._barn.episode import Conditions, Seen
from benchmarks._barn.logs import record
from benchmarks._barn.worlds import GOAL, START, World
from capture_ros.arrays import Array
from capture_ros.regions import RegionPredictor, fit_regions
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.robots.rover.rivals.approach import ApproachRule
from capture_ros.robots.rover.rivals.cap import SpeedCap
from capture_ros.robots.rover.rivals.follower import Follower
from capture_ros.runtime import Driver, DriverSettings, Shield, ShieldSettings


class Setup(NamedTuple):
    """What all runs share.

    Attributes:
        cache: The folder of results.
        simulators: The checksum of the code that a rival's run depends on.
        product: The same for a run of ours.
        seed: Of each base's log, and of its first run in each world.
        stops: Whether the log's driver ever stops on purpose.
        alpha: The shield's.
        conditions: The sensors and the floor.
    """

    cache: Path
    simulators: str
    product: str
    seed: int
    stops: bool
    alpha: float
    conditions: Conditions


class Method(NamedTuple):
    """A `kind`, with its `settings`: "planner"; or for the follower, "alone", "shield" or "nav2".

    The setting `cap` first holds the follower to that share of the top speed.
    """

    kind: str
    settings: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, kind: str, **settings: Any) -> "Method":
        """The method of this `kind` with these `settings`."""
        return cls(kind, tuple(settings.items()))

    @property
    def is_ours(self) -> bool:
        """Whether it needs a fitted file."""
        return self.kind in ("planner", "shield")

    @property
    def label(self) -> str:
        """Its settings, for a table."""
        return ", ".join(f"{name} {value}" for name, value in self.settings)


def fitted_file(setup: Setup, base: str) -> bytes:
    """What a plain fit gives for the log of `base`."""

    def fit() -> bytes:
        log = record(BASES[base], setup.seed, stops=setup.stops)
        rng = np.random.default_rng(setup.seed)
        return encode_regions(fit_regions(BASES[base].task.system, log, rng))

    return kept(setup.cache, (setup.product, base, setup.seed, setup.stops), fit)


@lru_cache
def _regions(setup: Setup, base: str) -> RegionPredictor:
    return decode_regions(fitted_file(setup, base), BASES[base].task.system, base)


_followers: dict[int, tuple[str, Follower]] = {}


def _follower(base: str, world: World) -> Follower:
    """Finding its routes takes as long as a run, so the last for each world is kept."""
    if _followers.get(world.number, ("",))[0] != base:
        made = Follower(BASES[base].task, world.course, START, GOAL, BASES[base].wheelbase)
        _followers[world.number] = base, made
    return copy.copy(_followers[world.number][1])


class Pilot:
    """A `method` on `base`, for one run in `world`. Only the follower is given the map.

    Attributes:
        shield: Ours, if the method has one.
        filter: What `wanted` goes through: the driver, a shield, a rival or None.
        alarm_at: The time of the shield's first alarm, or inf.
        driven_at: The last time at which it passed anything but the stop.
    """

    def __init__(self, setup: Setup, base: str, method: Method, world: World, seed: int) -> None:
        task = BASES[base].task
        settings = dict(method.settings)
        margin = settings.pop("margin", None)
        cap = settings.pop("cap", None)
        self._cap = cap and SpeedCap(task, cap)
        self.shield = self.filter = None
        if method.kind == "planner":
            own = DriverSettings(alpha=setup.alpha, seed=seed, **settings)
            self.filter = Driver(task, _regions(setup, base), own, margin=margin)
            self.shield = self.filter.shield
        elif method.kind == "shield":
            own = ShieldSettings(alpha=setup.alpha, **settings)
            self.filter = self.shield = Shield(task, _regions(setup, base), own, margin=margin)
        elif method.kind == "nav2":
            self.filter = ApproachRule(task, wheelbase=BASES[base].wheelbase, **settings)
        self._follower = None if method.kind == "planner" else _follower(base, world)
        self.alarm_at = np.inf
        self.driven_at = -np.inf

    def wanted(self, seen: Seen) -> Array:
        """The follower's action, or the planner's goal."""
        if not self._follower:
            return GOAL
        action = self._follower.step(seen.time, seen.pose)
        return self._cap.step(seen.time, seen.state, action, None).action if self._cap else action

    def __call__(self, seen: Seen) -> Array:
        """The action for what is `seen`."""
        wanted = self.wanted(seen)
        if not self.filter:
            return wanted
        action = self.filter.step(seen.time, seen.state, wanted, seen.scan, seen.measured).action
        if self.shield and self.shield.alarm:
            self.alarm_at = min(self.alarm_at, seen.time)
        if action.any():
            self.driven_at = seen.time
        return action
