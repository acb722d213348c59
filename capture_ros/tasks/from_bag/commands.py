"""Choosing the topic that the robot obeys."""

import numpy as np

from capture_ros.files.bag_files import Bag
from capture_ros.tasks.from_bag.layouts import ACKERMANN, JOINTS, TWISTS, read_usual
from capture_ros.tasks.from_bag.motion import TICK, Motion, explained
from capture_ros.tasks.from_bag.topics import (
    FEWEST_STATES,
    Preference,
    Topic,
    choose,
    is_named_as_command,
    kind_of,
    shared_namespace,
)

_WHATEVER_THE_NAME = (*TWISTS, *ACKERMANN, "JointTrajectory")
COMMAND_KINDS = (*TWISTS, *ACKERMANN, "PoseStamped", *JOINTS)


def read_commands(bag: Bag) -> list[Topic]:
    """The topics of `bag` that may command a robot, by their types and their names."""
    topics = []
    for name, count in bag.counts.items():
        kind = kind_of(bag, name)
        is_likely = kind in _WHATEVER_THE_NAME or is_named_as_command(name)
        is_a_goal = kind == "PoseStamped" and count < FEWEST_STATES
        if count and kind in COMMAND_KINDS and is_likely and not is_a_goal:
            topics += read_usual(bag, name)
    return topics


def measures_velocity(topic: Topic, motion: Motion) -> bool:
    """Whether `topic` is a twist that reports the `motion`: it never leads it, and never holds."""
    if topic.kind not in TWISTS or is_named_as_command(topic.name):
        return False
    rows = np.column_stack([*topic.values.values()])
    rows = rows[rows.any(axis=1)]
    changes = np.diff(rows, axis=0).any(axis=1)
    twists = motion.held(topic, [*topic.fields])
    fit = max(explained(twists, motion.own_rates), explained(twists, motion.rates))
    return int(changes.sum()) > len(rows) / 2 and fit.share > 0.5 and fit.lag <= TICK


def choose_command(
    topics: list[Topic], state: Topic, motion: Motion
) -> tuple[Topic, dict[str, str]]:
    """The one of `topics` that the `motion` of `state` follows, and why not each of the others."""

    def suits(topic: Topic) -> int:
        if topic.kind in JOINTS:
            return 3 if state.kind == "JointState" else 0
        return 1 if topic.kind == "PoseStamped" else 2

    def share(topic: Topic) -> float:
        commands = motion.held(topic, [*topic.fields])
        effects = (motion.own_rates, motion.rates, motion.positions)
        return max(explained(commands, effect).share for effect in effects)

    preferences = [
        Preference(lambda topic: any(map(topic.is_used, topic.fields)), "is always zero"),
        Preference(suits, f"is not the usual type of command for {state}"),
        Preference(share, "explains less of the motion", 0.03),
        Preference(lambda topic: shared_namespace(topic.name, state.name), "is another robot's"),
        Preference(lambda topic: topic.name.endswith("cmd_vel"), "explains no more than cmd_vel"),
    ]
    return choose(topics, preferences)
