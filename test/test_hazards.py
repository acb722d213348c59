"""Hazards of every shape, held against geometry that the planner does not share."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import PUCK, edited_task, steer_puck

from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.planning import Controls, Discs, Planner, PlannerSettings, Problem
from capture_ros.planning.exposure import CLEAR, exposure
from capture_ros.regions import BoxSpace, FunctionModel, RegionPredictor, System, fit_regions
from capture_ros.tasks import load_task
from capture_ros.tasks.task_file import TaskFile

SETTINGS = PlannerSettings(samples=64, horizon=10, temperature=0.01)
STRIDE = 0.2


def glide(states, actions, rng, noise=0.002):
    spreads = noise * np.array([1.0, 5.0, 2.0])[: states.shape[1]]
    return states + STRIDE * actions + rng.normal(0, spreads, states.shape)


def wrapped(values, spec):
    return np.where(spec.is_angle, (values + np.pi) % (2 * np.pi) - np.pi, values)


def glider(names, angles=(), origin=0.0, **keys):
    """A robot that sets its own velocity, with a model that has half of its noise."""
    spec = TaskFile(
        state=list(names),
        action=[f"v{name}" for name in names],
        configuration=list(names),
        angles=list(angles),
        period=1,
        regions={"steps": 2, "particles": 8},
        **keys,
    )
    rng, size = np.random.default_rng(0), len(names)
    states = [origin + rng.uniform(-3.2, 3.2, (200, size))]
    actions = rng.uniform(-1.2, 1.2, (3, 200, size)).clip(-1, 1)  # a plan saturates its controls
    for action in actions:
        states.append(glide(states[-1], action, rng, 0.004))
    log = Log.from_episodes(
        zip(wrapped(np.stack(states, 1), spec), actions.swapaxes(0, 1), strict=True)
    )
    system = System(spec, BoxSpace.free(size), FunctionModel(glide, spec.is_angle), spec)
    return fit_regions(system, log, rng)


def towards(goal, spec):
    def cost(rollouts):
        errors = wrapped(rollouts.forecast.path[1:].swapaxes(1, 2) - goal, spec)
        return np.linalg.norm(errors, axis=2).mean(axis=0)

    return Problem(Controls(-1, 1), {"goal": cost})


def straight(regions, start, goal):
    """Points along the cheapest way to a goal, were nothing in the way."""
    return np.linspace(start, start + wrapped(np.subtract(goal, start), regions.system.spec), 2001)


def track(regions, start, goal, hazards=()):
    """Points all along the true path to a goal. Nearly every plan must be safe."""
    spec, rng = regions.system.spec, np.random.default_rng(1)
    planner = Planner(regions, replace(towards(goal, spec), hazards=hazards), SETTINGS)
    states, plans = [np.array(start, float)], [None]
    for _ in range(30):
        plans.append(planner.plan(wrapped(states[-1], spec), rng, plans[-1]))
        states.append(glide(states[-1][None], plans[-1].action, rng, 0.004)[0])
    assert sum(plan.safe for plan in plans[1:]) >= 27
    return np.linspace(states[:-1], states[1:], 50, axis=1).reshape(-1, len(start))


def inside(points, spec):
    """Whether the robot is in an obstacle or past a limit at each point (n, d)."""
    found, turn = np.zeros(len(points), bool), 2 * np.pi
    for obstacle in spec.obstacles:
        places, values = points[:, spec.axes(spec.position)], np.array(obstacle.values)
        size, is_angle = places.shape[1], spec.is_angle[spec.axes(spec.position)]
        middle = values.reshape(2, -1).mean(axis=0) if obstacle.box else values[:size]
        middle = 0 * middle if obstacle.half_space else middle
        places = places - is_angle * turn * np.rint((places - middle) / turn)
        if obstacle.box:
            gaps = np.linalg.norm(places - places.clip(values[:size], values[size:]), axis=1)
        elif obstacle.sphere:
            gaps = np.linalg.norm(places - middle, axis=1) - values[-1]
        else:
            gaps = (values[-1] - places @ values[:size]) / np.linalg.norm(values[:size])
        found |= gaps <= spec.radius
    for name, (lower, upper) in spec.limits.items():
        values = points[:, spec.state.index(name)]
        lower = -np.pi if name in spec.angles and upper - lower > 7 else lower
        values = lower + (values - lower) % turn if name in spec.angles else values
        found |= (values < lower) | (values > upper)
    return found


def with_keys(regions, **keys):
    spec = TaskFile(**{**regions.system.spec.model_dump(), **keys})
    return RegionPredictor(
        replace(regions.system, spec=spec, constraints=spec), regions.calibration
    )


@pytest.fixture(scope="module")
def rover():
    return glider("xya", "a")


@pytest.mark.parametrize(
    ("names", "angles", "centres", "start", "goal"),
    [
        ("x", "", [0.0, 2.5], [-1], [1]),
        ("x", "", [[0.0]], [-1], [1]),
        ("xy", "", [0.0, 0.0], [-1, 0], [1, 0]),
        ("xyz", "", [[0.0, 0, 1], [2, 2, 2]], [0, 0, 0], [0, 0, 2]),
        ("axy", "a", [[0.0, 1.0]], [0, -1, 1], [0, 1, 1]),
        ("xa", "a", [[0.0, -3.1]], [0, 2.2], [0, -2.2]),
    ],
)
def test_discs_are_avoided_in_any_dimension(names, angles, centres, start, goal):
    regions, balls = glider(names, angles), np.reshape(centres, (-1, np.shape(centres)[-1]))
    balls = balls.reshape(-1, 1) if names == "x" else balls
    obstacles = [{"sphere": [*centre, 0.3]} for centre in balls.tolist()]
    truth = with_keys(regions, position=list(names[-balls.shape[1] :]), obstacles=obstacles)
    assert inside(straight(regions, start, goal), truth.system.spec).any()
    points = track(regions, start, goal, [Discs(centres, 0.3)])
    assert not inside(points, truth.system.spec).any()
    left = np.linalg.norm(wrapped(points[-1] - goal, regions.system.spec))
    assert left < (1.6 if names == "x" else 0.3)


def test_discs_far_from_the_origin_keep_their_place():
    origin, reach = np.array([500_000.1, 5_000_000.25]), np.array([1, 0])
    regions = glider("xy", origin=origin)
    points = track(regions, origin - reach, origin + reach, [Discs(origin, 0.2)]) - origin
    assert np.linalg.norm(points, axis=1).min() > 0.2
    assert np.linalg.norm(points[-1] - reach) < 0.3


@pytest.mark.parametrize(
    "arguments",
    [
        ([[0.0]], 0.1),
        ([[0.0] * 4], 0.1),
        ([], 0.1),
        ([[[0.0, 0.0]]], 0.1),
        ([[0.0, 0.0], [0.0]], 0.1),
        ([[0.0, np.nan]], 0.1),
        ([[0.0, 0.0]], -0.1),
        ([[0.0, 0.0]], [0.1, 0.2]),
        ([[0.0, 0.0]], 0.1, 3),
    ],
)
def test_bad_discs_are_refused(rover, arguments):
    with pytest.raises(InputError, match="discs|kind"):
        Planner(rover, Problem(Controls(-1, 1), {}, [Discs(*arguments)]))


CONSTRAINTS = {
    "box": {"position": ["x", "y"], "obstacles": [{"box": [-0.2, -0.2, 0.2, 0.2]}]},
    "swapped": {"position": ["y", "x"], "obstacles": [{"box": [-0.2, 0.4, 0.2, 0.6]}]},
    "thin": {"position": ["x", "y"], "radius": 0.003, "obstacles": [{"box": [0, -9, 0, 9]}]},
    "radius": {"position": ["x", "y"], "radius": 0.4, "obstacles": [{"sphere": [0, 0.3, 0]}]},
    "slanted": {"position": ["x", "y"], "radius": 0.1, "obstacles": [{"half_space": [3, 4, 1]}]},
    "square": {"position": ["x"], "obstacles": [{"half_space": [2, 1]}]},
    "limit": {"limits": {"x": [-np.inf, 0.5], "y": [-1, 1]}},
    "angle past pi": {"position": ["a"], "obstacles": [{"box": [3.1, 3.3]}]},
    "angle over the cut": {"position": ["a"], "obstacles": [{"sphere": [-3.0, 0.05]}]},
    "angle half": {"position": ["a"], "obstacles": [{"half_space": [-1, 2.9]}]},
    "angle and x": {"position": ["x", "a"], "obstacles": [{"box": [-2, -3.2, 2, -3.1]}]},
    "angle limit": {"limits": {"a": [1.0, 3.3]}},
    "angle limit left open": {"limits": {"a": [-100, 2.8]}},
    "angle limit a turn back": {"limits": {"a": [-5.0, -3.0]}},
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_tasks_constraints_are_kept(rover, name):
    constrained, start, goal = with_keys(rover, **CONSTRAINTS[name]), [-1, 0, 2.4], [1, 0, -2.4]
    assert inside(straight(rover, start, goal), constrained.system.spec).any()
    points = track(constrained, start, goal)
    assert not inside(points, constrained.system.spec).any()
    assert points[-1, 0] > -0.5


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_region_that_is_called_clear_holds_no_hazard(rover, rng, name):
    wide = with_keys(rover, **CONSTRAINTS[name]).widened(np.full((1, 2, 1), 10.0))
    planner = Planner(wide, Problem(Controls(-1, 1), {}))
    rest, verdicts = np.zeros((1, 3, 1), np.float32), []
    for start in rng.uniform([-1, -1, 2.4], [1, 1, 3.9], (100, 3)):
        objective = planner.objective(wrapped(start, wide.system.spec), np.zeros(3))
        rollouts = objective.evaluate(rest, rng).rollouts
        region = rollouts.regions.region()
        points = rng.uniform(*region.bounds(), (1500, 3))
        meets = inside(points[region.contains(points)], wide.system.spec).any()
        verdicts.append((exposure(rollouts, 1).item() != CLEAR, meets))
    called, meets = np.transpose(verdicts)
    assert not (meets & ~called).any()
    assert meets.any() and (called & ~meets).mean() < 0.08


def test_a_step_cannot_cross_a_wall_of_no_thickness(rover, rng):
    walled = with_keys(rover, position=["x", "y"], obstacles=[{"box": [0, -0.05, 0, 0.05]}])
    moves = rng.uniform(-1, 1, (1, 3, 2000)).astype(np.float32)
    planner = Planner(walled, Problem(Controls(-1, 1), {}))
    objective = planner.objective(np.array([-0.05, 0.01, 0]), np.zeros(3))
    rollouts = objective.evaluate(moves, rng).rollouts
    x, y = rollouts.forecast.path[1, :2]
    crosses = (x > 0) & (np.abs(0.01 + (y - 0.01) * 0.05 / (x + 0.05)) < 0.05)
    assert crosses.sum() > 200 and np.array_equal(rollouts.clear, ~crosses)


def test_a_start_in_an_obstacle_gets_the_safe_action(rover, rng):
    boxed = with_keys(rover, **CONSTRAINTS["box"])
    plan = Planner(boxed, towards([1, 0, 0], boxed.system.spec)).plan([0.199, 0, 0], rng)
    assert plan.blocked and not plan.safe and not plan.actions.any()


def puck_with(folder, keys):
    return edited_task(folder, PUCK, ("task.yaml", "plant:", f"{keys}\nplant:"))


def test_a_task_files_obstacles_are_hazards_of_its_costs(tmp_path, puck_regions, rng):
    keys = "position: [x, y]\nradius: 0.02\nobstacles: [{box: [0.47, 0.27, 0.53, 0.33]}]"
    task = puck_with(tmp_path, keys)
    planner = Planner(
        puck_regions, task.mission().problem, PlannerSettings(temperature=0.01, samples=64)
    )
    states, _ = steer_puck(planner, task, rng, 60, [0.3, 0.3, 0, 0])
    assert not inside(states, task.spec).any()
    assert np.linalg.norm(states[-1][:2] - [0.7, 0.3]) < 0.1


def test_a_missions_hazards_gain_the_tasks_once(labyrinth, marble_regions, rng):
    task = load_task("labyrinth", labyrinth.maze_path)
    own = task.mission().problem.hazards
    task = replace(task, spec=task.spec.model_copy(update={"limits": {"x": (0.02, 1.0)}}))
    regions = RegionPredictor(task.system, *marble_regions.calibrations)
    planner = Planner(regions, task.mission().problem)
    assert len(planner.problem.hazards) == len(own) + 1
    assert planner.plan([0.015, 0, 0.055, 0, 0, 0], rng).blocked


@pytest.mark.parametrize(("box", "safe"), [([0.8, 0.2, 0.9, 0.4], True), ([0.8, 0.5, 1, 1], False)])
def test_an_unbounded_kind_matters_only_where_a_hazard_lies_in_it(puck_regions, rng, box, safe):
    unsure = with_keys(puck_regions, position=["x", "y"], obstacles=[{"box": box}])
    unsure = unsure.widened(np.tile([1, 1, np.inf], (1, 3, 1)))
    plan = Planner(unsure, Problem(Controls(-2, 2), {})).plan([0.3, 0.3, 0, 0], rng)
    assert plan.safe == safe != plan.blocked


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("limits: {vx: [-1, 1]}", "configuration: 'vx'.*add it"),
        ("position: [x, vy]\nobstacles: [{sphere: [0, 0, 1]}]", "configuration: 'vy'.*add it"),
        ("failure: puck.py:step", "failure: .*limits or obstacles"),
    ],
)
def test_a_constraint_that_regions_cannot_speak_of_is_refused(
    tmp_path, puck_regions, keys, complaint
):
    task = puck_with(tmp_path, keys)
    with pytest.raises(InputError, match=f"task.yaml: {complaint}"):
        task.mission()
    with pytest.raises(InputError, match=complaint):
        Planner(
            RegionPredictor(task.system, puck_regions.calibration), Problem(Controls(-2, 2), {})
        )


@pytest.mark.parametrize("values", [[1, 1, 0], [0, 1, 4]])
def test_a_half_space_that_makes_no_sense_on_a_circle_is_refused(rover, values):
    slanted = with_keys(rover, position=["x", "a"], obstacles=[{"half_space": values}])
    with pytest.raises(InputError, match="half_space"):
        Planner(slanted, Problem(Controls(-1, 1), {}))
