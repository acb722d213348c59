"""States, with what the robot perceives, and the commands that answer them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.arrays import Array, checked
from capture_ros.demo.simulation import Observation
from capture_ros.errors import InputError
from capture_ros.files.schema import validate
from capture_ros.files.signals import Signals
from capture_ros.nodes.convert.numbers import floats, rows
from capture_ros.planning import Plan
from capture_ros.tasks import Outcome
from capture_ros.tasks.plant import Percept
from capture_ros.world.obstacles import SHAPES, Obstacle

_MOST_OBSTACLES = 1000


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


def observation(message: msg.State, spec: Signals) -> Observation:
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


def _percept(message: msg.Percept, spec: Signals) -> Percept:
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


def planned_actions(message: msg.Command, spec: Signals) -> Array:
    """A command's action, and any that it plans after that: (T, m)."""
    later = list(rows(message.plan, spec.action, "plan")[1:]) if message.plan else []
    return np.array([checked(message.action, spec.action, "action"), *later])


def joint_message(header: Header, joints: dict[str, float]) -> JointState:
    """Joint positions by name."""
    return JointState(header=header, name=list(joints), position=floats(list(joints.values())))
