"""Nav2's map files, and the sites that are made from them."""

import numpy as np
import pytest
import yaml
from PIL import Image

from capture_ros.errors import InputError
from capture_ros.files.map_file import read_map
from capture_ros.sim.settings import SiteSettings
from capture_ros.tasks import load_task

SHADES = np.array([[0, 40, 128], [205, 254, 100]], np.uint8)
KEYS = {
    "resolution": 0.05,
    "origin": [-3, 2, 0],
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.196,
}


def map_file(folder, pixels=SHADES, name="map.pgm", **keys):
    Image.fromarray(pixels).save(folder / name)
    (path := folder / "map.yaml").write_text(yaml.dump({"image": name, **KEYS, **keys}))
    return path


@pytest.mark.parametrize(
    ("keys", "bottom", "top"),
    [
        ({}, [-1, 0, -1], [100, 100, -1]),
        ({"mode": "Scale"}, [0, 0, 91], [100, 100, 67]),
        ({"mode": "raw"}, [-1, -1, 100], [0, 40, -1]),
        ({"negate": True, "comment": "of another tool"}, [100, 100, -1], [0, 0, -1]),
    ],
)
def test_shades_become_cells_with_the_image_upright(tmp_path, keys, bottom, top):
    assert read_map(map_file(tmp_path, **keys)).cells.tolist() == [bottom, top]


def test_colour_sixteen_bits_and_transparency(tmp_path):
    plain = read_map(map_file(tmp_path)).cells
    for name in ("deep.png", "deep.pgm"):
        deep = map_file(tmp_path, SHADES.astype(np.uint16) * 257, name)
        assert (read_map(deep).cells == plain).all()
    pixels = np.dstack([SHADES] * 3 + [np.uint8([[0, 255, 255], [255] * 3])])
    plain[1, 0] = -1
    assert (read_map(map_file(tmp_path, pixels, "colour.png")).cells == plain).all()


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"resolution": 0}, "resolution: Input should be greater than 0"),
        ({"origin": None}, "origin: is missing"),
        ({"free_thresh": 0.9}, "swap them"),
        ({"image": "gone.pgm"}, "gone.pgm: cannot be read"),
        ({"image": "map.yaml"}, "is not an image"),
    ],
)
def test_a_bad_map_is_refused_by_name(tmp_path, keys, complaint):
    with pytest.raises(InputError, match=f"map.yaml: .*{complaint}"):
        read_map(map_file(tmp_path, **keys))


def test_the_start_and_the_goal_are_far_apart_in_the_largest_room(tmp_path):
    pixels = np.full((60, 200), 254, np.uint8)  # 10 by 3 m
    pixels[10:, 60:62] = 0  # a wall at x = 0, whose door is too narrow
    pixels[:20, 120:] = 205  # unknown, above y = 4
    task = load_task("rover-nimble")
    settings = SiteSettings(task="", map=str(map_file(tmp_path, pixels)))
    course, start, goal = settings.site(task)
    left, right = sorted([start[0], goal[0]])
    assert 0 < left < 1.5 and 5.5 < right < 7
    assert min(course.clearance(pose, task.spec.footprint) for pose in (start, goal)) > 0.3
    ranges = course.ranges((5, 2.5, 0), np.radians([0, 90, 180, 270]), 10)
    assert ranges == pytest.approx([2, 1.5, 4.9, 0.5])
    for place in ("0.05,3", "50,50"):
        with pytest.raises(InputError, match="goal: the robot does not fit"):
            settings.model_copy(update={"goal": place}).site(task)
    with pytest.raises(InputError, match="has no 1 m of free floor"):
        SiteSettings(task="", map=str(map_file(tmp_path, pixels, negate=1))).site(task)
