"""A puck on a walled table: a rough model of it, and a stand-in for the real one."""

import numpy as np

from capture_ros.tasks import Plant

PERIOD, SIZE = 0.05, np.array([1.0, 0.6])


def _move(states: np.ndarray, accelerations: np.ndarray) -> np.ndarray:
    velocities = states[..., 2:] + PERIOD * accelerations
    free = states[..., :2] + PERIOD * velocities
    positions = np.clip(free, 0, SIZE)
    return np.concatenate([positions, np.where(free == positions, velocities, 0)], axis=-1)


def step(states: np.ndarray, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The model knows nothing of drag, and underrates the noise."""
    return _move(states, actions + rng.normal(0, 0.3, actions.shape))


class Table(Plant):
    """The real puck is heavier, has drag, and wanders more the faster it goes."""

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        """Drop the puck anywhere."""
        self.rng, self.state = rng, np.append(rng.uniform(0, SIZE), rng.normal(0, 0.3, 2))
        return self.state

    def step(self, action: np.ndarray) -> np.ndarray:
        """Push it for one period."""
        velocity = self.state[2:]
        noise = self.rng.normal(0, 0.8 + np.linalg.norm(velocity), 2)
        self.state = _move(self.state, 0.8 * action - 0.5 * velocity + noise)
        return self.state

    def safe_action(self) -> np.ndarray:
        """Stop pushing."""
        return np.zeros(2)

    def explore(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Push in a direction that changes every half second."""
        actions = np.repeat(rng.uniform(-2, 2, (4, 2)), 10, axis=0)
        return np.array([self.reset(rng), *map(self.step, actions)]), actions
