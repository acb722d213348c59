"""Panels that show a vehicle's regions and tubes on the ground that it drove over."""

import numpy as np
import shapely
from matplotlib.axes import Axes
from shapely import plotting

from capture_ros.arrays import Array
from capture_ros.regions import RegionPredictor
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.coverage import predicted
from capture_ros.regions.rest import moving_rows
from capture_ros.regions.windows import Windows
from capture_ros.viz.colours import PLAN, kind_colour
from capture_ros.viz.region_geometry import region_shapes, spaced_steps

_WINDOWS = 10  # end to end, in the stretch that is drawn
_REGIONS = 5  # of the window that is drawn close up


def draw_tubes(
    overview: Axes,
    close_up: Axes,
    predictor: RegionPredictor,
    windows: Windows,
    rng: np.random.Generator,
) -> None:
    """Draw a stretch of the whole `windows` in an `overview`, and one of them in a `close_up`.

    The stretch is the one with the most motion. `predictor` has a pose, and `rng` gives its noise.
    """
    system = predictor.system
    log = windows.log
    steps = windows.steps
    moving = moving_rows(system, log)[windows.rows].cumsum()
    span = min(_WINDOWS * steps, len(windows))
    first = int(np.argmax(moving[span - 1 :] - np.append(0, moving)[: len(moving) - span + 1]))
    shown = windows.take(slice(first, first + span, steps))
    plane = system.pose.positions[:2]
    candidates = []
    for chunk, batch in predicted(predictor, shown, rng):
        for sample, row in enumerate(chunk.rows):
            driven = log.states[row : row + steps + 1, plane]
            is_bounded = _draw_window(overview, batch, sample, driven, [steps - 1])
            length = np.linalg.norm(driven[-1] - driven[0])
            candidates.append(((is_bounded, length), batch, sample, driven))
    _, batch, sample, driven = max(candidates, key=lambda candidate: candidate[0])
    _draw_window(close_up, batch, sample, driven, spaced_steps(steps, _REGIONS) - 1)
    seconds = steps * system.spec.period
    overview.set(title=f"{len(shown)} windows of {seconds:.3g} s, end to end")
    close_up.set(title="The longest of them")
    for panel in (overview, close_up):
        panel.set(xlabel=system.spec.pose[0], ylabel=system.spec.pose[1])
        panel.set_aspect("equal", adjustable="datalim")
        handles, labels = panel.get_legend_handles_labels()
        unique = dict(zip(labels, handles, strict=True))
        panel.legend(unique.values(), unique.keys(), fontsize="small")


def _draw_window(
    panel: Axes, batch: RegionBatch, sample: int, driven: Array, steps: Array | list[int]
) -> bool:
    """One sample's tube, some of its regions, and what was `driven`. False if it is unbounded."""
    tube = batch.tube(sample)
    swept = tube.swept()
    if swept is None:
        panel.plot(*driven.T, ":", color="crimson", label="driven, but unbounded")
        return False
    label = "tube, with the footprint" if len(tube.footprint) else "tube"
    for part in shapely.get_parts(swept):
        plotting.plot_polygon(part, panel, False, color=kind_colour(1), alpha=0.15, label=label)
    for step in steps:
        region = batch.region(step, sample)
        lower, upper = region.bounds()
        margin = (upper - lower) / 50
        is_drawn = batch.forecast.system.is_plane and np.isfinite(margin).all()
        shapes = region_shapes(region, (lower - margin, upper + margin)) if is_drawn else None
        for part in shapely.get_parts([*(shapes or {}).values()]):
            plotting.plot_polygon(
                part, panel, False, color=kind_colour(0), alpha=0.35, label="region"
            )
    panel.plot(*tube.path[:, :2].T, "--", color=PLAN, label="predicted")
    panel.plot(*driven.T, "k-", lw=1, label="driven")
    panel.plot(*driven[np.add(steps, 1)].T, "kx", ms=5, label="outcome")
    return True
