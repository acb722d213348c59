"""From a bag to the keys of a task."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.bag_files import Bag, open_bag
from capture_ros.files.command_types import usual_type
from capture_ros.files.log_files import read_logs
from capture_ros.files.schema import validate
from capture_ros.tasks.from_bag.arms import arm, joint_actions, joint_motion
from capture_ros.tasks.from_bag.commands import (
    COMMAND_KINDS,
    choose_command,
    measures_velocity,
    read_commands,
)
from capture_ros.tasks.from_bag.footprints import published_footprint
from capture_ros.tasks.from_bag.layouts import ACKERMANN, JOINTS, TWISTS, read_usual
from capture_ros.tasks.from_bag.motion import Motion
from capture_ros.tasks.from_bag.robot import Robot
from capture_ros.tasks.from_bag.states import STATE_KINDS, choose_state, moves
from capture_ros.tasks.from_bag.timeouts import command_timeout
from capture_ros.tasks.from_bag.topics import Signal, Topic, kind_of
from capture_ros.tasks.from_bag.vehicles import vehicle, vehicle_actions, vehicle_motion
from capture_ros.tasks.task_file import TaskFile

_PERIODS = (0.05, 0.1, 0.2, 0.25, 0.5)  # seconds
_LOOK_AHEAD = 1.0  # seconds
_MOST_STEPS = 100


@dataclass(frozen=True)
class Draft:
    """A task that reads a bag.

    Attributes:
        keys: A task file's keys, as `load_task` takes them.
        rows: How many rows the bag gives, one period apart.
        passed_over: For each other topic that might have served, why it was not taken.
        notes: What else the user should know, in whole sentences.
    """

    keys: dict[str, Any]
    rows: int
    passed_over: dict[str, str]
    notes: list[str]


def draft_task(
    path: str | Path,
    *,
    state: str | None = None,
    action: str | None = None,
    frame: str | None = None,
    period: float | None = None,
) -> Draft:
    """The task that a bag shows. What is not given is chosen from its messages.

    Args:
        path: The bag.
        state: The topic of the robot's pose, or of its joints.
        action: The topic of its commands.
        frame: The robot's frame, to take its pose from /tf.
        period: Seconds from one row to the next.

    Raises:
        InputError: The bag cannot be read, or has no topic that will do; or a choice is wrong.
    """
    if period is not None and not 0 < period < math.inf:
        raise InputError(f"--period is {period:g}; give seconds, above zero")
    with open_bag(Path(path)) as bag:
        state = state and _named(bag, "--state", state, STATE_KINDS)
        action = action and _named(bag, "--action", action, COMMAND_KINDS)
        robot, seen, passed_over = _survey(bag, state, action, frame)
    keys = _keys(robot, period or _period(robot)) | seen
    keys = {key: value for key, value in keys.items() if value}
    log = read_logs(path, validate(TaskFile, keys, path))
    return Draft(keys, len(log.states), passed_over, robot.notes)


def _named(bag: Bag, option: str, name: str, kinds: Collection[str]) -> str:
    """The topic that the user means by `name`, with or without its leading slash."""
    usable = [
        topic for topic, count in bag.counts.items() if count and kind_of(bag, topic) in kinds
    ]
    for topic in usable:
        if topic.lstrip("/") == name.lstrip("/"):
            return topic
    raise InputError(
        f"{option} {name}: is not a topic with messages of a type that init knows; "
        + (f"give one of {', '.join(sorted(usable))}" if usable else "write the task file by hand")
    )


def _survey(
    bag: Bag, state_name: str | None, action_name: str | None, frame: str | None
) -> tuple[Robot, dict[str, Any], dict[str, str]]:
    """The robot, the further keys that the bag shows, and the topics that were passed over."""
    likely = read_commands(bag)
    offered = read_usual(bag, action_name) if action_name else likely
    state, passed_over = choose_state(bag, offered, state_name, frame)
    is_arm = state.kind == "JointState"
    motion = joint_motion(state) if is_arm else vehicle_motion(state)
    twists = [one for one in likely if one.name != action_name and measures_velocity(one, motion)]
    offered = [one for one in offered if one not in twists and one.name != state.name]
    commands, other_commands = _commands(offered, state, motion)
    if is_arm:
        robot = arm(state, commands, motion)
    else:
        twist = state if state.kind == "Odometry" else next(iter(twists), None)
        robot = vehicle(state, twist, commands, motion)
    seen: dict[str, Any] = {}
    if "heading" in robot.pose:
        seen["footprint"] = published_footprint(bag, state)
    if commands and commands[0].kind in (*TWISTS, *ACKERMANN):
        robot.action = vehicle_actions(commands[0])
        seen["command_timeout"] = command_timeout(commands[0], motion)
        fields = (commands[0].fields[signal.quantity] for signal in robot.action)
        if bag.types[commands[0].name] != usual_type(fields):
            seen["command_type"] = bag.types[commands[0].name]
    elif commands and commands[0].kind in JOINTS and not is_arm:
        robot.action = joint_actions(commands)
    robot.notes += _notes(robot, state, seen)
    return robot, seen, passed_over | other_commands


def _notes(robot: Robot, state: Topic, seen: dict[str, Any]) -> Iterator[str]:
    """What the bag lacks, and what was inferred from it."""
    if not moves(state):
        yield f"{state} does not move. Fit on a bag of the robot as it usually moves."
    if not robot.action:
        yield (
            "No commands were found, so the regions will allow for whatever the robot was told. "
            "Record its commands too, or give --action."
        )
    elif not any(topic.is_used(quantity) for _, topic, quantity in robot.action):
        yield f"{robot.action[0].topic} is always zero. Record the topic that the robot obeys."
    if seen.get("footprint"):
        yield "The footprint is the one that was published, with any padding."
    if timeout := seen.get("command_timeout"):
        yield f"The robot was seen to stop by itself after {timeout:g} s without a command."


def _commands(
    offered: list[Topic], state: Topic, motion: Motion
) -> tuple[list[Topic], dict[str, str]]:
    """The topics that command the robot, and why not the others. Each joint may have its own."""
    if not offered:
        return [], {}
    chosen, passed_over = choose_command(offered, state, motion)
    if chosen.kind != "Float64":
        return [chosen], passed_over
    commands = sorted((topic for topic in offered if topic.kind == chosen.kind), key=str)
    taken = {*map(str, commands)}
    return commands, {name: why for name, why in passed_over.items() if name not in taken}


def _period(robot: Robot) -> float:
    """A round period that no state is slower than: 20 Hz if the commands are, and else 10 Hz."""
    measured = _intervals(robot.state)
    # An uneven topic's longer intervals must not count as dropouts.
    slowest = max(max(np.median(gaps), np.percentile(gaps, 90) / 1.3) for gaps in measured)
    commanded = [np.median(gaps) for gaps in _intervals(robot.action)]
    needed = max(slowest, min([0.1, *commanded]))
    return next((period for period in _PERIODS if period > 0.8 * needed), float(math.ceil(needed)))


def _intervals(signals: list[Signal]) -> list[Array]:
    """The intervals of each of `signals` that has any."""
    intervals = [signal.topic.intervals(signal.quantity) for signal in signals]
    return [gaps for gaps in intervals if len(gaps)]


def _keys(robot: Robot, period: float) -> dict[str, Any]:
    topics: dict[str, dict[str, str]] = {}
    for name, topic, quantity in (*robot.state, *robot.action):
        topics.setdefault(topic.name, {})[name] = topic.fields[quantity]
    return {
        "state": [signal.name for signal in robot.state],
        "action": [signal.name for signal in robot.action],
        "angles": robot.angles,
        "period": period,
        "configuration": robot.configuration,
        "regions": {"steps": min(max(round(_LOOK_AHEAD / period), 1), _MOST_STEPS)},
        "pose": robot.pose,
        "world_frame": robot.world_frame,
        "setpoint": robot.setpoint,
        "controls": {signal.name: _range(signal) for signal in robot.action},
        "topics": topics,
    }


def _range(action: Signal) -> list[float]:
    """The range that was commanded, rounded outwards. It holds the zero that stops the robot."""
    values = action.topic.samples(action.quantity).tolist()
    if not action.name.startswith("setpoint_"):
        values.append(0.0)
    lower = math.floor(round(min(values) * 1000, 2))
    upper = math.ceil(round(max(values) * 1000, 2))
    return [lower / 1000, upper / 1000]
