"""States, with what the robot perceives, and the commands that answer them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.files.clocks import to_stamp
from capture_ros.files.schema import validate
from capture_ros.files.signals import Signals
from capture_ros.nodes.convert.numbers import floats, rows
from capture_ros.planning import Plan
from capture_ros.runtime.observation import Observation
from capture_ros.tasks import Outcome
from capture_ros.world import World
from capture_ros.world.obstacles import SHAPES, Obstacle

_MOST_OBSTACLES = 1000
_ObstacleRow = tuple[str, str, tuple[float, ...]]  # a name, a shape and its values


def state_message(header: Header, now: Observation, true_state: Array, spec: Signals) -> msg.State:
    """A plant's `true_state` (d,), with its observation `now` as a percept if that says more.

    The message has this `header`, and counts its step in periods of `spec`.
    """
    message = msg.State(
        header=header,
        episode=now.run,
        step=now.step(spec.period),
        state=floats(true_state),
        applied=floats(now.applied),
        outcome=now.outcome.value,
    )
    if len(now.waypoints) or now.world or not np.array_equal(now.state, true_state):
        percept = msg.Percept(state=floats(now.state), waypoints=floats(now.waypoints))
        percept.obstacles = obstacle_messages(now.world)
        message.percept = [percept]
    return message


def observation(message: msg.State, spec: Signals) -> Observation:
    """What the robot knows, from a plant's `message`: its percept, if it has one.

    The stamp is the time since the episode began. Empty fields mean at rest and running.

    Raises:
        InputError: It is not a state of the robot in `spec`.
    """
    if message.outcome not in ("", *Outcome):
        raise InputError(f"outcome '{message.outcome}' is not one of {', '.join(Outcome)}")
    now = Observation(
        stamp=to_stamp(message.step * spec.period),
        state=checked(message.state, spec.state, "state"),
        applied=checked(message.applied or np.zeros(len(spec.action)), spec.action, "applied"),
        run=message.episode,
        outcome=Outcome(message.outcome or Outcome.RUNNING),
    )
    if not message.percept:
        if spec.sensor:
            raise InputError("percept: is missing; this task's sensor is measured there")
        return now
    percept = message.percept[0]
    if percept.waypoints:
        now = now._replace(waypoints=rows(percept.waypoints, spec.setpoint, "waypoints"))
    measured = checked(percept.state, spec.sensed.state, "percept")
    return now._replace(state=measured, world=world(percept.obstacles))


def obstacle_messages(source: World) -> list[msg.Obstacle]:
    """The shapes of the world `source`."""
    return _obstacle_messages(source.obstacles)


@lru_cache(maxsize=2)  # obstacles seldom change from one message to the next
def _obstacle_messages(obstacles: tuple[Obstacle, ...]) -> list[msg.Obstacle]:
    return [
        msg.Obstacle(name=obstacle.name, shape=obstacle.shape, values=floats(obstacle.values))
        for obstacle in obstacles
    ]


def world(messages: Sequence[msg.Obstacle]) -> World:
    """The world of these obstacle `messages`. Raises InputError for a bad one, or over 1,000."""
    if len(messages) > _MOST_OBSTACLES:
        raise InputError(f"obstacles: a message may hold {_MOST_OBSTACLES:,}; send the nearest")
    return _world(tuple((one.name, one.shape, tuple(one.values)) for one in messages))


@lru_cache(maxsize=2)
def _world(obstacles: tuple[_ObstacleRow, ...]) -> World:
    return World(*(_obstacle(*row) for row in obstacles))


@lru_cache(maxsize=_MOST_OBSTACLES)
def _obstacle(name: str, shape: str, values: tuple[float, ...]) -> Obstacle:
    if shape not in SHAPES:
        raise InputError(f"an obstacle's shape is '{shape}'; give one of {', '.join(SHAPES)}")
    return validate(Obstacle, {"name": name, shape: values}, "an obstacle")


def command_message(header: Header, answered: msg.State, plan: Plan) -> msg.Command:
    """The `plan` for the state that is `answered`, under this `header`."""
    return msg.Command(
        header=header,
        episode=answered.episode,
        step=answered.step,
        action=floats(plan.action),
        plan=floats(plan.actions),
        path=floats(plan.path),
        safe=plan.safe,
        cost_names=list(plan.costs),
        costs=floats(list(plan.costs.values())),
    )


def planned_actions(message: msg.Command, spec: Signals) -> Array:
    """The action of a command `message`, and any that it plans after that: (T, m).

    Raises:
        InputError: They are not actions of the robot in `spec`.
    """
    later = list(rows(message.plan, spec.action, "plan")[1:]) if message.plan else []
    return np.array([checked(message.action, spec.action, "action"), *later])


def joint_message(header: Header, joints: dict[str, float]) -> JointState:
    """The positions of `joints` by name, in radians or metres, under this `header`."""
    return JointState(header=header, name=list(joints), position=floats(list(joints.values())))
