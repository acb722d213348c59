"""Guarded, capped and unguarded missions on the same courses; and how well the checks held."""

from typing import Any

import numpy as np

from benchmarks._band_coverage import holds
from benchmarks._common import demo_settings, mean_interval, parser, report
from benchmarks._episodes import row
from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.demo.flight import run_flight, served_bands
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.loop import record_episodes
from capture_ros.demo.stack import StackSettings
from capture_ros.parallel import in_parallel
from capture_ros.runtime import Observation
from capture_ros.runtime.guard import SetpointChoice
from capture_ros.tasks import Outcome, load_task

_BATCH, _EVERY = 10, 10  # missions for each job; steps between the checks that are followed up
_METHODS = ("guarded", "capped", "unguarded")
_CAP = 2.3  # m


def _capped(now: Observation) -> tuple[Array, SetpointChoice]:
    """Towards the waypoint, at most the cap ahead of the measured position. It asks nobody."""
    position = now.state[:3]
    ahead = now.waypoints[0] - position
    setpoint = position + ahead * _CAP / max(np.linalg.norm(ahead), _CAP)
    return setpoint, SetpointChoice(setpoint)


def _fly(method: str, seed: int, first: int, count: int) -> tuple[Any, ...]:
    """The episodes and steps, and whether sampled checks would have held to their horizon."""
    navigator = "guarded" if method == "guarded" else "unguarded"
    settings = demo_settings("quadrotor", method=navigator, seed=seed, episodes=count)
    task, seen = settings.plant.load_task(), []
    if method == "capped":
        recording = FlightRecording(task)
        record_episodes(
            settings.plant, _capped, lambda now: None, recording, seen.append, lambda: False, first
        )
    else:
        recording = run_flight(task, settings, seen.append, first=first)
    held = _held(settings, seen, recording) if method == "guarded" else []
    return recording.episodes, recording.verdicts, recording.milliseconds, recording.alarms, held


def _held(
    settings: StackSettings, seen: list[Observation], recording: FlightRecording
) -> list[bool]:
    task = settings.plant.load_task()
    predictor, starts, bands = served_bands(task, settings.trajectory_checker), [], []
    for before, after in zip(seen[::_EVERY], seen[1::_EVERY], strict=False):
        if before.run == after.run:
            offset = np.pad(after.applied, (0, 9))
            if (band := predictor.band(before.state - offset)).bounded:
                episode = recording.episodes[before.run - seen[0].run]
                starts.append(episode.states[before.step(task.spec.period)] - offset)
                bands.append(band)
    paths, steps = task.black_box.rollout(np.array(starts)) if starts else [], len(predictor.times)
    return [
        len(path) >= steps and bool(holds(band, path[:steps]))
        for band, path in zip(bands, paths, strict=True)
    ]


def measure(method: str, seed: int, episodes: int) -> dict[str, Any]:
    """One method's row."""
    jobs = [(method, seed, at, min(_BATCH, episodes - at)) for at in range(0, episodes, _BATCH)]
    whole = FlightRecording(load_task("quadrotor"))
    parts = zip(*in_parallel(_fly, jobs, method), strict=True)
    whole.episodes, whole.verdicts, whole.milliseconds, whole.alarms, held = (
        [one for own in part for one in own] for part in parts
    )
    solved = [run for run in whole.episodes if run.outcome == Outcome.SUCCESS]
    mean, interval = mean_interval([len(run.actions) * whole.task.spec.period for run in solved])
    return {
        "method": method,
        **row(whole),
        "seconds_within": interval and interval[1] - mean,
        "whole_bands_held": str(Proportion(sum(held), len(held))),
    }


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=100)
    line.add_argument("--methods", nargs="+", choices=_METHODS, default=_METHODS)
    options = line.parse_args()
    rows = [measure(method, options.seed, options.episodes) for method in options.methods]
    report({"rows": rows, "seed": options.seed}, options.json)
