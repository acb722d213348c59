"""The figure that `--plot` draws for prediction regions."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from shapely import plotting

from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.files.logs import Log
from capture_ros.regions import Region, RegionPredictor, check_coverage
from capture_ros.regions.advice import advice
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.coverage import predicted
from capture_ros.regions.windows import Windows
from capture_ros.viz.colours import kind_colour
from capture_ros.viz.figures import save_figure
from capture_ros.viz.region_geometry import region_shapes, spaced_steps
from capture_ros.viz.tube_plot import draw_tubes

_MAX_WINDOWS = 2000
_MAX_STEPS = 6  # at which the coverage is measured


def plot_regions(
    path: Path,
    predictor: RegionPredictor,
    log: Log,
    rng: np.random.Generator,
    held_out: bool = False,
) -> None:
    """Draw the regions' coverage or amounts of data, their widths, and some of the regions.

    Those are a stretch of driving for a task with a pose, and else one of each kind.

    Args:
        path: The picture to write, in the format that its suffix names.
        predictor: The fitted regions.
        log: The steps to predict.
        rng: Draws the steps that are shown, and the model's particles.
        held_out: Whether the fit never saw `log`. If so, its coverage is drawn, and otherwise the
            number of calibration steps.
    """
    system = predictor.system
    names = system.spec.configuration
    steps = int(Windows.of(log, predictor.calibration.steps).valid.any(axis=1).sum())
    windows = Windows.of(log, steps)
    count = min(_MAX_WINDOWS, predictor.chunks(1, steps)[0].stop)
    windows = windows.take(windows.valid[-1])
    chunks = predicted(predictor, windows.sample(count, rng), rng)
    sampled, batch = max(chunks, key=lambda pair: len(pair[0]))

    figure = Figure(figsize=(11, 9 if system.pose else 7.5), layout="constrained")
    top, bottom = figure.subfigures(
        2, 1, squeeze=False, height_ratios=[2, 3 if system.pose else 2]
    )[:, 0]
    left, right = top.subplots(1, 2)
    if held_out:
        _draw_coverage(left, predictor, log, steps, rng)
    else:
        _draw_counts(left, predictor)
    widths = np.array([np.diff(batch.bounds(step), axis=0)[0] for step in range(steps)])
    medians = np.median(np.nan_to_num(widths, posinf=np.inf), axis=1)
    ahead = np.arange(steps) + 1
    for name, column in zip(names, medians.T, strict=True):
        label = name if np.isfinite(column).all() else f"{name} (unbounded)"
        right.plot(ahead, column, "o-", label=label)
    highest = medians[np.isfinite(medians)].max(initial=1e-9)
    right.set(title="Median width of a region", ylim=(0, 1.1 * highest))
    for panel in (left, right):
        panel.set(xlabel="Steps ahead", xticks=spaced_steps(steps, _MAX_STEPS))
        panel.legend()

    if system.pose:
        overview, close_up = bottom.subplots(1, 2)
        draw_tubes(overview, close_up, predictor, windows, rng)
    else:
        _draw_kinds(bottom, batch, sampled.outcomes[:, system.axes])
    lines = advice(predictor, None if held_out else log)
    footnote = "\n".join(textwrap.fill(line, 150) for line in lines)
    figure.supxlabel(footnote or "Every kind has enough calibration steps.", fontsize=9)
    save_figure(path, figure)


def _draw_kinds(figure: SubFigure, batch: RegionBatch, outcomes: Array) -> None:
    """A panel for each kind of stratum that a first step of `outcomes` (T, c, n) ended in."""
    system = batch.forecast.system
    axis_labels = dict(zip(("xlabel", "ylabel"), system.spec.configuration, strict=False))
    _, kinds = batch.contains(outcomes)
    seen = np.intersect1d(kinds[0], range(len(system.space.kinds)))
    for index, kind in enumerate(seen, 1):
        sample = int((kinds[0] == kind).argmax())
        title = f"Ended in: {system.space.kinds[kind]}"
        panel = figure.add_subplot(1, len(seen), index, title=title, **axis_labels)
        _draw_region(panel, batch.region(0, sample), outcomes[0, :, sample])


def _draw_coverage(
    panel: Axes, predictor: RegionPredictor, log: Log, steps: int, rng: np.random.Generator
) -> None:
    by_step = {}
    for step in spaced_steps(steps, _MAX_STEPS).tolist():
        coverage = check_coverage(predictor, log, rng, step)
        by_step[step] = coverage.kinds | coverage.parts
    for index, name in enumerate([*predictor.system.space.kinds, "tube"]):
        rows = [
            (step + 0.02 * index * max(steps, 3), covered.share, *covered.interval())
            for step, tallies in by_step.items()
            if name in tallies and (covered := tallies[name].covered).count
        ]
        if rows:
            x, share, lower, upper = np.array(rows).T
            errors = [share - lower, upper - share]
            panel.errorbar(x, share, errors, fmt="o", color=kind_colour(index), label=name)
    panel.axhline(1 - predictor.calibration.alpha, color="grey", linestyle="--", label="target")
    covered, unbounded = coverage.total
    share = unbounded / (covered.count + unbounded)
    remark = f"; {share:.1%} unbounded at the last" * bool(unbounded)
    panel.set(title=f"Coverage, with 95% intervals{remark}")


def _draw_counts(panel: Axes, predictor: RegionPredictor) -> None:
    counts = predictor.calibration.counts
    ahead = np.arange(len(counts)) + 1
    for kind, name in enumerate(predictor.system.space.kinds):
        panel.plot(ahead, counts[:, kind], "o-", color=kind_colour(kind), label=name)
    needed = scores_needed(predictor.calibration.alpha)
    panel.axhline(needed, color="grey", linestyle="--", label="least needed")
    panel.set(title="Calibration steps", yscale="symlog", ylim=(0, 3 * counts.max() + 30))


def _draw_region(panel: Axes, region: Region, outcome: Array) -> None:
    """A region in the first two dimensions: its shapes if it is planar, or else its box."""
    points = np.vstack([region.particles, outcome])
    scale = region.scale
    lower, upper = np.clip(region.bounds(), points.min(0) - 8 * scale, points.max(0) + 8 * scale)
    view = lower - scale, upper + scale
    shapes = region_shapes(region, view) if np.isfinite(lower).all() else {}
    if shapes is None and len(lower) > 1:
        box = shapely.box(*lower[:2], *upper[:2])
        plotting.plot_polygon(box, panel, False, label="bounding box")
    for name, shape in (shapes or {}).items():
        style: dict[str, Any] = {
            "color": kind_colour(region.space.kinds.index(name)),
            "label": name,
        }
        for piece in shapely.get_parts(shape):
            x, y = shapely.get_coordinates(getattr(piece, "exterior", piece)).T
            if piece.area:
                panel.fill(x, y, alpha=0.3, **style)
            else:
                panel.plot(x, y, "-" if piece.length else "o", lw=3, ms=11, **style)
            style["label"] = "_"  # which the legend leaves out
    x, y = np.pad(points, ((0, 0), (0, 1)))[:, :2].T
    panel.plot(x[:-1], y[:-1], "k.", label="particles")
    panel.plot(x[-1], y[-1], "rx", label="outcome")
    panel.locator_params(nbins=4)
    panel.ticklabel_format(useOffset=False)
    panel.legend(fontsize="small")
