"""The paper's spectral network in torch, and its training."""

from itertools import count

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Scaling
from capture_ros.bands.published import PublishedModel
from capture_ros.bands.runs import Runs
from capture_ros.bands.training.spread import pinball_loss
from capture_ros.trajectories.training import (
    DEVICE,
    array,
    exported,
    minimise,
    perceptron,
    tensor,
    torch,
)

RATE = 4e-3
_HIDDEN = (128, 64, 128)
_LIFT = 116  # values that the encoder adds to a start
_BATCH = 256
_TIMES_EACH_STEP = 16
_WARM_UP = (0.45, 0.55)  # the share of the training over which the quantile heads come in


class SpectralNetwork(torch.nn.Module):
    """Lifts a start, evolves it by Q exp(Λ t) Qᴴ, and decodes what has changed since t = 0.

    Args:
        size: The number of states, d.
        horizon: In seconds. The eigenvalues are learned in units of its inverse.
        rng: Draws the first weights.
    """

    def __init__(self, size: int, horizon: float, rng: np.random.Generator) -> None:
        super().__init__()
        self._size = size
        self._horizon = horizon
        lifted = size + _LIFT
        self.encoder = perceptron([size, *_HIDDEN, _LIFT], rng)
        self.generator = torch.nn.Parameter(tensor(rng.normal(size=(lifted, lifted)) / lifted**0.5))
        self.log_decays = torch.nn.Parameter(tensor(rng.uniform(0, 4, lifted)))
        self.frequencies = torch.nn.Parameter(tensor(rng.normal(0, 0.5, lifted)))
        self.heads = torch.nn.Parameter(torch.zeros(3 * size, _LIFT + lifted, device=DEVICE))

    def spectrum(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Q, which is unitary as the Cayley transform of a skew-Hermitian matrix, and Λ."""
        real = self.generator
        skew = torch.complex(real - real.T, real + real.T) / 4
        identity = torch.eye(len(real), device=DEVICE)
        rates = torch.complex(-self.log_decays.exp(), 10 * self.frequencies) / self._horizon
        return torch.linalg.solve(identity + skew, identity - skew), rates

    def forward(self, starts: torch.Tensor, times: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The change since the start, and the two quantile heads before their ReLU: each (n, T, d).

        `starts` (n, d) are normalised, and `times` (T,) are in seconds.
        """
        unitary, rates = self.spectrum()
        lifted = torch.cat([starts, self.encoder(starts)], dim=1)
        weights = lifted @ torch.cat([unitary.real, -unitary.imag], dim=1)
        evolved = torch.expm1(times[:, None] * rates)[:, None]

        def decode(weights: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
            flat = torch.cat([rows.real, -rows.imag], dim=2).flatten(0, 1)
            return (weights @ flat.T).unflatten(1, rows.shape[:2])

        heads = decode(weights.detach(), evolved.detach() * self._readout(unitary.detach()))
        correction, below, above = heads.chunk(3, dim=2)
        return decode(weights, evolved * unitary[: self._size]) + correction, below, above

    def loss(
        self,
        runs: Runs,
        scaling: Scaling,
        times: Array,
        alpha: float,
        done: float,
        rng: np.random.Generator,
    ) -> torch.Tensor:
        """The squared error on one random batch of runs and times, and later the pinball loss too.

        Args:
            runs: What to train on.
            scaling: Normalises their states.
            times: Their times (T,), in seconds.
            alpha: The heads learn the quantiles alpha / 2 and 1 - alpha / 2.
            done: The share of the training so far, by which the pinball loss comes in.
            rng: Draws the batch.
        """
        rows = rng.integers(len(runs.starts), size=_BATCH)
        steps = rng.integers(1, len(times), size=_TIMES_EACH_STEP)
        starts = runs.starts[rows]
        targets = (runs.paths[rows[:, None], steps] - starts[:, None]) / scaling.unit
        change, *heads = self(tensor(scaling(starts)), tensor(times[steps]))
        errors = tensor(targets) - change
        # Leaky in training, so that a head which starts at zero has a gradient.
        quantiles = torch.nn.functional.leaky_relu(torch.stack(heads), 0.1)
        pinball = pinball_loss(torch.stack([-errors, errors]).detach() - quantiles, 1 - alpha / 2)
        return errors.square().mean() + float(np.interp(done, _WARM_UP, (0, 1e-2))) * pinball

    def folded(self, times: Array) -> PublishedModel:
        """The same function in plain arrays, to be evaluated at `times` (T,), in seconds."""
        unitary, rates = self.spectrum()
        into, eigenvalues, readout = (
            array(values).astype(complex) for values in (unitary, rates, self._readout(unitary))
        )
        readout[: self._size] += into[: self._size]
        encoder = exported(self.encoder)
        return PublishedModel(times, eigenvalues, into.conj(), readout.T.copy(), encoder)

    def _readout(self, unitary: torch.Tensor) -> torch.Tensor:
        """The heads read the real parts of the lift, and the imaginary parts of everything."""
        real, imaginary = self.heads.split([_LIFT, len(unitary)], dim=1)
        return torch.complex(torch.nn.functional.pad(real, (self._size, 0)), -imaginary) @ unitary


def fit(
    runs: Runs, scaling: Scaling, times: Array, alpha: float, steps: int, rng: np.random.Generator
) -> SpectralNetwork:
    """Train a new network for so many `steps`.

    `runs`, `scaling`, `times`, `alpha` and `rng` are as `SpectralNetwork.loss` takes them.
    """
    network = SpectralNetwork(len(scaling.unit), times[-1], rng)
    losses = (network.loss(runs, scaling, times, alpha, step / steps, rng) for step in count())
    minimise(network.parameters(), losses, steps, RATE)
    return network
