"""What distilling gained, or would gain, in the user's words."""

import time

import numpy as np

from capture_ros.files.logs import Log
from capture_ros.regions.distilling.model import StandIn
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.learning.model import LearnedModel
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_SAMPLES = 512  # in a plan with the default settings
_HORIZON = 20
_LONG_ENOUGH = 0.02  # s, from which a smaller batch's time is scaled up
_UNFAITHFUL = 1.2  # times the slow model's error


def rollout_seconds(system: System, log: Log) -> float:
    """About how long a default plan's rollouts take with `system`, from starts in a `log`."""
    count = system.spec.regions.particles
    windows = Windows.of(log, 1)
    rng = np.random.default_rng(0)
    for samples, steps in ((2, 1), (16, 2), (128, 4), (_SAMPLES, _HORIZON)):
        samples = min(samples, chunk_size(system, steps, count))
        starts, actions, previous = windows.take(rng.integers(len(windows), size=samples)).inputs
        inputs = Inputs(starts, actions.repeat(steps, axis=0), previous)
        seconds = np.inf
        for _ in range(3):  # the first may compile
            began = time.perf_counter()
            Forecast.run(system, inputs, count, 1, rng)
            seconds = min(seconds, time.perf_counter() - began)
        if seconds > _LONG_ENOUGH:
            break
    return seconds * _SAMPLES * _HORIZON / (samples * steps)


def speed_advice(system: System, log: Log) -> list[str]:
    """A sentence, if the model of `system` is too slow to plan with, as timed on a `log`."""
    if isinstance(system.model, LearnedModel) or not system.spec.action or not Windows.of(log, 1):
        return []
    if system.spec.sensor:  # which cannot be distilled
        return []
    seconds = rollout_seconds(system, log)
    if seconds < system.spec.period:
        return []
    return [
        f"This model takes about {_duration(seconds)} for a plan of {_SAMPLES} x {_HORIZON}, and "
        f"the period is {_duration(system.spec.period)}. To plan in real time, fit with --distil."
    ]


def distilled(predictor: RegionPredictor, slow: System, log: Log) -> list[str]:
    """Lines on the stand-in of `predictor`, if it has one, beside the model of a `slow` system.

    Both are timed from starts in a `log`.
    """
    system = predictor.system
    model = system.model
    if not isinstance(model, StandIn):
        return []
    before, after = (rollout_seconds(one, log) for one in (slow, system))
    lines = [
        f"Distilled a stand-in, which rolls out {_SAMPLES} x {_HORIZON} in {_duration(after)}; "
        f"the model takes about {_duration(before)}",
        f"  Root-mean-square errors {predictor.calibration.steps} ahead, on the training split:",
    ]
    worse = []
    for name, (own, learned, apart) in zip(system.spec.configuration, model.errors.T, strict=True):
        lines.append(f"  {name}: model {own:.2g}, stand-in {learned:.2g}, between them {apart:.2g}")
        worse += [name] * bool(learned > _UNFAITHFUL * own)
    if worse:
        lines.append(
            f"The stand-in misses {', '.join(worse)} by more than the model does, so its regions "
            "are wider. They still cover; more --queries may narrow them."
        )
    if before < after:
        lines.append("The model is quicker than its stand-in; fit it without distilling.")
    return lines


def _duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (1e3 * seconds, "ms")
    return f"{float(f'{value:.2g}'):,g} {unit}"
