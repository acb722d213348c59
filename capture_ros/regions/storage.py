"""The fitted file of prediction regions."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.errors import require_part
from capture_ros.files.archive import (
    another_task,
    interpreting,
    pack,
    read_fitted,
    require_shapes,
    require_task,
    unpack,
)
from capture_ros.files.disk import atomic_write
from capture_ros.regions.calibration import Calibration
from capture_ros.regions.features import feature_count
from capture_ros.regions.learned import Learned, LearnedModel
from capture_ros.regions.partition import Partition, is_valid_forest
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.probes import changed_part
from capture_ros.regions.spec import MAX_PARTICLES
from capture_ros.regions.system import System

FORMAT = "capture_ros/regions"
VERSION = 1
# A calibration's fields, by where they are stored. A header entry that is None is left out.
_IN_HEADER = ("alpha", "particles", "k", "compact", "model_values", "grouping")
_ARRAYS = ("scale", "envelope", "counts")
_PROBES = ("starts", "actions", "previous", "particles", "points", "kinds")


def encode_regions(predictor: RegionPredictor) -> bytes:
    """The contents of the fitted file for `predictor`. Any widening is left out."""
    entries = []
    arrays: dict[str, Array] = {}
    for index, calibration in enumerate(predictor.calibrations):
        values = vars(calibration)
        entries.append({name: values[name] for name in _IN_HEADER if values[name] is not None})
        named_arrays = {
            **{name: values[name] for name in _ARRAYS},
            **vars(calibration.partition),
            **vars(calibration.scores),
            **{f"probe_{name}": calibration.probes[name] for name in _PROBES},
            **{f"learned_{name}": array for name, array in calibration.learned.items()},
        }
        arrays |= {f"{index}/{name}": array for name, array in named_arrays.items()}
    header = {"task": predictor.system.describe(), "calibrations": entries}
    return pack(FORMAT, VERSION, header, arrays)


def decode_regions(data: bytes, system: System, source: object) -> RegionPredictor:
    """The predictor for `system` in `data`, a fitted file's contents. Errors call it `source`.

    Raises:
        InputError: The contents are damaged, of a newer version, or fitted for another system.
    """
    require_part(system, System, "system")
    header, arrays = unpack(data, FORMAT, VERSION, source)
    with interpreting(source):
        require_task(header["task"], system.describe(), source)
        calibrations = []
        for index, entry in enumerate(header["calibrations"]):
            named_arrays = {name[2:]: arrays[name] for name in arrays if name[0] == str(index)}
            calibrations.append(_read_calibration(entry, named_arrays))
        model = system.model
        if len(calibrations) != 1 + model.uses_previous:
            raise another_task(source, "model")
        for calibration in calibrations:
            if (
                bool(calibration.learned) != isinstance(model, LearnedModel)
                or calibration.model_values.keys() != model.parameters.keys()
            ):
                raise another_task(source, "model")
            if not _is_consistent(calibration, system):
                raise ValueError("its arrays do not agree")
        predictor = RegionPredictor(system, *calibrations)
        if part := changed_part(predictor.with_history.system, calibrations[-1]):
            raise another_task(source, part)
    return predictor


def save_regions(path: Path | str, predictor: RegionPredictor) -> None:
    """Write `predictor` to a fitted file at `path`, atomically."""
    with atomic_write(Path(path)) as file:
        file.write(encode_regions(predictor))


def load_regions(path: Path | str, system: System) -> RegionPredictor:
    """Read the predictor for `system` from the fitted file at `path`.

    Raises:
        InputError: The file is unreadable, damaged, too new, or fitted for another system.
    """
    return decode_regions(read_fitted(Path(path)), system, path)


def _read_calibration(header: dict[str, Any], arrays: dict[str, Array]) -> Calibration:
    steps = len(arrays["scale"])
    nodes = len(arrays["feature"])
    require_shapes(arrays, scale=(steps, None), cut=(nodes,), envelope=(2, None))
    require_shapes(arrays, np.int64, roots=(steps, None), feature=(nodes,), children=(nodes, 2))
    return Calibration(
        alpha=float(header["alpha"]),
        particles=int(header["particles"]),
        k=int(header["k"]),
        compact=bool(header["compact"]),
        model_values={name: float(value) for name, value in header["model_values"].items()},
        grouping=header.get("grouping"),
        scale=arrays["scale"],
        envelope=arrays["envelope"],
        counts=arrays["counts"],
        partition=Partition(*(arrays[field.name] for field in fields(Partition))),
        scores=GroupedScores.read(arrays, nodes),
        probes={name: arrays[f"probe_{name}"] for name in _PROBES},
        learned={
            name: arrays[key] for name in Learned._fields if (key := f"learned_{name}") in arrays
        },
    )


def _is_consistent(calibration: Calibration, system: System) -> bool:
    """Whether every shape and index suits the system, as the compiled kernels do not check."""
    size = len(system.spec.state)
    controls = len(system.spec.action)
    dimensions = len(system.axes)
    steps = calibration.steps
    probes = calibration.probes
    samples = probes["actions"].shape[2]
    return bool(
        0 < calibration.alpha < 1
        and 1 <= calibration.k <= calibration.particles <= MAX_PARTICLES
        and calibration.scale.shape == (steps, dimensions)
        and (calibration.scale > 0).all()
        and calibration.envelope.shape == (2, size + controls)
        and calibration.partition.roots.shape == (steps, len(system.space.kinds))
        and calibration.partition.roots.shape == calibration.counts.shape
        and is_valid_forest(calibration.partition, feature_count(size, controls, dimensions))
        and probes["starts"].shape == (size, samples)
        and probes["previous"].shape == (controls, samples)
        and probes["actions"].shape == (steps, controls, samples)
        and probes["particles"].ndim == 4
        and 1 <= probes["particles"].shape[2] <= calibration.particles
    )
