"""Particles and prediction regions."""

import json
from functools import lru_cache

import numpy as np
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.arrays import checked
from capture_ros.errors import InputError
from capture_ros.nodes.convert.numbers import floats, rows
from capture_ros.regions import Region, RegionPredictor, Space, Tube
from capture_ros.regions.forecast import Forecast
from capture_ros.tasks.spaces import space_from_description


def particles_message(header: Header, answered: msg.Command, forecast: Forecast) -> msg.Particles:
    """The `forecast` of one sample, for the command that is `answered`, under this `header`."""
    return msg.Particles(
        header=header,
        episode=answered.episode,
        step=answered.step,
        state=floats(forecast.starts),
        actions=floats(forecast.actions),
        count=forecast.particles.shape[2],
        particles=floats(forecast.particles),
    )


def forecast(message: msg.Particles, predictor: RegionPredictor) -> Forecast:
    """The forecast in `message`. Raises InputError unless `predictor` is calibrated for it."""
    spec = predictor.system.spec
    calibration = predictor.calibration
    actions = rows(message.actions, spec.action, "actions")
    predictor.require_step(len(actions))
    shape = (len(actions), len(spec.state), calibration.particles, 1)
    # In the precision that they were calibrated in.
    particles = np.array(message.particles, dtype=calibration.probes["particles"].dtype)
    if particles.size != np.prod(shape) or not np.isfinite(particles).all():
        raise InputError(f"particles must be {' x '.join(map(str, shape[:3]))} finite numbers")
    start = checked(message.state, spec.state, "state")[:, None]
    return Forecast.of(
        predictor.system, start, actions[:, :, None], particles.reshape(shape), calibration.steps
    )


@lru_cache(maxsize=8)
def _description(space: Space) -> str:
    return json.dumps(space.describe(), separators=(",", ":"))


@lru_cache(maxsize=8)
def _described(text: str) -> Space:
    return space_from_description(json.loads(text))


def fill_region(
    message: msg.PredictionRegion, region: Region, steps_ahead: int, predictor: RegionPredictor
) -> None:
    """Put all that a subscriber needs to test membership in a message, as a reply comes with one.

    Args:
        message: It is changed in place.
        region: The region, over the task's configuration.
        steps_ahead: How many periods ahead that is.
        predictor: The one that made it.
    """
    message.steps_ahead = steps_ahead
    message.alpha = float(predictor.calibration.alpha)
    message.names = list(predictor.system.spec.configuration)
    message.is_angle = region.is_angle.tolist()
    message.scale = floats(region.scale)
    message.particles = floats(region.particles)
    message.k = region.k
    message.plane = list(region.plane)
    message.heading = region.heading
    message.space = _description(region.space)
    message.kinds = list(region.space.kinds)
    message.thresholds = floats(region.thresholds)
    message.lower, message.upper = map(floats, region.bounds())


def tube_message(header: Header, tube: Tube, predictor: RegionPredictor) -> msg.Tube:
    """A `tube` that `predictor` made, under the `header` of the state that it starts from."""
    spec = predictor.system.spec
    return msg.Tube(
        header=header,
        alpha=float(predictor.calibration.alpha),
        period=spec.period,
        names=list(spec.pose),
        has_heading=tube.has_heading,
        path=floats(tube.path),
        half_widths=floats(tube.half_widths),
        footprint=floats(tube.footprint),
    )


def tube(message: msg.Tube) -> Tube:
    """The tube in a `message`, in the frame of its header."""
    size = len(message.names)
    return Tube(
        np.reshape(message.path, (-1, size)),
        np.reshape(message.half_widths, (-1, size)),
        message.has_heading,
        np.reshape(message.footprint, (-1, 2)),
    )


def region(message: msg.PredictionRegion, space: Space | None = None) -> Region:
    """The region in a `message`, in the frame of its header.

    Raises:
        InputError: It is in a task's own space, and that `space` is not given.
    """
    return Region(
        space or _described(message.space),
        np.reshape(message.particles, (-1, len(message.scale))),
        np.array(message.scale),
        np.array(message.is_angle),
        message.k,
        np.array(message.thresholds),
        tuple(message.plane),
        message.heading,
    )
