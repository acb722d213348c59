"""The picture of one band."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, Checker
from capture_ros.cli.figures import save_figure


def plot_band(path: Path, predictor: BandPredictor, state: Array, setpoint: ArrayLike = ()) -> None:
    """Each state's band with its control points."""
    found, names = Checker(predictor).check(state, setpoint), predictor.box.spec.state
    band, points = found.band, predictor.control_points(found.band)
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(4.2 * columns + 0.6, 2.3 * rows + 1), layout="constrained")
    for axis, name in enumerate(names):
        panel = figure.add_subplot(rows, columns, axis + 1, xlabel="t, s", ylabel=name)
        panel.plot(band.times, band.mean[:, axis], color="C0", linewidth=1, label="mean")
        if band.bounded:
            lower, upper = band.lower[:, axis], band.upper[:, axis]
            panel.fill_between(band.times, lower, upper, color="C0", alpha=0.3, label="band")
            least, most = points.lower[:, axis], points.upper[:, axis]
            middle, half = (least + most) / 2, (most - least) / 2
            panel.errorbar(points.times, middle, half, fmt="k.", ms=3, lw=1, label="control points")
            panel.set_title(f"half-width up to {np.max(upper - lower) / 2:.2g}", fontsize=9)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(
        f"A {1 - predictor.alpha:.4g} band: {found.verdict.value}"
        + f", {found.reason}" * bool(found.reason)
    )
    save_figure(path, figure)
