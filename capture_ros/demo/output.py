"""A demo's files: its log, summary, picture and animation."""

import json
import math
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from capture_ros.demo.recording import Recording
from capture_ros.files.disk import atomic_write
from capture_ros.files.log_files import write_log
from capture_ros.viz.canvas import arrange, paint
from capture_ros.viz.colours import TRAIL
from capture_ros.viz.shapes import Shape

_MOST_FRAMES = 200


class _Film:
    """The first episode of a recording, frame by frame."""

    def __init__(self, recording: Recording[Any]) -> None:
        self._recording = recording
        self._view = recording.view()
        self._episode = recording.episodes[0]
        self._scene = self._view.scene()
        self._states = np.array(self._episode.states)
        self.last = len(self._states) - 1
        self._legend = {**recording.legend(), "path": TRAIL}
        self._scene += self._view.surroundings(recording.percept) if recording.percept else []

    def regions(self, step: int) -> list[Shape]:
        """The regions or the tube that were predicted at a step."""
        decision = self._recording.shown.get(step)
        return self._recording.predicted(self._view, decision) if decision else []

    def _moment(self, step: int) -> list[Shape]:
        view = self._view
        shapes = [
            view.path("path", self._states[: step + 1], TRAIL),
            *self._recording.marks(step),
            *view.robot(self._states[step]),
        ]
        if decision := self._recording.shown.get(step):
            shapes += [*self.regions(step), *self._recording.planned(view, decision)]
        return shapes

    def markers(self, step: int) -> dict[str, list[Shape]]:
        """What moves at a step; and the scene now and then, for a viewer that skips ahead."""
        return {"moment": self._moment(step), **({} if step % 100 else {"scene": self._scene})}

    def frame(self, step: int, height: int, overview: list[Shape] | None = None) -> Image.Image:
        """The moment at a step in every panel, with `overview` beneath it in the first."""
        view = self._view
        moment = self._moment(step)
        period = self._recording.task.spec.period
        first, *others = view.cameras(self._states[step])
        panels = [paint([*self._scene, *(overview or []), *moment], first, height, view.stroke)]
        panels += [paint([*self._scene, *moment], camera, height, view.stroke) for camera in others]
        caption = f"{step * period:.1f} s"
        if overview is not None or step == self.last:
            caption += f" of {self.last * period:.1f} s. Outcome: {self._episode.outcome.value}"
        return arrange(panels, caption, self._legend)

    def picture(self) -> Image.Image:
        """The whole path with regions along it, at the moment whose regions have the most kinds."""
        drawn = {
            step: self.regions(step)
            for step in range(0, self.last + 1, 1 + self.last // self._recording.overview)
        }
        midway_first = sorted(drawn, key=lambda step: abs(2 * step - self.last))
        richest = max(midway_first, key=lambda step: len({shape.name for shape in drawn[step]}))
        trail = self._view.path("path", self._states, TRAIL)
        marks = self._recording.marks(self.last)
        return self.frame(richest, 640, [*chain(*drawn.values()), trail, *marks])


def save_output(
    folder: Path, recording: Recording[Any], summary: dict[str, Any], bag_frame: str = ""
) -> None:
    """Write `summary.json` and `log.csv`, and the first episode's picture and animation.

    Args:
        folder: Where to write.
        recording: The episodes. With none, only the summary is written.
        summary: Any JSON.
        bag_frame: The frame of the markers in `demo.mcap`; if empty, no bag is written.

    Raises:
        InputError: A file cannot be written.
    """
    with atomic_write(folder / "summary.json") as file:
        file.write(json.dumps(summary, indent=2).encode())
    if not recording.episodes:
        return
    exact = recording.task.spec.model_copy(update={"sensor": None})  # the log has true states
    write_log(folder / "log.csv", recording.log(), exact)
    film = _Film(recording)
    if bag_frame:
        from capture_ros.demo.bag import save_bag

        markers = map(film.markers, range(film.last + 1))
        save_bag(folder / "demo.mcap", recording, bag_frame, markers)
    picture = film.picture()
    with atomic_write(folder / "picture.png") as file:
        picture.save(file, "PNG")
    stride = math.ceil((film.last + 1) / _MOST_FRAMES)
    palette = picture.quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (
        film.frame(step, 400).quantize(palette=palette, dither=Image.Dither.NONE)
        for step in [*range(0, film.last, stride), film.last]
    )
    durations = [1e3 * stride * recording.task.spec.period] * len(rest) + [1500]
    with atomic_write(folder / "animation.gif") as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
