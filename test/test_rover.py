"""The simulated rovers, their courses, and the demo."""

import numpy as np
import pytest

from capture_ros.sim.frames import relative
from capture_ros.tasks import load_task


def driven(robot, *legs, start=(0, 0, 0), drifted=()):
    """The plant after each leg's (periods, action), and its true poses and odometry on the way."""
    plant = load_task(f"rover-{robot}").plant()
    plant.drifted = drifted
    plant.place(start, np.random.default_rng(0))
    actions = [np.array(action, float) for periods, action in legs for _ in range(periods)]
    states, poses = zip(*((plant.step(action), plant.pose) for action in actions), strict=True)
    return np.array(poses), np.array(states)


def test_only_friction_stops_a_rover_and_its_odometry_sees_the_slide():
    slides = []
    for drifted in [(), ("grip",)]:
        poses, states = driven("icy", (60, (1.5, 0)), (60, (0, 0)), drifted=drifted)
        slides.append(np.linalg.norm(poses[-1, :2] - poses[59, :2]))
        seen = np.linalg.norm(states[-1, :2] - states[59, :2])
        assert seen == pytest.approx(slides[-1], rel=0.03)
        assert seen != slides[-1]
    assert slides[1] > 1.5 * slides[0] > 1.5


@pytest.mark.parametrize(
    ("robot", "action"), [("nimble", (1, 1)), ("car", (1, 0.3)), ("omni", (0.5, 0.5, 1))]
)
def test_a_rover_drives_alike_from_any_pose_and_turns_steadily(robot, action):
    start = np.array([40.0, -7.0, 2.0])
    here, states = driven(robot, (60, action))
    there, _ = driven(robot, (60, action), start=start)
    assert relative(start, there[-1]) == pytest.approx(here[-1], abs=1e-3)
    assert 0.65 < states[10:, 5].min() < states[10:, 5].max() < 1.2
