"""Train the built-in planar quadrotor's policy with PPO from Stable-Baselines3.

./run exec pip install torch stable-baselines3
./run exec python examples/train_planar_policy.py capture_ros/robots/planar_quadrotor/policy.npz
"""

import sys
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from capture_ros.arrays import Array
from capture_ros.robots.planar_quadrotor import system
from capture_ros.tasks import load_task
from capture_ros.trajectories.starts import StartSet

ROBOTS, EPISODE, STEPS = 256, 300, 3_000_000


class Fleet(VecEnv):
    """Many quadrotors at once, rewarded for each step within bounds, and more near the goal."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(ROBOTS, Box(-np.inf, np.inf, (6,)), Box(-1, 1, (2,)))
        self._rng, self._starts = rng, StartSet.of(load_task("planar_quadrotor").spec, "")
        self._states, self._ages = self._draw(ROBOTS), rng.integers(EPISODE, size=ROBOTS)

    def _draw(self, count: int) -> Array:
        """Starts of every difficulty, from the goal itself to the edge of the bounds."""
        offsets = self._starts.sample(count, self._rng) - system.GOAL
        return system.GOAL + offsets * self._rng.uniform(0, 1.5, (count, 6)).clip(max=1)

    def reset(self) -> Array:
        """The first observations."""
        return system.observe(self._states)

    def step_async(self, actions: Array) -> None:
        """Move every quadrotor."""
        self._states, self._ages = system.step(self._states, actions), self._ages + 1

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        """Reward them, and restart those that have ended."""
        errors = np.linalg.norm((self._states - system.GOAL) * (2, 0.4, 2, 0.4, 0.4, 0.05), axis=1)
        crashed, seen = system.failed(self._states), system.observe(self._states)
        ended = crashed | (self._ages >= EPISODE)
        notes: list[dict[str, Any]] = [{} for _ in ended]
        for robot in np.flatnonzero(ended):
            notes[robot] = {
                "terminal_observation": seen[robot],
                "TimeLimit.truncated": not crashed[robot],
            }
        self._states[ended], self._ages[ended] = self._draw(ended.sum()), 0
        return system.observe(self._states), 0.02 * (0.3 + np.exp(-errors)) * ~crashed, ended, notes

    def _nothing(self, *arguments: Any, **options: Any) -> list[None]:
        return [None] * ROBOTS

    close = get_attr = set_attr = env_method = env_is_wrapped = _nothing


if __name__ == "__main__":
    torch.set_num_threads(1)
    agent = PPO(
        "MlpPolicy",
        Fleet(np.random.default_rng(0)),
        learning_rate=lambda left: 2e-3 * left,
        n_steps=64,
        batch_size=2048,
        n_epochs=4,
        policy_kwargs={"log_std_init": -1},
        seed=0,
        device="cpu",
    ).learn(STEPS)
    layers = [*agent.policy.mlp_extractor.policy_net[::2], agent.policy.action_net]
    np.savez(
        sys.argv[1], *(torch.vstack([one.weight.T, one.bias]).detach().numpy() for one in layers)
    )
