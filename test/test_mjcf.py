"""The MuJoCo adaptor, and the arm that uses it."""

import sys

import numpy as np
import pytest
from conftest import TEST, explore

from capture_ros.errors import InputError
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.regions import INFEASIBLE, check_coverage, fit_regions
from capture_ros.regions.mjcf import MujocoModel, MujocoSpace
from capture_ros.tasks import load_task

ARM = TEST.parent / "examples/arm"
BALL = """<mujoco><option timestep="0.001"/><worldbody><geom type="plane" size="1 1 1"/>
<body pos="0 0 0.1">{}<geom size="0.1" mass="2"/></body></worldbody>{}</mujoco>"""
LIFTED = '<joint name="z" type="slide" axis="0 0 1"/>', '<actuator><motor joint="z"/></actuator>'
pytestmark = pytest.mark.xdist_group("test_distil")  # which has compiled the same kernels


@pytest.fixture(scope="module")
def arm():
    return load_task(ARM / "task.yaml")


@pytest.fixture
def ball(tmp_path):
    (path := tmp_path / "ball.xml").write_text(BALL.format(*LIFTED))
    return path


def pad_gaps(points):
    """From the table and the wall, by the arm's kinematics."""
    yaw, shoulder, elbow = points.T
    reach = 0.3 * np.cos(shoulder) + 0.28 * np.cos(shoulder + elbow)
    height = 0.2 - 0.3 * np.sin(shoulder) - 0.28 * np.sin(shoulder + elbow)
    return np.column_stack([height, 0.48 - reach * np.cos(yaw)]) - 0.025


def test_the_model_obeys_newton_and_draws_its_noise(ball, rng):
    states, forces = np.tile([1.0, 0.5], (2000, 1)), np.full((2000, 1), 30.0)
    speeds = MujocoModel(ball, 0.01, noise=4)(states, forces, rng)[:, 1]
    assert speeds.mean() == pytest.approx(0.5 + 0.01 * (30 / 2 - 9.81), abs=2e-3)
    assert speeds.std() == pytest.approx(0.01 * 4 / 2, rel=0.1)


def test_the_space_agrees_with_the_arms_kinematics(arm, rng):
    assert arm.space.kinds == ("free", "forearm on table", "forearm on wall")
    points = rng.uniform([-1, -0.8, 0.8], [1, 0, 2], (4000, 3))
    gaps = pad_gaps(points)
    least = gaps.min(axis=1)
    kinds, projected = arm.space.locate(points)
    expected = np.select([least < -0.01, least < 0.001], [INFEASIBLE, 1 + gaps.argmin(axis=1)])
    assert np.array_equal(kinds, expected)
    assert set(kinds) == {INFEASIBLE, 0, 1, 2}
    assert np.abs(pad_gaps(projected[kinds > 0]).min(axis=1)).max() < 1e-5
    assert np.array_equal(projected[kinds == 0], points[kinds == 0])
    near = (np.abs(gaps) < 0.02) & (kinds >= 0)[:, None]
    assert arm.space.gaps(points)[near] == pytest.approx(gaps[near], abs=1e-5)


def test_a_box_is_emptied_only_of_contacts_that_it_cannot_hold(arm, rng):
    points = rng.uniform([-1, -0.8, 0.8], [1, 0, 2], (4000, 3))
    kinds = arm.space.locate(points).kinds
    lower = points - 0.05 * rng.integers(2, size=points.shape)  # each point is at a corner
    boxes = arm.space.clip_kinds(np.array([[lower] * 3, [lower + 0.05 + 1e-12] * 3]))
    is_kept = (boxes[0] <= boxes[1]).all(axis=2)
    assert is_kept[kinds, np.arange(len(kinds))][kinds >= 0].all()
    assert not is_kept[1:][pad_gaps(points).T > 0.1].any()


def test_by_default_all_contact_is_one_kind(ball):
    space = MujocoSpace(ball)
    assert space.kinds == ("free", "contact")
    assert space.locate(np.array([[0.1], [-0.005], [-0.1], [np.nan]])).kinds.tolist() == [
        0,
        1,
        -1,
        -1,
    ]


def test_bad_files_and_settings_are_refused(ball, tmp_path, rng, monkeypatch):
    (free := tmp_path / "free.xml").write_text(BALL.format("<freejoint/>", ""))
    (broken := tmp_path / "broken.xml").write_text("<mujoco><arm/></mujoco>")
    for make, message in [
        (lambda: MujocoSpace(tmp_path / "none.xml"), "no such file"),
        (lambda: MujocoSpace(broken), "MuJoCo refuses it"),
        (lambda: MujocoSpace(free), "hinges or slides"),
        (lambda: MujocoSpace(ball, touch=0), "touch"),
        (lambda: MujocoModel(ball, 0.0105), "whole number"),
        (lambda: MujocoModel(ball, 0.01, noise=[1, 2]), "noise"),
        (lambda: MujocoModel(ball, 0.01)(np.zeros((1, 3)), np.zeros((1, 1)), rng), "2 states"),
    ]:
        with pytest.raises(InputError, match=message):
            make()
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(InputError, match=r"capture_ros\[mujoco\]"):
        MujocoModel(ball, 0.01)


def test_the_arm_wipes_past_the_cup_with_its_stand_in(arm, rng):
    regions = fit_regions(arm.system, explore(arm, 250, seed=1), queries=10_000)
    coverage = check_coverage(regions, explore(arm, 60, seed=2), step=4)
    assert coverage.overall.share == pytest.approx(0.9, abs=0.04)
    pressed = regions.predict([[0, -0.3, 1.525, 0, 0, 0]], [[[0.5, 0.5, 0]] * 4])
    points = pressed.forecast.particles[:, :3, :, 0].swapaxes(1, 2).reshape(-1, 3)
    assert (arm.space.locate(points).kinds == 1).mean() > 0.9
    mission = arm.mission()
    planner = Planner(regions, mission.problem, PlannerSettings(samples=128))
    plant, plan = arm.plant(), None
    plant.reset(rng)
    plant.state = np.array([-0.6, -0.3, 1.525, 0, 0, 0])
    for _ in range(60):
        plan = planner.plan(plant.state, rng, plan)
        assert np.linalg.norm(plant.step(plan.action)[:3] - [0, -0.3, 1.53]) > 0.2
    assert mission.remaining(plant.state) < 0.15
