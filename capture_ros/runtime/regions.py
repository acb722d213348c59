"""The regions along a plan, and their monitor, as a control step uses them."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions import Inputs, Region, RegionMonitor, RegionPredictor
from capture_ros.regions.forecast import Forecast
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.seeds import Stream, step_rng


def forecast_plan(
    predictor: RegionPredictor, now: Observation, actions: Array, seed: int
) -> Forecast:
    """The particles from an observation, for as many steps of a plan as are calibrated.

    Args:
        predictor: The fitted model.
        now: Where the plan starts.
        actions: The plan (T, m).
        seed: With the observation's run and stamp, this fixes the random draws.
    """
    rng = step_rng(seed, Stream.PREDICTOR, now, predictor.system.spec.period)
    calibrated_actions = actions[: predictor.calibration.steps, :, None]
    inputs = Inputs(now.state[:, None], calibrated_actions, now.applied[:, None])
    return predictor.with_previous.forecast(inputs, rng)


def regions_of(predictor: RegionPredictor, forecast: Forecast) -> list[Region]:
    """The region that `predictor` puts around each step of a `forecast` from `forecast_plan`."""
    batch = predictor.with_previous.regions_from(forecast)
    return [batch.region(step) for step in range(len(forecast.actions))]


def region_monitor(predictor: RegionPredictor, seed: int, adapt: bool) -> RegionMonitor:
    """A monitor of `predictor` whose kernels are loaded, which draws from `seed`.

    After an alarm it widens the regions, if it is to `adapt`.
    """
    example = example_observation(predictor)
    throwaway = RegionMonitor(predictor, np.random.default_rng(0))
    for _ in range(2):
        throwaway.observe(example.applied, example.state)
    throwaway.ahead(example.applied).region().bounds()
    return RegionMonitor(predictor, np.random.default_rng([seed, Stream.MONITOR]), adapt)


def example_observation(predictor: RegionPredictor) -> Observation:
    """A state from the log of `predictor`, on which to load kernels before the robot moves."""
    probes = predictor.calibration.probes
    return Observation(0, probes["starts"][:, 0], probes["previous"][:, 0])


def warm_up(predictor: RegionPredictor) -> None:
    """Load the kernels that the regions of `predictor` need, so that no step waits for them."""
    actions = predictor.calibration.probes["actions"][:, :, 0]
    forecast = forecast_plan(predictor, example_observation(predictor), actions, 0)
    region = regions_of(predictor, forecast)[0]
    region.contains(region.particles)
    region.bounds()
