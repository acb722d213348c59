"""A compliant insertion as an engineer would script it, with no model."""

from typing import NamedTuple

import numpy as np

from capture_ros.demo.region_recording import RegionRecording
from capture_ros.robots.peg.parts import HOLE_DEPTH, PUSH_LIMIT, THETA, X, Z
from capture_ros.runtime import run_episode
from capture_ros.sim.robot import SimulatedRobot
from capture_ros.tasks import load_task


class Script(NamedTuple):
    """Line up over the hole, come down slowly with a slight `tilt`, then straighten and press."""

    gain: float = 2.0343
    turn_gain: float = 2.667
    lead: float = 0.0516  # s of damping
    aligned: float = 0.0047  # m from the axis at which to come down
    tilt: float = 0.0492
    touch: float = 0.0077  # m of target offset, and so force, on the way down
    press: float = 0.0067  # the same, once the tip is in

    def action(self, state: np.ndarray) -> np.ndarray:
        """The target's offset."""
        pose, inside = state[:3] + self.lead * state[3:6], state[Z] < HOLE_DEPTH - 0.0004
        off_tilt = pose[THETA] - (0 if inside else self.tilt)
        push_z = -self.press if inside else -self.touch + min(HOLE_DEPTH + 0.002 - pose[Z], 0)
        if not inside and (abs(pose[X]) > self.aligned or abs(off_tilt) > 0.12):
            push_z = self.gain * (HOLE_DEPTH + 0.002 - pose[Z])
        action = [-self.gain * pose[X], push_z, -self.turn_gain * off_tilt]
        return np.clip(action, -PUSH_LIMIT, PUSH_LIMIT)


def run_script(script: Script, seed: int, episodes: int) -> RegionRecording:
    """The same starts and disturbances as the demo has with this seed."""
    task = load_task("peg")
    robot = SimulatedRobot(task, seed)
    recording = RegionRecording(task)
    for episode in range(episodes):
        robot.reset(episode)
        recording.add_state(robot.observe())
        run_episode(robot, lambda now: script.action(now.state), recording.add_state)
    return recording
