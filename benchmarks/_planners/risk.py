"""The unicycle among round obstacles, with our regions and their risk, as the peers find them.

All is in the start's frame. The loop keeps the means, and the particles' x and y; the regions of
all T steps are then found at once. The trees are written out as nested choices.
"""

from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from benchmarks._planners.cases import CALIBRATED_STEPS, Case, Moment
from benchmarks._planners.rollouts import ParticleRollout
from capture_ros.arrays import Array
from capture_ros.planning.risk import risk_curves
from capture_ros.regions.combinations import CELLS
from capture_ros.regions.partition import LEAF
from capture_ros.regions.pose import turned

_FAR = 1e30


class RiskRollout(ParticleRollout):
    """Adds the planner's `failure` and `capture` terms for a `case`, in `xp` with this `layout`."""

    def __init__(self, xp: Any, case: Case, layout: str) -> None:
        super().__init__(xp, case, layout)
        fitted, steps = case.planner.predictor.calibration, case.size.steps
        spheres = np.array([obstacle.sphere for obstacle in case.task.spec.obstacles])
        tree = fitted.partition
        self._places = np.vstack([list(case.robot.goal.values()), spheres[:, :2]])
        self._radii = spheres[:, 2].tolist()
        self._k = int(fitted.k)
        self._roots = tree.roots[:, 0].tolist()
        columns = tree.feature.tolist(), tree.cut.tolist(), tree.children.tolist()
        self._nodes = list(zip(*columns, strict=True))
        self._envelope = fitted.envelope.T.tolist()
        self._pairs = fitted.combinations.pairs.tolist()
        self._seen = xp.asarray(fitted.combinations.seen.reshape(-1, CELLS**2))
        spacing, curves = risk_curves(fitted)
        self._knots = curves.shape[1]
        self._densities = self.constant(1 / spacing)
        self._curves = self.constant(curves.ravel())
        floors = fitted.floor * fitted.scale.take(range(steps), axis=0, mode="clip")
        self._floors = self.constant(floors.T[..., None] ** 2)
        self._numbers = self.constant(np.arange(steps)[:, None])
        self._discounts = self.constant(case.planner.settings.discount ** np.arange(steps))

    def start(self, moment: Moment) -> Array:
        """The last action, the state, and the goal and obstacles as seen from it, at a `moment`."""
        x, y, heading, speed = moment.state
        places = np.transpose(turned(*(self._places - [x, y]).T, -heading))
        return np.float32([*moment.previous.action, 0, 0, 0, speed, *places.ravel()])

    def before(self, start: Any, actions: Any) -> tuple[Any, tuple[Any, ...]]:
        """A cloud at the `start`; and each step's noise, pull and `actions`."""
        (cloud, _), inputs = super().before(start[:6], actions)
        return cloud, inputs

    def step(self, carry: Any, inputs: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Move the `carry` under the `inputs`. Keep its means, and the new x and y."""
        cloud, means = self._moved(carry, inputs)
        return cloud, (cloud[0], cloud[1], *means)

    def after(self, start: Any, carry: Any, inputs: Any, outputs: Any) -> Any:
        """The goal's, failure's and risk's cost, from the `start`, `carry`, `inputs`, `outputs`."""
        xp, steps = self.xp, self.case.size.steps
        (xs, ys, *befores), actions = outputs, list(inputs[2:])
        afters = [
            xp.concatenate([means[1:], last.mean(axis=0)[None]])
            for means, last in zip(befores, carry, strict=True)
        ]
        goal, *centres = start[6:].reshape(-1, 2)
        distances = xp.sqrt((afters[0] - goal[0]) ** 2 + (afters[1] - goal[1]) ** 2)
        clearance, towards = self._nearest(befores, afters, centres)
        offsets = xs - afters[0][:, None], ys - afters[1][:, None]
        scores, scales = self._scores(offsets, towards)
        origins = [self._earlier(means, CALIBRATED_STEPS - 1) for means in befores]
        groups = self._groups(self._features(origins, befores, afters, actions, scales))
        groups = xp.where(self._is_calibrated(origins, befores, actions), groups, len(self._nodes))
        knots = xp.clip(scores * self._densities[groups], None, self._knots - 1.001)
        below = self._whole(knots)
        low, high = (self._curves[groups * self._knots + below + side] for side in (0, 1))
        risk = self._discounts @ (low + (knots - below) * (high - low))
        return distances.mean(axis=0) + 1 - self._first(clearance <= 0) / steps + risk

    def _whole(self, values: Any) -> Any:
        return self.xp.asarray(values, dtype=self.xp.int32)

    def _first(self, marks: Any) -> Any:
        """The first marked step (n,), or T."""
        return self.xp.amin(self.xp.where(marks, self._numbers, len(marks)), axis=0)

    def _earlier(self, values: Any, steps: int) -> Any:
        """The rows so many `steps` before, or else the first."""
        padding = self.xp.broadcast_to(values[:1], (steps, values.shape[1]))
        return self.xp.concatenate([padding, values])[: len(values)]

    def _nearest(
        self, befores: list[Any], afters: list[Any], centres: list[Any]
    ) -> tuple[Any, Any]:
        """Each chord's clearance (T, n), and its shortest vector to an obstacle."""
        xp = self.xp
        dx, dy = afters[0] - befores[0], afters[1] - befores[1]
        inverse, best = 1 / (dx * dx + dy * dy + 1e-18), None
        for centre, radius in zip(centres, self._radii, strict=True):
            x, y = centre[0] - befores[0], centre[1] - befores[1]
            share = xp.clip((x * dx + y * dy) * inverse, 0, 1)
            x, y = x - share * dx, y - share * dy
            new = xp.sqrt(x * x + y * y) - radius, x, y
            pairs = zip(new, best or new, strict=True)
            best = [xp.where(new[0] < best[0], *pair) for pair in pairs] if best else new
        clearance, x, y = best
        share = xp.clip(clearance, 0, None) / xp.sqrt(x * x + y * y + 1e-18)
        return clearance, (share * x, share * y)

    def _scores(self, offsets: tuple[Any, Any], towards: Any) -> tuple[Any, list[Any]]:
        """The scores (T, n) of the points `towards` the obstacles, and each cloud's half-axes."""
        xp, (x, y) = self.xp, offsets
        along = (x * x).mean(axis=1) + self._floors[0]
        across = (y * y).mean(axis=1) + self._floors[1]
        both = (x * y).mean(axis=1)
        determinant = along * across - both * both
        longest = (along + across) / 2 + xp.sqrt((along - across) ** 2 / 4 + both * both)
        x, y = towards[0][:, None] - x, towards[1][:, None] - y
        squares = x * (across[:, None] * x - 2 * both[:, None] * y) + along[:, None] * y * y
        kth = xp.amin(squares, axis=1)
        for _ in range(self._k - 1):
            kth = xp.amin(xp.where(squares > kth[:, None], squares, _FAR), axis=1)
        return xp.sqrt(kth / determinant), [xp.sqrt(longest), xp.sqrt(determinant / longest)]

    def _features(self, origins: Any, befores: Any, afters: Any, actions: Any, scales: Any) -> Any:
        """Those that the trees split on, by their numbers."""
        xp = self.xp
        changes = [after - before for before, after in zip(befores, afters, strict=True)]
        travel = [((afters[axis] - origins[axis]) / scales[axis]) ** 2 for axis in range(2)]
        rows = [*origins, *actions, *changes, *scales, xp.sqrt(travel[0] + travel[1])]
        rows[2] = rows[2] - 2 * np.pi * xp.round(rows[2] / (2 * np.pi))
        for row in range(len(origins), 2 * len(origins) + len(actions)):
            if any(feature == row for feature, _, _ in self._nodes):
                sizes = abs(rows[row])
                window = [self._earlier(sizes, back) for back in range(1, CALIBRATED_STEPS)]
                rows[row] = reduce(xp.maximum, window, sizes)
        return rows

    def _groups(self, features: list[Any]) -> Any:
        def leaf(node: int, rows: slice) -> Any:
            feature, cut, (left, right) = self._nodes[node]
            if feature == LEAF:
                return node
            return self.xp.where(features[feature][rows] > cut, leaf(right, rows), leaf(left, rows))

        parts = []
        for step, root in enumerate(self._roots[: len(features[0])]):
            rows = slice(step, step + 1 if step + 1 < len(self._roots) else None)
            parts.append(self._whole(self.xp.zeros_like(features[0][rows])) + leaf(root, rows))
        return self.xp.concatenate(parts)

    def _is_calibrated(self, origins: list[Any], befores: list[Any], actions: list[Any]) -> Any:
        """Whether each rollout has kept to what the log showed, up to each step."""
        pairs = list(zip([*origins, *actions], self._envelope, strict=True))[3:]
        tests = [(lower <= values) & (values <= upper) for values, (lower, upper) in pairs]
        for seen, pair in zip(self._seen, self._pairs, strict=True):
            first, second = (self._cells([*befores, *actions][column], column) for column in pair)
            tests.append(seen[first * CELLS + second])
        return self._numbers < self._first(~reduce(and_, tests))

    def _cells(self, values: Any, column: int) -> Any:
        lower, upper = self._envelope[column]
        return self._whole(self.xp.clip((values - lower) * (CELLS / (upper - lower)), 0, CELLS - 1))
