"""Learning a particle model from a split of the log."""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.learned import Learned, model_inputs, terms
from capture_ros.regions.partition import LEAF
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_MOST_ROWS, _MOST_POLYNOMIAL_ROWS = 60_000, 20_000
_MOST_QUADRATIC_INPUTS = 24
_TREES, _LEAST_LEAF, _MOST_LEAVES, _EACH_LEAF = 8, 16, 512, 32
_REWEIGHTINGS = 6
_GAIN = 0.9  # products must cut the held-out error to this share


def _robust(design: Array, target: Array) -> Array:
    """Near the least absolute error, so that impacts do not bend the fit to smooth motion."""
    weights = np.ones(len(design))
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * (weights / weights.sum())
        solution = np.linalg.solve(
            weighted @ design + 1e-9 * np.eye(design.shape[1]), weighted @ target
        )
        errors = np.abs(target - design @ solution)
        weights = 1 / (errors + 0.1 * np.median(errors) + 1e-30)
    return solution


def _polynomial(scaled: Array, limits: Array, changes: Array) -> Array:
    """Each state is linear, unless products predict a later part of the log clearly better."""
    stride, linear = -(-len(scaled) // _MOST_POLYNOMIAL_ROWS), 1 + scaled.shape[1]
    design = terms(scaled[::stride], limits, scaled.shape[1] <= _MOST_QUADRATIC_INPUTS)
    weights, cut = np.zeros((design.shape[1], changes.shape[1])), int(0.7 * len(design))
    for axis, target in enumerate(changes[::stride].T):
        size = linear
        if cut > 3 * design.shape[1] > 3 * linear:
            plain, curved = (
                np.abs(
                    design[cut:, :used] @ _robust(design[:cut, :used], target[:cut]) - target[cut:]
                ).mean()
                for used in (linear, design.shape[1])
            )
            size = design.shape[1] if curved < _GAIN * plain else linear
        weights[:size, axis] = _robust(design[:, :size], target)
    return weights if weights[linear:].any() else weights[:linear]


def learn_model(system: System, windows: Windows, rng: np.random.Generator) -> Learned:
    """From the first step of each window, of which there is at least one."""
    from sklearn.ensemble import ExtraTreesRegressor

    windows = windows.sample(_MOST_ROWS, rng).first_steps()
    states = windows.inputs.starts.T
    changes = wrap(windows.outcomes[0].T - states, system.is_angle)
    inputs = model_inputs(states, windows.inputs.actions[0].T, system.is_angle)
    spreads = inputs.std(axis=0)
    scaling = np.array(
        [inputs.mean(axis=0), np.where(spreads > 1e-12 * np.abs(inputs).max(axis=0), spreads, 1.0)]
    )
    scaled = (inputs - scaling[0]) / scaling[1]
    limits = np.array([scaled.min(axis=0), scaled.max(axis=0)])
    weights = _polynomial(scaled, limits, changes)
    means = terms(scaled, limits, len(weights) > 1 + scaled.shape[1]) @ weights
    residuals, features = changes - means, np.hstack([scaled, means]).astype(np.float32)
    # Leaves of like residual and of like size of residual, in the configuration above all.
    sizes = residuals / (np.abs(residuals).mean(axis=0) + 1e-30)
    emphasis = np.where(np.isin(range(states.shape[1]), system.axes), 1.0, 0.4)
    targets = np.hstack([np.arcsinh(sizes), np.log(np.abs(sizes) + 0.1)]) * np.tile(emphasis, 2)
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=_LEAST_LEAF,
        max_leaf_nodes=_MOST_LEAVES,
        random_state=int(rng.integers(2**31)),
    ).fit(features, targets)
    roots, parts, kept, nodes, rows = [], [], [], 0, 0
    for member in forest.estimators_:
        tree, leaves = member.tree_, member.apply(features)
        is_leaf = tree.children_left < 0
        order = np.lexsort((rng.random(len(leaves)), leaves))
        ranks = np.arange(len(order)) - np.searchsorted(leaves[order], leaves[order])
        kept.append(residuals[order[ranks < _EACH_LEAF]])
        counts = np.bincount(leaves, minlength=tree.node_count).clip(max=_EACH_LEAF)
        ranges = rows + np.column_stack([counts.cumsum() - counts, counts.cumsum()])
        below = nodes + np.column_stack([tree.children_left, tree.children_right])
        parts.append(
            (
                np.where(is_leaf, LEAF, tree.feature),
                tree.threshold,
                np.where(is_leaf[:, None], ranges, below),
            )
        )
        roots.append(nodes)
        nodes, rows = nodes + tree.node_count, rows + counts.sum()
    feature, cut, children = map(np.concatenate, zip(*parts, strict=True))
    trees = np.array(roots, np.int32), feature.astype(np.int32), cut, children.astype(np.int32)
    return Learned(scaling, limits, weights, *trees, np.concatenate(kept).astype(np.float32))
