"""DIRECT sampling: where to spend the next rollouts."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array
from capture_ros.trajectories.starts import StartSet

_ADAPTIVE_ROUNDS = 7
_FIRST_ROUND_SHARE = 0.15
_DIRECT_SHARE = 0.85  # of an adaptive round
_CANDIDATES_EACH = 15


def round_sizes(budget: int) -> list[int]:
    """How many of a `budget` of rollouts each round takes. The first round is uniform."""
    first = min(budget, max(20, round(_FIRST_ROUND_SHARE * budget)))
    edges = np.linspace(first, budget, _ADAPTIVE_ROUNDS + 1).round().astype(int)
    return [first, *filter(None, np.diff(edges).tolist())]


def acquire(
    margin: Callable[[Array], Array], starts: StartSet, count: int, rng: np.random.Generator
) -> Array:
    """The starts (count, d) of an adaptive round, in random order.

    Args:
        margin: How sure the model is (n,) of states (n, d). 85% of the starts are the least sure
            of 15 times as many candidates, and the rest are uniform.
        starts: The set to draw from.
        count: How many to return.
        rng: Draws the candidates and the order.
    """
    direct = round(_DIRECT_SHARE * count)
    candidates = starts.sample(_CANDIDATES_EACH * direct, rng)
    chosen = candidates[np.argsort(margin(candidates), kind="stable")[:direct]]
    return rng.permutation(np.concatenate([chosen, starts.sample(count - direct, rng)]))
