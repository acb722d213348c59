"""The fitted file of trajectory bands."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.migration import from_version_1
from capture_ros.bands.model import Scaling, Spread
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.published import PublishedModel
from capture_ros.bands.runs import time_grid
from capture_ros.bands.spectral import SpectralModel
from capture_ros.conformal import GroupedScores
from capture_ros.files.archive import another_task, read_fitted, require_shapes, require_task
from capture_ros.trajectories import storage
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.network import Network
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

FORMAT = "capture_ros/bands", 2


def _conditions(black_box: BlackBox) -> dict[str, object]:
    return {"horizon": len(time_grid(black_box)), "noise": black_box.spec.noise_levels.tolist()}


def save_bands(path: Path | str, predictor: BandPredictor) -> None:
    """Write a fitted file atomically."""
    model, spread, scaling = predictor.model, predictor.spread, predictor.scaling
    assert isinstance(model, SpectralModel | PublishedModel)
    form = "spectral" if isinstance(model, SpectralModel) else "published"
    parts: dict[str, dict[str, Array]] = {
        "starts": predictor.starts.arrays(),
        "scales": {
            "centre": scaling.centre,
            "unit": scaling.unit,
            "spline": predictor.spline_scale,
        },
        form: {one.name: getattr(model, one.name) for one in fields(model)[1:-1]},
        "network": model.network.arrays(),
        "spread": {
            "profile": spread.profile,
            **(spread.network.arrays() if spread.network else {}),
        },
        "scores": vars(predictor.scores),
        "stops": {
            "states": predictor.failure_states,
            "failed": predictor.black_box.has_failed(predictor.failure_states),
        },
        "replays": predictor.replays._asdict(),
    }
    header = {"alpha": predictor.alpha, "conditions": _conditions(predictor.black_box)}
    header["is_carried_on"] = predictor.is_extrapolated
    storage.save(Path(path), FORMAT, predictor.black_box, header, parts)


def load_bands(path: Path | str, black_box: BlackBox) -> BandPredictor:
    """Read a fitted file, if it was fitted for this task. A few rollouts are run to tell."""
    return decode_bands(read_fitted(Path(path)), black_box, path)


def decode_bands(data: bytes, black_box: BlackBox, path: object) -> BandPredictor:
    """The same, from the contents of the file at `path`."""
    with storage.opened(data, FORMAT, black_box, path) as (header, parts):
        require_task(header["conditions"], _conditions(black_box), path)
        times, size, scales, spread = (
            time_grid(black_box),
            len(black_box.spec.state),
            parts["scales"],
            parts["spread"],
        )
        require_shapes(scales, centre=(size,), unit=(size,), spline=(size,))
        require_shapes(spread, profile=(len(times), size))
        stops = parts.get("stops", {"states": np.empty((0, size))})
        require_shapes(stops, states=(None, size))
        form = "spectral" if "spectral" in parts else "published"
        network = Network.read(parts["network"], size, parts["network"]["sizes"][-1])
        model: Any = SpectralModel if form == "spectral" else PublishedModel
        predictor = BandPredictor(
            black_box,
            times,
            StartSet.read(black_box.spec, parts["starts"]),
            Scaling(scales["centre"], scales["unit"], black_box.spec.is_angle),
            model(times, network=network, **parts[form]),
            Spread(
                spread["profile"], Network.read(spread, size, size) if "sizes" in spread else None
            ),
            scales["spline"],
            GroupedScores.read(parts["scores"], 3),
            float(header["alpha"]),
            stops["states"],
            bool(header.get("is_carried_on")),
            Replays.read(parts["replays"], size) if "replays" in parts else Replays.none(size),
        )
        band = predictor.band(scales["centre"])
        if not np.isfinite(band.mean).all() or not (band.tube >= 0).all():
            raise ValueError("its bands are not numbers")
        if header["version"] == 1:
            return from_version_1(predictor, path)
        # Runs that were stopped say nothing of a robot that now may go on from there.
        if (stops["failed"] & ~black_box.has_failed(predictor.failure_states)).any():
            raise another_task(path, "failure criterion")
        return replace(predictor, replayed=storage.replay(black_box, path, predictor.replays))
