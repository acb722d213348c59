"""One query of a shipped verifier, beside the same networks and steps in eager torch."""

from typing import Any

import numpy as np
import torch

from benchmarks._nodes import service
from benchmarks._timing import side_by_side
from capture_ros import srv
from capture_ros.arrays import Array
from capture_ros.nodes.convert import floats
from capture_ros.roa import Verifier, load_verifier
from capture_ros.tasks import load_task
from capture_ros.trajectories.network import Network


def _sequential(network: Network) -> torch.nn.Sequential:
    layers = []
    for weights, biases in network.layers:
        layer = torch.nn.Linear(*weights.shape)
        layer.weight.data, layer.bias.data = (
            torch.tensor(values).float().contiguous() for values in (weights.T, biases)
        )
        layers += [layer, torch.nn.SiLU()]
    return torch.nn.Sequential(*layers[:-1])


class EagerFlow:
    """The lookahead and the flow of a `verifier`, with no criteria or sets. No quaternions."""

    def __init__(self, verifier: Verifier) -> None:
        estimator = verifier.model.estimator
        self._manifold = estimator.flow.manifold
        self._ahead = estimator.lookahead
        self._encoder = _sequential(estimator.flow.encoder)
        self._noise = torch.tensor(estimator.flow.noise.T)
        self._field = [*map(torch.tensor, estimator.flow.field)]
        self._lines = self._manifold.shape[0]
        if self._ahead:
            self._step = _sequential(self._ahead.network)
            self._scale = torch.tensor(self._ahead.scale)
            self._shocks = torch.tensor(self._ahead.noise.swapaxes(1, 2))

    def _embed(self, points: torch.Tensor) -> torch.Tensor:
        lines = points[:, : self._lines]
        angle = points[:, self._lines :]
        return torch.cat([lines, angle.cos(), angle.sin()], dim=1)

    @torch.inference_mode()
    def __call__(self, state: Array) -> Array:
        """The final points (K, d)."""
        points = torch.tensor(self._manifold.points(state[None]).T)
        if self._ahead:
            points = points.expand(self._shocks.shape[1], -1)
            for shock in self._shocks:
                mean, log_error = self._step(self._embed(points)).chunk(2, dim=1)
                points = points + self._scale * (mean + log_error.clamp(max=1).exp() * shock)
        first, times, second, last, offset = self._field
        codes = self._encoder(self._embed(points)).repeat_interleave(
            len(self._noise) // len(points), dim=0
        )
        early, late, _ = codes.split(len(first), dim=1)
        points = self._noise
        on_line = (torch.arange(points.shape[1]) < self._lines).float()
        for step, bias in enumerate(times):
            hidden = torch.addmm(early + bias, self._embed(points), first.T).relu()
            aim = torch.addmm(offset, torch.addmm(late, hidden, second.T).relu(), last.T)
            points = points + (aim - on_line * points) / (len(times) - step)
        return points.numpy()


def _time(name: str) -> dict[str, Any]:
    task = load_task(name)
    verifier = load_verifier(task.fitted("roa", ""), task.black_box)
    estimator = verifier.model.estimator
    eager = EagerFlow(verifier)
    states = verifier.model.starts.sample(1000, np.random.default_rng(0))
    ahead = estimator.lookahead
    reached = states[:100, None]
    failed = np.zeros((100, 1), bool)
    if ahead:
        reached, failed = ahead.reached(estimator.flow.manifold, verifier.black_box, states[:100])
    ours = estimator.flow.run(reached)[0].T.reshape(100, -1, states.shape[1])
    gaps = [
        np.median(np.abs(eager(states[row]) - ours[row]))
        for row in np.flatnonzero(~failed.any(axis=1))
    ]
    assert np.median(gaps) < 1e-3, "the two do not compute the same thing"
    with service("roa_verifier", srv.QueryRoa, "query", task=name) as (call, peak):
        single = {
            "library": verifier.query,
            "torch": eager,
            "service": lambda rows: call(states=floats(rows)),
        }
        times = side_by_side(single, states[:500])
        many = side_by_side({key: single[key] for key in ("library", "service")}, [states] * 5)
        return {
            "system": name,
            "lookahead": len(ahead.noise) if ahead else 0,
            **{f"{key}_ms": median for key, (median, _) in times.items()},
            "speedup": times["torch"][0] / times["library"][0],
            **{f"{key}_1000_ms": median for key, (median, _) in many.items()},
            "node_mb": peak(),
        }


def query_times() -> list[dict[str, Any]]:
    """Medians, on one thread."""
    torch.set_num_threads(1)
    return [_time(name) for name in ("pendulum", "cartpole", "planar_quadrotor")]
