"""The ready-made cost terms, against plain NumPy and shapely, and in a task file."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from conftest import PUCK, capture, steer_puck

from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs
from capture_ros.planning import (
    EffortCost,
    GoalCost,
    LimitsCost,
    ObstacleCost,
    PathCost,
    Planner,
    PlannerSettings,
    SmoothnessCost,
)
from capture_ros.regions import load_regions
from capture_ros.sim.referee import Referee
from capture_ros.tasks import load_task

KEYS = {
    "state": ["x", "y", "heading", "speed"],
    "action": ["drive", "steer"],
    "angles": ["heading"],
    "period": 0.1,
    "configuration": ["x", "y"],
    "pose": ["x", "y", "heading"],
    "controls": {"drive": [0, 4], "steer": [-1, 1]},
}
SPEC = load_task(KEYS).spec
GOAL = PUCK.with_name("goal.yaml")


def batch(path=None, actions=None, **more):
    return SimpleNamespace(forecast=SimpleNamespace(path=path, actions=actions), **more)


def walks(rng, start, stride=0.1, samples=37):
    moves = rng.normal(0, stride, (13, 4, samples))
    moves[0] = 0
    return np.reshape(start, (4, 1)) + moves.cumsum(axis=0)


def turn(angles):
    return np.angle(np.exp(1j * angles))


def mission_of(costs, goal=None, **keys):
    return load_task(KEYS | keys | {"costs": costs}).mission(goal)


@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 0), (np.float64, 5e6)])
def test_a_goal_and_limits_are_distances_that_wrap_even_far_from_the_origin(rng, dtype, far):
    path = walks(rng, [far, 1, 3, 0], 0.4).astype(dtype)
    x, _, heading, speed = path[1:].astype(float).swapaxes(0, 1)
    goal = GoalCost(SPEC, {"heading": -3, "x": far + 0.123}, 2, {"heading": 4}, 0.5, 3)
    distances = np.hypot(x - far - 0.123, turn(heading + 3) / 4)
    assert goal(batch(path)) == pytest.approx(distances.mean(0) + 6 * distances[-1], rel=1e-5)
    assert goal.remaining(path[-1, :, 0]) == pytest.approx(distances[-1, 0], rel=1e-5)
    within = {"speed": [-np.inf, 0.2], "heading": [2.9, 3.5], "x": [far - 0.5, far + 0.25]}
    outside = [speed - 0.2, np.abs(turn(heading - 3.2)) - 0.3, np.abs(x - far + 0.125) - 0.375]
    expected = 3 / 2 * np.linalg.norm(np.maximum(outside, 0), axis=0).mean(axis=0)
    assert LimitsCost(SPEC, within, 3, 2)(batch(path)) == pytest.approx(expected, abs=1e-5)


def test_effort_smoothness_and_obstacles(rng):
    actions = rng.normal(size=(7, 2, 21)).astype(np.float32)
    clearance = rng.normal(0.2, 0.3, (7, 21)).astype(np.float32)
    clearance[:, 0] = np.inf
    rollouts = batch(actions=actions, last_action=np.array([1.0, -2.0]), clearance=clearance)
    scale = np.array([[2], [1]])
    effort = (((actions - [[0], [0.5]]) / scale) ** 2).sum(axis=1).mean(axis=0)
    assert EffortCost(SPEC, 3, {"drive": 2}, {"steer": 0.5})(rollouts) == pytest.approx(3 * effort)
    changes = np.diff(actions, axis=0, prepend=np.tile([[[1], [-2]]], 21)) / scale
    smoothness = (changes**2).sum(axis=1).mean(axis=0)
    assert SmoothnessCost(SPEC, 3, {"drive": 2})(rollouts) == pytest.approx(3 * smoothness)
    given_up = (np.maximum(1 - clearance / 0.5, 0) ** 2).mean(axis=0)
    assert ObstacleCost(3, 0.5)(rollouts) == pytest.approx(3 * given_up)

    # A task's actions are scaled by half their range, and effort is measured from its stop.
    problem = mission_of({"effort": 3, "smoothness": "3e0"}, stop={"steer": 0.5}).problem
    assert problem.terms["effort"](rollouts) == pytest.approx(3 * effort)
    assert problem.terms["smoothness"](rollouts) == pytest.approx(3 * smoothness)
    assert problem.controls.rest.tolist() == [0, 0.5]


@pytest.mark.parametrize("far", [0, 5e6])
def test_a_path_agrees_with_shapely(rng, far):
    along = np.linspace(-3, 3, 41)
    corners = np.vstack([[-900, 0], np.column_stack([along, 0.3 * np.sin(along)]).repeat(2, 0)])
    line = shapely.LineString(corners)
    term = PathCost(SPEC, corners + far, ["x", "y"], weight=2, progress=0.7)
    for start in ([-3, 0.1, 0, 0], [0.4, 0.3, 0, 0], [2.9, 0, 0, 0]):
        path = walks(rng, start)
        points = shapely.points(path[:, 0], path[:, 1])
        arcs, distances = line.project(points), line.distance(points)
        strides = shapely.distance(points[1:], points[:-1])
        advances = np.diff(arcs, axis=0).clip(-strides, strides).cumsum(axis=0)
        expected = 2 * (distances[1:] - 0.7 * advances).mean(axis=0)
        assert term(batch(path + far)) == pytest.approx(expected, abs=2e-3)
        alone = term(batch(np.ascontiguousarray(path[:, :, 5:6] + far)))
        assert alone == term(batch(path + far))[5]
        left = distances[0, 0] + line.length - arcs[0, 0]
        assert term.remaining(path[0, :, 0] + far) == pytest.approx(left)


def straight(start, end):
    return batch(np.linspace(start, end, 11)[:, :, None].copy())


def test_a_path_takes_no_short_cut_wraps_its_angles_and_may_be_a_lap():
    hairpin = PathCost(SPEC, [[0, 0], [9, 0], [9, 1], [0, 1]], ["x", "y"], weight=1)
    assert hairpin(straight([1, 0, 0, 0], [1, 1, 0, 0])) == pytest.approx(0.55)
    assert hairpin(straight([8, 0, 0, 0], [8, 1, 0, 0])) > 0  # it ends 3 further along
    spin = PathCost(SPEC, [[0], [2], [4], [6]], ["heading"], weight=1)
    rollouts = straight([0, 0, 3, 0], [0, 0, 5, 0])
    rollouts.forecast.path[:] = turn(rollouts.forecast.path)
    assert spin(rollouts) == pytest.approx(-1.1, abs=1e-5)
    lap = PathCost(SPEC, [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, 0], [0, 0]], ["x", "y"], weight=1)
    for sign in (1, -1):
        across_the_line = straight([-0.2 * sign, 0, 0, 0], [0.8 * sign, 0, 0, 0])
        assert lap(across_the_line) == pytest.approx(-0.55 * sign, abs=1e-5)
    assert lap.remaining(np.zeros(4)) == np.inf


def test_a_rollout_that_breaks_down_has_no_finite_cost_and_harms_no_other(rng):
    path = walks(rng, [0, 0, 0, 0])
    broken = path.copy()
    broken[5:, 0, 3] = np.nan
    broken[5:, 0, 4] = np.inf
    costs = {"goal": {"x": 1}, "limits": {"x": [-1, 1]}, "path": [[0, 0], [1, 0], [1, 1]]}
    for term in mission_of(costs).problem.terms.values():
        before, after = term(batch(path)), term(batch(broken))
        assert not np.isfinite(after[3:5]).any()
        assert np.array_equal(np.delete(before, [3, 4]), np.delete(after, [3, 4]))


def test_a_given_goal_replaces_the_place_of_the_task_s_own():
    costs = {"park": {"goal": {"x": 1, "y": 2, "heading": 1, "speed": 0}}, "effort": None}
    own = mission_of(costs)
    assert list(own.problem.terms) == ["park", "effort"] and own.problem.remaining is None
    assert own.arrived(np.array([1, 2.05, 1, 0])) and not own.arrived(np.array([1, 2, 1, 0.2]))
    assert mission_of(costs, [4, 5]).target.at == {"x": 4, "y": 5, "speed": 0}
    assert mission_of(costs, {"heading": 2, "speed": 1}).target.at == {"heading": 2, "speed": 1}
    route = {"path": {"points": np.array([[0, 0], [3, 0], [3, 4]]), "tolerance": 0.5}}
    assert mission_of(route).remaining(np.array([1, -1, 0, 0])) == pytest.approx(7)
    held = mission_of(route, [1, 0])
    assert list(held.problem.terms) == ["goal"] and held.arrived(np.array([1.4, 0, 0, 0]))
    assert mission_of({}, [3, 4]).remaining(np.zeros(4)) == pytest.approx(5)
    assert json.loads(load_task(KEYS | {"costs": route}).spec.model_dump_json())["costs"]["path"]


def test_a_function_may_have_a_ready_made_term_s_name():
    costs = {"goal": f"{PUCK.with_name('steer.py')}:distance"}
    assert mission_of(costs).problem.terms["goal"].__name__ == "distance"
    with pytest.raises(InputError, match="only its costs say where to go"):
        mission_of(costs, [0, 0])


@pytest.mark.parametrize(
    ("costs", "complaint"),
    [
        ({"gaol": {"x": 1, "y": 2}}, "costs.gaol: is none of goal, path"),
        ({"goal": {"z": 1}}, "costs.goal: at: 'z' is not one of"),
        ({"goal": {"x": 1, "weight": 2}}, "'weight' is not one of .* under 'at'"),
        ({"goal": [1, 2]}, "give NAME: VALUE"),
        ({"goal": {"x": np.nan}}, "at.x: is nan; give a finite number"),
        ({"goal": {"at": {"x": 1}, "wieght": 2}}, "unknown key 'wieght'; use at, weight"),
        ({"goal": {"at": {"x": 1}, "scale": {"x": 0}}}, "scale.x: is 0; give a positive"),
        ({"effort": -1}, "costs.effort: weight: is -1"),
        ({"effort": True}, "costs.effort: weight: is True"),
        ({"effort": {"about": {"x": 1}}}, "about: 'x' is not one of"),
        ({"limits": {"speed": [1, 0]}}, r"within.speed: is \[1, 0\]; give \[lower, upper\]"),
        ({"limits": {"speed": 1}}, r"give \[lower, upper\]"),
        ({"path": [[0, 0]]}, "give two or more"),
        ({"path": {"weight": 2}}, "give two or more"),
        ({"path": [[0, 0], [1]]}, "give two or more"),
        ({"path": [[0, 0], [0, 0]]}, "all the same"),
        ({"path": [[0, 0, 0], [1, 1, 1]]}, "has 3 values; give 2"),
        ({"path": {"points": [[0], [1]], "over": "x"}}, "over: is 'x'"),
        ({"obstacles": {"margin": 0}}, "margin: is 0"),
    ],
)
def test_bad_settings_are_refused_on_loading(costs, complaint):
    with pytest.raises(InputError, match=f"^the task: .*{complaint}"):
        load_task(KEYS | {"costs": costs})


def test_the_puck_goes_around_its_post_within_its_speed_limit(puck_files, rng):
    task = load_task(GOAL)
    mission = task.mission()
    settings = PlannerSettings(samples=128)
    planner = Planner(load_regions(puck_files[1], task.system), mission.problem, settings)
    states, _ = steer_puck(planner, task, rng, 80, [0.15, 0.3, 0, 0])
    assert any(map(mission.arrived, states))
    assert np.linalg.norm(states[:, :2] - [0.5, 0.3], axis=1).min() > 0.07
    assert np.abs(states[:, 2:]).max() < 0.65


def test_the_command_prints_a_plan(command, puck_files, tmp_path):
    (tmp_path / "params.yaml").write_text("planner: {ros__parameters: {horizon: 25}}")
    plan = ["plan", GOAL, puck_files[1], "--params", "params.yaml", "--samples", 128, "--state"]
    answer = json.loads(command(*plan, "x=0.2, y=0.1", "--goal", "0.4,0.1", "--json"))
    assert answer["safe"] and answer["remaining"] < 0.05
    assert len(answer["actions"]) == 25
    assert answer["path"][0] == pytest.approx([0.2, 0.1, 0, 0])
    (tmp_path / "plan.csv").write_text(command(*plan, "0.2,0.1,0,0", "--goal", "x=0.4,y=0.1"))
    log = read_logs(tmp_path / "plan.csv", load_task(GOAL).spec)
    assert log.states == pytest.approx(np.array(answer["path"]))
    for state, complaint in [("1,2", "has 2 values"), ("z=1", "'z' is not"), ("x=1,2", "write")]:
        with pytest.raises(InputError, match=f"--state: {complaint}"):
            command(*plan, state)


def test_a_demo_of_a_task_file_ends_at_its_goal(puck_files, tmp_path):
    nodes = {"region_server": {"fitted": str(puck_files[1])}}
    nodes["planner"] = {"samples": 64}
    params = {node: {"ros__parameters": values} for node, values in nodes.items()}
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    summary = json.loads(
        capture("demo", GOAL, "--params", "params.yaml", "--no-ros", "--json", cwd=tmp_path).stdout
    )
    log = read_logs(tmp_path / summary["out"] / "log.csv", load_task(GOAL).spec)
    assert summary["outcomes"] == ["success"]
    assert np.linalg.norm(log.states[-1, :2] - [0.8, 0.3]) <= 0.03


def test_a_referee_ends_an_episode_at_an_obstacle_a_limit_or_the_goal(puck):
    keys = {"position": ["x", "y"], "radius": 0.2, "obstacles": [{"sphere": [1, 0, 0.3]}]}
    keys |= {"configuration": ["x", "y", "heading"], "limits": {"heading": [2, 4]}}
    referee = Referee.of(load_task(KEYS | keys | {"costs": {"goal": {"x": 2}}}))
    for x, heading, seconds, outcome in [
        (0.45, -3, 1, "running"),
        (0.55, -3, 1, "failure"),
        (0, -2, 1, "failure"),
        (1.95, 3, 1, "success"),
        (0, 3, 60, "timeout"),
    ]:
        assert referee.outcome(np.array([x, 0, heading, 0]), seconds) == outcome
    assert Referee.of(puck) is None
