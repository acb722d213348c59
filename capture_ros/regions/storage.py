"""The fitted file of prediction regions."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import INDEPENDENT, Dependence, GroupedScores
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
from capture_ros.regions.calibration import Calibration, Sizing, tested_steps
from capture_ros.regions.combinations import CELLS, NO_COMBINATIONS, Combinations
from capture_ros.regions.dead_time import MAX_DEAD_TIME
from capture_ros.regions.distilling.model import StandIn, is_stand_in
from capture_ros.regions.forecast import COMPACT_FLOOR, SCALE_FLOOR
from capture_ros.regions.learning.model import LearnedModel
from capture_ros.regions.partition import Partition, is_valid_forest
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.probes import changed_part
from capture_ros.regions.sensing.settings import FilterSettings
from capture_ros.regions.spec import MAX_PARTICLES
from capture_ros.regions.stopping.calibration import StopCalibration
from capture_ros.regions.system import System
from capture_ros.regions.tube_calibration import TERMS, TubeCalibration
from capture_ros.regions.upper_bound import UpperBound

FORMAT = "capture_ros/regions"
VERSION = 2
# A calibration's fields, by where they are stored. A header entry that is None is left out.
_IN_HEADER = ("alpha", "particles", "k", "compact", "floor", "model_values", "grouping")
_ARRAYS = ("envelope", "counts", "still", "rest_groups")
_PROBES = ("starts", "actions", "previous", "particles", "points", "kinds")


def encode_regions(predictor: RegionPredictor) -> bytes:
    """The contents of the fitted file for `predictor`. Any widening is left out."""
    entries = []
    axis = predictor.system.spec.state.index
    arrays: dict[str, Array] = {}
    for index, calibration in enumerate(predictor.calibrations):
        values = vars(calibration)
        entries.append({name: values[name] for name in _IN_HEADER if values[name] is not None})
        entries[-1]["dependence"] = [one.as_json() for one in calibration.dependence]
        entries[-1] |= {"dead_time": calibration.dead_time} if calibration.dead_time else {}
        tuned = calibration.filter.arrays() if calibration.filter else {}
        held = _sizing_arrays(calibration.held) if calibration.held else {}
        stops = calibration.stops.arrays() if calibration.stops else {}
        named_arrays = {
            **_sizing_arrays(calibration),
            **{f"held_{name}": array for name, array in held.items()},
            **{f"stop_{name}": array for name, array in stops.items()},
            **{f"filter_{name}": array for name, array in tuned.items()},
            **vars(calibration.combinations),
            **{name: values[name] for name in _ARRAYS},
            **vars(calibration.partition),
            **{f"probe_{name}": calibration.probes[name] for name in _PROBES},
            **{f"learned_{name}": array for name, array in calibration.learned.items()},
        }
        for state, bound in calibration.upper_bounds.items():
            named_arrays |= {f"upper_{axis(state)}_{name}": array for name, array in bound.items()}
        arrays |= {f"{index}/{name}": array for name, array in named_arrays.items()}
    header = {"task": predictor.system.describe(), "calibrations": entries}
    return pack(FORMAT, VERSION, header, arrays)


def _sizing_arrays(sizing: Sizing | Calibration) -> dict[str, Array]:
    arrays = {"scale": sizing.scale, **vars(sizing.scores)}
    if tubes := sizing.tubes:
        arrays |= {f"tube_{name}": array for name, array in vars(tubes.scores).items()}
        arrays["tube_weights"] = tubes.weights
    return arrays


def decode_regions(data: bytes, system: System, source: object) -> RegionPredictor:
    """The predictor for `system` in `data`, a fitted file's contents. Errors call it `source`.

    Raises:
        InputError: The contents are damaged, of a newer version, or fitted for another system.
    """
    require_part(system, System, "system")
    header, arrays = unpack(data, FORMAT, VERSION, source)
    with interpreting(source):
        if "pose" not in header["task"]:  # fitted before the task had one, and valid without it
            spec = system.spec.model_copy(update={"pose": (), "world_frame": (), "footprint": ()})
            system = replace(system, spec=spec) if system.pose else system
        elif not system.pose:
            raise another_task(source, "pose")
        if ("sensor" in header["task"]) != bool(system.spec.sensor):
            raise another_task(source, "sensor")
        require_task(header["task"], system.describe(), source)
        calibrations = []
        for index, entry in enumerate(header["calibrations"]):
            named_arrays = {name[2:]: arrays[name] for name in arrays if name[0] == str(index)}
            if header["version"] == 1:
                entry, named_arrays = _from_version_1(entry, named_arrays, system)
            calibrations.append(_read_calibration(entry, named_arrays, system))
        if is_stand_in(calibrations[0].learned):
            system = _with_stand_in(system, calibrations)
        model = system.model
        has_history = model.uses_previous or calibrations[-1].probes["previous"].ndim == 3
        if len(calibrations) != 1 + has_history:
            raise another_task(source, "model")
        for calibration in calibrations:
            if (
                bool(calibration.learned) != isinstance(model, LearnedModel | StandIn)
                or calibration.model_values.keys() != model.parameters.keys()
            ):
                raise another_task(source, "model")
            if not _is_consistent(calibration, system):
                raise ValueError("its arrays do not agree")
            for name, bound in calibration.upper_bounds.items():  # only to refuse a damaged one now
                UpperBound.read(bound, system.spec, name, calibration.steps)
        predictor = RegionPredictor(system, *calibrations)
        for one in dict.fromkeys([predictor.with_history, predictor]):
            history = one.system.model.history
            if one.calibration.probes["previous"].shape[:-2] != (history,) * bool(history):
                raise ValueError("its history does not agree with its model")
            is_probed = one is predictor.with_history or not model.uses_previous
            if is_probed and (part := changed_part(one.system, one.calibration)):
                raise another_task(source, part)
    return predictor


def _with_stand_in(system: System, calibrations: list[Calibration]) -> System:
    """A stand-in is calibrated in its own right, so it is valid whatever model the task names."""
    first = calibrations[0]
    model = StandIn.from_arrays(system, first.learned).with_values(first.model_values)
    model.uses_previous = len(calibrations) > 1
    return replace(system, model=model)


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


def _from_version_1(
    header: dict[str, Any], arrays: dict[str, Array], system: System
) -> tuple[dict[str, Any], dict[str, Array]]:
    """A calibration of version 1 tests no combination, knows no rest, and takes steps singly."""
    floor = COMPACT_FLOOR if header["compact"] else SCALE_FLOOR
    dependence = [INDEPENDENT.as_json()] * 2 * len(tested_steps(len(arrays["scale"])))
    rest = {"still": np.full(system.feature_count, np.inf), "rest_groups": np.empty(0, np.int64)}
    added = {"floor": floor, "dependence": dependence}
    return header | added, arrays | rest | vars(NO_COMBINATIONS)


def _prefixed(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _read_sizing(arrays: dict[str, Array], steps: int, nodes: int) -> Sizing:
    require_shapes(arrays, scale=(steps, None))
    tubes = None
    if of_tubes := _prefixed(arrays, "tube_"):
        require_shapes(of_tubes, weights=(steps, None, TERMS))
        tubes = TubeCalibration(of_tubes["weights"], GroupedScores.read(of_tubes, 2 * steps))
    return Sizing(arrays["scale"], GroupedScores.read(arrays, nodes), tubes)


def _read_calibration(
    header: dict[str, Any], arrays: dict[str, Array], system: System
) -> Calibration:
    steps = len(arrays["scale"])
    nodes = len(arrays["feature"])
    require_shapes(arrays, cut=(nodes,), envelope=(2, None))
    require_shapes(arrays, np.int64, roots=(steps, None), feature=(nodes,), children=(nodes, 2))
    require_shapes(arrays, np.int64, pairs=(None, 2), rest_groups=(None,))
    require_shapes(arrays, np.bool_, seen=(len(arrays["pairs"]), CELLS, CELLS))
    held = _prefixed(arrays, "held_")
    stops = _prefixed(arrays, "stop_")
    settings = None
    if system.spec.sensor:
        settings = FilterSettings.read(_prefixed(arrays, "filter_"), len(system.spec.state))
    bounds = {name: _prefixed(arrays, f"upper_{i}_") for i, name in enumerate(system.spec.state)}
    return Calibration(
        dead_time=int(header.get("dead_time", 0)),
        filter=settings,
        upper_bounds={name: bound for name, bound in bounds.items() if bound},
        **_read_sizing(arrays, steps, nodes)._asdict(),
        held=_read_sizing(held, steps, nodes) if held else None,
        stops=StopCalibration.read(stops, system.spec) if stops else None,
        floor=float(header["floor"]),
        combinations=Combinations(arrays["pairs"], arrays["seen"]),
        still=arrays["still"],
        rest_groups=arrays["rest_groups"],
        dependence=tuple(map(Dependence.from_json, header["dependence"])),
        alpha=float(header["alpha"]),
        particles=int(header["particles"]),
        k=int(header["k"]),
        compact=bool(header["compact"]),
        model_values={name: float(value) for name, value in header["model_values"].items()},
        grouping=header.get("grouping"),
        envelope=arrays["envelope"],
        counts=arrays["counts"],
        partition=Partition(*(arrays[field.name] for field in fields(Partition))),
        probes={name: arrays[f"probe_{name}"] for name in _PROBES},
        learned=_prefixed(arrays, "learned_"),
    )


def _is_consistent(calibration: Calibration, system: System) -> bool:
    """Whether every shape and index suits the system, as the compiled kernels do not check."""
    size = len(system.spec.state)
    controls = len(system.spec.action)
    steps = calibration.steps
    probes = calibration.probes
    samples = probes["actions"].shape[2]
    features = system.feature_count
    pairs = calibration.combinations.pairs
    return bool(
        0 < calibration.alpha < 1
        and 0 < calibration.floor < 1
        and 0 <= calibration.dead_time <= MAX_DEAD_TIME
        and ((pairs >= 0) & (pairs < size + controls)).all()
        and calibration.still.shape == (features,)
        and np.isin(calibration.rest_groups, calibration.partition.leaves).all()
        and len(calibration.dependence) == 2 * len(tested_steps(steps))
        and all(_suits(one, system) for one in (calibration, calibration.holding()))
        and 1 <= calibration.k <= calibration.particles <= MAX_PARTICLES
        and calibration.envelope.shape == (2, size + controls)
        and calibration.partition.roots.shape == (steps, len(system.space.kinds))
        and calibration.partition.roots.shape == calibration.counts.shape
        and is_valid_forest(calibration.partition, features)
        and probes["starts"].shape == (size, samples)
        and probes["previous"].shape[-2:]
        == (controls + size * (probes["previous"].ndim > 2), samples)
        and probes["actions"].shape == (steps, controls, samples)
        and probes["particles"].ndim == 4
        and 1 <= probes["particles"].shape[2] <= calibration.particles
    )


def _suits(calibration: Calibration, system: System) -> bool:
    """Whether its scale and its tubes have the system's dimensions, and no zero among them."""
    tubes = calibration.tubes
    return bool(
        calibration.scale.shape[1] == len(system.axes)
        and (calibration.scale > 0).all()
        and (tubes.weights.shape[1] if tubes else 0) == len(system.spec.pose)
        and (not tubes or ((tubes.weights >= 0).all() and tubes.weights[..., 0].all()))
    )
