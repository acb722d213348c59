"""The demo's dynamics and whole cost in torch, for pytorch_mppi.

pytorch_mppi has one state vector for each sample, so that carries the particles and the cost's
bookkeeping. It is stored with the sample axis last, as our kernels have it.
"""

import numpy as np
import torch
from torch import Tensor

from capture_ros.arrays import kernel
from capture_ros.lanes import broadcast, reduce_max
from capture_ros.planning import Planner
from capture_ros.planning.risk import risk_curves
from capture_ros.regions.forecast import SCALE_FLOOR
from capture_ros.regions.model import contraction
from capture_ros.regions.noise import noise_pattern
from capture_ros.regions.partition import LEAF
from capture_ros.robots.labyrinth.board import GRAVITY, RATE_LIMIT, TILT_LIMIT
from capture_ros.robots.labyrinth.bouncing import LOOKAHEAD
from capture_ros.robots.labyrinth.mission import LabyrinthMission
from capture_ros.robots.labyrinth.rolling import SUBSTEPS, motor_speed
from capture_ros.robots.labyrinth.walls import wall_distances

_CELL = 0.002


def _tensor(values: object) -> Tensor:
    array = np.ascontiguousarray(values)
    return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)


@kernel
def _motor_speed(tilt: float, previous: float, lag: float, period: float) -> float:
    """The model's `motor_speed` for one motor. It takes lanes, which only a kernel can make."""
    return reduce_max(motor_speed(broadcast(tilt), broadcast(previous), lag, period))


class TorchMarble:
    """The model, regions and cost of a `planner` on a `mission`.

    Each sample is tested against only the `near` walls closest to it, found in a table.
    """

    def __init__(self, planner: Planner, mission: LabyrinthMission, near: int) -> None:
        self.model = planner.predictor.system.model
        fitted = planner.predictor.calibration
        self.mission = mission
        self.settings = planner.settings
        self.fitted = fitted
        self.values = dict(fitted.model_values)
        self.pattern = _tensor(noise_pattern(fitted.particles, planner.settings.horizon))
        self.grid = _tensor(mission.route.grid)
        self.walls = _tensor(self.model.walls.T)
        cells = np.ceil(np.array(self.grid.shape) * mission.route.cell / _CELL).astype(int)
        centres = (np.indices(cells).reshape(2, -1).T + 0.5) * _CELL
        distances = [wall_distances(centres, wall[None].astype(float)) for wall in self.model.walls]
        nearest = np.sort(np.argsort(distances, axis=0)[:near], axis=0)
        self.near = _tensor(nearest.reshape(near, *cells))
        tree = fitted.partition
        nodes = np.arange(len(tree.cut))[:, None]
        self.children = _tensor(np.where(tree.feature[:, None] == LEAF, nodes, tree.children))
        self.feature = _tensor(np.maximum(tree.feature, 0))
        self.cut = _tensor(tree.cut)
        self.roots = _tensor(tree.roots)
        self.floor = _tensor(SCALE_FLOOR * fitted.scale)
        depths = np.zeros(len(nodes), int)
        for node in np.flatnonzero(tree.feature != LEAF):
            depths[tree.children[node]] = depths[node] + 1
        self.depth = int(depths.max())
        self.envelope = _tensor(fitted.envelope)[:, :, None]
        self.spacing, self.curves = map(_tensor, risk_curves(fitted))
        self.hazards = [(_tensor(h.centres), h.radius, h.kind) for h in mission.problem.hazards]
        self.sizes = [2 * fitted.particles] * 2 + [
            2,
            2,
            2,
            *(size * fitted.steps for size in (6, 2, 6)),
        ]
        self.sizes += [1] * 8

    def start(self, state: np.ndarray, last: np.ndarray) -> Tensor:
        """The state vector for a labyrinth state, after the action `last`."""
        position = state[[0, 2]]
        count = self.fitted.particles
        length = self.mission.route.length(position)
        settled = self.model.settled(state, last)[4:]
        lag = self.values["lag"]
        motors = [
            _motor_speed(tilt, rate, lag, self.model.period)
            for tilt, rate in zip(state[4:], last, strict=True)
        ]
        parts = [
            np.repeat(position, count),
            np.repeat(state[[1, 3]], count),
            motors,
            state[4:],
            settled,
        ]
        counters = [1, 1, 1, length, length, self.mission.hole_margin(position), 0, 0]
        return _tensor(np.concatenate([*parts, np.zeros(14 * self.fitted.steps), counters]))

    def running_cost(self, state: Tensor, control: Tensor) -> Tensor:
        """The cost (n,) that `dynamics` left in the `state`, which has the `control`'s share."""
        return state[:, -1]

    def dynamics(self, state: Tensor, control: Tensor) -> Tensor:
        """One step, from each `state` (n, nx) under its `control` (n, 2) of tilt targets."""
        parts = state.T.split(self.sizes)
        period = self.model.period
        position, velocity = (part.reshape(2, self.fitted.particles, -1) for part in parts[:2])
        motor, tilt, chased, *past = parts[2:8]
        known, gaining, alive, length, first, hole_margin, step, _ = (part[0] for part in parts[8:])
        now = step[:1].long()
        window = self.fitted.steps
        ahead = now.clamp(max=window - 1)
        pull = (now >= window) * contraction(window)
        before = self._mean(position, velocity, tilt)
        position = position + pull * (before[0:4:2, None] - position)
        velocity = velocity + pull * (before[1:4:2, None] - velocity)
        action = ((control.T - chased) / period).clamp(-RATE_LIMIT, RATE_LIMIT)
        position, velocity, motor, tilt = self._roll(position, velocity, motor, tilt, action, now)
        after = self._mean(position, velocity, tilt)
        here = after[0:4:2]

        news = (before, action.abs(), (after - before).abs())
        past = [
            torch.cat(
                [torch.where(now == 0, new, old.reshape(window, len(new), -1)[1:]), new[None]]
            )
            for old, new in zip(past, news, strict=True)
        ]
        origin = past[0][0]
        largest = past[1].amax(dim=0)
        change = past[2].amax(dim=0)
        spread = (position - here[:, None]).square().mean(dim=1)
        scale = (spread + self.floor[ahead].T.square()).sqrt()
        travel = ((here - origin[0:4:2]) / scale).square().sum(dim=0, keepdim=True).sqrt()
        features = torch.cat([origin, largest, change, scale, travel])
        query = torch.cat([origin, action])
        inside = ((query >= self.envelope[0]) & (query <= self.envelope[1])).all(dim=0)
        known = (known > 0) & inside

        clearance = torch.full_like(step, torch.inf)
        risk = torch.zeros_like(step)
        for centres, radius, kind in self.hazards:
            gap, point = self._encounter(before[0:4:2], here, centres, radius)
            squares = ((point[:, None] - position) / scale[:, None]).square().sum(dim=0)
            group = torch.where(known, self._leaf(features, ahead, kind), len(self.cut))
            risk = torch.maximum(risk, self._risk(self._kth(squares).sqrt(), group))
            clearance = torch.minimum(clearance, gap)
        gaining = gaining * (clearance > hole_margin)
        alive = alive * (clearance > 0)
        length = torch.where(gaining > 0, self._length(here), length)
        weights = self.settings.weights
        pull = self.values["rolling"] * GRAVITY * period / 2
        knock = (after - before)[1:4:2] - pull * (before + after)[4:]
        cost = (
            weights["progress"] * (length - first)
            + weights["speed"] * after[1:4:2].square().sum(dim=0)
            + weights["effort"] * action.square().sum(dim=0)
            + weights["impact"] * knock.square().sum(dim=0)
            + weights["failure"] * (1 - alive)
        ) / self.settings.horizon + weights["capture"] * self.settings.discount**step * risk
        counters = [known.float(), gaining, alive, length, first, hole_margin, step + 1, cost]
        rows = [
            position.flatten(0, 1),
            velocity.flatten(0, 1),
            motor,
            tilt,
            chased + action * period,
        ]
        return torch.cat([*rows, *(part.flatten(0, 1) for part in past), torch.stack(counters)]).T

    @staticmethod
    def _mean(position: Tensor, velocity: Tensor, tilt: Tensor) -> Tensor:
        x, y = position.mean(dim=1)
        vx, vy = velocity.mean(dim=1)
        return torch.stack([x, vx, y, vy, tilt[0], tilt[1]])

    def _roll(
        self,
        position: Tensor,
        velocity: Tensor,
        motor: Tensor,
        tilt: Tensor,
        action: Tensor,
        now: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        value = self.values
        dt = self.model.period / SUBSTEPS
        fade = float(np.exp(-dt / value["lag"]))
        bounce = value["restitution"]
        cell = ((position + velocity * self.model.period / 2).mean(dim=1) / _CELL).long()
        near = self.near[
            :, cell[0].clamp(0, self.near.shape[1] - 1), cell[1].clamp(0, self.near.shape[2] - 1)
        ]
        walls = self.walls[:, near].unbind(1)
        lookahead = LOOKAHEAD * self.model.radius
        push = value["noise"] * self.pattern[now][0, :, :, None]
        for _ in range(SUBSTEPS):
            gap = motor - action
            free = tilt + action * dt + gap * ((1 - fade) * value["lag"])
            motor = (action + gap * fade) * (free.abs() < TILT_LIMIT)
            middle = tilt
            tilt = free.clamp(-TILT_LIMIT, TILT_LIMIT)
            pull = (middle + tilt)[:, None] * (value["rolling"] * GRAVITY / 2)
            gain = (pull + push - value["drag"] * velocity) * dt
            dx, dy = (velocity + gain / 2) * dt
            vx, vy = velocity + gain
            ahead_x = dx.clamp(-lookahead, lookahead)
            ahead_y = dy.clamp(-lookahead, lookahead)
            for away_x, away_y in self._nearest(
                position[0] + ahead_x, position[1] + ahead_y, walls
            ):
                distance = (away_x * away_x + away_y * away_y).sqrt()
                inverse = 1 / (distance + 1e-12)
                nx = away_x * inverse
                ny = away_y * inverse
                inward = -(dx * nx + dy * ny)
                depth = (inward + ahead_x * nx + ahead_y * ny + self.model.radius - distance).relu()
                out = depth + bounce * torch.minimum(depth, inward.relu())
                kick = (1 + bounce) * (-(vx * nx + vy * ny)).relu() * (depth > 0)
                limit = value["friction"] * kick
                grip = (vy * nx - vx * ny).clamp(-limit, limit)
                dx = dx + out * nx
                dy = dy + out * ny
                vx = vx + kick * nx + grip * ny
                vy = vy + kick * ny - grip * nx
            position = position + torch.stack([dx, dy])
            velocity = torch.stack([vx, vy])
        return position, velocity, motor, tilt

    @staticmethod
    def _nearest(x: Tensor, y: Tensor, walls: tuple[Tensor, ...]) -> list[tuple[Tensor, Tensor]]:
        """The vectors from the two nearest walls, by an insertion sort that fuses."""
        nearest: list[tuple[Tensor, Tensor, Tensor]] = []
        for cx, cy, cos, sin, length, thickness in walls:
            along = (x - cx) * cos + (y - cy) * sin
            across = (y - cy) * cos - (x - cx) * sin
            along = along - along.clamp(-length, length)
            across = across - across.clamp(-thickness, thickness)
            new = (
                along * along + across * across,
                along * cos - across * sin,
                along * sin + across * cos,
            )
            for place, old in enumerate(nearest):
                nearer = new[0] < old[0]
                nearest[place] = tuple(
                    torch.where(nearer, a, b) for a, b in zip(new, old, strict=True)
                )
                new = tuple(torch.where(nearer, b, a) for a, b in zip(new, old, strict=True))
            nearest = [*nearest, new][:2]
        return [wall[1:] for wall in nearest]

    @staticmethod
    def _encounter(
        start: Tensor, end: Tensor, centres: Tensor, radius: float
    ) -> tuple[Tensor, Tensor]:
        dx, dy = end - start
        x = centres[:, :1] - start[0]
        y = centres[:, 1:] - start[1]
        fraction = ((x * dx + y * dy) / (dx * dx + dy * dy + 1e-18)).clamp(0, 1)
        x = x - fraction * dx
        y = y - fraction * dy
        square, index = (x * x + y * y).min(dim=0, keepdim=True)
        distance = square[0].sqrt()
        towards = torch.cat([x.gather(0, index), y.gather(0, index)])
        return distance - radius, end + towards * ((distance - radius).relu() / (distance + 1e-18))

    def _kth(self, squares: Tensor) -> Tensor:
        """By counting ranks, which fuses where `kthvalue` would not."""
        ranks = (squares[:, None] >= squares[None]).sum(dim=1)
        return torch.where(ranks >= self.fitted.k, squares, torch.inf).amin(dim=0)

    def _leaf(self, features: Tensor, ahead: Tensor, kind: int) -> Tensor:
        node = self.roots[ahead, kind].expand(features.shape[1])
        for _ in range(self.depth):
            value = features.gather(0, self.feature[node][None])[0]
            node = self.children[node, (value > self.cut[node]).long()]
        return node

    def _risk(self, score: Tensor, group: Tensor) -> Tensor:
        place = (score / self.spacing[group]).clamp(max=self.curves.shape[1] - 1.0001)
        below = place.long()
        return torch.lerp(self.curves[group, below], self.curves[group, below + 1], place - below)

    def _length(self, point: Tensor) -> Tensor:
        u = (point[0] / self.mission.route.cell).clamp(0, self.grid.shape[0] - 1.001)
        v = (point[1] / self.mission.route.cell).clamp(0, self.grid.shape[1] - 1.001)
        i = u.long()
        j = v.long()
        low = torch.lerp(self.grid[i, j], self.grid[i + 1, j], u - i)
        high = torch.lerp(self.grid[i, j + 1], self.grid[i + 1, j + 1], u - i)
        return torch.lerp(low, high, v - j)
