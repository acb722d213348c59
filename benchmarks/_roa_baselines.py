"""What the verifier is compared with. Both get its training states, encoder and optimiser."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa import Label
from capture_ros.roa.acquisition import acquire, round_sizes
from capture_ros.roa.fitting import round_steps
from capture_ros.roa.manifold import Manifold
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.roa.training.matching import BATCH, DECAY, HIDDEN, RATE
from capture_ros.roa.training.pairs import TrainingPairs
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.starts import StartSet
from capture_ros.trajectories.training import exported, minimise, perceptron, tensor, torch

Labeller = Callable[[Array], Array]
_FINAL = 8  # multiples of a round's steps; twice the flow's
_ABSTAINED = 0.02  # as much as the verifier's rule may


def classifier(box: BlackBox, budget: int, rng: np.random.Generator) -> Labeller:
    """An MLP with the same adaptive rounds, which abstains where it is least sure.

    It spends a `budget` of the `box`'s rollouts, and `rng` makes every draw.
    """
    starts = StartSet.of(box.spec, "")
    steps = round_steps(budget)
    first, *sizes = round_sizes(budget)
    paths = box.rollout(starts.sample(first, rng))
    manifold = Manifold.fit(starts, paths)
    pairs = TrainingPairs.of(paths, manifold, box)
    network = perceptron([manifold.feature_count, *HIDDEN, 1], rng)

    def loss() -> torch.Tensor:
        features, _, good = pairs.draw(BATCH, rng)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            network(tensor(features))[:, 0], tensor(good)
        )

    def logits(states: Array) -> Array:
        return exported(network)(manifold.features(states))[:, 0]

    for size in sizes:
        minimise(network.parameters(), (loss() for _ in range(steps)), steps, RATE, DECAY)
        chosen = acquire(lambda states: np.abs(logits(states)), starts, size, rng)
        pairs = pairs.joined(TrainingPairs.of(box.rollout(chosen), manifold, box))
    minimise(
        network.parameters(), (loss() for _ in range(_FINAL * steps)), _FINAL * steps, RATE, DECAY
    )
    min_logit = np.quantile(np.abs(logits(starts.sample(10_000, rng))), _ABSTAINED)

    def labels(states: Array) -> Array:
        values = logits(states)
        return np.select(
            [values > min_logit, values < -min_logit], [Label.SUCC, Label.FAIL], Label.UNC
        )

    return labels


def regressor(box: BlackBox, budget: int, rng: np.random.Generator) -> Labeller:
    """One final state for each start, from uniform rollouts, judged as the flow's samples are.

    It spends a `budget` of the `box`'s rollouts, and `rng` makes every draw.
    """
    starts = StartSet.of(box.spec, "")
    steps = _FINAL * round_steps(budget)
    paths = box.rollout(starts.sample(budget, rng))
    manifold = Manifold.fit(starts, paths)
    pairs = TrainingPairs.of(paths, manifold, box)
    size = manifold.feature_count
    network = perceptron([size, *HIDDEN, size], rng)
    terminal_states = TerminalStates.choose(manifold, pairs.ends, rng)

    def loss() -> torch.Tensor:
        features, ends, _ = pairs.draw(BATCH, rng)
        return (network(tensor(features)) - tensor(manifold.features(ends))).norm(dim=1).mean()

    minimise(network.parameters(), (loss() for _ in range(steps)), steps, RATE, DECAY)
    outcomes = np.append(box.labels(terminal_states.states), Label.UNC)
    final = exported(network)
    return lambda states: outcomes[terminal_states.nearest(final(manifold.features(states)).T)]
