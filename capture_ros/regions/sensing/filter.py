"""A cubature Kalman filter on a task's own particle model, for n runs side by side.

Shapes: d states, of which k are measured, and m actions.
"""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.dead_time import MAX_DEAD_TIME, delayed
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.identification import ModelFit
from capture_ros.regions.sensing.feasible import nearest_feasible
from capture_ros.regions.sensing.settings import FilterSettings
from capture_ros.regions.system import System

_TAIL = 5.0  # degrees of freedom of the t-distribution by which surprises are scored
_SURPRISING = 3.0  # times the usual squared innovation, beyond which the model is doubted


class StateFilter:
    """Follows the state as it was when the sensor measured it, and predicts the present from that.

    Args:
        system: The robot, with its sensor.
        settings: What was fitted for the filter.
        fit: The model's parameters and dead time.

    Attributes:
        age: The periods since the runs began.
        means: (n, d). The states at the time of the latest measurement.
        covariances: (n, d, d). Those of their errors.
    """

    means: Array
    covariances: Array

    def __init__(self, system: System, settings: FilterSettings, fit: ModelFit) -> None:
        spec = system.spec
        self.age = 0
        self._system = system
        self._latency = spec.latency
        self._measured = spec.sensor_axes
        self._noise = spec.sensor_noise(spec.sensed.state)
        self._noise_of_configuration = spec.sensor_noise(spec.configuration)
        self.use(settings, fit)

    @property
    def is_settled(self) -> bool:
        """Whether the runs have lasted long enough for regions to hold from `present`."""
        return self.age >= self.settings.settling

    def use(self, settings: FilterSettings, fit: ModelFit) -> None:
        """Go on with other `settings`, and another `fit` of the model."""
        self.settings = settings
        self._system = fit.prompt(self._system)
        self._dead_time = fit.dead_time

    def begin(self, actions: Array, measurements: Array) -> None:
        """Begin runs at `measurements` (n, k), of robots that have held `actions` (n, m)."""
        self.age = 0
        self._rng = np.random.default_rng(0)
        self._commands = np.tile(actions.T, (MAX_DEAD_TIME + self._latency + 2, 1, 1))
        self._start_from(measurements)

    def keep(self, count: int) -> None:
        """Drop all but the first `count` runs."""
        self.means = self.means[:count]
        self.covariances = self.covariances[:count]
        self._commands = self._commands[..., :count]

    def update(self, actions: Array, measurements: Array | None) -> Array:
        """Go on by a period of `actions` (n, m), after which `measurements` (n, k) or none came.

        Returns:
            Each measurement's negative log-likelihood (n,); zero where there is nothing to score.
        """
        self.age += 1
        self._commands = np.concatenate([self._commands[1:], actions.T[None]])
        if self.age > self._latency:
            self._advance()
            if measurements is not None:
                return self._correct(measurements)
        elif measurements is not None:  # it is of a time before the run, whose commands are unknown
            self._start_from(measurements)
        return np.zeros(len(actions))

    def present(self) -> Array:
        """The feasible states (n, d) that are expected now, after the commands since the means."""
        states = self.feasible(self.means)
        if steps := min(self.age, self._latency):
            path = self._forecast(states.T, self._commands, steps).path
            states = self.feasible(path[-1].T.astype(float))
        return states

    def measured(self, measurements: Array) -> Array:
        """The means (n, d), with the latest `measurements` (n, k) in place of those states."""
        states = self.means.copy()
        states[:, self._measured] = measurements
        return self.feasible(states)

    def feasible(self, states: Array) -> Array:
        """A copy of `states` (n, d), with each configuration moved out of any wall."""
        system = self._system
        states = wrap(states, system.is_angle).copy()
        points = states[:, system.axes]
        states[:, system.axes] = nearest_feasible(
            system.space, points, self._noise_of_configuration
        )
        return states

    def _start_from(self, measurements: Array) -> None:
        means, deviations = self.settings.prior.copy()
        deviations[self._measured] = self._noise
        self.means = np.tile(means, (len(measurements), 1))
        self.means[:, self._measured] = measurements
        self.covariances = np.tile(np.diag(deviations**2), (len(measurements), 1, 1))

    def _forecast(self, starts: Array, commands: Array, steps: int) -> Forecast:
        """From `starts` (d, n), under the last `steps` of the `commands` (K, m, n)."""
        inputs = delayed(starts, commands[-steps:], commands[:-steps], self._dead_time)
        count = self._system.spec.regions.particles
        return Forecast.run(self._system, inputs, count, steps, self._rng).require_finite()

    def _advance(self) -> None:
        """Step 2d points about each mean through the model, and take their particles' moments."""
        runs, size = self.means.shape
        variances = np.einsum("nii->ni", self.covariances)
        jitter = (1e-9 * variances + 1e-30)[:, None] * np.eye(size)
        roots = np.sqrt(size) * np.linalg.cholesky(self.covariances + jitter)
        points = self.means[:, :, None] + np.concatenate([roots, -roots], axis=2)
        commands = self._commands[: len(self._commands) - self._latency].repeat(2 * size, axis=2)
        forecast = self._forecast(points.swapaxes(0, 1).reshape(size, -1), commands, 1)
        clouds = forecast.particles[0].reshape(size, -1, runs, 2 * size).transpose(2, 0, 1, 3)
        is_angle = self._system.is_angle[:, None]
        changes = wrap(clouds.reshape(runs, size, -1) - self.means[:, :, None], is_angle)
        mean_change = changes.mean(axis=2)
        deviations = changes - mean_change[:, :, None]
        self.means = self.means + mean_change
        self.covariances = deviations @ deviations.swapaxes(1, 2) / deviations.shape[2]
        self.covariances += np.diag(self.settings.drift**2)

    def _correct(self, measurements: Array) -> Array:
        """After a great surprise, such as an unforeseen impact, the sensor counts more."""
        axes = self._measured
        noise = np.diag(self._noise**2)
        innovations = wrap(measurements - self.means[:, axes], self._system.is_angle[axes])
        expected = self.covariances[:, axes[:, None], axes] + noise
        scaled = np.linalg.solve(expected, innovations[:, :, None])[:, :, 0]
        squares = (innovations * scaled).sum(axis=1)
        doubt = np.maximum(squares / (_SURPRISING * len(axes)), 1)
        covariances = self.covariances * doubt[:, None, None]
        rows = covariances[:, axes]
        gains = np.linalg.solve(rows[:, :, axes] + noise, rows).swapaxes(1, 2)
        self.means = self.means + (gains @ innovations[:, :, None])[:, :, 0]
        kept = np.tile(np.eye(self.means.shape[1]), (len(gains), 1, 1))
        kept[:, :, axes] -= gains
        self.covariances = kept @ covariances @ kept.swapaxes(1, 2)
        self.covariances += gains @ noise @ gains.swapaxes(1, 2)
        tails = (_TAIL + len(axes)) * np.log1p(squares / _TAIL)
        return np.asarray(np.linalg.slogdet(expected)[1] + tails) / 2
