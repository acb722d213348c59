"""pytorch_mppi on a `Rollout`, with our control noise, and the samples last in memory."""

from typing import Any

import torch
from pytorch_mppi import MPPI

from benchmarks._planners.rollouts import Rollout
from benchmarks._planners.sampling import SmoothNoise
from capture_ros.arrays import Array


class TorchPeer(MPPI):
    """Plans at the moments of a `rollout`'s case, eagerly or `compiled`.

    `MPPI.compile` would compile the dynamics and the cost apart, and again for each step's number.
    Here they are one compiled call a step, and the work before and after the loop is compiled too.
    """

    def __init__(self, rollout: Rollout, compiled: bool) -> None:
        case = rollout.case
        controls = case.planner.problem.controls
        self._rollout = rollout
        self._noise = SmoothNoise(rollout, case.size.samples)
        self._starts = [rollout.constant(rollout.start(moment)) for moment in case.moments]
        self._nominals = [rollout.constant(moment.previous.controls) for moment in case.moments]
        self._no_cost = torch.zeros(case.size.samples)
        parts = [rollout.before, rollout.step, self._total]
        if compiled:
            torch.compiler.config.recompile_limit = 256  # every case shares these functions
            parts = [torch.compile(part, fullgraph=True, dynamic=False) for part in parts]
        self._before, self._step, self._after = parts
        half_ranges = (controls.upper - controls.lower) / 2
        super().__init__(
            self._advance,
            lambda state, action, step: self._no_cost,
            len(self._starts[0]),
            rollout.constant((case.planner.settings.noise * half_ranges) ** 2).diag(),
            num_samples=case.size.samples,
            horizon=case.size.steps,
            lambda_=case.planner.settings.temperature,
            u_min=rollout.constant(controls.lower),
            u_max=rollout.constant(controls.upper),
            u_init=rollout.constant(controls.rest),
            U_init=self._nominals[0],
            step_dependent_dynamics=True,
        )
        self(0)

    @torch.inference_mode()
    def __call__(self, moment: int) -> Array:
        """The action (m,) at the `moment` of this number."""
        self.U = self._nominals[moment]
        return self.command(self._starts[moment]).numpy()

    def scored(self, moments: list[int]) -> list[tuple[Array, Array]]:
        """Its own samples (T, m, n) and their costs (n,), at each of these `moments`."""
        pairs = []
        for moment in moments:
            self(moment)
            pairs.append((self.perturbed_action.permute(1, 2, 0).numpy(), self._costs.numpy()))
        return pairs

    def _sample_noise(self, shape: tuple[int, ...]) -> torch.Tensor:
        return self._noise(torch.rand(self._noise.shape)).permute(2, 0, 1)

    def _compute_rollout_costs(self, perturbed_actions: torch.Tensor) -> tuple[Any, None, None]:
        actions = perturbed_actions.permute(1, 2, 0).contiguous()
        self._carry, inputs = self._before(self.state, actions)
        self._inputs = list(zip(*(column.unbind() for column in inputs), strict=True))
        self._outputs: list[Any] = []
        super()._compute_rollout_costs(perturbed_actions)
        outputs = [torch.stack(column) for column in zip(*self._outputs, strict=True)]
        self._costs = self._after(self.state, actions, self._carry, inputs, outputs)
        return self._costs, None, None

    def _advance(self, state: torch.Tensor, action: torch.Tensor, step: int) -> torch.Tensor:
        """The cloud and its cost are carried beside the `state`, which spares packing them."""
        self._carry, output = self._step(self._carry, self._inputs[step])
        self._outputs.append(output)
        return state

    def _total(self, start: Any, actions: Any, carry: Any, inputs: Any, outputs: Any) -> Any:
        rollout = self._rollout
        return rollout.after(start, carry, inputs, outputs) + rollout.action_costs(start, actions)
