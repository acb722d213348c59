"""What all training shares. Only modules named `training` import torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.trajectories.network import Network

try:
    import torch
except ModuleNotFoundError as error:
    raise InputError(
        "fitting needs torch, which queries do not; run 'pip install torch'"
    ) from error

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_REFRESH = 80  # steps between eigendecompositions


def tensor(values: Array) -> torch.Tensor:
    """`values` in single precision, on the training device."""
    return torch.as_tensor(np.ascontiguousarray(values, np.float32), device=DEVICE)


def array(values: torch.Tensor) -> Array:
    """A copy of `values` for NumPy, apart from the graph and the device."""
    return values.detach().cpu().numpy().copy()


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Draw initial weights from `rng`, and leave torch's own generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        yield


def perceptron(
    sizes: Sequence[int], rng: np.random.Generator, output_gain: float = 1.0
) -> torch.nn.Sequential:
    """SiLU layers of `sizes`, from input to output, as in `Network`.

    `rng` draws the weights, and `output_gain` multiplies those of the last layer.
    """
    with seeded(rng):
        layers = [torch.nn.Linear(*pair) for pair in pairwise(sizes)]
        for layer in layers[:-1]:
            torch.nn.init.kaiming_normal_(layer.weight)
    layers[-1].weight.data *= output_gain
    modules = [part for layer in layers for part in (layer, torch.nn.SiLU())]
    return torch.nn.Sequential(*modules[:-1]).to(DEVICE)


def exported(model: torch.nn.Sequential) -> Network:
    """A `model` from `perceptron` as plain arrays, which need no torch."""
    return Network.of([(array(layer.weight.T), array(layer.bias)) for layer in model[::2]])


def batches(count: int, size: int, steps: int, rng: np.random.Generator) -> Iterator[torch.Tensor]:
    """`steps` batches of `size` indices below `count`, which `rng` draws with replacement."""
    for _ in range(steps):
        yield torch.as_tensor(rng.integers(count, size=size), device=DEVICE)


def _eigenvectors(covariance: torch.Tensor) -> torch.Tensor:
    """In double precision and with distinct eigenvalues, or dead units would stall the solver."""
    unit = covariance.double() / (covariance.trace().double() + 1e-30)
    unit.diagonal().add_(1e-9 * torch.linspace(1, 2, len(unit), device=DEVICE))
    return torch.linalg.eigh(unit)[1].float()


class _Soap:
    """Adam's state for one tensor, in the eigenvectors of a matrix's gradient covariances.

    This is the SOAP method. It fits small networks closely in several times fewer steps.
    """

    def __init__(self, weights: torch.Tensor) -> None:
        self.weights = weights
        self._mean = torch.zeros_like(weights)
        self._square = torch.zeros_like(weights)
        sides = weights.shape if weights.ndim == 2 else ()
        self._covariances = [weights.new_zeros(side, side) for side in sides]
        self._bases: list[torch.Tensor] = []

    def _rotated(self, matrix: torch.Tensor) -> torch.Tensor:
        return self._bases[0].T @ matrix @ self._bases[1] if self._bases else matrix

    def _refresh(self, gradient: torch.Tensor, step: int) -> None:
        for side, covariance in enumerate(self._covariances):
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=0.95)
        if not self._covariances or step % (_REFRESH if step > _REFRESH else 20):
            return
        if self._bases:
            self._mean = self._bases[0] @ self._mean @ self._bases[1].T
        self._bases = [*map(_eigenvectors, self._covariances)]
        self._mean = self._rotated(self._mean)

    def descend(self, gradient: torch.Tensor, step: int, rate: float, decay: float) -> None:
        if step % 4 == 0:
            self._refresh(gradient, step)
        gradient = self._rotated(gradient)
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient * gradient, max(0.02, 1 / (step + 1)))
        # Bounded, as the squares lag behind a change of basis.
        change = (self._mean / self._square.sqrt().add_(1e-12)).clamp_(-2, 2)
        if self._bases:
            change = self._bases[0] @ change @ self._bases[1].T
        self.weights.mul_(1 - rate * decay).sub_(change, alpha=rate)


def minimise(
    parameters: Iterable[torch.Tensor],
    losses: Iterable[torch.Tensor],
    progress: Callable[[int], float] | int,
    rate: float,
    decay: float = 0.0,
) -> None:
    """Train with SOAP, at a learning rate that warms up and then falls linearly to zero.

    Args:
        parameters: The tensors to update, in place.
        losses: A scalar loss for each step, computed only when it is asked for.
        progress: The number of steps; or a function from a step to the share of training done.
        rate: The peak learning rate.
        decay: The decoupled weight decay.
    """
    weights = list(parameters)
    states = [_Soap(weight.detach()) for weight in weights]
    # These networks gain nothing from threads, lose much to them on a busy machine, and would
    # round differently for each number of cores.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # saturated units make denormals, which are very slow
    try:
        for step, loss in enumerate(losses):
            done = step / progress if isinstance(progress, int) else progress(step)
            if done >= 1:
                break
            schedule = min(1, (step + 1) / 30) * (1 - done)
            gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
            for state, gradient in zip(states, gradients, strict=True):
                state.descend(gradient, step, rate * schedule, decay)
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
