"""The guard and its rivals on the same courses, for three vehicles at two clearances.

race: each method's missions, and its times less the guard's on the same courses.
tune: tunes the caps again, and writes benchmarks/_flights/tuned.json.

The methods are: guarded; demo, which is the guard with the demo's own fitted files; each and once,
the cap with every trick, tuned for each case and once for all; plain, the cap alone, tuned for
each; and unguarded.
"""

import argparse
import json
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from benchmarks._band_coverage import holds
from benchmarks._common import demo_settings, mean_interval, parser, run_parts
from benchmarks._flights import tuning
from benchmarks._flights.cap import Cap, capped_setpoint
from benchmarks._flights.cases import CASES, VEHICLES, Case
from benchmarks._flights.fits import fitted
from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.demo.flight import run_flight, served_bands
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.loop import record_episodes
from capture_ros.demo.stack import StackSettings
from capture_ros.parallel import in_parallel
from capture_ros.robots.quadrotor.plant import rollout
from capture_ros.runtime import Observation
from capture_ros.runtime.guard import SetpointChoice
from capture_ros.sim.control import outside
from capture_ros.tasks import Outcome, load_task

_BATCH, _EVERY = 20, 20  # missions for each job; steps between the checks that are followed up
_CAPS = ("each", "once", "plain")
_METHODS = ("guarded", "demo", *_CAPS, "unguarded")


class Flown(NamedTuple):
    """One mission: its outcome and seconds, and whether it passed the task's limits."""

    outcome: Outcome
    seconds: float
    passed_limits: bool


# The missions; whether each sampled band held, when flown to its horizon; and the monitor's alarms.
Flights = tuple[list[Flown], list[bool], int]


def _cap(case: Case, method: str) -> Cap:
    tuned = json.loads(tuning.TUNED.read_text())["all" if method == "once" else str(case)]
    return Cap(tuned["plain"]) if method == "plain" else Cap(**tuned["tricks"])


def _settings(case: Case, method: str, seed: int, episodes: int) -> StackSettings:
    navigator = "unguarded" if method == "unguarded" else "guarded"
    settings = demo_settings("quadrotor", method=navigator, seed=seed, episodes=episodes)
    shipped = (load_task("quadrotor").fitted(kind, "shipped") for kind in ("roa", "bands"))
    roa, bands = map(str, shipped if method == "demo" else fitted(case))
    return replace(
        settings,
        roa_verifier=settings.roa_verifier.model_copy(update={"fitted": roa}),
        trajectory_checker=settings.trajectory_checker.model_copy(update={"fitted": bands}),
    )


def _fly_capped(case: Case, method: str, seed: int, first: int, count: int) -> Flights:
    cap, recording = _cap(case, method), FlightRecording(case.task())

    def decide(now: Observation) -> tuple[Array, SetpointChoice]:
        setpoint = capped_setpoint(cap, now.state, now.waypoints)
        return setpoint, SetpointChoice(setpoint)

    plant = demo_settings("quadrotor", seed=seed, episodes=count).plant
    record_episodes(plant, decide, _ignore, recording, _ignore, lambda: False, first)
    return _missions(recording), [], 0


def _ignore(now: Observation) -> None:
    pass


def _fly_guarded(case: Case, method: str, seed: int, first: int, count: int) -> Flights:
    task, settings = case.task(from_logs=method != "demo"), _settings(case, method, seed, count)
    plant, seen = task.plant(), []

    def watch(now: Observation) -> None:
        seen.append((now, plant.thrusts))

    recording = run_flight(task, settings, watch, first=first)
    predictor, period = served_bands(task, settings.trajectory_checker), task.spec.period
    bands, starts, thrusts = [], [], []
    for (now, thrust), (after, _) in zip(seen[::_EVERY], seen[1::_EVERY], strict=False):
        is_new = now.run == after.run and not np.array_equal(now.applied, after.applied)
        if is_new and method != "unguarded":
            offset = np.pad(after.applied, (0, 9))
            bands.append(predictor.band(now.state - offset))
            starts.append(recording.episodes[now.run - first].states[now.step(period)] - offset)
            thrusts.append(thrust)
    paths = rollout(np.array(starts), VEHICLES[case.vehicle], np.array(thrusts)) if starts else []
    held = [
        len(path) >= len(band.times) and bool(holds(band, path[: len(band.times)]))
        for band, path in zip(bands, paths, strict=True)
    ]
    return _missions(recording), held, len(recording.alarms)


def _missions(recording: FlightRecording) -> list[Flown]:
    spec = recording.task.spec
    axes, (lower, upper) = spec.axes(spec.limits), np.transpose([*spec.limits.values()])
    return [
        Flown(
            run.outcome,
            len(run.actions) * spec.period,
            bool(outside(np.array(run.states)[:, axes], lower, upper).any()),
        )
        for run in recording.episodes
    ]


def _row(missions: list[Flown], guarded: list[Flown]) -> dict[str, Any]:
    outcomes = [mission.outcome for mission in missions]
    finished = [mission.seconds for mission in missions if mission.outcome == Outcome.SUCCESS]
    later, interval = mean_interval(
        [
            own.seconds - guards.seconds
            for own, guards in zip(missions, guarded, strict=False)
            if own.outcome == guards.outcome == Outcome.SUCCESS
        ]
    )
    return {
        "finished": str(Proportion(len(finished), len(missions))),
        "crashes": outcomes.count(Outcome.FAILURE),
        "timeouts": outcomes.count(Outcome.TIMEOUT),
        "passed_limits": sum(mission.passed_limits for mission in missions),
        "seconds": mean_interval(finished)[0],
        "later_than_guarded": later,
        "interval": interval,
    }


def race(options: argparse.Namespace) -> list[dict[str, Any]]:
    """A row for each of the cases and methods in `options`."""
    rows, total = [], options.episodes
    for case in (case for case in CASES if str(case) in options.cases):
        guarded: list[Flown] = []
        for method in (method for method in _METHODS if method in options.methods):
            if method == "demo" and case.vehicle != "shipped":
                continue
            if method in ("guarded", "unguarded"):
                fitted(case)  # before the jobs, which would each make them
            fly = _fly_capped if method in _CAPS else _fly_guarded
            firsts = range(0, total, _BATCH)
            jobs = [(case, method, options.seed, at, min(_BATCH, total - at)) for at in firsts]
            parts, checks, alarms = zip(*in_parallel(fly, jobs, f"{case}, {method}"), strict=True)
            missions, held = [*chain(*parts)], [*chain(*checks)]
            guarded = missions if method == "guarded" else guarded
            bands = {"bands_held": sum(held), "bands_flown": len(held), "alarms": sum(alarms)}
            rows.append({"case": str(case), "method": method, **_row(missions, guarded), **bands})
    return rows


def tune(options: argparse.Namespace) -> str:
    """Tune the caps, whatever the `options`."""
    tuning.tune()
    return str(tuning.TUNED)


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=100)
    line.add_argument("--methods", nargs="+", choices=_METHODS, default=_METHODS[:-1])
    names = [str(case) for case in CASES]
    line.add_argument("--cases", nargs="+", choices=names, default=names)
    run_parts(line, [race], on_request=[tune])
