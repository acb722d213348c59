"""The learned model of a planar robot, as the peers run it.

Its particles are in opposite pairs, so their mean needs none of them. Only x and y are corrected,
as only they are charged for. Our code encodes the history, and that is not timed.
"""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from benchmarks._planners.cases import Case, Moment
from benchmarks._planners.rollouts import Rollout
from capture_ros.arrays import Array
from capture_ros.regions import Inputs
from capture_ros.regions.learning.dynamics import Dynamics, product_pairs
from capture_ros.regions.learning.encoding import Units, encode
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.learning.spread import Spread
from capture_ros.regions.pose import turned


class LearnedRollout(Rollout):
    """The mean path's cost under the model that was fitted for a `case`, in `xp`.

    With the `layout` "stacked", the latent states are one array, and a layer is a matrix product.
    With "states" they are a tuple, and each weight is a constant in a sum.
    """

    def __init__(self, xp: Any, case: Case, layout: str = "stacked") -> None:
        super().__init__(xp, case)
        self._is_stacked = layout == "stacked"
        arrays = case.planner.predictor.calibration.learned
        self._units = Units(*(arrays[name] for name in Units._fields))
        dynamics = Dynamics(*(arrays[name] for name in Dynamics._fields))
        self._layout = Layout.of(case.task.spec)
        self._history = int(arrays["history"])
        self._controls = len(dynamics.dead_time)
        self._pairs = product_pairs(self._layout, self._controls, 1).tolist()
        self._known = known = min(len(arrays["correction"]), case.size.steps)
        self._rates = self._layout.rates
        self._rate_units = self._units.rate_unit.tolist()
        self._stretch = dynamics.stretch.tolist()
        scaling = self._units.action_offset, self._units.action_unit
        drives = [*np.modf(dynamics.dead_time), *scaling, np.exp(dynamics.log_saturation)]
        self._drives = np.transpose(drives).tolist()
        response = 1 / (1 + np.exp(-dynamics.logit_response))
        # The gap to the target, times the response, over the rate limit, is linear in the features.
        limits = np.exp(dynamics.log_rate_limit)
        own = np.eye(*dynamics.targets.shape, self._controls + 1)
        gaps = (dynamics.targets - own) * (response / limits)[:, None]
        self._numbers = dynamics.hidden.tolist(), gaps.tolist(), limits.tolist()
        spread = Spread(*(arrays[name] for name in Spread._fields))
        size = len(self._layout.order)
        mean, deviation = spread.feature_scaling
        first_layer = spread.first_layer[:, :-1] / deviation
        constants = {
            **spread._asdict(),
            "first_layer": first_layer,
            "first_bias": spread.first_layer[:, -1] - first_layer @ mean,
            "last_layer": spread.last_layer[[0, 1, size, size + 1]],
            "initial": dynamics.initial,
            "hidden": dynamics.hidden,
            "gaps": gaps,
            "limits": limits[:, None],
            "correction": arrays["correction"][:known, :2].T,
            "usual_error": arrays["usual_error"][:known, :2].T[..., None],
            "counts": np.arange(1, known + 1)[:, None],
            "sums": np.tri(known),
            "means": np.tri(known) / np.arange(1, known + 1)[:, None],
            "is_first": np.arange(case.size.steps) == 0,
        }
        self._fixed = {name: self.constant(values) for name, values in constants.items()}

    def start(self, moment: Moment) -> Array:
        """The last action; the goal and age; the history's actions; and the summary at `moment`."""
        state, past = moment.state[:, None], moment.past[..., None]
        inputs = Inputs(state, np.zeros((1, self._controls, 1)), past)
        local = self.case.task.system.local(inputs)
        encoded = encode(self._layout, self._units, local, self._history)
        x, y, heading = moment.state[:3]
        goal = turned(self.case.robot.goal["x"] - x, self.case.robot.goal["y"] - y, -heading)
        parts = [moment.previous.action, goal, encoded.age, encoded.actions[:-1], encoded.summary]
        return np.concatenate([np.ravel(part) for part in parts]).astype(np.float32)

    def _unpacked(self, start: Any) -> tuple[Any, Any, Any, Any]:
        first = self._controls + 3
        last = first + self._history * self._controls
        earlier = start[first:last].reshape(self._history, self._controls)
        return start[first - 3 : first - 1], start[first - 1], earlier, start[last:]

    def _saturated(self, values: Any) -> Any:
        return values / self.xp.sqrt(1 + values * values)

    def before(self, start: Any, actions: Any) -> tuple[Any, tuple[Any, ...]]:
        """The latent states at the `start`; each step's length, and `actions` as they arrive."""
        xp, (steps, _, samples) = self.xp, actions.shape
        _, age, earlier, summary = self._unpacked(start)
        drives = []
        for axis, (fraction, whole, offset, unit, limit) in enumerate(self._drives):
            rows = [max(self._history - back, 0) for back in range(int(whole) + 1, 0, -1)]
            old = xp.stack([earlier[row, axis] for row in rows])[:, None] + xp.zeros(samples)
            both = xp.concatenate([old, (actions[:, axis] - offset) / unit])
            delayed = (1 - fraction) * both[1 : steps + 1] + fraction * both[:steps]
            drives.append(limit * self._saturated(delayed / limit))
        constant, share = self._stretch
        lengths = 1 + self._fixed["is_first"] * (constant + share * age)
        latents = (self._fixed["initial"] @ summary)[:, None] + xp.zeros(samples)
        pose = tuple(xp.zeros(samples) for _ in range(3))
        carry = latents if self._is_stacked else tuple(latents), pose
        return carry, (lengths, xp.stack(drives, axis=1))

    def step(self, carry: Any, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Move the `carry`'s latent states and pose under the `inputs`, and keep both."""
        xp, (latents, (x, y, heading)), (length, drives) = self.xp, carry, inputs
        latents = (self._by_matrices if self._is_stacked else self._by_sums)(latents, drives)
        rates = self._rates
        forward, sideways, turn = (
            rate * (length * unit)
            for rate, unit in zip(latents[rates], self._rate_units, strict=True)
        )
        middle = heading + 0.5 * turn
        cos, sin = xp.cos(middle), xp.sin(middle)
        x, y = x + cos * forward - sin * sideways, y + sin * forward + cos * sideways
        pose = x, y, heading + turn
        return (latents, pose), (*pose, *latents[: rates.stop])

    def _by_matrices(self, latents: Any, drives: Any) -> Any:
        xp, fixed = self.xp, self._fixed
        base = xp.concatenate([drives, xp.ones_like(drives[:1]), latents])
        parts = [base, xp.stack([base[left] * base[right] for left, right in self._pairs])]
        if len(fixed["hidden"]):
            parts.append(self._saturated(fixed["hidden"] @ base))
        return latents + fixed["limits"] * self._saturated(fixed["gaps"] @ xp.concatenate(parts))

    def _by_sums(self, latents: Any, drives: Any) -> Any:
        def layer(weights: list[list[float]], values: list[Any]) -> list[Any]:
            rows = [zip(row, values, strict=True) for row in weights]
            sums = [reduce(add, [w * value for w, value in row if w]) for row in rows]
            return [self._saturated(total) for total in sums]

        hidden, gaps, limits = self._numbers
        base = [*drives, 1.0, *latents]
        products = [base[left] * base[right] for left, right in self._pairs]
        changes = layer(gaps, [*base, *products, *layer(hidden, base)])
        triples = zip(latents, limits, changes, strict=True)
        return tuple(latent + limit * change for latent, limit, change in triples)

    def after(self, start: Any, carry: Any, inputs: Any, outputs: Any) -> Any:
        """The corrected `outputs`' mean distance from the `start`'s goal.

        The correction reads the `inputs` too, and not the `carry`.
        """
        xp, known, fixed = self.xp, self._known, self._fixed
        goal, age, _, summary = self._unpacked(start)
        early = [output[:known] for output in outputs]
        drives = [inputs[1][:known, axis] for axis in range(self._controls)]
        travel = zip(early[:3], self._rate_units, strict=True)
        means = [change / (unit * fixed["counts"]) for change, unit in travel]
        means += [fixed["means"] @ drive for drive in drives]
        shared = xp.concatenate([summary, xp.log1p(age)[None]])
        own = [*early[3:], *drives, *means]
        shifts = self._corrections(shared, own, means) + self._shifts(summary, shared, own)
        total = 0
        for rows, shift in ((slice(known), shifts), (slice(known, None), shifts[:, -1:])):
            x, y = (outputs[axis][rows] + shift[axis] - goal[axis] for axis in range(2))
            total = total + xp.sqrt(x * x + y * y).sum(axis=0)
        return total / self.case.size.steps

    def _corrections(self, shared: Any, own: list[Any], means: list[Any]) -> Any:
        """The regression (2, H, n), on the features that all samples share, and their `own`."""
        xp, weights = self.xp, self._fixed["correction"][..., None]
        factors = [*shared[1 : 1 + self._rates.start], *means]
        factors = [xp.clip(factor, -4, 4) for factor in factors]
        products = [left * right for row, left in enumerate(factors) for right in factors[row:]]
        pairs = zip(weights[len(shared) :], [*own, *products], strict=True)
        constant = (weights[: len(shared)] * shared[:, None, None, None]).sum(axis=0)
        return reduce(add, [weight * feature for weight, feature in pairs], constant)

    def _shifts(self, summary: Any, shared: Any, own: list[Any]) -> Any:
        """What the spread's network adds to the mean (2, H, n). Shared features are a bias."""
        xp, fixed = self.xp, self._fixed
        known, samples = own[0].shape
        speeds, changes = [], []
        firsts = (fixed["initial"] @ summary)[self._rates]
        for rate, first in zip(own[self._rates], firsts, strict=True):
            earlier = xp.concatenate([xp.broadcast_to(first, (1, samples)), rate[:-1]])
            speeds.append(xp.log(fixed["means"] @ abs(rate) + 0.02))
            changes.append(xp.log(fixed["sums"] @ abs(rate - earlier) + 0.02))
        rows = [xp.broadcast_to(xp.log(fixed["counts"]), (known, samples)), *speeds, *changes]
        common = slice(len(rows), len(rows) + len(shared) - 1)
        (lower, upper), weights = fixed["feature_range"], fixed["first_layer"]
        bias = weights[:, common] @ xp.clip(shared[1:], lower[common], upper[common])
        places = [*range(common.start), *range(common.stop, len(lower))]
        rows = [xp.clip(row, lower[i], upper[i]) for i, row in zip(places, rows + own, strict=True)]
        weights = xp.concatenate([weights[:, : common.start], weights[:, common.stop :]], axis=1)
        values = weights @ xp.stack(rows).reshape(len(rows), -1)
        values = values + (bias + fixed["first_bias"])[:, None]
        for name in ("second_layer", "last_layer"):
            bend = xp.clip(values + 1, 0, 2)
            values = 0.25 * bend * bend + xp.clip(values - 1, 0, None)
            values = fixed[name][:, :-1] @ values + fixed[name][:, -1:]
        values = values.reshape(4, known, samples)
        log_spread = xp.minimum(xp.clip(values[:2], -8, None), fixed["log_cap"][:2, None, None])
        return values[2:] * xp.exp(log_spread) * fixed["usual_error"]
