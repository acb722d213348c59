"""Shapes as RViz 2 gets them. The tests of the nodes check what each one draws."""

import numpy as np
import pytest

from capture_ros.bands import Obstacle
from capture_ros.tasks import load_task
from capture_ros.viz.shapes import CLEAR_ALL, as_markers, normals
from capture_ros.viz.solids import TUBE, boxes, obstacle_shapes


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
