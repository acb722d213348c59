"""DIRECT sampling: where to spend the next rollouts."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array
from capture_ros.trajectories.starts import StartSet

_ROUNDS, _FIRST_SHARE = 7, 0.15


def round_sizes(budget: int) -> list[int]:
    """The rollouts of each round. The first is uniform."""
    first = min(budget, max(20, round(_FIRST_SHARE * budget)))
    edges = np.linspace(first, budget, _ROUNDS + 1).round().astype(int)
    return [first, *(int(size) for size in np.diff(edges) if size)]


def acquire(
    margin: Callable[[Array], Array],
    starts: StartSet,
    count: int,
    rng: np.random.Generator,
    direct_share: float = 0.85,
    candidates_each: int = 15,
) -> Array:
    """`count` starts: a share with the least `margin` among many, and the rest uniform."""
    direct = round(direct_share * count)
    candidates = starts.sample(candidates_each * direct, rng)
    chosen = candidates[np.argsort(margin(candidates), kind="stable")[:direct]]
    return rng.permutation(np.concatenate([chosen, starts.sample(count - direct, rng)]))
