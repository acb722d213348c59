"""The servers' answers as shapes and words, for RViz."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, Check, Verdict
from capture_ros.files.signals import Signals
from capture_ros.nodes.health import ERROR, OK, WARN, Status
from capture_ros.regions import Region, Tube
from capture_ros.regions.batch import RegionBatch
from capture_ros.roa import Answer, Label
from capture_ros.roa.slices import Slice
from capture_ros.tasks import View
from capture_ros.trajectories.setpoints import as_state
from capture_ros.viz.colours import ASKED, PLAN, label_colour
from capture_ros.viz.region_geometry import spaced_steps
from capture_ros.viz.shapes import Shape
from capture_ros.viz.slice_shapes import state_dots
from capture_ros.viz.solids import band_shapes, check_shapes, obstacle_shapes
from capture_ros.world import World

_MAX_DRAWN = 8  # regions; tracing each one takes a millisecond or so
_VERDICT_LEVELS = {Verdict.SAFE: OK, Verdict.UNSAFE: ERROR, Verdict.UNKNOWN: WARN}
_LABEL_WORDS = {Label.SUCC: "Succ", Label.FAIL: "Fail", Label.UNC: "Uncertain"}


def region_drawing(view: View, regions: Sequence[Region], tube: Tube | None) -> list[Shape]:
    """Any `tube`, and a few of the `regions`, as `view` draws them."""
    shown = [regions[step - 1] for step in spaced_steps(len(regions), _MAX_DRAWN)]
    shapes = [shape for region in shown for shape in view.region(region)]
    return [*view.tube(tube), *shapes] if tube else shapes


def region_answer(view: View, batch: RegionBatch, problem: str) -> tuple[list[Shape], Status]:
    """The robot and the regions of a query's `batch`, as `view` draws them, and any `problem`."""
    path = batch.forecast.path[..., 0]
    steps = len(path) - 1
    tube = batch.tube() if batch.calibration.tubes else None
    shapes = [
        *region_drawing(view, [batch.region(step) for step in range(steps)], tube),
        view.path("predicted", path, PLAN),
        *(shape._replace(colour=ASKED) for shape in view.robot(path[0])),
    ]
    if problem:
        return shapes, Status(WARN, f"Query: {problem}")
    sizes = " by ".join(f"{size:.2g}" for size in np.ptp(batch.region(steps - 1).bounds(), axis=0))
    target = 100 * (1 - batch.calibration.alpha)
    return shapes, Status(OK, f"Query: the {target:.4g}% region at step {steps}\nIt spans {sizes}")


def verdict_words(whose: str, result: Check) -> Status:
    """The verdict in a `result` and its reason, after the word `whose`."""
    reason = result.reason
    if result.verdict == Verdict.UNSAFE:
        reason = f"It may meet '{reason}' at {result.time:.2f} s"
    return Status(
        _VERDICT_LEVELS[result.verdict], f"{whose}: {result.verdict.value.upper()}\n{reason}"
    )


def check_answer(
    predictor: BandPredictor, request: Any, result: Check, world: World, axes: Array
) -> tuple[list[Shape], Status]:
    """The `result` of a `predictor` for a `request` in its `world`, over the state `axes`."""
    spec, radius = predictor.black_box.spec, predictor.black_box.constraints.radius
    band = result.band
    ends = np.array(request.state), as_state(spec, request.setpoint)
    shapes = [
        *obstacle_shapes(world.obstacles),
        *band_shapes(band, predictor.control_points(band), axes, radius),
        *check_shapes(band, *ends, result.time, axes, radius),
    ]
    return shapes, verdict_words("Check", result)


def roa_answer(
    spec: Signals, plane: Slice, whose: str, states: Array, answers: Sequence[Answer]
) -> tuple[list[Shape], Status]:
    """The `answers` for `states` (n, d) of `spec`, as dots on a `plane`; words after `whose`."""
    labels = [Label(label) for answer in answers for label in answer.labels]
    dots = state_dots(plane, states[:, spec.axes(plane.names)], [*map(label_colour, labels)])
    level = ERROR if Label.FAIL in labels else WARN if Label.UNC in labels else OK
    if len(labels) == 1:
        reason = answers[0].columns()["reason"].item()
        return dots, Status(level, f"{whose}: {_LABEL_WORDS[labels[0]]}\n{reason}")
    counts = sorted(Counter(labels).items())
    words = ", ".join(f"{count:,} {_LABEL_WORDS[label]}" for label, count in counts)
    return dots, Status(level, f"{whose}: {words}")
