"""Fitting the forest model to a split of the log."""

import math
from typing import Any

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.learning.forest import Forest, design_matrix, mean_step, model_inputs
from capture_ros.regions.partition import LEAF
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_MAX_ROWS = 60_000
_MAX_POLYNOMIAL_ROWS = 20_000
_MAX_QUADRATIC_INPUTS = 24
_QUADRATIC_GAIN = 0.9  # products must cut the held-out error to this fraction
_REWEIGHTINGS = 6
_TREES = 8
_MIN_LEAF_ROWS = 16
_MAX_LEAVES = 512
_RESIDUALS_PER_LEAF = 32


def fit_forest(system: System, windows: Windows, rng: np.random.Generator) -> Forest:
    """Fit a model of `system` to the first step of each of `windows`, of which there must be one.

    `rng` picks the rows, and seeds the forest.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    windows = windows.sample(_MAX_ROWS, rng).first_steps()
    starts = windows.inputs.starts
    states = system.pose.to_local(starts, starts).T
    changes = wrap((windows.outcomes[0] - starts).T, system.is_angle)
    inputs = model_inputs(states, windows.inputs.actions[0].T, system.is_angle)
    mean = inputs.mean(axis=0)
    deviation = inputs.std(axis=0)
    deviation = np.where(deviation > 1e-12 * np.abs(inputs).max(axis=0), deviation, 1.0)
    scaled = (inputs - mean) / deviation
    limits = np.array([scaled.min(axis=0), scaled.max(axis=0)])
    weights = _fit_polynomial(scaled, limits, changes)
    predicted, features = mean_step(scaled, limits, weights)
    residuals = changes - predicted
    # Leaves gather residuals of similar value and magnitude, in the configuration above all.
    relative = residuals / (np.abs(residuals).mean(axis=0) + 1e-30)
    emphasis = np.where(np.isin(range(states.shape[1]), system.axes), 1.0, 0.4)
    targets = np.hstack([np.arcsinh(relative), np.log(np.abs(relative) + 0.1)])
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=_MIN_LEAF_ROWS,
        max_leaf_nodes=_MAX_LEAVES,
        random_state=int(rng.integers(2**31)),
    ).fit(features, targets * np.tile(emphasis, 2))
    forest_arrays = _export_forest(forest, features, residuals, rng)
    return Forest(np.array([mean, deviation]), limits, weights, *forest_arrays)


def _fit_robustly(design: Array, target: Array) -> Array:
    """Least absolute error by reweighted least squares, so that impacts do not bend the fit."""
    weights = np.ones(len(design))
    ridge = 1e-9 * np.eye(design.shape[1])
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * (weights / weights.sum())
        solution = np.linalg.solve(weighted @ design + ridge, weighted @ target)
        errors = np.abs(target - design @ solution)
        weights = 1 / (errors + 0.1 * np.median(errors) + 1e-30)
    return solution


def _fit_polynomial(scaled: Array, limits: Array, changes: Array) -> Array:
    """Each state is linear, unless products predict a later part of the log clearly better."""
    stride = math.ceil(len(scaled) / _MAX_POLYNOMIAL_ROWS)
    design = design_matrix(scaled[::stride], limits, scaled.shape[1] <= _MAX_QUADRATIC_INPUTS)
    linear_terms = 1 + scaled.shape[1]
    all_terms = design.shape[1]
    split = int(0.7 * len(design))

    def held_out_error(target: Array, terms: int) -> float:
        solution = _fit_robustly(design[:split, :terms], target[:split])
        return np.abs(design[split:, :terms] @ solution - target[split:]).mean()

    weights = np.zeros((all_terms, changes.shape[1]))
    for axis, target in enumerate(changes[::stride].T):
        terms = linear_terms
        if all_terms > linear_terms and split > 3 * all_terms:
            linear_error = held_out_error(target, linear_terms)
            if held_out_error(target, all_terms) < _QUADRATIC_GAIN * linear_error:
                terms = all_terms
        weights[:terms, axis] = _fit_robustly(design[:, :terms], target)
    return weights if weights[linear_terms:].any() else weights[:linear_terms]


def _export_forest(
    forest: Any, features: Array, residuals: Array, rng: np.random.Generator
) -> tuple[Array, ...]:
    """The fields of `Forest` from `roots` on. Each leaf keeps a random few of its residuals."""
    roots = []
    trees = []
    node_count = row_count = 0
    for estimator in forest.estimators_:
        tree = estimator.tree_
        leaves = estimator.apply(features)
        order = np.lexsort((rng.random(len(leaves)), leaves))
        rank_in_leaf = np.arange(len(order)) - np.searchsorted(leaves[order], leaves[order])
        kept = residuals[order[rank_in_leaf < _RESIDUALS_PER_LEAF]]
        counts = np.bincount(leaves, minlength=tree.node_count).clip(max=_RESIDUALS_PER_LEAF)
        ends = row_count + counts.cumsum()
        is_leaf = tree.children_left < 0
        left = np.where(is_leaf, ends - counts, node_count + tree.children_left)
        right = np.where(is_leaf, ends, node_count + tree.children_right)
        feature = np.where(is_leaf, LEAF, tree.feature)
        trees.append((feature, tree.threshold, np.column_stack([left, right]), kept))
        roots.append(node_count)
        node_count += tree.node_count
        row_count += len(kept)
    feature, cut, children, kept = map(np.concatenate, zip(*trees, strict=True))
    return (
        np.array(roots, np.int32),
        feature.astype(np.int32),
        cut,
        children.astype(np.int32),
        kept.astype(np.float32),
    )
