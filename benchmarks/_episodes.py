"""Closed-loop episodes of a demo, shared out over the cores."""

from dataclasses import replace
from typing import Any

from capture_ros.demo.loop import run_loop
from capture_ros.demo.recording import Recording
from capture_ros.demo.region_recording import RegionRecording
from capture_ros.demo.stack import StackSettings
from capture_ros.parallel import in_parallel
from capture_ros.tasks.first_use import calibrated

_BATCH = 10


def _run(settings: StackSettings, first: int, count: int) -> tuple[Any, ...]:
    task = settings.plant.load_task()
    settings = replace(settings, plant=settings.plant.model_copy(update={"episodes": count}))
    recording = run_loop(task, calibrated(task, settings.planner.method), settings, first=first)
    return recording.episodes, recording.verdicts, recording.milliseconds, recording.alarms


def record(settings: StackSettings, episodes: int) -> RegionRecording:
    """The episodes that `capture demo` would run with these settings."""
    task = settings.plant.load_task()
    calibrated(task, settings.planner.method)
    jobs = [(settings, at, min(_BATCH, episodes - at)) for at in range(0, episodes, _BATCH)]
    whole = RegionRecording(task)
    for runs, verdicts, times, alarms in in_parallel(_run, jobs, settings.planner.method):
        whole.episodes += runs
        whole.verdicts += verdicts
        whole.alarms += [len(whole.milliseconds) + at for at in alarms]
        whole.milliseconds += times
    return whole


def row(recording: Recording[Any]) -> dict[str, Any]:
    """The figures that every closed-loop table has."""
    summary = recording.summary()
    keys = ("episodes", "successes", "success_interval", "failures", "timeouts", "seconds_to_goal")
    return {key: summary[key] for key in (*keys, "coverage", "alarms")}
