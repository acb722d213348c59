"""Every conversion between the library's values and ROS 2 messages.

Numbers pass through `float`, `int` or `array` here, because a NumPy scalar in a message can abort
the process.
"""

import json
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from numpy.typing import ArrayLike
from sensor_msgs.msg import JointState
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros import msg
from capture_ros.arrays import Array, checked
from capture_ros.bands import Band, BandPredictor
from capture_ros.conformal import Monitor
from capture_ros.demo.steps import Observation
from capture_ros.errors import InputError
from capture_ros.files.archive import digest
from capture_ros.files.obstacles import SHAPES, Obstacle
from capture_ros.files.schema import validate
from capture_ros.files.task_file import TaskFile
from capture_ros.planning import Plan
from capture_ros.regions import Region, RegionPredictor, Space, System
from capture_ros.regions.described import space_from_description
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.roa import Answer
from capture_ros.tasks import Outcome
from capture_ros.tasks.plant import Percept
from capture_ros.tasks.shapes import CLEAR_ALL, Shape, as_markers

_MOST_OBSTACLES = 1000


def floats(values: ArrayLike) -> "array[float]":
    """Any numbers, flat, for a float64[] field."""
    return array("d", np.asarray(values, dtype=np.float64).tobytes())


def rows(values: ArrayLike, names: tuple[str, ...], label: str) -> Array:
    """A float64[] field as one or more finite rows, with a value for each of `names`."""
    flat = np.asarray(values, dtype=np.float64)
    whole = len(names) and len(flat) and len(flat) % len(names) == 0
    return checked(flat.reshape(-1, len(names)) if whole else flat[None], names, label)


def state_message(header: Header, now: Observation) -> msg.State:
    """The plant's state."""
    return msg.State(
        header=header,
        episode=now.episode,
        step=now.step,
        state=floats(now.state),
        applied=floats(now.applied),
        outcome=now.outcome.value,
        percept=[_percept_message(now.percept)] if now.percept else [],
    )


def observation(message: msg.State, spec: TaskFile) -> Observation:
    """The plant's state, if it is one of this task's. Empty fields mean at rest and running."""
    applied = message.applied or np.zeros(len(spec.action))
    if message.outcome not in ("", *Outcome):
        raise InputError(f"outcome '{message.outcome}' is not one of {', '.join(Outcome)}")
    return Observation(
        message.episode,
        message.step,
        checked(message.state, spec.state, "state"),
        checked(applied, spec.action, "applied"),
        Outcome(message.outcome or Outcome.RUNNING),
        _percept(message.percept[0], spec) if message.percept else None,
    )


def _percept_message(percept: Percept) -> msg.Percept:
    return msg.Percept(
        state=floats(percept.state),
        waypoints=floats(percept.waypoints),
        obstacles=obstacle_messages(percept.obstacles),
    )


def _percept(message: msg.Percept, spec: TaskFile) -> Percept:
    waypoints = (
        rows(message.waypoints, spec.setpoint, "waypoints")
        if message.waypoints
        else np.empty((0, 0))
    )
    return Percept(
        checked(message.state, spec.state, "percept"), waypoints, obstacles(message.obstacles)
    )


@lru_cache(maxsize=2)
def obstacle_messages(given: tuple[Obstacle, ...]) -> list[msg.Obstacle]:
    """Obstacles, which seldom change from one message to the next."""
    return [
        msg.Obstacle(name=one.name, shape=one.shape, values=floats(one.values)) for one in given
    ]


@lru_cache(maxsize=_MOST_OBSTACLES)
def _obstacle(name: str, shape: str, values: tuple[float, ...]) -> Obstacle:
    if shape not in SHAPES:
        raise InputError(f"an obstacle's shape is '{shape}'; give one of {', '.join(SHAPES)}")
    return validate(Obstacle, {"name": name, shape: values}, "an obstacle")


def obstacles(messages: Sequence[msg.Obstacle]) -> tuple[Obstacle, ...]:
    """Checked obstacles."""
    if len(messages) > _MOST_OBSTACLES:
        raise InputError(f"obstacles: a message may hold {_MOST_OBSTACLES:,}; send the nearest")
    return tuple(_obstacle(one.name, one.shape, tuple(one.values)) for one in messages)


def band_message(
    header: Header, found: Band, predictor: BandPredictor, calibration: str
) -> msg.IntervalBand:
    """A band, with its control points."""
    points = predictor.control_points(found)
    return msg.IntervalBand(
        header=header,
        calibration=calibration,
        alpha=float(predictor.alpha),
        names=list(predictor.box.spec.state),
        **{name: floats(values) for name, values in found._asdict().items()},
        knots=floats(points.knots),
        control_times=floats(points.times),
        control_lower=floats(points.lower),
        control_upper=floats(points.upper),
        spline_residual=floats(points.residual),
    )


def band(message: msg.IntervalBand) -> Band:
    """The band in a message."""
    parts = (
        np.reshape(getattr(message, name), (-1, len(message.names))) for name in Band._fields[1:]
    )
    return Band(np.array(message.times), *parts)


def label_message(header: Header, state: Array, answer: Answer, calibration: str) -> msg.RoaLabel:
    """The verifier's answer for one state."""
    fields = {name: column.item() for name, column in answer.columns().items()}
    return msg.RoaLabel(header=header, calibration=calibration, state=floats(state), **fields)


def fill_answer(reply: Any, parts: Sequence[Answer]) -> None:
    """The verifier's answers, end to end, into a reply."""
    answer = Answer(*map(np.concatenate, zip(*parts, strict=True)))
    for name, column in answer.columns().items():
        if name.startswith("p_"):
            setattr(reply, name, floats(column))
        else:
            setattr(reply, f"{name}s", column.tolist())


def command_message(header: Header, now: Observation, plan: Plan) -> msg.Command:
    """The plan that answers a state."""
    return msg.Command(
        header=header,
        episode=now.episode,
        step=now.step,
        action=floats(plan.action),
        plan=floats(plan.actions),
        path=floats(plan.path),
        safe=plan.safe,
        cost_names=list(plan.costs),
        costs=floats(list(plan.costs.values())),
    )


def planned_actions(message: msg.Command, spec: TaskFile) -> Array:
    """A command's action, and any that it plans after that: (T, m)."""
    later = list(rows(message.plan, spec.action, "plan")[1:]) if message.plan else []
    return np.array([checked(message.action, spec.action, "action"), *later])


def particles_message(header: Header, now: Observation, forecast: Forecast) -> msg.Particles:
    """The forecast of one sample."""
    return msg.Particles(
        header=header,
        episode=now.episode,
        step=now.step,
        state=floats(now.state),
        actions=floats(forecast.actions),
        count=forecast.particles.shape[2],
        particles=floats(forecast.particles),
    )


def forecast(message: msg.Particles, predictor: RegionPredictor) -> Forecast:
    """The forecast of one sample, if it has the form that was calibrated."""
    spec, calibration = predictor.system.spec, predictor.calibration
    actions = rows(message.actions, spec.action, "actions")
    predictor.require_step(len(actions))
    shape = (len(actions), len(spec.state), calibration.particles, 1)
    # In the precision that they were calibrated in.
    particles = np.array(message.particles, dtype=calibration.probes["particles"].dtype)
    if particles.size != np.prod(shape) or not np.isfinite(particles).all():
        raise InputError(f"particles must be {' x '.join(map(str, shape[:3]))} finite numbers")
    start = checked(message.state, spec.state, "state")[:, None]
    return Forecast(
        predictor.system, start, actions[:, :, None], particles.reshape(shape), calibration.steps
    )


@lru_cache(maxsize=8)
def _description(space: Space) -> str:
    return json.dumps(space.describe(), separators=(",", ":"))


@lru_cache(maxsize=8)
def _described(text: str) -> Space:
    return space_from_description(json.loads(text))


def region_message(
    header: Header, region: Region, steps_ahead: int, predictor: RegionPredictor, calibration: str
) -> msg.PredictionRegion:
    """All that a subscriber needs to test membership."""
    lower, upper = region.bounds()
    return msg.PredictionRegion(
        header=header,
        calibration=calibration,
        steps_ahead=steps_ahead,
        alpha=float(predictor.calibration.alpha),
        names=list(predictor.system.spec.configuration),
        is_angle=region.is_angle.tolist(),
        scale=floats(region.scale),
        particles=floats(region.particles),
        k=region.k,
        space=_description(region.space),
        kinds=list(region.space.kinds),
        thresholds=floats(region.thresholds),
        lower=floats(lower),
        upper=floats(upper),
    )


def region(message: msg.PredictionRegion, space: Space | None = None) -> Region:
    """The region in a message. Pass `space` only if it is one of your own."""
    return Region(
        space or _described(message.space),
        np.reshape(message.particles, (-1, len(message.scale))),
        np.array(message.scale),
        np.array(message.is_angle),
        message.k,
        np.array(message.thresholds),
    )


def calibration_message(header: Header, predictor: RegionPredictor) -> msg.Calibration:
    """The whole calibration, and a summary for people."""
    calibration, fitted = predictor.calibration, encode_regions(predictor)
    return msg.Calibration(
        header=header,
        name=digest(fitted),
        alpha=float(calibration.alpha),
        steps=calibration.steps,
        kinds=list(predictor.system.space.kinds),
        counts=calibration.counts.ravel().tolist(),
        fitted=array("B", fitted),
    )


def calibrated(message: msg.Calibration, system: System) -> RegionPredictor:
    """The predictor for a calibration, if it was fitted for this system."""
    return decode_regions(bytes(message.fitted), system, "the calibration message")


def revised(calibration: str, revision: int) -> str:
    """The name of a calibration as it has been widened."""
    return f"{calibration}+{revision}" if revision else calibration


def widened(message: msg.Widening, predictor: RegionPredictor) -> RegionPredictor:
    """The predictor under a message's factors."""
    factors = np.array(message.factors)
    shape = (len(predictor.calibrations), *predictor.calibration.partition.roots.shape)
    if factors.size != np.prod(shape) or not (factors >= 1).all():
        raise InputError(f"factors must be {' x '.join(map(str, shape))} numbers of 1 or more")
    return predictor.widened(factors.reshape(shape))


def coverage_message(
    header: Header, calibration: str, monitor: Monitor, kinds: list[str]
) -> msg.Coverage:
    """What a monitor finds, in as many of its tallies as there are `kinds`."""
    tallies = monitor.coverage()[: len(kinds)]
    return msg.Coverage(
        header=header,
        calibration=calibration,
        alpha=float(monitor.alpha),
        standing=monitor.standing.value,
        alarms=monitor.alarms,
        evidence=monitor.evidence,
        widening=float(monitor.factors.max()),
        kinds=kinds,
        counts=[one.count for one in tallies],
        coverage=floats([one.hits / (one.count or np.nan) for one in tallies]),
    )


def joint_message(header: Header, joints: dict[str, float]) -> JointState:
    """Joint positions by name."""
    return JointState(header=header, name=list(joints), position=floats(list(joints.values())))


def markers(header: Header, shapes: Sequence[Shape]) -> MarkerArray:
    """Shapes, which replace all that the last message showed."""
    drawn = [Marker(header=header, **CLEAR_ALL)]
    for one in as_markers(shapes):
        marker = Marker(header=header, ns=one.name, id=one.number, type=one.form)
        marker.color = ColorRGBA(**dict(zip("rgba", one.colour, strict=True)))
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in one.points]
        marker.scale.x, marker.scale.y, marker.scale.z = one.scale
        marker.pose.orientation.w = 1.0
        drawn.append(marker)
    return MarkerArray(markers=drawn)
