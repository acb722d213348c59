"""The states and actions of a robot that drives or flies."""

import numpy as np

from capture_ros.tasks.from_bag.layouts import ACKERMANN, TWISTS
from capture_ros.tasks.from_bag.motion import Motion, explained, rms
from capture_ros.tasks.from_bag.robot import Robot
from capture_ros.tasks.from_bag.topics import Signal, Topic

_TWIST_ACTIONS = {
    "vx": "drive",
    "vy": "strafe",
    "vz": "lift",
    "wx": "roll_rate",
    "wy": "pitch_rate",
    "wz": "steer",
}
_CREEP = 0.02  # m/s or rad/s; slower motion is noise
_LEAST_CLIMB = 0.2  # metres
_LEAST_TILT = 0.02  # radians


def vehicle_motion(pose: Topic) -> Motion:
    """The motion of `pose`, in x, y, z and heading."""
    return Motion(pose, ("x", "y", "z", "heading"), ["heading"])


def vehicle(pose: Topic, twist: Topic | None, commands: list[Topic], motion: Motion) -> Robot:
    """The robot with this `pose`, its measured `twist`, its `commands` and its `motion`."""
    flies = _flies(pose, commands, motion)
    positions = ["x", "y", "z"] if flies else ["x", "y"]
    robot = Robot(configuration=positions, pose=[*positions])
    if pose.spread("heading") > 0 or rms(motion.own_rates[:, 1]) < _CREEP:
        robot.angles.append("heading")
        robot.pose.append("heading")
    else:
        robot.notes.append(f"The orientation on {pose} never changes, so there is no heading.")
    if flies:
        robot.angles += [name for name in ("roll", "pitch") if pose.spread(name) > _LEAST_TILT]
    robot.state = [Signal(name, pose, name) for name in (*positions, *robot.angles)]
    if twist:
        _add_velocities(robot, pose, twist, motion)
    for command in commands:
        if command.kind == "PoseStamped":
            _add_setpoints(robot, command)
        elif command.kind in TWISTS and _commands_in_world(command, motion):
            robot.pose = [*positions]
            robot.world_frame = []
            robot.notes.append(f"{command} is in the world's frame, so `pose` has no heading.")
    return robot


def vehicle_actions(command: Topic) -> list[Signal]:
    """The actions in a twist or an Ackermann `command`. It always has drive and steer."""
    if command.kind in ACKERMANN:
        by_acceleration = command.is_used("acceleration") and not command.is_used("vx")
        drive = "acceleration" if by_acceleration else "vx"
        return [Signal("drive", command, drive), Signal("steer", command, "steering")]
    return [
        Signal(name, command, quantity)
        for quantity, name in _TWIST_ACTIONS.items()
        if name in ("drive", "steer") or command.is_used(quantity)
    ]


def _flies(pose: Topic, commands: list[Topic], motion: Motion) -> bool:
    """A hill changes z too, but only as the robot drives, and at a gentle slope."""
    is_told_to = any(topic.is_used("vz") or topic.spread("z") > _LEAST_CLIMB for topic in commands)
    moves = np.diff(motion.positions[::20], axis=0)  # in each second
    is_steep = np.abs(moves[:, 2]) > np.hypot(*moves[:, :2].T).clip(min=_LEAST_CLIMB)
    climbs = is_steep.sum() > max(1, len(moves) / 200)  # one step may be the estimate's jump
    return pose.spread("z") > _LEAST_CLIMB and (is_told_to or climbs)


def _add_velocities(robot: Robot, pose: Topic, twist: Topic, motion: Motion) -> None:
    reported = motion.held(twist, ("vx", "vy"))
    own_error = rms(reported - motion.own_rates[:, :2])
    world_error = rms(reported - motion.rates[:, :2])
    # A robot that never turns does not tell the two apart. An Odometry's twist should be its own.
    margin = 1.4 if twist is not pose and twist.frame == pose.frame else 0.7
    if world_error < margin * own_error and reported.any():
        names = {"vx": "vx", "vy": "vy"}
        robot.world_frame = [["vx", "vy"]] if "heading" in robot.pose else []
        robot.notes.append(f"The twist on {twist} is in the world's frame, as vx and vy.")
    elif rms(reported[:, 1]) > max(_CREEP / 2, rms(reported[:, 0]) / 20):
        names = {"vx": "speed", "vy": "sideways"}
    else:
        names = {"vx": "speed"}
    if "z" in robot.configuration:
        names["vz"] = "climb"
    if "heading" in robot.angles:
        names["wz"] = "turn"
    moved = dict(zip(("vx", "vy", "vz", "wz"), motion.own_rates.T, strict=True))
    unfilled = []
    for quantity, name in names.items():
        is_paired = name in ("vx", "vy")
        if is_paired or twist.is_used(quantity) or rms(moved[quantity]) < _CREEP / 10:
            robot.state.append(Signal(name, twist, quantity))
        else:
            unfilled.append(name)
    if unfilled:
        robot.notes.append(
            f"The twist on {twist} stays zero as the robot moves, "
            f"so there is no {' or '.join(unfilled)}."
        )


def _commands_in_world(command: Topic, motion: Motion) -> bool:
    wanted = motion.held(command, ("vx", "vy"))
    own = explained(wanted, motion.own_rates[:, :2]).share
    return command.is_used("vy") and explained(wanted, motion.rates[:, :2]).share > own + 0.1


def _add_setpoints(robot: Robot, command: Topic) -> None:
    for name in robot.pose:
        if command.spread(name) > 0:
            robot.add_setpoint(name, Signal(name, command, name))
    robot.pose = []
    robot.world_frame = []
    robot.notes.append(
        f"{command} commands a place, so motion depends on where the robot is: there is no `pose`."
    )
