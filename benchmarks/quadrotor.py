"""Guarded and unguarded missions on the same courses, and how well the checks held in flight."""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks._common import demo_settings, parser, report
from benchmarks._episodes import row
from capture_ros.conformal import Proportion
from capture_ros.demo.flight import run_flight, served_bands
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.settings import StackSettings
from capture_ros.parallel import in_parallel

_BATCH, _EVERY = 10, 10  # missions for each job; steps between the checks that are followed up


def _fly(settings: StackSettings, first: int, count: int) -> tuple[Any, ...]:
    """The episodes and steps, and whether sampled checks would have held to their horizon."""
    task, seen = settings.plant.load_task(), []
    settings = replace(settings, plant=settings.plant.model_copy(update={"episodes": count}))
    recording = run_flight(task, settings, seen.append, first=first)
    predictor, starts, bands = served_bands(task, settings.trajectory_checker), [], []
    for before, after in zip(seen[::_EVERY], seen[1::_EVERY], strict=False):
        if settings.navigator.method == "guarded" and before.episode == after.episode:
            offset = np.pad(after.applied, (0, 9))
            if (band := predictor.band(before.percept.state - offset)).bounded:
                starts.append(before.state - offset)
                bands.append(band)
    paths, steps = (
        task.black_box.rollout(np.array(starts)) if starts else [],
        len(predictor.times),
    )
    held = [
        len(path) >= steps and bool(band.holds(path[:steps]))
        for band, path in zip(bands, paths, strict=True)
    ]
    return recording.episodes, recording.verdicts, recording.milliseconds, recording.alarms, held


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=100)
    options, rows = line.parse_args(), []
    for method in ("guarded", "unguarded"):
        settings = demo_settings("quadrotor", method=method, seed=options.seed)
        jobs = [
            (settings, at, min(_BATCH, options.episodes - at))
            for at in range(0, options.episodes, _BATCH)
        ]
        whole, parts = (
            FlightRecording(settings.plant.load_task()),
            zip(*in_parallel(_fly, jobs, method), strict=True),
        )
        whole.episodes, whole.verdicts, whole.milliseconds, whole.alarms, held = (
            [one for own in part for one in own] for part in parts
        )
        rows.append(
            {
                "method": method,
                **row(whole),
                "whole_bands_held": str(Proportion(sum(held), len(held))),
            }
        )
    report({"rows": rows, "seed": options.seed}, options.json)
