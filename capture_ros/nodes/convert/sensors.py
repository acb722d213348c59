"""Scans, clouds, maps, poses and paths. Each function raises InputError for a malformed one."""

import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.runtime.laser import Sweep, beam_stamps
from capture_ros.world import OccupancyMap

_POINT_TYPES = {7: "f4", 8: "f8"}  # sensor_msgs/PointField's FLOAT32 and FLOAT64


def sweep(message: Any, stamp: int, arrival: int) -> Sweep:
    """A LaserScan `message` with this `stamp`, which came at `arrival` nanoseconds."""
    ranges = np.array(message.ranges, float)
    # Drivers give 0, or another range that is too short to be true, for no reading.
    ranges[np.isfinite(ranges) & ((ranges <= 0) | (ranges < message.range_min))] = np.nan
    if np.isnan(ranges).all():
        raise InputError("it has no reading")
    angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
    if not (np.isfinite(angles).all() and (len(ranges) == 1 or message.angle_increment)):
        raise InputError("its angle_min and angle_increment must be finite, and the second not 0")
    if not 0 < message.range_max < math.inf:
        raise InputError(f"its range_max is {message.range_max:g}; give the sensor's reach")
    stamps = beam_stamps(len(ranges), message.time_increment, stamp, arrival)
    return Sweep(angles, ranges, message.range_max, stamps)


def points(message: Any) -> Array:
    """The points (n, 3) in a PointCloud2 `message`, with any fields, padding and byte order."""
    fields = {field.name: field for field in message.fields if field.datatype in _POINT_TYPES}
    if not fields.keys() >= {*"xyz"}:
        raise InputError("it needs the fields x, y and z, as floats")
    shape = message.height, message.width
    if not math.prod(shape):
        return np.empty((0, 3))
    strides = message.row_step or message.width * message.point_step, message.point_step
    order = ">" if message.is_bigendian else "<"
    try:
        columns = [
            np.ndarray(shape, order + _POINT_TYPES[one.datatype], message.data, one.offset, strides)
            for one in (fields[axis] for axis in "xyz")
        ]
    except (TypeError, ValueError):
        raise InputError("its data are shorter than its size and its steps say") from None
    return np.stack(columns, axis=-1).reshape(-1, 3)


def occupancy(message: Any, threshold: int) -> OccupancyMap:
    """An OccupancyGrid `message`, in its origin's frame. From `threshold` up is occupied."""
    shape = message.info.height, message.info.width
    if not 0 < len(message.data) == math.prod(shape):
        raise InputError(f"it has {len(message.data):,} cells, and says {shape[0]} by {shape[1]}")
    cells = np.frombuffer(message.data, np.int8).reshape(shape)
    result = OccupancyMap(cells, message.info.resolution, threshold=threshold)
    _ = result.surface  # found once, and slowly, so not within a step
    return result


def matrix(shift: Any, turn: Any) -> Array:
    """A vector `shift` and a quaternion `turn` as a homogeneous matrix (4, 4)."""
    values = [shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]
    if not (np.isfinite(values).all() and any(values[3:])):
        raise InputError("a pose must be finite, and its quaternion not zero")
    result = np.eye(4)
    result[:3, 3] = values[:3]
    result[:3, :3] = Rotation.from_quat(values[3:]).as_matrix()
    return result


def planar(transform: Array) -> tuple[float, float, float]:
    """The x, y and yaw of a `transform` (4, 4)."""
    x, y = transform[:2, 3].tolist()
    return x, y, math.atan2(transform[1, 0], transform[0, 0])


def path(message: Any) -> Array:
    """The x and y (n, 2) of the poses in a Path `message`."""
    positions = (stamped.pose.position for stamped in message.poses)
    result = np.array([(position.x, position.y) for position in positions]).reshape(-1, 2)
    if not np.isfinite(result).all():
        raise InputError("its positions must be finite")
    return result
