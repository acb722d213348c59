"""Pointing RViz's camera: a frame for it to look at, and a layout that looks there."""

import tempfile
from pathlib import Path
from typing import Any

import yaml
from geometry_msgs.msg import TransformStamped

from capture_ros.files.params_file import CONFIG
from capture_ros.nodes.base import StackNode
from capture_ros.viz.stage import Stage


def _read(name: str) -> Any:
    return yaml.safe_load((CONFIG / f"{name}.rviz").read_text())


class CameraFrame:
    """The frame `LAYOUT_view` of a `node` and `layout`, at the centre of the stage.

    It is a leaf under the node's frame, so it changes no other transform. It also tells RViz that
    the node's frame exists, where the robot has no tf.

    Attributes:
        name: With the node's namespace before it; empty without tf2.
    """

    def __init__(self, node: StackNode[Any], layout: str) -> None:
        self._node = node
        self._layout = layout
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.name = ""
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            return
        self.name = f"{node.get_namespace()}/{layout}_view".lstrip("/")
        self._message = TFMessage
        self._publisher = node.create_publisher(TFMessage, "/tf", 10)

    def publish(self, stage: Stage) -> None:
        """Put the frame at the centre of a `stage`."""
        if self.name:
            placed = TransformStamped(header=self._node.header(), child_frame_id=self.name)
            shift = placed.transform.translation
            shift.x, shift.y, shift.z = map(float, stage.centre)
            self._publisher.publish(self._message(transforms=[placed]))

    def write_layout(self, stage: Stage) -> Path:
        """A copy of the layout that shows a `stage`, in a file that lasts as long as this does."""
        layout = _read(self._layout)
        manager = layout["Visualization Manager"]
        manager["Global Options"]["Fixed Frame"] = self._node.frame
        focal_point = stage.focal_point + (0 if self.name else stage.centre)
        view = {
            "Class": "rviz_default_plugins/Orbit",
            "Name": "Beside the legend",
            "Target Frame": self.name or "<Fixed Frame>",
            "Distance": stage.distance,
            "Focal Point": dict(zip("XYZ", focal_point.tolist(), strict=True)),
            "Near Clip Distance": stage.distance / 20,
            "Pitch": stage.pitch,
            "Yaw": stage.yaw,
        }
        views = manager["Views"]
        views |= {"Current": view, "Saved": [dict(view), *views.get("Saved", [])]}
        layout |= _read("_window")
        self._folder = tempfile.TemporaryDirectory(prefix="capture_ros-")
        path = Path(self._folder.name, f"{self._layout}.rviz")
        path.write_text(yaml.safe_dump(layout))
        return path
