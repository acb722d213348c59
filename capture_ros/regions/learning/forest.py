"""The learned model of single steps: a polynomial, and a forest of its residuals.

Each particle takes a logged residual from the leaf of one tree. So a cloud has the spread, the skew
and the several modes that the log showed near that state, as at an impact.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import prange

from capture_ros.arrays import Array, threaded_kernel, wrap
from capture_ros.files.archive import require_shapes
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.model import SteppedModel
from capture_ros.regions.partition import LEAF, is_valid_forest
from capture_ros.regions.space import Space
from capture_ros.regions.spec import RegionSpec


class Forest(NamedTuple):
    """The arrays of a forest model of f inputs and d states. Fitted files use these names.

    Attributes:
        scaling: (2, f). The mean and the standard deviation that standardise the inputs.
        limits: (2, f). The range of the standardised inputs in the log.
        weights: (terms, d). The polynomial's coefficients for the change of state.
        roots: Each tree's first node.
        feature: As in `Partition`.
        cut: As in `Partition`.
        children: As in `Partition`, except that a leaf has its range of rows in `residuals`.
        residuals: (n, d). Logged changes of state, less the polynomial's.
    """

    scaling: Array
    limits: Array
    weights: Array
    roots: Array
    feature: Array
    cut: Array
    children: Array
    residuals: Array


def is_forest(arrays: Mapping[str, Array]) -> bool:
    """Whether a learned model's `arrays` are those of a `Forest`."""
    return "residuals" in arrays


def model_inputs(states: Array, actions: Array, is_angle: Array) -> Array:
    """Join `states` (n, d) and `actions` (n, m), with a cosine and a sine where `is_angle` (d,)."""
    angles = states[:, is_angle]
    return np.hstack([states[:, ~is_angle], np.cos(angles), np.sin(angles), actions])


def design_matrix(scaled: Array, limits: Array, quadratic: bool) -> Array:
    """A constant, the standardised inputs `scaled` (n, f) and, if `quadratic`, their products.

    The factors of a product are clipped to `limits` (2, f), so it stops growing beyond the log.
    """
    columns = [np.ones((len(scaled), 1)), scaled]
    if quadratic:
        clipped = scaled.clip(*limits)
        columns += [clipped[:, i, None] * clipped[:, i:] for i in range(scaled.shape[1])]
    return np.hstack(columns)


def mean_step(scaled: Array, limits: Array, weights: Array) -> tuple[Array, Array]:
    """Evaluate the polynomial with `limits` and `weights` at standardised inputs `scaled` (n, f).

    Returns:
        The changes of state (n, d), and the features (n, f + d) that the forest splits on.
    """
    quadratic = len(weights) > 1 + scaled.shape[1]
    changes = design_matrix(scaled, limits, quadratic) @ weights
    return changes, np.hstack([scaled, changes]).astype(np.float32)


def project(particles: Array, axes: Array, space: Space) -> None:
    """Move `particles` (…, d) onto the strata of `space` that they touch, and into a box.

    `axes` are the configuration's indices in the state.
    """
    shape = particles.shape[:-1]
    points = particles[..., axes].reshape(-1, len(axes))
    if isinstance(space, BoxSpace):
        points = points.clip(space.lower, space.upper)
    kinds, projected = space.locate(points)
    particles[..., axes] = np.where(kinds[:, None] > 0, projected, points).reshape(*shape, -1)


class ForestModel(SteppedModel):
    """A model of the signals in `spec` within a `space`, whose `arrays` are a `Forest`'s fields.

    Raises:
        ValueError: A shape is wrong, or an index is out of range. The kernel does not check.
    """

    def __init__(self, spec: RegionSpec, space: Space, arrays: Mapping[str, Array]) -> None:
        super().__init__(spec.is_angle)
        self._space = space
        self._axes = spec.axes(spec.configuration)
        self._learned = learned = Forest(**arrays)
        size = len(spec.state)
        inputs = size + len(spec.angles) + len(spec.action)
        nodes = len(learned.cut)
        require_shapes(
            arrays, scaling=(2, inputs), limits=(2, inputs), weights=(None, size), cut=(nodes,)
        )
        require_shapes(arrays, np.int32, roots=(None,), feature=(nodes,), children=(nodes, 2))
        require_shapes(arrays, np.float32, residuals=(None, size))
        first, last = learned.children[learned.feature == LEAF].T
        if not (
            is_valid_forest(learned, inputs + size)
            and ((first >= 0) & (first < last) & (last <= len(learned.residuals))).all()
        ):
            raise ValueError("its learned model's arrays do not agree")

    def step(self, states: Array, actions: Array, count: int, rng: np.random.Generator) -> Array:
        """Move `states` by the polynomial under `actions`, and add `count` residuals from `rng`."""
        learned = self._learned
        clouds, samples, size = states.shape
        flat = states.reshape(-1, size)
        inputs = model_inputs(flat, np.tile(actions, (clouds, 1)), self._is_angle)
        mean, deviation = learned.scaling
        changes, features = mean_step((inputs - mean) / deviation, learned.limits, learned.weights)
        rows = _draw_residual_rows(
            features.reshape(clouds, samples, -1),
            rng.random((count, samples)),
            learned.roots,
            learned.feature,
            learned.cut,
            learned.children,
        )
        expected = (flat + changes).reshape(states.shape)
        particles = wrap(expected + learned.residuals[rows], self._is_angle)
        project(particles, self._axes, self._space)
        return particles


@threaded_kernel
def _draw_residual_rows(
    features: Array, uniforms: Array, roots: Array, feature: Array, cut: Array, children: Array
) -> Array:
    """For each of `uniforms` (L, n), a row from the leaf that its particle's tree leads to."""
    rows = np.empty(uniforms.shape, np.int32)
    for index in prange(len(uniforms)):
        particle = np.int64(index)
        values = features[particle % len(features)]
        for i in range(len(values)):
            node = roots[particle % len(roots)]
            while feature[node] != LEAF:
                node = children[node, int(values[i, feature[node]] > cut[node])]
            first = children[node, 0]
            last = children[node, 1]
            rows[particle, i] = first + int(uniforms[particle, i] * (last - first))
    return rows
