"""The rival: a capped setpoint, with the tricks that need neither a checker nor a verifier."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.robots.quadrotor.plant import WAYPOINT_RADIUS


class Cap(NamedTuple):
    """The rival's settings. With the defaults, it is a plain cap.

    Attributes:
        reach: The cap: how far the setpoint may be from the vehicle, in metres.
        lead: It is measured from where the velocity leads in so many seconds.
        steer: It aims against the velocity across its path, by so many seconds of that.
        climb: It aims higher or lower by this share of the height that is left to gain or lose.
        past: It aims so many metres past a waypoint.
        straight: And so many more, times the cosine of the turn there.
        finish: And so many past the last waypoint.
        early: It turns to the next leg so many seconds before it would arrive.
    """

    reach: float
    lead: float = 0.0
    steer: float = 0.0
    climb: float = 0.0
    past: float = 0.0
    straight: float = 0.0
    finish: float = 0.0
    early: float = 0.0


@inlined
def dot(a: Array, b: Array) -> float:
    """Of two vectors (3,)."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def capped_setpoint(cap: Cap, state: Array, waypoints: Array) -> Array:
    """The setpoint (3,) at a measured `state` (12,), with these `waypoints` (k, 3) left."""
    position, velocity = state[:3], state[3:6]
    ahead = waypoints[0] - position
    distance = np.sqrt(dot(ahead, ahead))
    closing = dot(velocity, ahead) / distance
    if len(waypoints) > 1 and distance < WAYPOINT_RADIUS + cap.early * closing:
        waypoints = waypoints[1:]
        ahead = waypoints[0] - position
        distance = np.sqrt(dot(ahead, ahead))
        closing = dot(velocity, ahead) / distance
    past = cap.finish
    if len(waypoints) > 1:
        leg = waypoints[1] - waypoints[0]
        past = cap.past + cap.straight * dot(leg, ahead) / (distance * np.sqrt(dot(leg, leg)))
    aim = ahead * (1 + (max(past, 0.0) + cap.steer * closing) / distance)
    aim -= (cap.steer + cap.lead) * velocity
    aim[2] += cap.climb * ahead[2]
    return position + cap.lead * velocity + aim * min(1.0, cap.reach / np.sqrt(dot(aim, aim)))
