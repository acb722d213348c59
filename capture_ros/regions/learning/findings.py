"""What a learned model says of the robot: its dead times, its gains and its history."""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.learning.window_model import MeanModel, WindowModel
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor

_SETTLING_SECONDS = 2.0  # after the dead time
_MAX_STEPS = 300
_NUDGE = 0.25  # of an action's usual size
_PLANAR_RATES = ("forward speed", "sideways speed", "turn rate")


class Response(NamedTuple):
    """How the robot answers one action.

    Attributes:
        action: Its name.
        dead_time: Seconds until it begins to act.
        rate: The rate that it moves most, such as "turn rate".
        gain: That rate's change for a unit of the action, two seconds after that. It is taken
            around the action's median, which is clear of any saturation.
    """

    action: str
    dead_time: float
    rate: str
    gain: float


def responses(predictor: RegionPredictor) -> list[Response]:
    """One for each action, if the model of `predictor` was learned from whole windows."""
    predictor = predictor.with_history
    system = predictor.system
    model = getattr(system.model, "chosen", None)
    if not isinstance(model, WindowModel):
        return []
    spec = system.spec
    mean = model.mean
    names = [f"rate of {spec.state[axis]}" for axis in mean.layout.integrated]
    if mean.layout.is_planar:
        names[:3] = _PLANAR_RATES
    probes = predictor.calibration.probes
    settled = _SETTLING_SECONDS / spec.period + mean.dynamics.dead_time.max(initial=0)
    steps = min(math.ceil(settled), _MAX_STEPS)
    held = probes["actions"][:1].repeat(steps, axis=0)
    inputs = system.local(Inputs(probes["starts"], held, probes["previous"]))
    found = []
    for index, action in enumerate(spec.action):
        nudge = _NUDGE * mean.units.action_unit[index]
        more, less = held.copy(), held.copy()
        more[:, index] = np.median(held[0, index]) + nudge
        less[:, index] = np.median(held[0, index]) - nudge
        more, less = (_settled(mean, inputs._replace(actions=one)) for one in (more, less))
        changes = np.median(more - less, axis=1)
        most = int(np.abs(changes).argmax())
        gain = changes[most] * mean.units.rate_unit[most] / (2 * nudge * spec.period)
        dead_time = float(mean.dynamics.dead_time[index]) * spec.period
        found.append(Response(action, dead_time, names[most], float(gain)))
    return found


def _settled(mean: MeanModel, inputs: Inputs) -> Array:
    """The scaled rates (q, n) at the end of each window."""
    return mean.motion(inputs)[1].latents[-1, mean.layout.rates]


def findings(predictor: RegionPredictor) -> list[str]:
    """Lines that say which model `predictor` learned, and its `responses`.

    For a given model, they say only what the fit added to it: a dead time, or a filter.
    """
    system = predictor.with_history.system
    model = getattr(system.model, "chosen", None)
    if model is None:
        return _additions(predictor.with_history)
    if not isinstance(model, WindowModel):
        return ["Learned a model of single steps, with a forest of their errors"]
    kind = "lags and gains" + ", with a small network" * bool(len(model.mean.dynamics.hidden))
    periods = model.mean.history
    history = f"{periods * system.spec.period:.3g} s ({periods} periods) of" if periods else "no"
    return [
        f"Learned a model of {kind}; it takes {history} history",
        *(
            f"  {one.action}: dead time {one.dead_time:.2f} s, gain {one.gain:.2f} ({one.rate})"
            for one in responses(predictor)
        ),
    ]


def _additions(predictor: RegionPredictor) -> list[str]:
    period = predictor.system.spec.period
    calibration = predictor.calibration
    lines = []
    if dead_time := calibration.dead_time:
        lines.append(
            f"Commands act {dead_time * period:.3g} s later than in the model. Regions allow for "
            f"that, given {dead_time + 1} periods of history"
        )
    if calibration.filter:
        lines.append(
            f"Fitted a filter, which settles in {calibration.filter.settling * period:.3g} s. "
            "Regions run from its estimates, and cover what the sensor will show"
        )
    return lines
