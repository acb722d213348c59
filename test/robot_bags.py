"""Short bags of simple robots, on the topics that real ones use."""

import struct
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from capture_ros.demo.bag import message_writer

EPOCH = 1_800_000_000 * 10**9
TICKS = 300  # of 50 ms


class Drive(NamedTuple):
    """Rows (ticks, 4) for x, y, z and the heading: commands, velocities and poses."""

    commands: np.ndarray
    own: np.ndarray
    world: np.ndarray
    poses: np.ndarray


def turned(vectors, angles):
    flat = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(1j * angles)
    return np.column_stack([flat.real, flat.imag, vectors[:, 2:]])


def steps(sizes, seed=0):
    """Commands (ticks, len(sizes)) that change each second."""
    draws = np.random.default_rng(seed).uniform(-0.5, 1, (TICKS // 20, len(sizes)))
    return np.repeat((draws * sizes).round(2), 20, axis=0)


def lagging(wanted):
    """Follows `wanted` a tenth of a second late, and then gradually."""
    values = np.zeros_like(wanted)
    for tick in range(2, len(wanted)):
        values[tick] = values[tick - 1] + 0.3 * (wanted[tick - 2] - values[tick - 1])
    return values


def drive(commands, in_world=False):
    velocities = lagging(commands)
    headings = 1 + 0.05 * velocities[:, 3].cumsum()
    own = turned(velocities, -headings) if in_world else velocities
    world = turned(own, headings)
    return Drive(commands, own, world, [3, 4, 0, 1] + 0.05 * world.cumsum(axis=0))


def twist(row):
    return {"linear": dict(zip("xyz", row, strict=False)), "angular": {"z": row[3]}}


def pose(row):
    attitude = {"z": np.sin(row[3] / 2), "w": np.cos(row[3] / 2)}
    return {"position": dict(zip("xyz", row, strict=False)), "orientation": attitude}


class Recorder:
    """Each method writes a topic, with a row for each tick."""

    def __init__(self, bag):
        self._bag = bag
        self._write = message_writer(bag)

    def topic(self, name, kind, messages, frame="odom", ticks=range(TICKS), spacing=50_000_000):
        for tick in ticks:
            time = EPOCH + tick * spacing
            header = {"stamp": {"sec": time // 10**9, "nanosec": time % 10**9}, "frame_id": frame}
            self._write(name, kind.replace("/", "/msg/"), time, header=header, **messages[tick])

    def odometry(self, name, poses, twists, **options):
        messages = [
            {"pose": {"pose": pose(place)}, "twist": {"twist": twist(velocity)}}
            for place, velocity in zip(poses, twists, strict=True)
        ]
        self.topic(name, "nav_msgs/Odometry", messages, **options)

    def poses(self, name, rows, **options):
        messages = [{"pose": pose(row)} for row in rows]
        self.topic(name, "geometry_msgs/PoseStamped", messages, **options)

    def twists(self, name, rows, **options):
        self.topic(name, "geometry_msgs/Twist", [*map(twist, rows)], **options)

    def stamped_twists(self, name, rows):
        self.topic(name, "geometry_msgs/TwistStamped", [{"twist": twist(row)} for row in rows])

    def joints(self, name, names, **parts):
        messages = [
            {"name": names, **{part: rows[tick].tolist() for part, rows in parts.items()}}
            for tick in range(TICKS)
        ]
        self.topic(name, "sensor_msgs/JointState", messages)

    def transforms(self, parent, child, rows):
        messages = []
        for tick, row in enumerate(rows):
            time = EPOCH + tick * 50_000_000
            header = {"stamp": {"sec": time // 10**9, "nanosec": time % 10**9}, "frame_id": parent}
            link = dict(zip(("translation", "rotation"), pose(row).values(), strict=True))
            messages.append(
                {"transforms": [{"header": header, "child_frame_id": child, "transform": link}]}
            )
        self.topic("/tf", "tf2_msgs/TFMessage", messages)

    def ackermann(self, name, speeds, angles, stamped):
        """As bytes, and with no definition, as in a bag from Humble."""
        kind = "ackermann_msgs/msg/AckermannDrive" + "Stamped" * stamped
        connection = self._bag.add_connection(name, kind, msgdef="", rihs01="RIHS01_0")
        for tick in range(0, TICKS, 2):
            time = EPOCH + tick * 50_000_000
            header = struct.pack("<iII4s", *divmod(time, 10**9), 4, b"car\0") * stamped
            fields = struct.pack("<5f", angles[tick], 0, speeds[tick], 0, 0)
            self._bag.write(connection, time, b"\0\1\0\0" + header + fields)


@contextmanager
def recording(path="bag"):
    with Writer(path, version=8, storage_plugin=StoragePlugin.SQLITE3) as bag:
        yield Recorder(bag)
