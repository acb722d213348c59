"""The figure that `--plot` draws for prediction regions."""

from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from shapely import plotting

from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.files.logs import Log
from capture_ros.regions import Region, RegionPredictor, check_coverage
from capture_ros.regions.advice import advice
from capture_ros.regions.windows import Windows
from capture_ros.viz.colours import kind_colour
from capture_ros.viz.figures import save_figure
from capture_ros.viz.region_geometry import region_shapes


def plot_regions(
    path: Path,
    predictor: RegionPredictor,
    log: Log,
    rng: np.random.Generator,
    held_out: bool = False,
) -> None:
    """Coverage (if the log is held out) or amounts of data, region sizes, and sample regions."""
    system, windows = predictor.system, Windows.of(log, predictor.calibration.steps)
    steps = int(windows.valid.any(axis=1).sum())
    windows = Windows.of(log, steps)
    most = min(2000, predictor.chunks(1, steps)[0].stop)
    windows = windows.take(windows.valid[-1]).sample(most, rng)
    batch = predictor.regions_from(predictor.forecast(windows.inputs, rng))
    outcomes = windows.outcomes[:, system.axes]
    kinds = batch.contains(outcomes)[1][0]
    seen = [kind for kind in range(len(system.space.kinds)) if (kinds == kind).any()]
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
    left, right = top.subplots(1, 2)
    if held_out:
        _coverage(left, predictor, log, steps, rng)
    else:
        _amounts(left, predictor)
    widths = np.array([np.diff(batch.bounds(step), axis=0)[0] for step in range(steps)])
    medians = np.median(np.nan_to_num(widths, posinf=np.inf), axis=1)
    for name, column in zip(system.spec.configuration, medians.T, strict=True):
        label = name if np.isfinite(column).all() else f"{name} (unbounded)"
        right.plot(np.arange(1, steps + 1), column, "o-", label=label)
    right.set(
        title="Median width of a region",
        ylim=(0, 1.1 * medians[np.isfinite(medians)].max(initial=1e-9)),
    )
    for axes in (left, right):
        axes.set(xlabel="Steps ahead", xticks=np.arange(1, steps + 1))
        axes.legend()
    for axes, kind in zip(
        bottom.subplots(1, max(len(seen), 1), squeeze=False)[0], seen, strict=False
    ):
        sample = int((kinds == kind).argmax())
        _sample(axes, batch.region(0, sample), outcomes[0, :, sample])
        axes.set(title=f"A step that ended in: {system.space.kinds[kind]}")
        axes.set(**dict(zip(("xlabel", "ylabel"), system.spec.configuration, strict=False)))
    figure.supxlabel(
        "\n".join(advice(predictor)) or "Every kind has enough calibration steps.", fontsize=9
    )
    save_figure(path, figure)


def _coverage(
    axes: Axes, predictor: RegionPredictor, log: Log, steps: int, rng: np.random.Generator
) -> None:
    results = [check_coverage(predictor, log, rng, step + 1).strata for step in range(steps)]
    for kind, name in enumerate(predictor.system.space.kinds):
        parts = [(step, strata[name]) for step, strata in enumerate(results, 1) if name in strata]
        if parts:
            rows = [(step + 0.06 * kind, part.share, *part.interval()) for step, part in parts]
            x, share, lower, upper = np.array(rows).T
            errors = [share - lower, upper - share]
            axes.errorbar(x, share, errors, fmt="o", color=kind_colour(kind), label=name)
    axes.axhline(1 - predictor.calibration.alpha, color="grey", linestyle="--", label="target")
    axes.set(title="Coverage, with 95% intervals")


def _amounts(axes: Axes, predictor: RegionPredictor) -> None:
    calibration = predictor.calibration
    for kind, name in enumerate(predictor.system.space.kinds):
        steps = np.arange(1, calibration.steps + 1)
        axes.plot(steps, calibration.counts[:, kind], "o-", color=kind_colour(kind), label=name)
    axes.axhline(
        scores_needed(calibration.alpha), color="grey", linestyle="--", label="least needed"
    )
    axes.set(
        title="Calibration steps", yscale="symlog", ylim=(0, 3 * calibration.counts.max() + 30)
    )


def _sample(axes: Axes, region: Region, outcome: Array) -> None:
    """A region in the first two dimensions: its shapes if it is planar, or else its box."""
    points = np.vstack([region.particles, outcome])
    lower, upper = np.clip(
        region.bounds(), points.min(0) - 8 * region.scale, points.max(0) + 8 * region.scale
    )
    parts = (
        region_shapes(region, (lower - region.scale, upper + region.scale))
        if np.isfinite(lower).all()
        else {}
    )
    if parts is None and len(lower) > 1:
        plotting.plot_polygon(
            shapely.box(*lower[:2], *upper[:2]), axes, False, label="bounding box"
        )
    for name, part in (parts or {}).items():
        colour, label = kind_colour(region.space.kinds.index(name)), name
        for piece in shapely.get_parts(part):
            x, y = shapely.get_coordinates(getattr(piece, "exterior", piece)).T
            if piece.area:
                axes.fill(x, y, color=colour, alpha=0.3, label=label)
            else:
                axes.plot(
                    x, y, "-" if piece.length else "o", color=colour, lw=3, ms=11, label=label
                )
            label = "_"
    x, y = np.pad(points, ((0, 0), (0, 1)))[:, :2].T
    axes.plot(x[:-1], y[:-1], "k.", label="particles")
    axes.plot(x[-1], y[-1], "rx", label="outcome")
    axes.locator_params(nbins=4)
    axes.ticklabel_format(useOffset=False)
    axes.legend(fontsize="small")
