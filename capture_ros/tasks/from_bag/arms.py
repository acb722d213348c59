"""The states and actions of a robot that is described by its joints."""

import re

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.tasks.from_bag.layouts import NUMBERS
from capture_ros.tasks.from_bag.motion import Motion, rms
from capture_ros.tasks.from_bag.robot import Robot
from capture_ros.tasks.from_bag.topics import Signal, Topic

_STILL = 0.005  # radians or metres


def joint_motion(joints: Topic) -> Motion:
    """The motion of the `joints` that move. Raises InputError if none does."""
    moving = _moving(joints)
    if not moving:
        raise InputError(f"no joint on {joints} moves; record the robot as it usually moves")
    return Motion(joints, moving, [quantity for quantity in moving if _wraps(joints, quantity)])


def arm(joints: Topic, commands: list[Topic], motion: Motion) -> Robot:
    """The robot with these `joints`, their `motion`, and its `commands`."""
    positions = [Signal(_name(quantity), joints, quantity) for quantity in _moving(joints)]
    robot = Robot(state=[*positions], configuration=[signal.name for signal in positions])
    for name, _, quantity in positions:
        velocity = quantity.replace("position", "velocity", 1)
        if joints.spread(velocity) > 0:
            robot.state.append(Signal(f"{name}_velocity", joints, velocity))
        if _wraps(joints, quantity):
            robot.angles.append(name)
    names = [_name(quantity) for quantity in joints.fields if quantity.startswith("position ")]
    if still := [name for name in names if name not in robot.configuration]:
        robot.notes.append(f"These joints do not move, and are left out: {', '.join(still)}.")
    unnamed = joint_actions(commands)
    for place, name in enumerate(robot.configuration):
        for action in unnamed:
            if _is_setpoint(action, name, motion.positions[:, place], motion):
                robot.add_setpoint(name, action)
                unnamed.remove(action)
                break
    robot.action += unnamed
    return robot


def joint_actions(commands: list[Topic]) -> list[Signal]:
    """An action for each number that changes in those of `commands` that are for joints."""
    actions: list[Signal] = []
    for topic in commands:
        for quantity in topic.fields:
            if topic.spread(quantity) > 0 and topic.kind in NUMBERS:
                index = len(actions) if len(commands) > 1 else quantity
                actions.append(Signal(f"command_{index}", topic, quantity))
            elif topic.spread(quantity) > 0 and " " in quantity:
                part = quantity.partition(" ")[0]
                actions.append(Signal(f"{_name(quantity)}_{part}_command", topic, quantity))
    return actions


def _is_setpoint(action: Signal, name: str, positions: Array, motion: Motion) -> bool:
    """An array does not say what it commands, but a joint stays near to its setpoint."""
    if action.topic.kind not in NUMBERS:
        return action.name == f"{name}_position_command"
    errors = motion.held(action.topic, [action.quantity])[:, 0] - positions
    return bool(np.median(np.abs(errors)) < rms(positions - positions.mean()) / 2)


def _moving(joints: Topic) -> list[str]:
    positions = [quantity for quantity in joints.fields if quantity.startswith("position ")]
    return [quantity for quantity in positions if joints.spread(quantity) > _STILL]


def _wraps(joints: Topic, quantity: str) -> bool:
    """Whether the joint is seen to jump by a whole turn."""
    return bool((np.abs(np.diff(joints.samples(quantity))) > 1.5 * np.pi).any())


def _name(quantity: str) -> str:
    """A state's name, for a quantity such as `position arm/elbow`."""
    name = re.sub(r"\W", "_", quantity.partition(" ")[2])
    return f"joint_{name}" if re.fullmatch(r"\d*|t|episode", name, re.IGNORECASE) else name
