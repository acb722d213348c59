"""A demo as an MCAP bag of standard messages, written without ROS 2."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from capture_ros.demo.recording import Recording
from capture_ros.files.bags import LOG_TOPIC
from capture_ros.files.disk import atomic_write
from capture_ros.viz.shapes import CLEAR_ALL, Marker, Shape, as_markers

_STORE = get_typestore(Stores.ROS2_JAZZY)
_PAUSE = 5  # periods between episodes
_JOINT_STATE = "sensor_msgs/msg/JointState"
_MARKER_ARRAY = "visualization_msgs/msg/MarkerArray"
_BLANKS = {"string": "", "bool": False}


def _message(form: str, fields: dict[str, Any]) -> Any:
    """A message from nested dictionaries, with every field that they leave out at zero."""
    values = {}
    for name, (kind, detail) in _STORE.fielddefs[form][1]:
        given = fields.get(name)
        part = detail[0]
        if kind.name == "NAME":
            values[name] = _message(str(detail), given or {})
        elif kind.name == "BASE":
            values[name] = _BLANKS.get(str(part), 0) if given is None else given
        elif part[0].name == "NAME":  # type: ignore[union-attr]
            values[name] = [_message(str(part[1]), one) for one in given or ()]
        else:
            base = part[1][0]
            given = given or [0] * (int(detail[1]) if kind.name == "ARRAY" else 0)
            values[name] = given if base == "string" else np.array(given, base)
    return _STORE.types[form](**values)


def message_writer(bag: Writer) -> Callable[..., None]:
    """A function that writes one standard message to `bag`, with no need for ROS 2.

    It is `write(topic, type, nanoseconds, **fields)`, with nested dictionaries for fields. Those
    that are left out are zero.
    """
    connections = {}

    def write(topic: str, form: str, time: int, **fields: Any) -> None:
        if topic not in connections:
            connections[topic] = bag.add_connection(topic, form, typestore=_STORE)
        bag.write(connections[topic], time, _STORE.serialize_cdr(_message(form, fields), form))

    return write


def save_bag(
    path: Path, recording: Recording[Any], frame: str, frames: Iterable[dict[str, list[Shape]]]
) -> None:
    """Write an MCAP bag.

    Args:
        path: The file.
        recording: Its episodes go on /log, as joint states.
        frame: The frame of every message.
        frames: For each step of the first episode, the shapes for /markers/NAME by name.
    """
    spec = recording.task.spec
    log = recording.log()
    periods = np.arange(len(log.runs)) + _PAUSE * log.runs
    times = np.rint(1e9 * (1 + spec.period * periods)).astype(int)
    names = ["episode", *spec.state, *spec.action]
    rows = np.column_stack([log.runs, log.states, log.actions])
    drawn = iter(frames)
    with tempfile.TemporaryDirectory() as scratch:
        with Writer(Path(scratch, "bag"), version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            write = message_writer(writer)
            for time, row in zip(times.tolist(), rows.tolist(), strict=True):
                stamp = {"sec": time // 10**9, "nanosec": time % 10**9}
                header = {"stamp": stamp, "frame_id": frame}
                write(LOG_TOPIC, _JOINT_STATE, time, header=header, name=names, position=row)
                for name, shapes in next(drawn, {}).items():
                    markers = [CLEAR_ALL, *map(_marker, as_markers(shapes))]
                    stamped = [{"header": header, **marker} for marker in markers]
                    write(f"/markers/{name}", _MARKER_ARRAY, time, markers=stamped)
        with next(Path(scratch).rglob("*.mcap")).open("rb") as source, atomic_write(path) as file:
            shutil.copyfileobj(source, file)


def _marker(marker: Marker) -> dict[str, Any]:
    return {
        "ns": marker.name,
        "id": marker.number,
        "type": marker.form,
        "pose": {"orientation": {"w": 1.0}},
        "scale": dict(zip("xyz", marker.scale, strict=True)),
        "color": dict(zip("rgba", marker.overall_colour, strict=True)),
        "colors": [dict(zip("rgba", one, strict=True)) for one in marker.vertex_colours],
        "points": [{"x": x, "y": y, "z": z} for x, y, z in marker.points],
    }
