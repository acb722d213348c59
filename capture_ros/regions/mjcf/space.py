"""The configuration space of an MJCF file, by MuJoCo's own collision queries."""

from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.mjcf.loading import import_mujoco, levers, read_mjcf
from capture_ros.regions.space import INFEASIBLE, Located, Space, as_points

_REACH = 0.15  # m, up to which gaps are measured
_SURVEYED = 4000  # configurations, in which to find the bodies that can touch
_NEWTON_STEPS = 6
_CLOSED = 1e-6  # m
_Pair = tuple[int, int]  # of parts


class MujocoSpace(Space):
    """The positions of all the joints of an MJCF file, divided by what MuJoCo finds in contact.

    Args:
        path: The MJCF file. Its joints are hinges and slides, and their limits are not strata.
        by_pair: Give each pair of parts that can touch a kind, such as "hand on table"; of several
            at once, the deepest counts. Otherwise the kinds are "free" and "contact". A kind that
            the log lacks is unbounded, and so stops a planner that has hazards.
        touch: A gap under this, in metres, is a contact.
        sink: An overlap over this, in metres, is infeasible. MuJoCo's contacts are soft.

    Raises:
        InputError: MuJoCo is missing, or the file or a distance will not do.
    """

    def __init__(
        self, path: Path | str, by_pair: bool = False, touch: float = 1e-3, sink: float = 0.05
    ) -> None:
        if not (0 < touch < _REACH and 0 < sink < np.inf):
            raise InputError(f"touch and sink: give metres above zero, with touch under {_REACH}")
        self._mujoco = mujoco = import_mujoco()
        self._physics = physics = read_mjcf(path)
        self._data = mujoco.MjData(physics)
        self._touch = touch
        self._sink = sink
        # A part is a body with all that is welded to it. Each geom of the world is one of its own.
        welds = physics.body_weldid[physics.geom_bodyid]
        self._parts = np.where(welds, physics.ngeom + welds, np.arange(physics.ngeom)).tolist()
        self._levers = levers(physics)
        self._set_margins(touch)
        self._pairs = {pair: index for index, pair in enumerate(self._survey())}
        names = [f"{self._name(second)} on {self._name(first)}" for first, second in self._pairs]
        self.kinds = ("free", *(names if by_pair else ["contact"] * bool(names)))

    def locate(self, points: Array) -> Located:
        """Find the contacts at each of `points` (n, c), and close them by Newton's method."""
        projected = as_points(points, self._physics.nq).copy()
        kinds = np.zeros(len(projected), np.int64)
        for index, point in enumerate(projected):
            contacts = self._contacts(point) if np.isfinite(point).all() else None
            if contacts is None or self._is_sunk(contacts):
                kinds[index] = INFEASIBLE
            elif contacts:
                deepest = min(contacts, key=lambda pair: contacts[pair].dist)
                kinds[index] = self._kind_of(deepest)
                self._close(point, contacts)
        return Located(kinds, projected)

    def gaps(self, points: Array) -> Array:
        """The distance (n, pairs) within each pair of parts at `points` (n, c), up to 0.15 m."""
        gaps = np.full((len(points), len(self._pairs)), _REACH)
        for row, near in zip(gaps, self._nearby(points), strict=True):
            for pair in near.keys() & self._pairs.keys():
                row[self._pairs[pair]] = near[pair]
        return gaps

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Empty the boxes from `lower` to `upper` (n, c) that cannot reach a `kind` of contact."""
        with np.errstate(invalid="ignore"):
            travel = (upper - lower) @ self._levers / 2 + self._touch
        rows = np.flatnonzero((travel < _REACH) & (lower <= upper).all(axis=1) & (kind > 0))
        lower, upper = lower.copy(), upper.copy()
        for row, near in zip(rows, self._nearby((lower[rows] + upper[rows]) / 2), strict=True):
            if all(gap > travel[row] or self._kind_of(pair) != kind for pair, gap in near.items()):
                lower[row], upper[row] = np.inf, -np.inf
        return lower, upper

    def describe(self) -> dict[str, Any]:
        """JSON of the kinds and the two distances."""
        return {**super().describe(), "touch": self._touch, "sink": self._sink}

    def _kind_of(self, pair: _Pair) -> int:
        """A pair that the survey missed counts as the first."""
        return min(1 + self._pairs.get(pair, 0), len(self.kinds) - 1)

    def _nearby(self, points: Array) -> list[dict[_Pair, float]]:
        """The gap of each pair that is within `_REACH`, at each of `points` (n, c)."""
        points = as_points(points, self._physics.nq)
        self._set_margins(_REACH)
        try:
            return [
                {pair: contact.dist for pair, contact in self._contacts(point).items()}
                for point in points
            ]
        finally:
            self._set_margins(self._touch)

    def _set_margins(self, distance: float) -> None:
        """Have MuJoCo report all within this `distance`. Some versions reach twice as far."""
        physics = self._physics
        self._margin = distance
        for margins in (physics.geom_margin, physics.body_margin, physics.pair_margin):
            margins[:] = distance

    def _contacts(self, point: Array) -> dict[_Pair, Any]:
        """The deepest contact of each pair of parts at `point` (c,), valid until the next call."""
        data = self._data
        data.qpos[:] = point
        self._mujoco.mj_kinematics(self._physics, data)
        self._mujoco.mj_collision(self._physics, data)
        deepest: dict[_Pair, Any] = {}
        for index in range(data.ncon):
            contact = data.contact[index]
            first, second = self._parts[contact.geom1], self._parts[contact.geom2]
            pair = (min(first, second), max(first, second))
            if contact.dist < (deepest[pair].dist if pair in deepest else self._margin):
                deepest[pair] = contact
        return deepest

    def _is_sunk(self, contacts: dict[_Pair, Any]) -> bool:
        return any(contact.dist < -self._sink for contact in contacts.values())

    def _close(self, point: Array, contacts: dict[_Pair, Any]) -> None:
        """Move `point` (c,) in place, by the least that closes the gaps of its `contacts`."""
        for _ in range(_NEWTON_STEPS):
            gaps = np.array([contact.dist for contact in contacts.values()])
            if np.abs(gaps).max(initial=0) < _CLOSED:
                return
            self._mujoco.mj_comPos(self._physics, self._data)
            slopes = np.array([self._slope(contact) for contact in contacts.values()])
            damped = slopes @ slopes.T + self._touch**2 * np.eye(len(gaps))
            point -= np.linalg.solve(damped, gaps) @ slopes
            contacts = self._contacts(point)

    def _slope(self, contact: Any) -> Array:
        """The gradient (c,) of a `contact`'s gap."""
        physics = self._physics
        velocities = np.empty((2, 3, physics.nv))
        for jacobian, geom in zip(velocities, (contact.geom1, contact.geom2), strict=True):
            body = physics.geom_bodyid[geom]
            self._mujoco.mj_jac(physics, self._data, jacobian, None, contact.pos, body)
        return np.asarray(contact.frame[:3] @ (velocities[1] - velocities[0]))

    def _survey(self) -> list[_Pair]:
        """The pairs that touch somewhere within the joints' ranges, with no other in their way."""
        physics = self._physics
        around = physics.qpos0[:, None] + [-np.pi, np.pi]
        lower, upper = np.where(physics.jnt_limited[:, None], physics.jnt_range, around).T
        found: set[_Pair] = set()
        for point in np.random.default_rng(0).uniform(lower, upper, (_SURVEYED, physics.nq)):
            contacts = self._contacts(point)
            if len(contacts) == 1 or not self._is_sunk(contacts):
                found.update(contacts)
        return sorted(found)

    def _name(self, part: int) -> str:
        physics = self._physics
        if part < physics.ngeom:
            return str(physics.geom(part).name or f"geom {part}")
        return str(physics.body(part - physics.ngeom).name or f"body {part - physics.ngeom}")
