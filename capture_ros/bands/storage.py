"""The fitted file of trajectory bands."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.bands.envelope import learned, over_cell
from capture_ros.bands.migration import from_version_1
from capture_ros.bands.model import Model, Scaling, Spread
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.published import PublishedModel
from capture_ros.bands.runs import time_grid
from capture_ros.bands.spectral import SpectralModel
from capture_ros.conformal import GroupedScores
from capture_ros.files.archive import another_task, read_fitted, require_shapes, require_task
from capture_ros.trajectories import storage
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.constants import WHOLE_RANGE, Cells
from capture_ros.trajectories.network import Network
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

FORMAT = "capture_ros/bands", 2


def save_bands(path: Path | str, predictor: BandPredictor) -> None:
    """Write a `predictor` to the fitted file at `path`, atomically, and without its widening.

    Raises:
        InputError: The file cannot be written.
    """
    predictor = predictor.for_cell(WHOLE_RANGE)
    black_box = predictor.black_box
    model: Any = learned(predictor.model)
    form = "spectral" if isinstance(model, SpectralModel) else "published"
    centre, unit, _ = predictor.scaling
    spread = predictor.spread
    failure_states = predictor.failure_states
    parts = {
        "starts": predictor.starts.arrays(),
        "scales": {"centre": centre, "unit": unit, "spline": predictor.spline_scale},
        # All but its times and its network.
        form: {field.name: getattr(model, field.name) for field in fields(model)[1:-1]},
        "network": model.network.arrays(),
        "spread": {"profile": spread.profile} | (spread.network.arrays() if spread.network else {}),
        "scores": vars(predictor.scores),
        "stops": {"states": failure_states, "failed": black_box.has_failed(failure_states)},
        "replays": predictor.replays._asdict(),
    }
    for cell, scores in enumerate(predictor.cell_scores[1:], 1):
        parts[f"scores of cell {cell}"] = vars(scores)
    header = {
        **predictor.cells.header(),
        "alpha": predictor.alpha,
        "conditions": _conditions(black_box),
        "is_carried_on": predictor.is_extrapolated,
    }
    storage.save(Path(path), FORMAT, black_box, header, parts)


def load_bands(path: Path | str, black_box: BlackBox) -> BandPredictor:
    """Read the fitted file at `path`, if it was fitted for `black_box`. A few rollouts tell.

    Raises:
        InputError: The file is missing or damaged, or is for another task, controller, horizon,
            noise or range of constants, or its runs were stopped at states that no longer fail.
    """
    return decode_bands(read_fitted(Path(path)), black_box, path)


def decode_bands(data: bytes, black_box: BlackBox, path: object) -> BandPredictor:
    """As `load_bands` for `black_box`, from a file's `data`. It raises errors naming `path`."""
    spec = black_box.spec
    size = len(spec.state)
    inputs = size + len(spec.constants)
    with storage.opened(data, FORMAT, black_box, path) as (header, parts):
        require_task(header["conditions"], _conditions(black_box), path)
        times = time_grid(black_box)
        scales = parts["scales"]
        require_shapes(scales, centre=(size,), unit=(size,), spline=(size,))
        spread = parts["spread"]
        require_shapes(spread, profile=(len(times), inputs))
        spread_network = Network.read(spread, inputs, inputs) if "sizes" in spread else None
        stops = parts.get("stops", {"states": np.empty((0, size))})
        require_shapes(stops, states=(None, size))
        network = Network.read(parts["network"], inputs, parts["network"]["sizes"][-1])
        model: Model = (
            SpectralModel(times, network=network, **parts["spectral"])
            if "spectral" in parts
            else PublishedModel(times, network=network, **parts["published"])
        )
        cells = Cells.read(spec.constants, header)
        names = ["scores", *(f"scores of cell {cell}" for cell in range(1, len(cells)))]
        scores = tuple(GroupedScores.read(parts[name], 3) for name in names)
        predictor = BandPredictor(
            black_box,
            times,
            StartSet.read(spec, parts["starts"]),
            Scaling(scales["centre"], scales["unit"], spec.is_angle),
            *over_cell(model, Spread(spread["profile"], spread_network), times, cells, WHOLE_RANGE),
            scales["spline"],
            scores[WHOLE_RANGE],
            float(header["alpha"]),
            stops["states"],
            bool(header.get("is_carried_on")),
            Replays.read(parts.get("replays"), inputs),
            cells=cells,
            cell_scores=scores,
        )
        band = predictor.band(scales["centre"])
        if not (np.isfinite(band.mean).all() and (band.tube >= 0).all()):
            raise ValueError("its bands are not numbers")
        if header["version"] == 1:
            return from_version_1(predictor, path)
        # Runs that were stopped say nothing of a robot that now may go on from there.
        if (stops["failed"] & ~black_box.has_failed(stops["states"])).any():
            raise another_task(path, "failure criterion")
        return replace(predictor, replayed=storage.replay(black_box, path, predictor.replays))


def _conditions(black_box: BlackBox) -> dict[str, object]:
    """What bands depend on, besides the keys that every fit does."""
    return {"horizon": len(time_grid(black_box)), "noise": black_box.spec.noise_levels.tolist()}
