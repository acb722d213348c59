"""The regions along a plan, and their monitor, as a control step uses them."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions import Inputs, Region, RegionMonitor, RegionPredictor
from capture_ros.regions.forecast import Forecast
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.seeds import Stream, step_rng


def along_plans(predictor: RegionPredictor, step: int) -> RegionPredictor:
    """The part of a `predictor` whose regions lie along a plan from this `step` of a run."""
    recalled = predictor.with_history
    is_delayed = recalled.calibration.dead_time and step >= recalled.memory
    return recalled if is_delayed else predictor.with_previous


def forecast_plan(
    predictor: RegionPredictor, now: Observation, actions: Array, seed: int, past: Array
) -> Forecast | None:
    """The particles from a state, for as many steps of a plan as are calibrated.

    Args:
        predictor: The fitted model.
        now: Where the plan starts, with the whole state.
        actions: The plan (T, m).
        seed: With the observation's run and stamp, this fixes the random draws.
        past: The states before, as an `Estimator` keeps them.

    Returns:
        None if the model has a dead time, and the commands that are in flight were missed.
    """
    period = predictor.system.spec.period
    predictor = along_plans(predictor, now.step(period))
    previous = now.applied
    if predictor.memory > 1:
        if len(past) < predictor.memory:
            return None
        previous = past[-predictor.memory :]
    calibrated_actions = actions[: predictor.calibration.steps, :, None]
    inputs = Inputs(now.state[:, None], calibrated_actions, previous[..., None])
    return predictor.forecast(inputs, step_rng(seed, Stream.PREDICTOR, now, period))


def regions_of(predictor: RegionPredictor, forecast: Forecast) -> list[Region]:
    """The region that a `predictor` from `along_plans` puts around each step of a `forecast`."""
    batch = predictor.regions_from(forecast)
    return [batch.region(step) for step in range(len(forecast.actions))]


def region_monitor(predictor: RegionPredictor, seed: int, adapt: bool) -> RegionMonitor:
    """A monitor of `predictor` whose kernels are loaded, which draws from `seed`.

    After a change it widens the regions and refits their model, if it is to `adapt`.
    """
    example = example_observation(predictor)
    throwaway = RegionMonitor(predictor, np.random.default_rng(0))
    spec = predictor.system.spec
    settings = predictor.calibration.filter
    for _ in range(2 + spec.latency + (settings.settling if settings else 0)):
        throwaway.observe(example.applied, example.state[spec.sensor_axes])
    throwaway.ahead(example.applied).region().bounds()
    return RegionMonitor(predictor, np.random.default_rng([seed, Stream.MONITOR]), adapt)


def example_observation(predictor: RegionPredictor) -> Observation:
    """A state from the log of `predictor`, on which to load kernels before the robot moves."""
    probes = predictor.calibration.probes
    return Observation(0, probes["starts"][:, 0], probes["actions"][0, :, 0])


def warm_up(predictor: RegionPredictor) -> None:
    """Load the kernels that the regions of `predictor` need, so that no step waits for them."""
    actions = predictor.calibration.probes["actions"][:, :, 0]
    forecast = forecast_plan(predictor, example_observation(predictor), actions, 0, np.empty(0))
    assert forecast
    region = regions_of(along_plans(predictor, 0), forecast)[0]
    region.contains(region.particles)
    region.bounds()
