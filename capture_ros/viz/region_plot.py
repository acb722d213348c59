"""Panels of prediction regions, and the figure that `--plot` makes of them."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from shapely import plotting

from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.files.logs import Log
from capture_ros.regions import Coverage, Region, RegionPredictor, check_coverage
from capture_ros.regions.advice import advice
from capture_ros.regions.coverage import predicted
from capture_ros.regions.windows import Windows
from capture_ros.viz.colours import kind_colour
from capture_ros.viz.figures import save_figure, shortened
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
    sample = RegionSample(predictor, log, rng)
    has_pose = bool(predictor.system.pose)
    figure = Figure(figsize=(11, 9 if has_pose else 7.5), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[2, 2 + has_pose])[:, 0]
    left, right = top.subplots(1, 2)
    if held_out:
        by_step = {step: check_coverage(predictor, log, rng, step) for step in sample.shown_steps}
        draw_coverage(left, predictor, by_step)
    else:
        draw_counts(left, predictor)
    sample.draw_widths(right)
    if sample.panels:
        sample.draw_examples(bottom.subplots(1, sample.panels, squeeze=False)[0])
    lines = advice(predictor, None if held_out else log)
    footnote = "\n".join(textwrap.fill(line, 150) for line in lines)
    figure.supxlabel(footnote or "Every kind has enough calibration steps.", fontsize=9)
    save_figure(path, figure)


class RegionSample:
    """The regions of a `predictor` along some windows of a `log`, which `rng` draws.

    Attributes:
        shown_steps: A few steps ahead, from 1 to the last that is calibrated and in the log.
        widths: (T, c). The median width of a region's bounding box, at each step ahead.
        panels: How many `draw_examples` takes.
    """

    def __init__(self, predictor: RegionPredictor, log: Log, rng: np.random.Generator) -> None:
        system = predictor.system
        steps = steps_within(predictor, log)
        windows = Windows.of(log, steps)
        count = min(_MAX_WINDOWS, predictor.chunks(1, steps)[0].stop)
        self._windows = windows.take(windows.valid[-1])
        chunks = predicted(predictor, self._windows.sample(count, rng), rng)
        sampled, batch = max(chunks, key=lambda pair: len(pair[0]))
        self._predictor = predictor
        self._rng = rng
        self._batch = batch
        self._outcomes = sampled.outcomes[:, system.axes]
        self._kinds = batch.contains(self._outcomes)[1][0]
        self._seen = np.intersect1d(self._kinds, range(len(system.space.kinds)))
        widths = np.array([np.diff(batch.bounds(step), axis=0)[0] for step in range(steps)])
        self.widths: Array = np.median(np.nan_to_num(widths, posinf=np.inf), axis=1)
        self.shown_steps: list[int] = spaced_steps(steps, _MAX_STEPS).tolist()
        self.panels = 2 if system.pose else len(self._seen)

    def draw_widths(self, panel: Axes) -> None:
        """Draw the `widths` in a `panel`."""
        ahead = np.arange(len(self.widths)) + 1
        names = self._predictor.system.spec.configuration
        for name, column in zip(names, self.widths.T, strict=True):
            label = name if np.isfinite(column).all() else f"{name} (unbounded)"
            panel.plot(ahead, column, "o-", label=_label(label))
        highest = self.widths[np.isfinite(self.widths)].max(initial=1e-9)
        panel.set(title="Median width of a region", ylim=(0, 1.1 * highest))
        _label_steps(panel, self.shown_steps)

    def draw_examples(self, panels: Sequence[Axes]) -> None:
        """Fill the `panels` with a stretch of driving, or with a first step into each kind."""
        system = self._predictor.system
        if system.pose:
            overview, close_up = panels
            draw_tubes(overview, close_up, self._predictor, self._windows, self._rng)
            return
        axis_labels = dict(zip(("xlabel", "ylabel"), system.spec.configuration, strict=False))
        for panel, kind in zip(panels, self._seen, strict=True):
            sample = int((self._kinds == kind).argmax())
            panel.set(title=f"Ended in: {shortened(system.space.kinds[kind])}", **axis_labels)
            _draw_region(panel, self._batch.region(0, sample), self._outcomes[0, :, sample])


def steps_within(predictor: RegionPredictor, log: Log) -> int:
    """The most steps ahead that `predictor` is calibrated for, and that a run of `log` lasts."""
    return int(Windows.of(log, predictor.calibration.steps).lengths.max(initial=0))


def draw_coverage(panel: Axes, predictor: RegionPredictor, by_step: Mapping[int, Coverage]) -> None:
    """Draw the coverage of a `predictor` in a `panel`. `by_step` has it at rising steps ahead."""
    last = max(by_step)
    for index, name in enumerate([*predictor.system.space.kinds, "tube"]):
        rows = [
            (step + 0.02 * index * max(last, 3), covered.share, *covered.interval())
            for step, coverage in by_step.items()
            if (tally := (coverage.kinds | coverage.parts).get(name))
            and (covered := tally.covered).count
        ]
        if rows:
            x, share, lower, upper = np.array(rows).T
            errors = [share - lower, upper - share]
            panel.errorbar(x, share, errors, fmt="o", color=kind_colour(index), label=_label(name))
    panel.axhline(1 - predictor.calibration.alpha, color="grey", linestyle="--", label="target")
    covered, unbounded = by_step[last].total
    share = unbounded / (covered.count + unbounded)
    remark = f"\n{share:.1%} unbounded at the last" * bool(unbounded)
    panel.set(title=f"Coverage, with 95% intervals{remark}")
    panel.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.5g}%")
    _label_steps(panel, [*by_step])


def draw_counts(panel: Axes, predictor: RegionPredictor) -> None:
    """Draw in a `panel` how many steps `predictor` was calibrated on, by kind and steps ahead."""
    counts = predictor.with_history.calibration.counts
    ahead = np.arange(len(counts)) + 1
    for kind, name in enumerate(predictor.system.space.kinds):
        panel.plot(ahead, counts[:, kind], "o-", color=kind_colour(kind), label=_label(name))
    needed = scores_needed(predictor.calibration.alpha)
    panel.axhline(needed, color="grey", linestyle="--", label="least needed")
    panel.set(title="Calibration steps", yscale="symlog", ylim=(0, 3 * counts.max() + 30))
    panel.yaxis.set_major_formatter("{x:,.0f}")
    _label_steps(panel, spaced_steps(len(counts), _MAX_STEPS).tolist())


def _label_steps(panel: Axes, steps: list[int]) -> None:
    panel.set(xlabel="Steps ahead", xticks=steps)
    panel.legend(fontsize="small")


def _label(name: str) -> str:
    """A legend leaves out a label that begins with an underscore."""
    return f" {name}" if name.startswith("_") else name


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
            "label": _label(name),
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
