"""What a good engineer would try on a real log first: a ridge regression, or boosted quantiles.

Both predict the change of the configuration in the robot's own frame, and are calibrated by split
conformal prediction. Neither is ever unbounded.
"""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.regions import System
from capture_ros.regions.windows import Windows

_COMMAND_SECONDS = 0.5
_EARLIER = (1, 2, 5, 10, 20)  # periods ago
_BOOSTINGS = ((4, 200), (8, 100), (31, 20))  # the most leaves, and the fewest rows in one


class Table(NamedTuple):
    """n windows: their `core` features, which may be multiplied, the `others`, and `targets`."""

    core: Array
    others: Array
    targets: Array


class Answers(NamedTuple):
    """Each of n windows' score over its threshold, in `ratios`, and its region's `volumes`."""

    ratios: Array
    volumes: Array


def table(system: System, windows: Windows, with_states: bool = False) -> Table:
    """The velocities, the commands and the last half second of those, in `windows` of `system`.

    `with_states` adds some of the last 20 states, which our model may use too.
    """
    commands = math.ceil(_COMMAND_SECONDS / system.spec.period)
    windows = replace(windows, memory=max(commands, *_EARLIER))
    starts, actions, past = system.local(windows.inputs)
    size = len(starts)
    earlier = past[-commands:, size:]
    others = [one.reshape(-1, len(windows)) for one in (earlier, actions)]
    if with_states:
        others += [past[-ago, :size] - starts for ago in _EARLIER]
    core = [np.delete(starts, system.pose.axes, 0), actions.mean(axis=0), earlier.mean(axis=0)]
    ends = system.pose.to_local(windows.outcomes[-1], windows.inputs.starts)
    return Table(np.vstack(core).T, np.vstack(others).T, (ends - starts)[system.axes].T)


def ridge(training: Table, calibration: Table, test: Table, alpha: float) -> Answers:
    """One ellipsoid around a ridge regression on the features and their products.

    It is fitted to `training`, sized on `calibration` for `alpha`, and answers for `test`.
    """

    def design(rows: Table) -> Array:
        return np.hstack([PolynomialFeatures(2).fit_transform(rows.core), rows.others])

    scaler = StandardScaler().fit(design(training))
    folds = RidgeCV(np.logspace(-2, 4, 7), cv=5)  # unshuffled, as neighbouring rows are alike
    model = folds.fit(scaler.transform(design(training)), training.targets)

    def errors(rows: Table) -> Array:
        return rows.targets - model.predict(scaler.transform(design(rows)))

    root = np.linalg.cholesky(np.cov(errors(training).T))
    held_out, tested = (
        np.linalg.norm(np.linalg.solve(root, errors(rows).T), axis=0)
        for rows in (calibration, test)
    )
    radius = GroupedScores.collect(held_out).threshold(alpha)
    size = len(root)
    volume = np.pi ** (size / 2) / math.gamma(size / 2 + 1) * radius**size * np.linalg.det(root)
    return Answers(tested / radius, np.full(len(tested), volume))


def boosted_quantiles(training: Table, calibration: Table, test: Table, alpha: float) -> Answers:
    """A box between gradient-boosted quantiles, conformalised (Romano, Patterson and Candès).

    The arguments `training`, `calibration`, `test` and `alpha` are as for `ridge`. Of six settings,
    it takes the one whose boxes are smallest on the calibration rows.
    """
    features = [np.hstack([rows.core, rows.others]) for rows in (training, calibration, test)]
    tail = alpha / 2 / training.targets.shape[1]
    trials = []
    for (leaves, rows), share in product(_BOOSTINGS, (tail, 4 * tail)):
        models = [
            HistGradientBoostingRegressor(
                loss="quantile", quantile=level, max_leaf_nodes=leaves, min_samples_leaf=rows,
                random_state=0,
            ).fit(features[0], target)
            for level, target in product((share, 1 - share), training.targets.T)
        ]  # fmt: skip
        (lower, upper), tested = (
            np.split(np.column_stack([model.predict(one) for model in models]), 2, axis=1)
            for one in features[1:]
        )
        unit = np.abs(upper - lower).mean(axis=0)
        scores = _excess(calibration.targets, lower, upper, unit)
        margin = GroupedScores.collect(scores).threshold(alpha)
        size = _box_volumes(lower, upper, margin * unit).mean()
        ratios = 1 + _excess(test.targets, *tested, unit) - margin
        trials.append((size, Answers(ratios, _box_volumes(*tested, margin * unit))))
    return min(trials, key=lambda trial: trial[0])[1]


def _excess(targets: Array, lower: Array, upper: Array, unit: Array) -> Array:
    return (np.maximum(lower - targets, targets - upper) / unit).max(axis=1)


def _box_volumes(lower: Array, upper: Array, margins: Array) -> Array:
    return (upper - lower + 2 * margins).clip(min=0).prod(axis=1)
