"""The picture of one band."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.bands import BandPredictor, Checker
from capture_ros.viz.figures import save_figure


def plot_band(path: Path, predictor: BandPredictor, state: Array, setpoint: ArrayLike = ()) -> None:
    """Each state's band with its control points."""
    found, names = Checker(predictor).check(state, setpoint), predictor.black_box.spec.state
    band, points = found.band, predictor.control_points(found.band)
    known = np.isfinite(band.upper[:, 0])
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(4.2 * columns + 0.6, 2.3 * rows + 1), layout="constrained")
    for axis, name in enumerate(names):
        panel = figure.add_subplot(rows, columns, axis + 1, xlabel="t, s", ylabel=name)
        lower, upper = band.lower[known, axis], band.upper[known, axis]
        shown = known if known.any() else slice(None)
        panel.plot(band.times[shown], band.mean[shown, axis], "C0", linewidth=1, label="mean")
        if known.any():
            panel.fill_between(band.times[known], lower, upper, color="C0", alpha=0.3, label="band")
            panel.set_title(f"half-width up to {np.max(upper - lower) / 2:.2g}", fontsize=9)
        if not known.all():
            span = band.times[known.sum() - 1 if known.any() else 0], band.times[-1]
            panel.axvspan(*span, color="0.9", label="unbounded")
        if band.bounded:
            least, most = points.lower[:, axis], points.upper[:, axis]
            middle, half = (least + most) / 2, (most - least) / 2
            panel.errorbar(points.times, middle, half, fmt="k.", ms=3, lw=1, label="control points")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(
        f"A {1 - predictor.alpha:.4g} band: {found.verdict.value}"
        + f", {found.reason}" * bool(found.reason)
    )
    save_figure(path, figure)
