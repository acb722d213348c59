"""Choosing the topic that says where the robot is."""

import re

import numpy as np

from capture_ros.errors import InputError
from capture_ros.files.bag_files import Bag
from capture_ros.files.fields import frame_name
from capture_ros.tasks.from_bag.layouts import JOINTS, POSES, TRANSFORMS, read_usual
from capture_ros.tasks.from_bag.topics import (
    FEWEST_STATES,
    Preference,
    Topic,
    choose,
    is_named_as_command,
    kind_of,
    shared_namespace,
)

STATE_KINDS = (*POSES, "JointState", *TRANSFORMS)
_STILL = 0.02  # metres or radians
_SLOWEST = 3  # Hz; a slower topic is taken only if there is no other
_TRUTH = re.compile(r"truth|[/_]gt([/_]|$)|gazebo|p3d", re.IGNORECASE)
_FUSED = re.compile(r"filtered|fused|ekf|ukf|combined", re.IGNORECASE)


def choose_state(
    bag: Bag, commands: list[Topic], named: str | None, frame: str | None
) -> tuple[Topic, dict[str, str]]:
    """The topic of the robot's pose or joints, and why not each of the others.

    Args:
        bag: The recording.
        commands: The topics that may command the robot.
        named: The topic to take, if the user gave one.
        frame: The child frame on /tf to take, if the user gave one.

    Raises:
        InputError: No topic will do.
    """
    usual = [name for name in bag.counts if kind_of(bag, name) in STATE_KINDS]
    names = [named] if named else [name for name in usual if not is_named_as_command(name)]
    has_joint_commands = any(topic.kind in JOINTS for topic in commands)
    topics = [] if frame else _read(bag, names, (*POSES, "JointState"))
    if not any(topic.kind in POSES and moves(topic) and _is_frequent(topic) for topic in topics):
        topics += _read(bag, names, TRANSFORMS)
    if frame:
        topics = _with_frame(topics, frame)
    if not topics:
        raise InputError(
            f"no topic has {FEWEST_STATES} or more messages that say where the robot is; record "
            f"one of {', '.join([*POSES, 'JointState'])} or /tf, or write the task file by hand; "
            f"the bag has {', '.join(sorted(bag.counts)) or 'no topic'}"
        )

    def suits(topic: Topic) -> int:
        """A base's wheels are joints too, and an arm's hand has a pose."""
        if topic.kind == "JointState":
            return 2 if has_joint_commands else 0
        return 3 if topic.kind == "Odometry" else 1

    def nearness(topic: Topic) -> int:
        return shared_namespace(topic.name, commands[0].name) if len(commands) == 1 else 0

    longest = max(np.ptp(topic.recorded) for topic in topics) or 1
    preferences = [
        Preference(moves, "does not move"),
        Preference(_is_frequent, f"comes at under {_SLOWEST} Hz"),
        Preference(lambda topic: np.ptp(topic.recorded) / longest, "covers less of the bag", 0.3),
        Preference(lambda topic: not _TRUTH.search(topic.name), "is a simulator's truth"),
        Preference(suits, "says less about how the robot moves"),
        Preference(nearness, "is in another namespace than the commands"),
        Preference(lambda topic: not topic.child or "base" in topic.child, "is not the base"),
        Preference(lambda topic: "map" not in topic.frame, "is in the map's frame, which jumps"),
        Preference(lambda topic: bool(_FUSED.search(topic.name)), "is not the fused estimate"),
        Preference(lambda topic: np.log(len(topic)), "has fewer messages", 0.3),
    ]
    return choose(topics, preferences)


def _read(bag: Bag, names: list[str], kinds: tuple[str, ...]) -> list[Topic]:
    topics = [one for name in names if kind_of(bag, name) in kinds for one in read_usual(bag, name)]
    return [
        topic
        for topic in topics
        if any(len(topic.intervals(name)) + 1 >= FEWEST_STATES for name in _positions(topic))
    ]


def _with_frame(topics: list[Topic], frame: str) -> list[Topic]:
    matches = [topic for topic in topics if topic.child == frame_name(frame)]
    if not matches:
        frames = ", ".join(topic.child for topic in topics) or "none"
        raise InputError(
            f"--frame {frame}: is not a child of odom, map or world on /tf; those are: {frames}"
        )
    return matches


def _positions(topic: Topic) -> list[str]:
    return [name for name in topic.fields if name.startswith(("position ", "x", "y", "z"))]


def moves(topic: Topic) -> bool:
    """Whether the pose or any joint on `topic` changes by more than noise."""
    return any(topic.spread(name) > _STILL for name in ("heading", *_positions(topic)))


def _is_frequent(topic: Topic) -> bool:
    return bool(np.median(np.diff(topic.times)) < 1 / _SLOWEST)
