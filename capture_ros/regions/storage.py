"""The fitted file of prediction regions."""

from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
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
from capture_ros.regions.partition import LEAF, Partition
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.probes import changed_part
from capture_ros.regions.spec import MOST_PARTICLES
from capture_ros.regions.system import System

FORMAT, VERSION = "capture_ros/regions", 1
_NUMBERS = ("alpha", "particles", "k", "compact", "model_values")
_PROBES = ("starts", "actions", "previous", "particles", "points", "kinds")


def encode_regions(predictor: RegionPredictor) -> bytes:
    """The contents of a fitted file."""
    entries = []
    arrays: dict[str, Array] = {}
    for index, fitted in enumerate(predictor.calibrations):
        entries.append({name: getattr(fitted, name) for name in _NUMBERS})
        if fitted.grouping is not None:
            entries[-1]["grouping"] = fitted.grouping
        own = {
            **{name: getattr(fitted, name) for name in ("scale", "envelope", "counts")},
            **vars(fitted.partition),
            **vars(fitted.scores),
            **{f"probe_{name}": fitted.probes[name] for name in _PROBES},
            **{f"learned_{name}": values for name, values in fitted.learned.items()},
        }
        arrays |= {f"{index}/{name}": array for name, array in own.items()}
    header = {"task": predictor.system.describe(), "calibrations": entries}
    return pack(FORMAT, VERSION, header, arrays)


def decode_regions(data: bytes, system: System, source: object) -> RegionPredictor:
    """Open the contents of a fitted file, if it was fitted for this system."""
    header, arrays = unpack(data, FORMAT, VERSION, source)
    with interpreting(source):
        require_task(header["task"], system.describe(), source)
        calibrations = [
            _calibration(
                entry, {name[2:]: arrays[name] for name in arrays if name[0] == str(index)}
            )
            for index, entry in enumerate(header["calibrations"])
        ]
        if len(calibrations) != 1 + system.model.uses_previous:
            raise another_task(source, "model")
        for calibration in calibrations:
            if bool(calibration.learned) != isinstance(system.model, LearnedModel):
                raise another_task(source, "model")
            if calibration.model_values.keys() != system.model.parameters.keys():
                raise another_task(source, "model")
            if not _is_sound(calibration, system):
                raise ValueError("its arrays do not agree")
        predictor = RegionPredictor(system, *calibrations)
        if part := changed_part(predictor.with_history.system, predictor.with_history.calibration):
            raise another_task(source, part)
    return predictor


def save_regions(path: Path | str, predictor: RegionPredictor) -> None:
    """Write a fitted file atomically."""
    with atomic_write(Path(path)) as file:
        file.write(encode_regions(predictor))


def load_regions(path: Path | str, system: System) -> RegionPredictor:
    """Read a fitted file, if it was fitted for this system."""
    return decode_regions(read_fitted(Path(path)), system, path)


def _calibration(header: dict[str, Any], arrays: dict[str, Array]) -> Calibration:
    steps, nodes = len(arrays["scale"]), len(arrays["feature"])
    require_shapes(arrays, scale=(steps, None), cut=(nodes,), envelope=(2, None))
    require_shapes(arrays, np.int64, roots=(steps, None), feature=(nodes,), children=(nodes, 2))
    return Calibration(
        alpha=float(header["alpha"]),
        particles=int(header["particles"]),
        k=int(header["k"]),
        compact=bool(header["compact"]),
        scale=arrays["scale"],
        model_values={name: float(value) for name, value in header["model_values"].items()},
        partition=Partition(*(arrays[name] for name in ("roots", "feature", "cut", "children"))),
        scores=GroupedScores.read(arrays, nodes),
        envelope=arrays["envelope"],
        counts=arrays["counts"],
        probes={name: arrays[f"probe_{name}"] for name in _PROBES},
        learned={
            name: arrays[key] for name in Learned._fields if (key := f"learned_{name}") in arrays
        },
        grouping=header.get("grouping"),
    )


def _is_sound(fitted: Calibration, system: System) -> bool:
    """Whether every index is in range, as the compiled kernels do not check."""
    tree, size, controls = fitted.partition, len(system.spec.state), len(system.spec.action)
    nodes, inner = len(tree.feature), np.flatnonzero(tree.feature != LEAF)
    starts, actions = fitted.probes["starts"], fitted.probes["actions"]
    return bool(
        0 < fitted.alpha < 1
        and 1 <= fitted.k <= fitted.particles <= MOST_PARTICLES
        and fitted.steps >= 1
        and fitted.scale.shape == (fitted.steps, len(system.axes))
        and (fitted.scale > 0).all()
        and fitted.envelope.shape == (2, size + controls)
        and tree.roots.shape == (fitted.steps, len(system.space.kinds))
        and ((tree.roots >= 0) & (tree.roots < nodes)).all()
        and (
            (tree.feature >= LEAF)
            & (tree.feature < feature_count(size, controls, len(system.axes)))
        ).all()
        and ((tree.children[inner] > inner[:, None]) & (tree.children[inner] < nodes)).all()
        and fitted.counts.shape == tree.roots.shape
        and starts.shape == (size, actions.shape[2])
        and fitted.probes["previous"].shape == actions.shape[1:]
        and actions.shape[:2] == (fitted.steps, controls)
        and fitted.probes["particles"].ndim == 4
        and 1 <= fitted.probes["particles"].shape[2] <= fitted.particles
    )
