"""How long a step takes, in closed loop."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np

from benchmarks._barn.bases import BASES
from benchmarks._barn.episode import Seen, run_episode
from benchmarks._barn.methods import Method, Pilot, Setup
from benchmarks._barn.worlds import World
from capture_ros.arrays import Array
from capture_ros.world import Scan

_RINGS = np.radians(np.linspace(-15, 15, 16))
_MOUNT = np.eye(4)
_MOUNT[2, 3] = 0.4  # m above the floor
_SECONDS = 20.0  # of each run, so that one that is stuck does not outweigh the rest


def _laser(scan: Scan, footprint: Array) -> Callable[[], Scan]:
    return partial(Scan, scan.angles, scan.ranges, scan.range_max, scan.frame, scan.stamp)


def _cloud(scan: Scan, footprint: Array) -> Callable[[], Scan]:
    """A 16-ring lidar among tall obstacles. Its other rays end on the floor, or at its reach."""
    slopes = np.tan(_RINGS)[:, None]
    floor = np.where(slopes < 0, -_MOUNT[2, 3] / slopes, scan.range_max)
    ranges = np.minimum(scan.ranges, floor)
    xyz = ranges * np.cos(scan.angles), ranges * np.sin(scan.angles), ranges * slopes
    points = np.stack(xyz, axis=-1).reshape(-1, 3).astype(np.float32)
    return partial(Scan.from_points, points, _MOUNT, stamp=scan.stamp, footprint=footprint)


_CASES = (
    ("1,080 beams", 1080, _laser, ("shield", "nav2")),
    ("30,000 points", 30_000 // len(_RINGS), _cloud, ("shield", "nav2")),
    ("1,080 beams", 1080, _laser, ("planner",)),
)


def step_times(setup: Setup, base: str, worlds: Sequence[World]) -> list[dict[str, Any]]:
    """Rows of milliseconds on one thread, with the making of the `Scan`, after a run to warm up."""
    numba.set_num_threads(1)
    rows = []
    for sensor, beams, reading, kinds in _CASES:
        own = setup._replace(conditions=setup.conditions._replace(beams=beams))
        runs = [_timed(own, base, kinds, world, reading) for world in (worlds[0], *worlds)][1:]
        for kind in kinds:
            times = np.concatenate([run[kind] for run in runs])
            median, p99, most = np.percentile(times, [50, 99, 100]).tolist()
            row = {"base": base, "method": kind, "sensor": sensor, "steps": len(times)}
            rows.append({**row, "p50 ms": median, "p99 ms": p99, "most ms": most})
    return rows


def _timed(
    setup: Setup,
    base: str,
    kinds: Sequence[str],
    world: World,
    reading: Callable[[Scan, Array], Callable[[], Scan]],
) -> dict[str, list[float]]:
    """The first of `kinds` drives, and the others are given the same inputs."""
    pilots = {kind: Pilot(setup, base, Method(kind), world, setup.seed) for kind in kinds}
    times = defaultdict(list)

    def control(seen: Seen) -> Array:
        wanted = pilots[kinds[0]].wanted(seen)
        scan = reading(seen.scan, BASES[base].task.spec.footprint)
        actions = []
        for kind, pilot in pilots.items():
            began = time.perf_counter()
            decision = pilot.filter.step(seen.time, seen.state, wanted, scan(), seen.measured)
            times[kind].append(1e3 * (time.perf_counter() - began))
            actions.append(decision.action)
        return actions[0]

    run_episode(BASES[base], world, control, setup.seed, setup.conditions, _SECONDS)
    return times
