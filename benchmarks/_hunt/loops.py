"""A small closed loop, drawn at random from a seed, with the task file that describes it.

It is one or two of: a cart on a line, a pendulum on a circle, and an attitude. Nothing here uses
the product's code.
"""

import zlib
from typing import Any

import numpy as np

from capture_ros.arrays import Array

PERIOD = 0.1
STEPS = 60
SUBSTEPS = 4
STRENGTHS = (0.8, 1.2)
_NAMES = {
    "cart": ("x", "v"),
    "pendulum": ("a", "w"),
    "attitude": ("qw", "qx", "qy", "qz"),
}
_PARTS = [
    ("cart",),
    ("pendulum",),
    ("attitude",),
    ("cart", "pendulum"),
    ("cart", "attitude"),
]


def wrapped(angles: Array) -> Array:
    """The same `angles`, in radians, within ±π."""
    return np.angle(np.exp(1j * angles))


class Loop:
    """`keys` are its task file's. The same `seed` gives the same loop.

    Every fifth has an uncertain motor, whose true `strength` is at an end of its range or, if it
    is fitted on rollouts, may be inside.
    """

    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, 0])
        self.parts = _PARTS[rng.choice(len(_PARTS), p=(0.3, 0.3, 0.1, 0.2, 0.1))]
        self.state = [name for part in self.parts for name in _NAMES[part]]
        self._stiffness = rng.uniform(2, 6)
        self._max_push = rng.uniform(0.8, 4)
        self._damping = 2 * rng.uniform(0.35, 1.1) * np.sqrt(self._stiffness)
        self._gravity = rng.uniform(0, 1.5)
        self._shake = rng.uniform(0.01, 0.1) * self._chance(0.25)
        self._wraps = self._chance(0.7)
        self._goal_radius = rng.uniform(0.1, 0.3)
        self._goal_is_a_place = self._chance(0.15)  # so a run may stop there at speed
        self._failure = self._draw_failure() if self._chance(0.75) else None
        self.stops_at_failure = bool(self._failure) and self._chance(0.5)
        self.stops_at_success = self._chance(0.3)
        self.source = str(rng.choice(("rollouts", "log", "marked log"), p=(0.55, 0.3, 0.15)))
        self.keys = self._draw_keys()
        self.strength = 1.0
        if seed % 5 == 3:
            self.keys["constants"] = {"strength": STRENGTHS}
            inside = [rng.uniform(*STRENGTHS)] * (self.source == "rollouts")
            self.strength = float(rng.choice([*STRENGTHS, *inside]))

    def _chance(self, probability: float) -> bool:
        return bool(self._rng.random() < probability)

    def column(self, states: Array, name: str) -> Array:
        """A view (…) of the state with this `name`, in `states` (…, d)."""
        return states[..., self.state.index(name)]

    def _draw_failure(self) -> tuple[str, float, float]:
        kinds = {
            "cart": ("track", "speed", "pit"),
            "pendulum": ("swing", "arc"),
            "attitude": ("tilt",),
        }[self._rng.choice(self.parts)]
        return str(self._rng.choice(kinds)), self._rng.random(), self._rng.choice((-1.0, 1.0))

    def failure(self, states: Array) -> Array:
        """The criterion, for `states` (…, d). Some sets take in starts, and some are small."""
        if not self._failure:
            return np.zeros(states.shape[:-1], bool)
        kind, size, side = self._failure
        if kind == "tilt":
            return self.column(states, "qx") ** 2 + self.column(states, "qy") ** 2 > 0.6 + size / 3
        if kind in ("swing", "arc"):
            angle = wrapped(self.column(states, "a"))
            if kind == "swing":
                return np.abs(angle) > 2.3 + 0.8 * size
            return np.abs(wrapped(angle - side * (2 + size))) < 0.3
        x = self.column(states, "x")
        v = self.column(states, "v")
        if kind == "pit":
            return np.hypot(x - 0.7 * side, v + 0.5 * side) < 0.1 + 0.2 * size
        return np.abs(x) > 0.9 + 0.6 * size if kind == "track" else np.abs(v) > 1 + 0.6 * size

    def success(self, states: Array) -> Array:
        """The criterion, for `states` (…, d)."""
        names = ("x", "a", "qx", "qy", "qz") + (() if self._goal_is_a_place else ("v", "w"))
        errors = [
            wrapped(self.column(states, name)) if name == "a" else self.column(states, name)
            for name in names
            if name in self.state
        ]
        return np.linalg.norm(errors, axis=0) < self._goal_radius

    def _draw_keys(self) -> dict[str, Any]:
        rng = self._rng
        starts = {}
        keys: dict[str, Any] = {"state": self.state, "period": PERIOD, "starts": starts}
        keys |= {"horizon": PERIOD * int(rng.integers(12, 41)), "budget": 150}
        if "cart" in self.parts:
            starts |= {"x": [-1, 1], "v": [-rng.uniform(0.5, 1.5), rng.uniform(0.5, 1.5)]}
        if "pendulum" in self.parts:
            arc = [[-np.pi, np.pi], [-2.5, 2.5], [-1, 4]][rng.choice(3, p=(0.6, 0.2, 0.2))]
            starts |= {"a": arc, "w": [-2, 2]}
            keys["angles"] = ["a"]
        if "attitude" in self.parts:
            keys["quaternions"] = [list(_NAMES["attitude"])]
        if self._chance(0.25):
            keys["start_shape"] = "ellipsoid"
        if self._chance(0.4):
            keys["noise"] = {name: 10 ** rng.uniform(-2.7, -1.3) for name in self.state}
        places = [name for name in ("x", "a") if name in self.state]
        if places and self._chance(0.5):
            keys["setpoint"] = places
            if self._chance(0.7):
                keys["action"] = [f"goal_{name}" for name in rng.permutation(places)]
        if self._chance(0.7):
            keys["limits"] = self._draw_limits()
        if places and self._chance(0.6):
            keys |= {"position": places, "radius": rng.uniform(0, 0.1) * self._chance(0.5)}
            keys["obstacles"] = [self._draw_obstacle(places) for _ in range(rng.integers(1, 3))]
        return keys

    def _draw_limits(self) -> dict[str, list[float]]:
        rng = self._rng
        size = self._rng.random()
        choices = {
            "x": [[-0.8 - size, 1 + size], [-np.inf, 0.05 + size], [-2 + size, np.inf]],
            "v": [[-0.7 - size, 0.7 + size]],
            "a": [[-2 - size, 2 + size], [-1 - size, 3.5], [-np.inf, 2 + size], [-4, 1 + size]],
            "w": [[-1.5 - size, np.inf]],
            "qz": [[-0.4 - size / 2, 0.4 + size / 2]],
        }
        names = rng.permutation([name for name in choices if name in self.state])
        return {
            str(name): choices[name][rng.integers(len(choices[name]))]
            for name in names[: rng.integers(1, 3)]
        }

    def _draw_obstacle(self, places: list[str]) -> dict[str, list[float]]:
        rng = self._rng
        reach = np.array([{"x": 1.5, "a": 4.0}[name] for name in places])
        centre = reach * rng.uniform(0.1, 1, len(places)) * rng.choice((-1, 1), len(places))
        size = 10 ** rng.uniform(-2.5, -0.3, len(places)) * len(places) ** 2 / 2
        shape = rng.choice(("box", "sphere", "half_space"))
        if shape == "box":
            return {"box": [*(centre - size), *(centre + size)]}
        if shape == "sphere":
            return {"sphere": [*centre, size[0]]}
        normal = centre / np.linalg.norm(centre)
        return {"half_space": [*normal, rng.uniform(0.5, 0.9) * np.abs(normal) @ reach]}

    def draw_starts(self, count: int, rng: np.random.Generator) -> Array:
        """Uniform starts (`count`, d) from `rng`, relative to the setpoint."""
        lower, upper = np.reshape([*self.keys["starts"].values()], (-1, 2)).T
        units = rng.uniform(-1, 1, (10 * count, len(lower)))
        if "start_shape" in self.keys:
            units = units[np.linalg.norm(units, axis=1) <= 1]
        attitudes = rng.normal(size=(count, len(self.state) - len(lower)))
        attitudes /= np.linalg.norm(attitudes, axis=1, keepdims=True)
        return np.hstack([(lower + upper + units[:count] * (upper - lower)) / 2, attitudes])

    def simulate(self, starts: Array, strength: Array | None = None) -> Array:
        """The truth (n, STEPS SUBSTEPS + 1, d) from `starts` (n, d). It neither stops nor wraps.

        The motor has each run's `strength` (n,), or else its true one.
        """
        max_push = self._max_push * (self.strength if strength is None else strength)
        rng = np.random.default_rng(zlib.crc32(starts.tobytes()))
        paths = np.empty((STEPS * SUBSTEPS + 1, len(self.state), len(starts)))
        paths[0] = starts.T
        for step in range(STEPS * SUBSTEPS):
            if step % SUBSTEPS == 0:
                shake = self._shake * rng.normal(size=len(starts))
            for part in self.parts:
                first = self.state.index(_NAMES[part][0])
                rows = slice(first, first + len(_NAMES[part]))
                paths[step + 1, rows] = self._advance(part, paths[step, rows], shake, max_push)
        return paths.transpose(2, 0, 1)

    def _advance(self, part: str, state: Array, shake: Array, max_push: Array | float) -> Any:
        dt = PERIOD / SUBSTEPS
        if part == "attitude":
            scalar = state[0]
            vector = state[1:]
            rate = np.sign(scalar) * np.minimum(self._stiffness, 1.5 * max_push) + shake
            turned = np.vstack([scalar + dt * rate * (1 - scalar**2) / 2, vector])
            turned[1:] *= 1 - dt * rate * scalar / 2
            return turned / np.linalg.norm(turned, axis=0)
        place, speed = state
        error = wrapped(place) if part == "pendulum" else place
        wanted = -self._stiffness * error - self._damping * speed
        push = np.clip(wanted, -max_push, max_push) + shake
        if part == "pendulum":
            push += self._gravity * np.sin(place) - 0.2 * speed
        return place + dt * (speed + dt * push / 2), speed + dt * push

    def rollout(self, starts: Array, strength: Array | None = None) -> list[Array]:
        """What the product gets from `starts` at a `strength`: a row a period, until it stops."""
        paths = self.simulate(starts, strength)[:, ::SUBSTEPS].copy()
        if "a" in self.state and self._wraps:
            self.column(paths, "a")[:] = wrapped(self.column(paths, "a"))
        ended = self.failure(paths) & self.stops_at_failure
        ended |= self.success(paths) & self.stops_at_success
        ended[:, -1] = True
        return [path[: row + 1] for path, row in zip(paths, ended.argmax(axis=1), strict=True)]

    @property
    def has_failure(self) -> bool:
        """Whether the task has that criterion."""
        return bool(self._failure)
