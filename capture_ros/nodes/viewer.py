"""The `viewer` node."""

from typing import Any

import numpy as np
from pydantic import Field, model_validator
from rclpy.logging import LoggingSeverity

from capture_ros import msg
from capture_ros.files.signals import require_among
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.launch_plan import LAYOUT_NOTICE
from capture_ros.nodes.markers import MarkerTopic, WatchedMarkers
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.viewing.camera import CameraFrame
from capture_ros.nodes.viewing.feed import RobotFeed
from capture_ros.nodes.viewing.layouts import LAYOUTS
from capture_ros.runtime import Observation
from capture_ros.runtime.settings import NodeSettings
from capture_ros.viz.grid import grid_shapes
from capture_ros.viz.panel import Line, Panel
from capture_ros.viz.shapes import Drawing, Shape, moved

_MOVING, _WRITING = 0.05, 0.25  # seconds from one drawing to the next


class ViewerSettings(NodeSettings):
    """The `viewer` node."""

    layout: str = Field(description=f"One of {', '.join(LAYOUTS)}")

    @model_validator(mode="after")
    def _is_a_layout(self) -> "ViewerSettings":
        require_among(tuple(LAYOUTS), layout=[self.layout])
        return self


class ViewerNode(StackNode[ViewerSettings]):
    """Frames a layout for RViz, and draws its grid, legend and status. It only listens to the rest.

    Once it knows the frame and the scale, it prints the path of a layout that fits them.
    """

    schema = ViewerSettings

    def __init__(self, **options: Any) -> None:
        super().__init__("viewer", **options)
        self.get_logger().set_level(LoggingSeverity.FATAL)  # the other nodes tell of bad input
        name = self.settings.layout
        self._layout = layout = LAYOUTS[name]
        self._subject = subject = layout.subject(self.task)
        self._stage = subject.stage
        self._camera = CameraFrame(self, name)
        self._is_framed = False
        self._feed = RobotFeed(self)
        self._live: Observation | None = None
        self._keys = subject.keys(None)
        self._captions = [caption.follow(self) for caption in layout.captions]
        self._regions = WatchedMarkers(self, "regions" if subject.close_up else "")
        self._answers = WatchedMarkers(self, layout.answers)
        self._panel = MarkerTopic(self, f"{name}_legend")
        self._floor = MarkerTopic(self, f"{name}_floor")
        self._robot = MarkerTopic(self, f"{name}_robot")
        if subject.needs_calibration:
            self.listen(msg.Calibration, "calibration", self._on_calibration, LATCHED)
        self.create_timer(_MOVING, self._move, clock=STEADY)
        self.create_timer(_WRITING, self._write, clock=STEADY)

    def _on_calibration(self, message: msg.Calibration) -> None:
        if self._subject.needs_calibration:
            self._subject.fit_to(convert.calibrated(message, self.task.system).calibration)

    def _move(self) -> None:
        now = self._feed.latest()
        if now and not self._live:
            self._keys = self._subject.keys(now)
        self._live = now
        if not self._is_framed:
            return
        if self._camera.name:
            self._follow()
        self._camera.publish(self._stage)
        self._robot.show(lambda: self._subject.shapes(now) if now else [], stamp=0)

    def _follow(self) -> None:
        """Keep the robot in view; or with none, the last answer."""
        if now := self._live:
            place = self._subject.place(now.state)
        else:
            bounds = self._answers.bounds()
            place = None if bounds is None else bounds.mean(axis=0)
        if place is not None:
            self._stage = self._stage.following(place)

    def _write(self) -> None:
        for topic in (self._regions, self._answers):
            topic.read(self._panel.watched)
        if self._is_framed:
            self._panel.show(self._panel_drawing, stamp=0, frame=self._camera.name)
            self._floor.show(self._floor_drawing, stamp=0)
        elif self.knows_frame and not self._subject.needs_calibration:
            self._frame_it()

    def _frame_it(self) -> None:
        self._stage = self._subject.stage
        self._follow()
        self._is_framed = True
        print(f"{LAYOUT_NOTICE}{self._camera.write_layout(self._stage)}", flush=True)

    def _floor_drawing(self) -> Drawing:
        names = self._subject.names
        return [*(grid_shapes(self._stage, names) if names else []), *self._subject.scene]

    def _panel_drawing(self) -> Drawing:
        layout, close_up = self._layout, self._subject.close_up
        panel = Panel(self._stage, layout.title, layout.about)
        panel.status([line for lines in (*self._captions, self._robot_lines) for line in lines()])
        panel.legend([*self._keys, *layout.keys], bool(close_up))
        if close_up:
            close_up.regions = self._newest_regions()
            panel.close_up(close_up)
        if self._camera.name:
            return panel.drawing
        return moved(panel.drawing, np.array(self._stage.centre))

    def _newest_regions(self) -> list[Shape]:
        shapes = (self._regions if self._live else self._answers).shapes
        return [shape for shape in shapes if shape.name in self.task.space.kinds]

    def _robot_lines(self) -> list[Line]:
        now = self._live
        lines = [*self._subject.readout(now.state), *self._feed.progress(now)] if now else []
        return [*map(Line, lines)]
