"""CaPTURe's offline calibration."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import conformal_rank
from capture_ros.errors import InputError, require_part
from capture_ros.files.log_files import Logs, read_logs
from capture_ros.files.logs import Log
from capture_ros.files.schema import validate
from capture_ros.regions.calibration import Calibration, Grouping
from capture_ros.regions.calibrator import Calibrator
from capture_ros.regions.combinations import Combinations
from capture_ros.regions.custom import CheckedSpace
from capture_ros.regions.distilling.fitting import distil_model
from capture_ros.regions.distilling.model import StandIn
from capture_ros.regions.envelope import envelope_of
from capture_ros.regions.identification import find_dead_time
from capture_ros.regions.learning.forest import is_forest
from capture_ros.regions.learning.model import LearnedModel
from capture_ros.regions.learning.selection import learn_models
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.rest import mostly_moving, moving_rows
from capture_ros.regions.sensing.filter import StateFilter
from capture_ros.regions.sensing.fitting import fit_filter
from capture_ros.regions.sensing.logs import estimated_log
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.spec import RegionSettings
from capture_ros.regions.stopping.fitting import can_stop, fit_stops
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows, split

_PARTITION_SHARE = 0.35
_LEARNING_SHARES = [0.4, 0.15]  # to fit each model, and to choose among them
_MAX_INFEASIBLE = 0.01
_logger = logging.getLogger(__name__)


class _Splits(NamedTuple):
    """All the windows `shaping` the regions, those `training` their trees, and those `held_out`."""

    shaping: Windows
    training: Windows
    held_out: Windows


def fit_regions(
    system: System,
    logs: Logs,
    rng: np.random.Generator | int = 0,
    alpha: float = 0.1,
    steps: int | None = None,
    grouping: Grouping = "local",
    *,
    distil: bool | None = None,
    queries: int | None = None,
) -> RegionPredictor:
    """Calibrate prediction regions on logs, by split conformal prediction.

    One split of the logs fits the model's parameters and dead time, the scale and the trees; the
    other gives the scores. A task with no model learns one on a third split. For a base with a
    footprint, the stops that a `Shield` checks are calibrated too; and for a task with a sensor,
    the filter that an `Estimator` runs.

    Args:
        system: The robot's space and approximate model, as `task.system`.
        logs: Its states and actions, in any form that `read_logs` takes.
        rng: A generator, or a seed.
        alpha: The miscoverage rate.
        steps: Regions are calibrated for 1 to this many steps ahead; by default, as the task says.
        grouping: "local" has a tree of thresholds for each step and kind of stratum. The others
            are baselines: "unlabelled" has one tree for all the kinds, "global" has one threshold
            a step, and "uncalibrated" takes that from the model's own draws.
        distil: Whether to learn a compiled stand-in for the model, on the first split, and to
            calibrate that in its place; by default, as the task says. Progress goes to stderr.
        queries: How many steps of the model the stand-in learns from; by default, as the task says.

    Raises:
        InputError: A setting is out of range, a log is bad or too short, over 1% of its rows are
            outside the space, or the model fails.
    """
    require_part(system, System, "system")
    conformal_rank(0, alpha)  # refuses a bad alpha before any work
    if grouping not in get_args(Grouping):
        raise InputError(f"grouping: is '{grouping}'; use one of {get_args(Grouping)}")
    given = {"steps": steps or None, "distil": distil, "queries": queries}
    chosen = {key: value for key, value in given.items() if value is not None}
    settings = validate(RegionSettings, dict(system.spec.regions) | chosen, "the fit")
    steps = settings.steps
    if isinstance(system.model, StandIn):  # a fitted predictor's, which may have seen these logs
        system = replace(system, model=system.model.slow)
    system = replace(system, model=system.model.with_dead_time(0))
    if settings.distil and isinstance(system.model, LearnedModel):
        raise InputError("distil: the task names no model to distil; name one, or fit without it")
    log = read_logs(logs, system.spec)
    rng = np.random.default_rng(rng)
    if system.spec.sensor:
        if settings.distil:
            raise InputError("distil: a task with a sensor cannot be distilled; fit without it")
        return _fit_through_sensor(system, log, rng, alpha, steps, grouping)
    _check_feasible(system, log)
    moving = moving_rows(system, log)
    dead_time = 0
    if isinstance(system.model, LearnedModel):
        learning, training, held_out = split(log, moving, steps, _LEARNING_SHARES, rng)
        if not (learning and (training or held_out)):
            raise InputError(
                f"the log's {len(log.runs):,} rows are too few to learn a model from and to "
                "calibrate it; log more, or name a model"
            )
        models = learn_models(system, learning, training, rng)
        shaping = learning.joined(training)
        if not is_forest(models[0]):  # a forest knows its own steps too well
            training = shaping
    else:
        training, held_out = split(log, moving, steps, [_PARTITION_SHARE], rng)
        arrays = {}
        if settings.distil:
            stand_in = distil_model(
                system, training, settings.queries, grouping != "uncalibrated", rng
            )
            system = replace(system, model=stand_in)
            arrays = stand_in.arrays()
        else:
            dead_time = find_dead_time(system, training.take(moving[training.rows]))
        models = [arrays] * (1 + (system.model.uses_previous or dead_time > 0))
        shaping = training
    splits = _Splits(shaping, training, held_out)
    calibrations = _calibrations(system, models, dead_time, splits, alpha, grouping, rng)
    if can_stop(system.spec):
        calibrations[0] = replace(calibrations[0], stops=fit_stops(system.spec, log, moving, rng))
    return RegionPredictor(system, *calibrations)


def _fit_through_sensor(
    system: System, log: Log, rng: np.random.Generator, alpha: float, steps: int, grouping: Grouping
) -> RegionPredictor:
    """Regions from the filter's estimates to the later measurements, for a `log` of those.

    The filter is fitted on the split that shapes the regions, so the scores are new to both.
    """
    spec = system.spec
    if isinstance(system.model, LearnedModel):
        raise InputError("sensor: needs a model to estimate with; name one, or leave the key out")
    moving = moving_rows(system, replace(log, states=spec.padded(log.states)))
    first, _ = split(log, moving, steps, [_PARTITION_SHARE], rng)
    fit, settings = fit_filter(system, first.take(moving[first.rows]), rng)
    system = fit.prompt(system)
    is_first = np.zeros(len(moving), np.int64)
    is_first[[*first.rows, *first.rows + 1]] = 1
    # The roles carry each row's split past the rows that estimating leaves out.
    tracker = StateFilter(system, settings, fit)
    log = estimated_log(tracker, replace(log, roles=is_first), spec.latency)
    _check_feasible(system, replace(log, states=log.outcomes))
    training, held_out = (Windows.of(log, steps, log.roles == role) for role in (1, 0))
    models: list[Mapping[str, Array]] = [{}] * (
        1 + (system.model.uses_previous or fit.dead_time > 0)
    )
    splits = _Splits(training, training, held_out)
    calibrations = _calibrations(system, models, fit.dead_time, splits, alpha, grouping, rng)
    return RegionPredictor(system, *(replace(one, filter=settings) for one in calibrations))


def _calibrations(
    system: System,
    models: Sequence[Mapping[str, Array]],
    dead_time: int,
    splits: _Splits,
    alpha: float,
    grouping: Grouping,
    rng: np.random.Generator,
) -> list[Calibration]:
    """One for each of the `models`, of which the second is shown what came before a query."""
    shaping, training, held_out = splits
    envelope = envelope_of(held_out.log, system)
    steady = np.random.default_rng(0)  # so that the draws below do not depend on these
    halves = (mostly_moving(system, windows, steady) for windows in (shaping, held_out))
    combinations = Combinations.of(system, envelope, *halves)
    calibrator = Calibrator(
        system, training, held_out, envelope, combinations, alpha, grouping, rng
    )
    longest = system.model.with_arrays(models[-1]).with_dead_time(dead_time).history
    return [
        calibrator.calibrate(learned, bool(index), longest, dead_time)
        for index, learned in enumerate(models)
    ]


def _check_feasible(system: System, log: Log) -> None:
    """No region can hold an infeasible outcome, so many of them would void the guarantee."""
    outside = system.space.locate(log.states[:, system.axes]).kinds == INFEASIBLE
    if not outside.any():
        return
    first = log.states[outside.argmax(), system.axes].tolist()
    problem = (
        f"{outside.sum():,} of the log's {len(outside):,} rows lie outside the task's space, "
        f"first {dict(zip(system.spec.configuration, first, strict=True))}"
    )
    if outside.mean() > _MAX_INFEASIBLE:
        tolerance = "its tolerance" if isinstance(system.space, CheckedSpace) else "space.tolerance"
        raise InputError(f"{problem}; mend the task's space, or raise {tolerance}")
    _logger.warning("%s; no region holds such points, and they are not calibrated on", problem)
