"""The particle model of a task that names none: a polynomial, and a forest of its residuals.

Each particle takes a logged residual from the leaf of one tree. So a cloud has the spread, the skew
and the several modes that the log showed near that state, as at an impact.
"""

import copy
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import prange

from capture_ros.arrays import Array, threaded_kernel, wrap
from capture_ros.errors import InputError
from capture_ros.files.archive import require_shapes
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.model import SteppedModel
from capture_ros.regions.partition import LEAF
from capture_ros.regions.space import Space
from capture_ros.regions.spec import RegionSpec


class Learned(NamedTuple):
    """Inputs are `scaling` (2, f): less its first row, over its second, and within `limits` (2, f).

    `weights` (terms, d) give the change of state. Trees start at `roots`, and are stored as in
    `Partition`, but a leaf's `children` are its range of rows in `residuals` (n, d).
    """

    scaling: Array
    limits: Array
    weights: Array
    roots: Array
    feature: Array
    cut: Array
    children: Array
    residuals: Array


def model_inputs(states: Array, actions: Array, is_angle: Array) -> Array:
    """States (n, d), with the cosine and sine of each angle, and actions (n, m)."""
    angles = states[:, is_angle]
    return np.hstack([states[:, ~is_angle], np.cos(angles), np.sin(angles), actions])


def terms(scaled: Array, limits: Array, quadratic: bool) -> Array:
    """One, the inputs and their products. Products stop growing where the log ends."""
    parts = [np.ones((len(scaled), 1)), scaled]
    if quadratic:
        held = scaled.clip(*limits)
        parts += [held[:, first, None] * held[:, first:] for first in range(held.shape[1])]
    return np.hstack(parts)


class LearnedModel(SteppedModel):
    """Empty until it is given arrays, by a fit or from a fitted file."""

    def __init__(self, spec: RegionSpec, space: Space) -> None:
        super().__init__(spec.is_angle)
        self._spec, self._space, self._axes = spec, space, spec.axes(spec.configuration)
        self._learned: Learned | None = None

    def with_arrays(self, arrays: Mapping[str, Array]) -> "LearnedModel":
        """A copy that has learned these. They are checked, as the kernel does not check indices."""
        learned, size = Learned(**arrays), len(self._spec.state)
        inputs, nodes = size + len(self._spec.angles) + len(self._spec.action), len(learned.cut)
        require_shapes(
            arrays, scaling=(2, inputs), limits=(2, inputs), weights=(None, size), cut=(nodes,)
        )
        require_shapes(arrays, np.int32, roots=(None,), feature=(nodes,), children=(nodes, 2))
        require_shapes(arrays, np.float32, residuals=(None, size))
        leaf, (first, last) = learned.feature == LEAF, learned.children.T
        below = (learned.children > np.arange(nodes)[:, None]) & (learned.children < nodes)
        sound = np.where(
            leaf,
            (first >= 0) & (first < last) & (last <= len(learned.residuals)),
            below.all(axis=1),
        )
        sound &= (learned.feature >= LEAF) & (learned.feature < inputs + size)
        if not (sound.all() and len(learned.roots) and np.isin(learned.roots, range(nodes)).all()):
            raise ValueError("its learned model's arrays do not agree")
        model = copy.copy(self)
        model._learned = learned
        return model

    def step(self, states: Array, actions: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` particles (count, n, d) from states (1 or count, n, d) under `actions` (n, m)."""
        if (learned := self._learned) is None:
            raise InputError("this task names no model, so use the one in a fitted file")
        flat = states.reshape(-1, states.shape[2])
        inputs = model_inputs(flat, np.tile(actions, (len(states), 1)), self._is_angle)
        scaled = (inputs - learned.scaling[0]) / learned.scaling[1]
        changes = (
            terms(scaled, learned.limits, len(learned.weights) > 1 + scaled.shape[1])
            @ learned.weights
        )
        features = np.hstack([scaled, changes]).astype(np.float32).reshape(*states.shape[:2], -1)
        rows = _draw(features, rng.random((count, states.shape[1])), *learned[3:7])
        after = wrap(
            (flat + changes).reshape(states.shape) + learned.residuals[rows], self._is_angle
        )
        points = after[..., self._axes].reshape(-1, len(self._axes))
        if isinstance(self._space, BoxSpace):
            points = points.clip(self._space.lower, self._space.upper)
        kinds, placed = self._space.locate(points)
        after[..., self._axes] = np.where(kinds[:, None] > 0, placed, points).reshape(
            count, -1, len(self._axes)
        )
        return after


@threaded_kernel
def _draw(
    features: Array, draws: Array, roots: Array, feature: Array, cut: Array, children: Array
) -> Array:
    rows = np.empty(draws.shape, np.int32)
    for index in prange(len(draws)):
        particle = np.int64(index)
        own = features[particle % len(features)]
        for i in range(len(own)):
            node = roots[particle % len(roots)]
            while feature[node] != LEAF:
                node = children[node, int(own[i, feature[node]] > cut[node])]
            first, last = children[node, 0], children[node, 1]
            rows[particle, i] = first + int(draws[particle, i] * (last - first))
    return rows
