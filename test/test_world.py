"""Worlds of shapes, scans and maps, held against shapely."""

import numpy as np
import pytest
import shapely
from test_hazards import SETTINGS, glide, glider, towards, with_keys

from capture_ros.bands import Checker, Verdict, load_bands
from capture_ros.errors import InputError
from capture_ros.planning import Planner
from capture_ros.planning.exposure import TOUCHING, exposure
from capture_ros.tasks import load_task
from capture_ros.world import Obstacle, OccupancyMap, Scan, Shapes, World
from capture_ros.world.convex import bounding_tree, nearest_shapes
from capture_ros.world.embedding import embed
from capture_ros.world.packets import nearest_in_packets

ROOM = shapely.Polygon([(-3, -2), (2.5, -3), (3, 2), (-2, 3)]).exterior
PILLAR = shapely.box(-0.2, -0.3, 0.2, 0.3)
BALL = Obstacle(sphere=(0, 0, 0.3))
BEAMS = np.linspace(-np.pi, np.pi, 720, endpoint=False)


def scan_of(scene, pose, angles=BEAMS, range_max=10.0):
    """What a lidar at a pose sees of a shapely geometry, placed."""
    origin = shapely.Point(pose[:2])
    directions = np.column_stack([np.cos(angles + pose[2]), np.sin(angles + pose[2])])
    rays = shapely.linestrings([[pose[:2], pose[:2] + range_max * way] for way in directions])
    ranges = shapely.distance(origin, shapely.intersection(rays, scene))
    return Scan(angles, np.nan_to_num(ranges, nan=np.inf), range_max).placed(pose)


def cells_of(mask, resolution, origin):
    """The true cells of a grid, as one shapely geometry."""
    y, x = resolution * np.array(np.nonzero(mask)) + np.flip(origin)[:, None]
    return shapely.union_all(shapely.box(x, y, x + resolution, y + resolution))


def pillar_map():
    grid = np.zeros((60, 60), bool)
    grid[27:33, 28:32] = True
    return OccupancyMap(grid, 0.1, (-3, -3))


@pytest.fixture(scope="module")
def rover():
    return with_keys(glider("xya", "a"), position=["x", "y"], radius=0.1)


@pytest.fixture(scope="module")
def checker():
    task = load_task("lqr_quadrotor")
    return Checker(load_bands(task.fitted("bands", ""), task.black_box))


def test_distance_to_shapes(rng):
    points = rng.uniform(-4, 4, (30, 20, 2))
    world = World(
        Obstacle(box=PILLAR.bounds),
        Shapes([Obstacle(sphere=(2, 1, 0.5)), Obstacle(half_space=(-3, -4, 15))]),
        Obstacle(half_space=(0, 2, 6)),
    )
    solids = [PILLAR, shapely.Polygon([(-45, 30), (35, -30), (-45, -30)]), shapely.box(-9, 3, 9, 9)]
    to_solids = shapely.distance(shapely.points(points), shapely.union_all(solids))
    to_ball = (np.linalg.norm(points - [2, 1], axis=2) - 0.5).clip(0)
    assert world.distance(points) == pytest.approx(np.minimum(to_solids, to_ball), abs=1e-6)
    assert world.distance([0.5, 0]) == pytest.approx(0.3)
    assert np.isinf(World().distance(points)).all()


@pytest.mark.parametrize("unknown_is_free", [False, True])
def test_distance_to_a_map(rng, unknown_is_free):
    grid = rng.choice([0, 30, 100, -1], (30, 45), p=[0.8, 0.1, 0.05, 0.05])
    source = OccupancyMap(grid, 0.1, (-1, 2, 0), threshold=50, unknown_is_free=unknown_is_free)
    solid = cells_of(grid == 100, 0.1, (-1, 2))
    if not unknown_is_free:
        free = cells_of((grid == 0) | (grid == 30), 0.1, (-1, 2))
        solid = shapely.box(-9, -9, 9, 9) - free.buffer(1e-9, join_style="mitre")
    points = rng.uniform([-2, 1], [4, 6], (2000, 2))
    expected = shapely.distance(shapely.points(points), solid)
    assert World(source).distance(points) == pytest.approx(expected, abs=1e-6)


def test_a_map_merges_its_cells_and_takes_any_value_above_zero_as_occupied():
    assert len(pillar_map().rectangles) == 1 + 4
    world = World(OccupancyMap([[0, 1]], 1.0, unknown_is_free=True))
    assert world.distance([[0.25, 0.5], [1.5, 0.5]]).tolist() == [0.75, 0]


@pytest.mark.parametrize("angles", [BEAMS, BEAMS[::-10] + 7])
def test_a_scan_closes_the_walls_that_it_hits(rng, angles):
    pose = np.array([1.0, -0.5, 0.7])
    scan = scan_of(ROOM, pose, angles)
    hits = pose[:2] + scan.ranges[:, None] * np.column_stack(
        [np.cos(angles + pose[2]), np.sin(angles + pose[2])]
    )
    outline = shapely.LinearRing(hits)
    along = shapely.get_coordinates(outline.interpolate(rng.random(3000), normalized=True))
    assert not World(scan).distance(along).any()
    points = rng.uniform(-4, 4, (1000, 2))
    excess = shapely.distance(shapely.points(points), outline) - World(scan).distance(points)
    assert excess.min() > -1e-6 and excess.max() < 0.01 * scan.ranges.max()


def test_what_each_reading_means():
    def distance(ranges, point):
        return World(Scan([-0.1, 0, 0.1], ranges, 5).placed([0, 0, 0])).distance(point)

    between = [2 * np.cos(0.1), 0]
    assert distance([2, np.nan, 2], between) == 0
    assert distance([2, np.inf, 2], between) == distance([2, 6, 2], between) > 0.19
    assert distance([2, -np.inf, 2], [0, 0]) == 0
    assert distance([1, 4, 4], [2.5, -0.05]) > 1  # the shadow behind an edge is not a wall
    assert not World(Scan(BEAMS, np.full(720, np.inf), np.inf).placed([0, 0, 0]))
    assert not World(Scan([], [], 5).placed([0, 0, 0]))
    three_quarters = Scan(BEAMS[90:630], np.ones(540), 5).placed([0, 0, 0])
    assert World(three_quarters).distance([-0.71, 0]) > 0.6


def test_a_world_has_one_frame_and_its_oldest_stamp():
    scan = Scan([0], [1], 5, "laser", stamp=7)
    world = World(BALL, Shapes([BALL], "odom", 9), scan.placed([0, 0, 0], "odom"), pillar_map())
    assert (world.frame, world.stamp, world.obstacles) == ("odom", 7, (BALL, BALL))
    assert World(BALL).stamp is None and World(BALL) and not World(Shapes([], stamp=3))
    with pytest.raises(AttributeError):
        world.stamp = 8
    with pytest.raises(InputError, match="scan.placed"):
        World(scan)
    with pytest.raises(InputError, match="'map', 'odom'"):
        World(Shapes([BALL], "map"), scan.placed([0, 0, 0], "odom"))
    with pytest.raises(InputError, match="'map', 'odom'"):
        World(Shapes([BALL], "map"), frame="odom")


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: World([BALL]), "not a list"),
        (lambda: Shapes([BALL], stamp=1.5), "integer nanoseconds"),
        (lambda: Scan([0, 1], [1], 5), "n ranges"),
        (lambda: Scan(0, 1, 5), "angles"),
        (lambda: Scan([np.nan], [1], 5), "finite angles"),
        (lambda: Scan([0], [-1], 5), "0 or more"),
        (lambda: Scan([0], [1], np.nan), "range_max"),
        (lambda: Scan([0], [1], 5).placed([0, 0]), "pose has 2"),
        (lambda: Scan([0], [1], 5).placed([0, 0, np.nan]), "heading is nan"),
        (lambda: OccupancyMap([0, 100], 1), "rows, columns"),
        (lambda: OccupancyMap([[0], [0, 0]], 1), "grid"),
        (lambda: OccupancyMap([[0.5]], 1), "-1 to 100"),
        (lambda: OccupancyMap([[255]], 1), "-1 to 100"),
        (lambda: OccupancyMap([[0]], 0), "resolution"),
        (lambda: OccupancyMap([[0]], 1, threshold=101), "threshold"),
        (lambda: OccupancyMap([[0]], 1, (0, np.inf)), "origin"),
        (lambda: OccupancyMap([[0]], 1, (0, 0, 0.1)), "rotated"),
        (lambda: World(BALL).distance([0, 0, 0]), "2 dimensions"),
        (lambda: World(pillar_map()).distance([0]), "2 dimensions"),
        (lambda: World(BALL).distance([0, np.nan]), "nan"),
    ],
)
def test_bad_input_is_refused(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


def moving_ball(step):
    """It comes head on, and then stands."""
    return (max(0.6 - 0.1 * step, -0.1), 0.05)


@pytest.mark.parametrize("source", ["scan", "map", "moving"])
def test_the_planner_avoids_a_world_that_changes_at_every_step(rover, rng, source):
    planner = Planner(rover, towards([1.5, 0, 0], rover.system.spec), SETTINGS)
    state = np.array([-1.5, 0, 0.5])
    plans = [None]
    for step in range(35):
        solid = PILLAR
        if source == "moving":
            solid = shapely.Point(moving_ball(step)).buffer(0.3)
            world = World(Obstacle(sphere=(*moving_ball(step), 0.3)))
        else:
            world = World(scan_of(PILLAR | ROOM, state) if source == "scan" else pillar_map())
        plans.append(planner.plan(state, rng, plans[-1], world=world))
        after = glide(state[None], plans[-1].action, rng, 0.004)[0]
        assert solid.distance(shapely.LineString([state[:2], after[:2]])) > 0.1
        state = after
    assert sum(plan.safe for plan in plans[1:]) >= 30
    assert np.linalg.norm(state[:2] - [1.5, 0]) < 0.3
    assert list(plans[-1].costs) == ["goal", "failure", "capture"]


def test_a_world_blocks_a_plan_as_any_hazard_does(rover, rng):
    problem = towards([1, 0, 0], rover.system.spec)
    planner = Planner(rover, problem, SETTINGS)
    assert planner.plan([-0.35, 0, 0], rng, world=World(BALL)).blocked
    assert planner.plan([5, 0, 0], rng, world=World(pillar_map())).blocked
    assert list(planner.plan([0, 0, 0], rng, world=World()).costs) == ["goal"]
    unbounded = Planner(rover.at_alpha(1e-9), problem, SETTINGS)
    assert unbounded.plan([-1, 0, 0], rng, world=World(BALL)).blocked
    no_position = Planner(with_keys(rover, position=[]), problem, SETTINGS)
    assert no_position.plan([0, 0, 2], rng, world=World(pillar_map())).blocked
    with pytest.raises(InputError, match="give a World, not a list"):
        planner.plan([0, 0, 0], rng, world=[BALL])
    with pytest.raises(InputError, match="3 dimensions"):
        planner.plan([0, 0, 0], rng, world=World(Obstacle(sphere=(0, 0, 0, 1))))


def test_culling_changes_no_answer(rover, rng):
    wide = rover.widened(np.full((1, 2, 1), 2.0))
    planner = Planner(wide, towards([0, 0, 0], wide.system.spec))
    corners = rng.uniform(-1.5, 1.5, (37, 2))
    obstacles = [Obstacle(box=(*corner, *(corner + 0.05))) for corner in corners[::2]]
    obstacles += [Obstacle(sphere=(*corner, 0.1 * rng.random())) for corner in corners[1::2]]
    controls = rng.uniform(-1, 1, (8, 3, 100)).astype(np.float32)

    def measure(world):
        objective = planner.objective(np.array([0.5, 0.5, 0]), np.zeros(3), world)
        rollouts = objective.evaluate(controls, np.random.default_rng(0)).rollouts
        return rollouts.clearance, exposure(rollouts, 8)

    clearance, marks = measure(World(*obstacles))
    clearances, each_marks = zip(*(measure(World(shape)) for shape in obstacles), strict=True)
    assert np.array_equal(clearance, np.min(clearances, axis=0))
    assert np.array_equal(marks, np.max(each_marks, axis=0))
    assert 0.1 < (marks == TOUCHING).mean() < 0.9


@pytest.mark.parametrize("name", ["scan", "map", "box 0"])
def test_the_checker_reads_each_source_as_it_moves(checker, name):
    hover = np.zeros(12)
    setpoint = [0, -1, 0]
    clear = checker.check(hover, setpoint)
    assert clear.verdict == Verdict.SAFE
    radius = checker.predictor.black_box.constraints.radius
    track = shapely.LineString(clear.band.mean[:, :2])
    slack = np.linalg.norm(clear.band.tube[:, :2], axis=1).max() + 0.5 * radius + 0.03
    verdicts = []
    for x in np.linspace(-1.5, 1.5, 31):
        solid = shapely.box(x - 0.1, -0.9, x + 0.1, -0.7)
        source = {
            "scan": scan_of(solid, np.array([0, 0, 1.0])),
            "map": OccupancyMap([[100]], 0.2, solid.bounds[:2], unknown_is_free=True),
            "box 0": Obstacle(box=(x - 0.1, -0.9, -9, x + 0.1, -0.7, 9)),
        }[name]
        check = checker.check(hover, setpoint, World(source))
        verdicts.append(check.verdict)
        if solid.distance(track) < radius:
            assert (check.verdict, check.reason) == (Verdict.UNSAFE, name)
        if solid.distance(track) > radius + slack:
            assert check.verdict == Verdict.SAFE
    assert {*verdicts} == {Verdict.SAFE, Verdict.UNSAFE}
    assert checker.check(hover, [2, 2, 0], World(Shapes([], "odom"))).reason == "pillar"


@pytest.mark.parametrize(("count", "far", "angles"), [(3, 0, 0), (60, 0, 1), (60, 5e6, 0)])
def test_rollouts_in_packets_get_what_each_would_alone(count, far, angles, rng):
    is_angle, axes, origin = np.arange(3) >= 3 - angles, np.arange(3), np.array([far, 0, 0])
    corners = rng.uniform(-3, 3, (2, count, 3)) + origin
    sides = rng.choice([0, 0.1, 0.6], (count, 3))  # a side of 0 makes a wall with no thickness
    table = {
        "box": np.hstack([corners[0], corners[0] + sides]),
        "sphere": np.column_stack([corners[1], rng.uniform(0, 0.2, count)]),
        "half_space": np.array([[1, 2, 0, far + 5]]),
    }
    shapes = embed(table, axes, is_angle, 0.0)
    moves = rng.normal(0, 0.4, (12, 3, 150)) * (rng.random((12, 3, 150)) < 0.8)
    path = moves.cumsum(axis=0) + origin[:, None]
    path[5:, 1, 0] = np.nan
    exact, places = nearest_shapes(path, axes, is_angle, shapes)
    clearance, points = nearest_in_packets(path, axes, is_angle, shapes, bounding_tree(shapes))
    assert np.allclose(clearance, exact, rtol=0, atol=2e-5, equal_nan=True)
    assert (exact < 0).sum() > 10 and (clearance[exact < 0] < 0).all()
    assert (np.abs(points - places).max(axis=1) < 1e-3)[~np.isnan(exact)].mean() > 0.995
