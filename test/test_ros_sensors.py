"""Real drivers' messages, as scans, clouds, maps and commands."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from capture_ros.errors import InputError
from capture_ros.files.command_types import usual_type
from capture_ros.files.signals import Signals
from capture_ros.nodes.command_topics import command_formats
from capture_ros.nodes.convert import sensors
from capture_ros.runtime.errand import Errand
from capture_ros.runtime.track import Track
from capture_ros.sim.course import Course

SECOND = 10**9
ANGLES = np.radians(np.arange(-180, 180))


def pose_at(seconds):
    """On a circle, at 1 m/s and 1 rad/s."""
    return np.array([math.sin(seconds), 1 - math.cos(seconds), seconds])


@pytest.mark.parametrize("is_upside_down", [False, True])
@pytest.mark.parametrize("stamp", [1.0, 1.2], ids=["first beam", "last beam"])
def test_a_sweep_from_a_moving_laser_off_centre_lies_on_the_walls(is_upside_down, stamp):
    room = Course(boxes=[(3, -5, 4, 5), (-5, 2.5, 5, 4)])
    ranges = []
    for seconds, angle in zip(np.linspace(1, 1.2, 360), ANGLES, strict=True):
        x, y, heading = pose_at(seconds)
        place = complex(x, y) + (0.2 + 0.1j) * np.exp(1j * heading)
        own = np.array([-angle if is_upside_down else angle])
        ranges += room.ranges((place.real, place.imag, heading + 0.5), own, 4).tolist()
    message = LaserScan(angle_min=-math.pi, angle_increment=math.pi / 180, ranges=ranges)
    message.range_max, message.time_increment = 4.0, 0.2 / 359
    track = Track()
    for tick in range(118):
        track.add(tick * SECOND // 100, pose_at(tick / 100))
    cos, sin = math.cos(0.25), math.sin(0.25)
    turn = (cos, sin, 0, 0) if is_upside_down else (0, 0, sin, cos)
    turn = SimpleNamespace(**dict(zip("xyzw", turn, strict=True)))
    mount = sensors.matrix(SimpleNamespace(x=0.2, y=0.1, z=0.3), turn)
    sweep = sensors.sweep(message, round(stamp * SECOND), round(1.2 * SECOND))
    scan = sweep.scan(mount, track, (0.05, 2), "laser")
    x, y, heading = pose_at(scan.stamp / SECOND)
    is_hit = np.isfinite(scan.ranges)
    ends = complex(*scan.mount[:2]) + scan.ranges[is_hit] * np.exp(1j * scan.angles[is_hit])
    ends = complex(x, y) + ends * np.exp(1j * heading)
    assert len(ends) > 100
    assert np.minimum(abs(ends.real - 3), abs(ends.imag - 2.5)).max() < 0.005


def test_ranges_that_are_too_short_to_be_true_are_no_reading():
    message = LaserScan(angle_increment=0.1, range_min=0.1, range_max=5.0)
    message.ranges = [0.0, 0.05, -1.0, 2.0, -math.inf, math.inf]
    ranges = sensors.sweep(message, 1, 1).ranges
    np.testing.assert_array_equal(ranges, [np.nan, np.nan, np.nan, 2, -np.inf, np.inf])


@pytest.mark.parametrize(("kind", "datatype"), [("<f4", 7), (">f4", 7), ("<f8", 8)])
def test_a_cloud_with_other_fields_and_padded_rows(rng, kind, datatype):
    offsets = {"z": 2, "x": 10, "y": 21}
    layout = {"names": [*offsets], "formats": [kind] * 3, "offsets": [*offsets.values()]}
    rows = np.zeros((3, 5), np.dtype(layout | {"itemsize": 31}))
    points = rng.normal(size=(3, 4, 3)).astype(kind)
    for axis, name in enumerate("xyz"):
        rows[name][:, :4] = points[..., axis]
    message = PointCloud2(height=3, width=4, point_step=31, row_step=155, data=rows.tobytes())
    message.is_bigendian = kind[0] == ">"
    message.fields = [PointField(name="ring", datatype=4)]
    message.fields += [PointField(name=n, offset=offsets[n], datatype=datatype) for n in offsets]
    np.testing.assert_array_equal(sensors.points(message), points.reshape(-1, 3))
    message.height = 4
    with pytest.raises(InputError, match="shorter"):
        sensors.points(message)
    with pytest.raises(InputError, match="x, y and z"):
        sensors.points(PointCloud2())
    with pytest.raises(InputError, match="0 cells"):
        sensors.occupancy(OccupancyGrid(), 50)


def test_a_task_names_its_commands_type_or_its_fields_tell_it():
    def command_format(form, drive, steer):
        topics = {"odom": {"x": "x"}, "wheels": {"steer": steer, "drive": drive}}
        keys = {"state": ["x"], "action": ["drive", "steer"], "period": 1, "topics": topics}
        return command_formats(Signals(**keys, command_type=form))[0]

    wheels = command_format("std_msgs/msg/Float64MultiArray", "data[1]", "data[0]")
    message = wheels.message(np.array([0.5, -1]), Header())
    assert list(message.data) == [-1, 0.5] and wheels.action(message).tolist() == [0.5, -1]
    with pytest.raises(InputError, match="too few"):
        wheels.action(wheels.form())
    with pytest.raises(InputError, match="no float to set at 'layout.data_offset'"):
        command_format("std_msgs/msg/Float64MultiArray", "data[0]", "layout.data_offset")
    with pytest.raises(InputError, match="source the workspace that has my_msgs"):
        command_format("my_msgs/msg/Drive", "left", "right")
    assert usual_type(["drive.speed", "drive.steering_angle"]).endswith("AckermannDriveStamped")


def test_a_goal_fails_without_a_route_or_without_new_ground():
    errand = Errand(np.array([1.0, 0, 0]), "map", give_up=20)
    assert errand.placed((5, 5, math.pi / 2)) == pytest.approx([5, 6, math.pi / 2])
    for time in range(100):  # a long detour, and then to and fro
        errand.note(time, np.array([-time if time < 50 else -(time % 2), 0]))
        assert bool(errand.failure(time, lacks_route=False)) == (time > 69)
    errand.note(100, np.array([0, 9]))
    failures = [errand.failure(time, lacks_route=True) for time in (100, 104, 106)]
    assert failures == ["", "", "there is no route"]
