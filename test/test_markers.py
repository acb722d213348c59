"""Shapes as RViz 2 gets them. The tests of the nodes check what each one draws."""

import numpy as np
import pytest

from capture_ros.bands import Obstacle
from capture_ros.tasks import load_task
from capture_ros.viz.close_up import CloseUp
from capture_ros.viz.grid import grid_shapes
from capture_ros.viz.panel import Key, Line, Panel
from capture_ros.viz.shapes import CLEAR_ALL, Shape, Text, as_markers, normals
from capture_ros.viz.solids import TUBE, boxes, obstacle_shapes, rod
from capture_ros.viz.stage import PANEL_WIDTH, SCENE_WIDTH, Stage


def triangles(shape):
    return shape.points.reshape(-1, 3, 3)


def inside(points, lower, upper):
    return ((lower < points[:, None]) & (points[:, None] < upper)).all(axis=2).any(axis=1)


def test_deleteall_has_no_namespace():
    assert CLEAR_ALL == {"ns": "", "action": 3}


def test_a_box_has_twelve_faces_that_look_outward():
    (shape,) = obstacle_shapes([Obstacle(box=(1, 2, 3, 2, 4, 6))])
    outward = triangles(shape).mean(axis=1) - (1.5, 3, 4.5)
    assert ((normals(triangles(shape)) * outward).sum(axis=1) > 0).tolist() == [True] * 12
    assert {*map(tuple, shape.points)} == {
        (x, y, z) for x in (1, 2) for y in (2, 4) for z in (3, 6)
    }


def test_overlapping_boxes_are_one_closed_skin(rng):
    cells = np.indices((8, 8, 8)).reshape(3, -1).T + 0.5
    for count in (2, 5, 30):
        lower = rng.integers(0, 5, (count, 3)).astype(float)  # so that many faces are flush
        upper = lower + rng.integers(1, 4, (count, 3))
        faces = triangles(boxes("tube", lower, upper, TUBE))
        centres = faces.mean(axis=1)
        areas = normals(faces) / 2
        nudge = 0.01 * np.sign(areas) + [1e-4, 2e-4, 3e-4]
        assert inside(centres - nudge, lower, upper).all()
        assert not inside(centres + nudge, lower, upper).any()
        volume = (centres * areas).sum() / 3  # by the divergence theorem
        assert volume == pytest.approx(inside(cells, lower, upper).sum())


def test_a_tube_at_rest_is_as_clear_as_one_box():
    assert len(triangles(boxes("tube", np.zeros((30, 3)), np.ones((30, 3)), TUBE))) == 12


def test_boxes_in_a_plane_are_flat_and_on_a_line_are_not_drawn():
    flat = triangles(boxes("tube", np.array([[0, 0], [1, 1]]), np.array([[2, 2], [3, 3]]), TUBE))
    assert normals(flat)[:, 2].clip(0).sum() / 2 == 7 and not flat[..., 2].any()
    assert not [*as_markers([boxes("tube", np.zeros((2, 1)), np.ones((2, 1)), TUBE)])]


def test_solids_are_coloured_without_light_and_stay_translucent():
    (marker,) = as_markers([boxes("tube", np.zeros((1, 3)), np.ones((1, 3)), TUBE)])
    colours = np.array(marker.vertex_colours)
    assert len(colours) == len(marker.points) == 36
    assert marker.overall_colour[3] * colours[:, 3] == pytest.approx(TUBE[3])
    shades = colours[:, 2] / TUBE[2]
    assert colours[:, :3] == pytest.approx(np.outer(shades, TUBE[:3]))
    assert len({*shades}) == 3 and shades.min() > 0.6


def test_a_flat_scene_faces_the_viewer_in_its_own_colours():
    shapes = load_task("labyrinth").view().scene()
    for shape, marker in zip(shapes, as_markers(shapes), strict=True):
        assert (normals(triangles(shape))[:, 2] >= 0).all()
        assert {*marker.vertex_colours} == {shape.colour}


def test_a_rod_is_closed_and_faces_outward():
    faces = triangles(rod("peg", np.array([1.0, 0, 0]), np.array([1.0, 3, 4]), 2, TUBE, 4))
    assert (faces.mean(axis=1) * normals(faces)).sum() / 6 == pytest.approx(8 * 5)


def on_screen(stage, points):
    """Where RViz's camera, with its 45 degrees, shows points that are given from the centre."""
    eye = stage.focal_point + stage.distance * stage.axes[2]
    right, up, back = stage.axes @ (points - eye).T
    return np.column_stack([right, up]) / (-2 * back[:, None] * np.tan(np.pi / 8))


@pytest.mark.parametrize("stage", [Stage((0, 0, 0), 1e-3), Stage((5, 5, 1), 300, 0.4, 2.0)])
def test_the_panel_keeps_to_its_side_of_the_window_at_any_scale(stage):
    panel = Panel(stage, "A title", "What it is about")
    panel.status([Line("too long " * 200)])
    panel.legend([Key(f"kind {number}", TUBE) for number in range(30)], has_close_up=False)
    places = on_screen(stage, np.array([one.point for one in panel.drawing if type(one) is Text]))
    assert (np.diff(places[:, 1]) < 0).all() and np.abs(places[:, 1]).max() < 0.5
    swatches = np.vstack([one.points for one in panel.drawing if type(one) is Shape][4:])
    left = -(SCENE_WIDTH + PANEL_WIDTH) / 2
    assert on_screen(stage, swatches)[:, 0] == pytest.approx(left + 0.025, abs=0.02)
    assert on_screen(stage, np.zeros((1, 3)))[0] == pytest.approx([PANEL_WIDTH / 2, 0])


def test_the_camera_is_dragged_by_a_near_robot_and_jumps_to_a_far_one():
    stage = Stage((0, 0, 0), 10, slack=0.1)
    assert stage.following(np.array([0.5, 3.0, 7.0])).centre == (0, 2, 0)
    far = stage.following(np.array([40.0, -25.0, 0.0]))
    assert far.centre == (40, -25, 0)
    labels = {one.text for one in grid_shapes(far, ("east", "north")) if type(one) is Text}
    assert {"east=40", "north=-24"} < labels


def test_a_close_up_magnifies_a_speck_and_crops_the_scene():
    scene = [boxes("wall", np.array([[0, 0]]), np.array([[5, 9]]), TUBE)]
    close_up = CloseUp(scene, (0, 1), lambda shape: shape.points)
    close_up.regions = [boxes("free", np.array([[5, 2]]), np.array([[5.0004, 2.0004]]), TUBE)]
    (wall, region), width = close_up.within(np.zeros(2), np.array([2.0, 1.0]))
    assert width == pytest.approx(1e-3)
    assert np.ptp(region.points, axis=0) == pytest.approx([0.8, 0.8])
    assert wall.points.max(axis=0) == pytest.approx([0.6, 1])
