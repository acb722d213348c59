"""A vehicle's verifier and bands, from starts such as a quick flight passes through.

The demo's `starts` will not do for every vehicle: from a quarter of them, the heavy one tips over.
"""

from bisect import bisect_left
from dataclasses import astuple
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks._flights.cases import VEHICLES, Case
from benchmarks._flights.twin import Build, tick
from capture_ros.arrays import Array, kernel
from capture_ros.bands import fit_bands, save_bands
from capture_ros.bands.runs import Runs
from capture_ros.caches import writable_cache
from capture_ros.roa import fit_verifier, save_verifier
from capture_ros.robots.quadrotor.criteria import MAX_TILT
from capture_ros.robots.quadrotor.plant import rollout
from capture_ros.robots.quadrotor.vehicle import TICK, Vehicle
from capture_ros.tasks import Task

_FAILING = 0.002  # of the usual starts; a share near the bands' alpha, 0.01, makes them all wide
_FURTHER = 1.4  # times the usual reach, so that the learners see where the vehicle fails
_USUAL, _CALIBRATION, _WILD = 5500, 1500, 7000  # the bands' runs; the second is among the first
_VERIFIER_RUNS = 1000
_VERIFIER = {"calibration": 400, "effort": 0.25}
_SCATTER, _WILD_SCATTER = 0.2, 0.45  # m, of a start's setpoint about the cap's
_REACHES = np.arange(3, 0, -0.1)  # m
_TRIALS = 3000  # at each of those
_BATCH = 100

Starts = tuple[Array, Array]  # states (n, 12) and thrusts (n, 4)


@kernel
def _flown(build: Build, state: Array, thrusts: Array, setpoint: Array, noise: Array) -> Array:
    """The twin's states (ticks + 1, 12) under a `setpoint`, with a sensor's `noise` (ticks, 12)."""
    path, thrusts = np.empty((len(noise) + 1, 12)), thrusts.copy()
    path[0] = state
    for row in range(len(noise)):
        path[row + 1] = path[row]
        tick(build, path[row + 1], thrusts, setpoint, noise[row])
    return path


@kernel
def _peak_tilt(build: Build, state: Array, thrusts: Array, setpoint: Array) -> float:
    """The greatest roll or pitch in two seconds under a `setpoint`."""
    return np.abs(_flown(build, state, thrusts, setpoint, np.zeros((200, 12)))[1:, 6:8]).max()


@kernel
def _hops(
    build: Build, reach: float, count: int, rng: np.random.Generator, scatter: float = _SCATTER
) -> Starts:
    """Ends of flights of up to 3 s to random goals, under random caps of at most `reach` metres.

    A flight is left out if its last setpoint would have taken it past the task's limits.

    Returns:
        The states (count, 12), from near the next setpoint; and the thrusts (count, 4).
    """
    states, thrusts, no_noise = np.zeros((count, 12)), np.empty((count, 4)), np.zeros(12)
    done = 0
    while done < count:
        state, thrust = states[done], thrusts[done]
        state[:], thrust[:] = 0, build.hover_thrust
        cap, lead = reach * rng.uniform(0.5, 1), rng.uniform(0.3, 0.7)
        goal = last = setpoint = np.zeros(3)
        for step in range(rng.integers(1, 60)):
            last = setpoint
            for _ in range(5):
                tick(build, state, thrust, last, no_noise)
            if step == 0 or rng.random() < 0.06:
                goal = state[:3] + rng.uniform(-1, 1, 3) * np.array([5, 5, 1.5])
            ahead = state[:3] + lead * state[3:6]
            distance = np.sqrt(((goal - ahead) ** 2).sum())
            setpoint = ahead + (goal - ahead) * cap / max(cap, distance)
        if _peak_tilt(build, state, thrust, last) < 1.1:
            state[:3] -= setpoint + rng.normal(0, scatter, 3)
            done += 1
    return states, thrusts


def _reach(build: Build, rng: np.random.Generator) -> float:
    """The longest from whose starts few enough runs tip over."""

    def failing(reach: float) -> float:
        hops = zip(*_hops(build, reach, _TRIALS, rng), strict=True)
        return np.mean([_peak_tilt(build, *hop, np.zeros(3)) > MAX_TILT for hop in hops])

    return _REACHES[bisect_left(_REACHES, True, key=lambda reach: failing(reach) <= _FAILING)]


def _true_runs(vehicle: Vehicle, starts: Starts) -> list[Array]:
    """In PyBullet."""
    batches = zip(*(np.split(part, len(part) // _BATCH) for part in starts), strict=True)
    return [run for states, thrusts in batches for run in rollout(states, vehicle, thrusts)]


def _twin_runs(task: Task, build: Build, starts: Starts, rng: np.random.Generator) -> list[Array]:
    runs = []
    for start in zip(*starts, strict=True):
        noise = task.spec.noise_levels * rng.normal(size=(round(task.spec.horizon / TICK), 12))
        runs.append(_flown(build, *start, np.zeros(3), noise)[:: round(task.spec.period / TICK)])
    return [run.copy() for run in task.black_box.until_failure(runs)]


def fitted(case: Case) -> tuple[Path, Path]:
    """The files of the verifier and the bands for a `case`'s vehicle. They are made once.

    The bands train on the twin's runs, and are calibrated on PyBullet's. The verifier has
    only PyBullet's.
    """
    vehicle, task = VEHICLES[case.vehicle], case.task()
    recipe = (_FAILING, _FURTHER, _USUAL, _CALIBRATION, _WILD, _VERIFIER_RUNS, _VERIFIER)
    digest = crc32(repr((np.hstack(astuple(vehicle)).tolist(), recipe)).encode())
    folder = writable_cache() / "flights" / f"{case.vehicle}-{digest:08x}"
    roa, bands = folder / "roa.npz", folder / "bands.npz"
    if roa.exists() and bands.exists():
        return roa, bands
    folder.mkdir(parents=True, exist_ok=True)
    build, rng = Build.of(vehicle), np.random.default_rng(0)
    reach = _reach(build, rng)
    usual = _hops(build, reach, _USUAL, rng)
    further = _hops(build, _FURTHER * reach, _VERIFIER_RUNS, rng)
    if not roa.exists():
        save_verifier(roa, fit_verifier(task.black_box, _true_runs(vehicle, further), **_VERIFIER))
    wild = _hops(build, _FURTHER * reach, _WILD, rng, _WILD_SCATTER)
    training = [np.vstack([a[_CALIBRATION:], b]) for a, b in zip(usual, wild, strict=True)]
    predictor = fit_bands(task.black_box, _twin_runs(task, build, training, rng), calibration=0)
    held_out = _true_runs(vehicle, [part[:_CALIBRATION] for part in usual])
    save_bands(bands, predictor.calibrated(Runs.from_paths(task.black_box, held_out, rng)))
    return roa, bands
