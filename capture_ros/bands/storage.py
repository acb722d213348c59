"""The fitted file of trajectory bands."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Scaling, Spread
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.published import PublishedModel
from capture_ros.bands.runs import grid
from capture_ros.bands.spectral import SpectralModel
from capture_ros.conformal import GroupedScores
from capture_ros.files.archive import read_fitted, require_shapes, require_task
from capture_ros.trajectories import storage
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.network import Network
from capture_ros.trajectories.starts import StartSet

FORMAT = "capture_ros/bands", 1


def _conditions(box: BlackBox) -> dict[str, object]:
    return {"horizon": len(grid(box)), "noise": box.spec.noise_levels.tolist()}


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
    }
    header = {"alpha": predictor.alpha, "conditions": _conditions(predictor.box)}
    storage.save(Path(path), FORMAT, predictor.box, header, parts)


def load_bands(path: Path | str, box: BlackBox) -> BandPredictor:
    """Read a fitted file, if it was fitted for this task."""
    return decode_bands(read_fitted(Path(path)), box, path)


def decode_bands(data: bytes, box: BlackBox, path: object) -> BandPredictor:
    """The same, from the contents of the file at `path`."""
    with storage.opened(data, FORMAT, box, path) as (header, parts):
        require_task(header["conditions"], _conditions(box), path)
        times, size, scales, spread = (
            grid(box),
            len(box.spec.state),
            parts["scales"],
            parts["spread"],
        )
        require_shapes(scales, centre=(size,), unit=(size,), spline=(size,))
        require_shapes(spread, profile=(len(times), size))
        form = "spectral" if "spectral" in parts else "published"
        network = Network.read(parts["network"], size, parts["network"]["sizes"][-1])
        model: Any = SpectralModel if form == "spectral" else PublishedModel
        predictor = BandPredictor(
            box,
            times,
            StartSet.read(box.spec, parts["starts"]),
            Scaling(scales["centre"], scales["unit"], box.spec.is_angle),
            model(times, network=network, **parts[form]),
            Spread(
                spread["profile"], Network.read(spread, size, size) if "sizes" in spread else None
            ),
            scales["spline"],
            GroupedScores.read(parts["scores"], 3),
            float(header["alpha"]),
        )
        band = predictor.band(scales["centre"])
        if not np.isfinite(band.mean).all() or not (band.tube >= 0).all():
            raise ValueError("its bands are not numbers")
    return predictor
