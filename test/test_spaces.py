import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from capture_ros.errors import InputError
from capture_ros.regions import INFEASIBLE, BoxSpace, Region
from capture_ros.tasks.spaces import space_from_description
from capture_ros.viz.region_geometry import region_shapes

BOX = BoxSpace(np.zeros(2), np.array([0.12, 0.09]))


@pytest.fixture(params=["box", "maze"])
def space(request, labyrinth):
    return BOX if request.param == "box" else labyrinth.space


def random_region(space, rng):
    centre = rng.uniform(0, (0.12, 0.09))
    particles = centre + rng.normal(0, 0.003, (8, 2))
    scale = rng.uniform(0.002, 0.005, 2)
    thresholds = rng.uniform(0.5, 4, 3)
    return Region(space, particles, scale, np.zeros(2, bool), int(rng.integers(1, 6)), thresholds)


def members(region, rng):
    """Points of the region in every stratum, found without its bounds."""
    strata = region.space.shapes(np.zeros(2), np.ones(2))
    along = shapely.line_interpolate_point(strata[1], rng.random(1500), normalized=True)
    near = region.particles[0] + rng.uniform(-0.03, 0.03, (1500, 2))
    points = np.vstack([near, shapely.get_coordinates([*along, strata[2]])])
    return region.space.locate(points[region.contains(points)])


def test_box_strata_and_projection():
    points = np.array([[0.05, 0.05], [-5e-5, 0.05], [0.12, 5e-5], [-2e-4, 0.05]])
    kinds, placed = BOX.locate(points)
    assert [BOX.kinds[kind] for kind in kinds[:3]] == ["free", "edge", "corner"]
    assert kinds[3] == INFEASIBLE
    assert placed[1:3].tolist() == [[0, 0.05], [0.12, 0]]


def test_open_sides_have_no_strata():
    table = BoxSpace(np.array([-np.inf, -np.inf, 0.0]), np.full(3, np.inf))
    assert table.kinds == ("free", "face")
    assert BoxSpace.free(2).kinds == ("free",)


def test_maze_feasibility_matches_polygon_distances(labyrinth, rng):
    space = labyrinth.space
    points = rng.uniform(0, (0.12, 0.09), (20_000, 2))
    walls = shapely.union_all(space.wall_polygons)
    gaps = shapely.distance(walls, shapely.points(points)) - space.maze.ball_radius
    kinds, placed = space.locate(points)
    assert np.array_equal(kinds == INFEASIBLE, gaps < -space.tolerance)
    assert np.array_equal(kinds == 0, gaps > space.tolerance)
    touching = shapely.distance(walls, shapely.points(placed[kinds > 0]))
    assert touching == pytest.approx(space.maze.ball_radius, abs=1e-6)


def test_a_wall_ends_where_its_line_ends(labyrinth):
    points = np.array([[0.076, 0.045], [0.0755, 0.045], [0.006, 0.0535], [0.5, 0.5]])
    assert labyrinth.space.locate(points).kinds.tolist() == [1, INFEASIBLE, 2, INFEASIBLE]


def test_membership_is_the_kth_nearest_particle(space, rng):
    for _ in range(20):
        region = random_region(space, rng)
        points = rng.uniform(-0.01, 0.13, (2000, 2))
        kinds, placed = space.locate(points)
        distances = np.linalg.norm((placed[:, None] - region.particles) / region.scale, axis=2)
        within = np.sort(distances)[:, region.k - 1] <= region.thresholds[kinds]
        assert np.array_equal(region.contains(points), within & (kinds != INFEASIBLE))


def test_bounds_and_shapes_hold_the_members_and_nothing_infeasible(space, rng):
    seen = set()
    for _ in range(40):
        region = random_region(space, rng)
        kinds, points = members(region, rng)
        lower, upper = region.bounds()
        assert ((points >= lower - 1e-9) & (points <= upper + 1e-9)).all()
        assert not (lower < 0).any() and not (upper > (0.12, 0.09)).any()
        shapes = region_shapes(region, (np.zeros(2), np.ones(2)))
        for name, shape in shapes.items():
            seen.add(name)
            assert (space.locate(shapely.get_coordinates(shape)).kinds != INFEASIBLE).all()
            in_kind = shapely.points(points[kinds == space.kinds.index(name)])
            assert (shapely.distance(shape, in_kind) < 1e-3).all()
    assert seen == {"free", "edge", "corner"}


def test_a_subclass_of_a_built_in_space_may_override_clip(space, rng):
    class Narrowed(type(space)):
        def clip(self, kind, lower, upper):
            lower, upper = super().clip(kind, lower, upper)
            return lower, np.minimum(upper, limit)

    narrowed = Narrowed(BOX.lower, BOX.upper) if space is BOX else Narrowed(space.maze)
    for _ in range(20):
        region = random_region(space, rng)
        limit = np.inf
        np.testing.assert_array_equal(replace(region, space=narrowed).bounds(), region.bounds())
        limit = region.bounds()[1] - 1e-4
        assert not (replace(region, space=narrowed).bounds()[1] > limit).any()


def test_a_region_on_one_face_has_a_flat_box():
    thresholds = np.array([-1.0, 1.0, 1.0])
    region = Region(
        BOX, np.array([[0.05, 0.0]]), np.full(2, 0.01), np.zeros(2, bool), 1, thresholds
    )
    assert np.ravel(region.bounds()) == pytest.approx([0.04, 0, 0.06, 0])


def test_angles_wrap():
    particles = np.array([[3.1], [-3.1]])
    is_angle = np.ones(1, bool)
    region = Region(BoxSpace.free(1), particles, np.full(1, 0.1), is_angle, 2, np.ones(1))
    assert region.contains([[np.pi], [-np.pi], [3 * np.pi], [0], [2.9]]).tolist() == [1, 1, 1, 0, 0]
    assert np.diff(region.bounds(), axis=0) < 0.2


def test_a_description_rebuilds_the_space(space, rng):
    points = rng.uniform(-0.01, 0.13, (5000, 2))
    rebuilt = space_from_description(json.loads(json.dumps(space.describe())))
    assert np.array_equal(rebuilt.locate(points).kinds, space.locate(points).kinds)


def test_a_corner_with_a_threshold_of_zero_is_drawn():
    region = Region(BOX, np.zeros((4, 2)), np.ones(2), np.zeros(2, bool), 2, np.zeros(3))
    assert list(region_shapes(region, (np.zeros(2), np.ones(2)))) == ["corner"]


def test_points_and_regions_of_the_wrong_size_are_refused(labyrinth, puck_regions, rng):
    region = puck_regions.region([0.3, 0.3, 0, 0], [0, 0], rng)
    for refuse in (labyrinth.space.locate, region.contains, region.scores):
        with pytest.raises(InputError, match=r"give \(n, 2\)"):
            refuse(np.zeros((4, 3)))
    for change in ({"k": 0}, {"k": 17}, {"thresholds": np.ones(5)}, {"scale": np.ones(3)}):
        with pytest.raises(InputError, match="do not agree"):
            replace(region, **change)
