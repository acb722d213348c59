"""The paper's spectral network in torch, and its training."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Scaling
from capture_ros.bands.published import PublishedModel
from capture_ros.bands.runs import Runs
from capture_ros.trajectories.training import (
    DEVICE,
    array,
    exported,
    minimise,
    perceptron,
    tensor,
    torch,
)

_ENCODER, _LIFT = (128, 64, 128), 116
_BATCH, _TIMES, _RATE = 256, 16, 4e-3
_WARM_UP = (0.45, 0.55)  # the share of the training over which the quantile heads come in


class SpectralNetwork(torch.nn.Module):
    """Lifts a start, evolves it by Q exp(Λ t) Qᴴ, and decodes what has changed since t = 0."""

    def __init__(self, size: int, horizon: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.size, self.horizon, lifted = size, horizon, size + _LIFT
        self.encoder = perceptron([size, *_ENCODER, _LIFT], rng)
        self.generator = torch.nn.Parameter(tensor(rng.normal(size=(lifted, lifted)) / lifted**0.5))
        self.decays = torch.nn.Parameter(tensor(rng.uniform(0, 4, lifted)))
        self.turns = torch.nn.Parameter(tensor(rng.normal(0, 0.5, lifted)))
        self.heads = torch.nn.Parameter(tensor(np.zeros((3 * size, 2 * lifted - size))))
        self.to(DEVICE)

    def spectrum(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Q, which is unitary as the Cayley transform of a skew-Hermitian matrix, and Λ."""
        real = self.generator
        skew = torch.complex(real - real.T, real + real.T) / 4
        one = torch.eye(len(real), device=real.device)
        rates = torch.complex(-self.decays.exp(), 10 * self.turns) / self.horizon
        return torch.linalg.solve(one + skew, one - skew), rates

    def _readout(self, unitary: torch.Tensor) -> torch.Tensor:
        """The heads read the real parts of the lift, and the imaginary parts of everything."""
        real, imaginary = self.heads.split([_LIFT, len(unitary)], dim=1)
        return torch.complex(torch.nn.functional.pad(real, (self.size, 0)), -imaginary) @ unitary

    def forward(
        self, starts: torch.Tensor, times: torch.Tensor, spectrum: tuple[torch.Tensor, torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        """The change (n, T, d) since the start, and the two quantile heads before their ReLU."""
        unitary, rates = spectrum
        lifted = torch.cat([starts, self.encoder(starts)], dim=1)
        weights = lifted @ torch.cat([unitary.real, -unitary.imag], dim=1)
        evolved = torch.expm1(times[:, None] * rates)[:, None]

        def decode(weights: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
            flat = torch.cat([rows.real, -rows.imag], dim=2).flatten(0, 1)
            return (weights @ flat.T).unflatten(1, rows.shape[:2])

        heads = decode(weights.detach(), evolved.detach() * self._readout(unitary.detach()))
        correction, below, above = heads.chunk(3, dim=2)
        return decode(weights, evolved * unitary[: self.size]) + correction, below, above

    def folded(self, times: Array) -> PublishedModel:
        """The same function in plain arrays."""
        unitary, rates = self.spectrum()
        readout = array(self._readout(unitary)).astype(complex)
        readout[: self.size] += array(unitary[: self.size])
        into = array(unitary).astype(complex).conj()
        return PublishedModel(
            times, array(rates).astype(complex), into, readout.T.copy(), exported(self.encoder)
        )


def fit(
    runs: Runs,
    scaling: Scaling,
    times: Array,
    alpha: float,
    progress: Callable[[int], float] | int,
    rng: np.random.Generator,
) -> SpectralNetwork:
    """Squared error, and then pinball losses too. Each step takes a few random times."""
    network = SpectralNetwork(runs.starts.shape[1], times[-1], rng)
    starts, level = scaling(runs.starts), 1 - alpha / 2

    def losses() -> Iterator[torch.Tensor]:
        for step in count():
            rows, at = (
                rng.integers(len(starts), size=_BATCH),
                rng.integers(1, len(times), size=_TIMES),
            )
            wanted = (runs.paths[rows[:, None], at] - runs.starts[rows, None]) / scaling.unit
            change, below, above = network(
                tensor(starts[rows]), tensor(times[at]), network.spectrum()
            )
            errors = tensor(wanted) - change
            # Leaky in training, so that a head which starts at zero has a gradient.
            heads = torch.nn.functional.leaky_relu(torch.stack([below, above]), 0.1)
            excess = torch.stack([-errors, errors]).detach() - heads
            pinball = torch.maximum(level * excess, (level - 1) * excess).mean()
            done = step / progress if isinstance(progress, int) else progress(step)
            yield errors.square().mean() + float(np.interp(done, _WARM_UP, (0, 1e-2))) * pinball

    minimise(network.parameters(), losses(), progress, _RATE)
    return network
