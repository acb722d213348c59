"""The picture of one band."""

from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, Checker
from capture_ros.viz.figures import save_figure


def plot_band(path: Path, predictor: BandPredictor, state: Array, setpoint: ArrayLike = ()) -> None:
    """Draw a panel for each state's band and control points, under the checker's verdict.

    Args:
        path: The picture to write, in the format that its suffix names.
        predictor: The fitted bands.
        state: The measured start (d,).
        setpoint: As `Checker.check` takes it.
    """
    save_figure(path, band_figure(predictor, state, setpoint))


def band_figure(predictor: BandPredictor, state: Array, setpoint: ArrayLike = ()) -> Figure:
    """What `plot_band` draws of a `predictor`, from this `state` and `setpoint`."""
    check = Checker(predictor).check(state, setpoint)
    times, mean, lower, upper, _ = band = check.band
    points = predictor.control_points(band)
    finite = np.isfinite(upper[:, 0]).sum()  # a band that ends early is infinite from there on
    shown = slice(finite or None)
    names = predictor.black_box.spec.state
    columns = min(len(names), 3)
    rows = ceil(len(names) / columns)
    figure = Figure(figsize=(4.2 * columns + 0.6, 2.3 * rows + 1), layout="constrained")
    for axis, name in enumerate(names):
        panel = figure.add_subplot(rows, columns, axis + 1, xlabel="t, s", ylabel=name)
        panel.plot(times[shown], mean[shown, axis], "C0", linewidth=1, label="mean")
        if finite:
            sides = lower[shown, axis], upper[shown, axis]
            panel.fill_between(times[shown], *sides, color="C0", alpha=0.3, label="band")
            panel.set_title(f"half-width up to {np.ptp(sides, axis=0).max() / 2:.2g}", fontsize=9)
        if band.bounded:
            ends = points.lower[:, axis], points.upper[:, axis]
            middle = np.mean(ends, axis=0)
            half = np.ptp(ends, axis=0) / 2
            panel.errorbar(points.times, middle, half, fmt="k.", ms=3, lw=1, label="control points")
        if finite < len(times):
            panel.axvspan(times[max(finite - 1, 0)], times[-1], color="0.9", label="unbounded")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    cell = predictor.cells.describe(predictor.cell)
    title = f"A {1 - predictor.alpha:.4g} band{f' for {cell}' * bool(cell)}: {check.verdict.value}"
    figure.suptitle(f"{title}, {check.reason}" if check.reason else title)
    return figure
