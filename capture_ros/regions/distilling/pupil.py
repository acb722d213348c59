"""Training the stand-in's networks, on the slow model's steps and then on the log's."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, single, wrap
from capture_ros.regions.distilling.cloud import Cloud
from capture_ros.regions.distilling.model import StandIn
from capture_ros.regions.distilling.network import (
    Encoding,
    Network,
    Slopes,
    deviations,
    encoded,
    robust_slopes,
)
from capture_ros.regions.distilling.queries import Steps
from capture_ros.regions.distilling.rollout import Dynamics
from capture_ros.regions.distilling.wall_fitting import FittedWalls
from capture_ros.regions.distilling.walls import lean, measured, nearness
from capture_ros.regions.system import System

BATCH = 256
_CORNER = 0.03  # of the linear term's usual error, under which errors count by their squares
_PRESS = 0.3  # of that error: how far into a wall a step that ends in contact should aim
_LAYERS = 3
_KEPT_BACK = 20  # one step in so many is not trained on
_SHARES = np.array([1, 0.7, 0.3, 0])


class _Lesson(NamedTuple):
    """n steps as the mean network meets them, in the units of its outputs.

    Attributes:
        features: (inputs, n).
        targets: (d, n).
        contacts: (G, c, n). The unit normal of each wall that a step ends on; zero for the others.
    """

    features: Array
    targets: Array
    contacts: Array


class Pupil:
    """Learns the mean step of `system`. Its inputs and units are set by the first `steps`.

    It keeps to the `fitted` walls, and draws its weights and batches from `rng`.

    Attributes:
        dynamics: As they stand. The cloud has no spread until `with_cloud` gives it one.
    """

    def __init__(
        self, system: System, fitted: FittedWalls, steps: Steps, rng: np.random.Generator
    ) -> None:
        self._system = system
        self._fitted = fitted
        self._rng = rng
        size, controls = len(steps.starts), len(steps.actions)
        sensed = np.setdiff1d(range(size), system.pose.axes)
        commands = size + np.arange(controls * (1 + system.model.uses_previous))
        is_angle = system.is_angle[sensed]
        encoding = Encoding.fit(
            steps.values, np.append(sensed[~is_angle], commands), sensed[is_angle]
        )
        changes = steps.changes(system.is_angle)
        inputs = encoded(encoding, single(steps.values))
        linear = _linear(inputs, changes, self._touching(steps).sum(axis=0) == 0)
        errors = np.abs(changes - linear[:, :-1] @ inputs - linear[:, -1:]).mean(axis=1)
        self._units = np.maximum(errors, 1e-3 * deviations(changes))
        normals = measured(fitted.walls, single(steps.starts[system.axes]))[1]
        closing = np.abs((normals * changes[system.axes]).sum(axis=1))
        reach = closing.sum(axis=1) / (2 * np.count_nonzero(closing, axis=1) + 1) + 1e-12
        mobility = (self._units[system.axes] / self._units[system.axes].max()) ** 2 + 1e-12
        walls = fitted.walls._replace(reach=single(reach), mobility=single(mobility))
        if len(walls.chart):
            walls = walls._replace(strides=single(np.abs(changes[system.axes]).mean(axis=1) / 2))
        features = len(inputs) + (2 + len(walls.strides)) * len(reach)
        self._network = Network.random(features, 64 if size <= 8 else 96, _LAYERS, size, rng)
        jumps = (np.abs(steps.outcomes - steps.starts) > np.pi).any(axis=1)
        wraps = system.is_angle & jumps & (np.abs(steps.outcomes).max(axis=1) < np.pi + 1e-6)
        cloud = Cloud(
            Network.random(features, 0, 1, size * (size + 1), rng),
            spreads=np.zeros(size, np.float32),
            correlations=np.eye(size, dtype=np.float32),
            growth=np.ones((1, size), np.float32),
            limits=single(deviations(steps.outcomes) + 100 * self._units),
        )
        self.dynamics = Dynamics(encoding, single(linear), self._network, cloud, wraps, walls)

    def stand_in(self, dynamics: Dynamics | None = None) -> StandIn:
        """The model that its own dynamics give, or other `dynamics`."""
        errors = np.zeros((3, len(self._system.axes)))
        return StandIn(self._system, dynamics or self.dynamics, self._fitted.doubt, errors)

    def predicted(self, steps: Steps) -> Array:
        """The centres (d, n) after the `steps`."""
        return self.stand_in().rollout(steps.inputs, 1, 1, self._rng)[0, :, 0]

    def misses(self, steps: Steps) -> Array:
        """The outcomes of the `steps`, less what is predicted: (d, n)."""
        return wrap(steps.outcomes - self.predicted(steps), self._system.is_angle[:, None])

    def features(self, steps: Steps) -> Array:
        """The networks' inputs (k, n) at the `steps`, as the kernel finds them."""
        encoding, linear, *_, walls = self.dynamics
        axes = self._system.axes
        inputs = encoded(encoding, single(steps.values))
        gaps, normals, _ = measured(walls, single(steps.starts[axes]))
        ahead = gaps + (normals * (linear[axes, :-1] @ inputs + linear[axes, -1:])).sum(axis=1)
        reach = walls.reach[:, None]
        before, after = nearness(gaps, reach)[:, None], nearness(ahead, reach)[:, None]
        leans = lean(normals[:, : len(walls.strides)], after, (walls.strides / reach)[..., None])
        return np.vstack([inputs, *np.concatenate([before, after, leans], axis=1)])

    def study(self, steps: Steps, iterations: int) -> None:
        """Train the mean network on the slow model's `steps`, for so many `iterations`."""
        axes = self._system.axes
        is_kept_back = np.arange(steps.starts.shape[1]) % _KEPT_BACK == 0
        kept_back, steps = steps.take(is_kept_back), steps.take(~is_kept_back)
        # Rows of samples are far quicker to draw than columns.
        lesson = [np.ascontiguousarray(np.moveaxis(field, -1, 0)) for field in self._lesson(steps)]

        def batch() -> tuple[Array, Slopes]:
            rows = self._rng.integers(len(lesson[0]), size=BATCH)
            features, targets, contacts = (np.moveaxis(field[rows], 0, -1) for field in lesson)

            def slopes(outputs: Array) -> Array:
                # The kernel pushes a step out of a wall, so any depth past `_PRESS` is right.
                errors = outputs - targets
                heights = np.einsum("gcn,cn->gn", contacts, errors[axes])
                errors[axes] += np.einsum("gcn,gn->cn", contacts, np.maximum(-heights, _PRESS))
                back = robust_slopes(errors, _CORNER)
                along = np.einsum("gcn,cn->gn", contacts, back[axes]) * (heights < -_PRESS)
                back[axes] -= np.einsum("gcn,gn->cn", contacts, along)
                return back

            return features, slopes

        self._network.train(batch, iterations, "Learning its steps")
        self._trust(kept_back)

    def _trust(self, unseen: Steps) -> None:
        """Take the share of the network that suits `unseen` steps: it may have learned noise."""

        def take(shares: Array) -> None:
            self.dynamics = self.dynamics._replace(mean=self._network.scaled(self._units * shares))

        errors = []
        for share in _SHARES:
            take(share)
            errors.append(np.abs(self.misses(unseen)).mean(axis=1))
        take(_SHARES[np.argmin(errors, axis=0)])

    def _touching(self, steps: Steps) -> Array:
        """Whether each of the `steps` ends on each wall: (G, n)."""
        gaps = measured(self._fitted.walls, single(steps.outcomes[self._system.axes]))[0]
        return np.asarray(gaps <= self._fitted.touch)

    def _lesson(self, steps: Steps) -> _Lesson:
        system = self._system
        linear = self.dynamics.linear
        features = self.features(steps)
        expected = linear[:, :-1] @ features[: linear.shape[1] - 1] + linear[:, -1:]
        targets = (steps.changes(system.is_angle) - expected) / self._units[:, None]
        normals = measured(self.dynamics.walls, single(steps.outcomes[system.axes]))[1]
        normals = normals * self._units[system.axes, None]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        return _Lesson(features, single(targets), single(normals * self._touching(steps)[:, None]))


def _linear(inputs: Array, changes: Array, is_free: Array) -> Array:
    """The least-squares weights (d, F + 1) of `changes`, on the steps that are free if many are."""
    chosen = is_free if is_free.mean() > 0.1 else slice(None)
    design = np.vstack([inputs, np.ones(inputs.shape[1])])[:, chosen]
    gram = design @ design.T + 1e-6 * design.shape[1] * np.eye(len(design))
    return np.linalg.solve(gram, design @ changes[:, chosen].T).T
