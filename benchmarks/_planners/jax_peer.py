"""MPPI in JAX: one jitted function samples, rolls out with `lax.scan`, and averages."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks._planners.rollouts import Rollout
from benchmarks._planners.sampling import SmoothNoise
from capture_ros.arrays import Array

_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_division": False,
    "xla_cpu_fast_math_honor_functions": False,
    "xla_cpu_fast_math_honor_infs": False,
    "xla_cpu_fast_math_honor_nans": False,
}
# A loop under this size becomes one kernel, and not a call for each operation of each step.
_WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


def configure(threads: int) -> None:
    """Give JAX a device for each of so many `threads`. Call it before any other use of JAX."""
    os.environ.setdefault("XLA_FLAGS", _WHOLE_LOOPS)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", threads)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # the action is needed at once


def _uniform(counter: Any, shape: tuple[int, int]) -> Any:
    """A hash of each draw's number, which costs far less than JAX's own generators."""
    count = shape[0] * shape[1]
    bits = (jnp.arange(count, dtype=jnp.uint32) + counter * count) * np.uint32(2654435761)
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):
        bits = (bits ^ (bits >> 15)) * np.uint32(multiplier)
    return ((bits >> 8).astype(jnp.int32) * 2.0**-24).reshape(shape)


class JaxPeer:
    """Plans at the moments of a `rollout`'s case.

    Args:
        rollout: The model and the cost.
        chunk: How many samples are rolled out at a time, to stay in the cache; 0 for all.
        devices: How many share the samples, each on a thread of its own.
        bits: The preferred width of a vector.
    """

    def __init__(self, rollout: Rollout, chunk: int = 0, devices: int = 1, bits: int = 512) -> None:
        case = rollout.case
        self._rollout = rollout
        self._options = {**_OPTIONS, "xla_cpu_prefer_vector_width": bits}
        self._chunk = chunk
        self._devices = devices
        self._noise = SmoothNoise(rollout, case.size.samples // devices)
        self._starts = [rollout.start(moment) for moment in case.moments]
        update, place = self._update, None
        if devices > 1:
            mesh, whole = Mesh(jax.devices()[:devices], "samples"), PartitionSpec()
            update = jax.shard_map(
                update, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False
            )
            place = NamedSharding(mesh, whole)
        nominals = [moment.previous.controls.astype(np.float32) for moment in case.moments]
        self._nominals, self._counter = jax.device_put((nominals, np.uint32(0)), place)
        self._plan = jax.jit(update, compiler_options=self._options)
        self(0)

    def __call__(self, moment: int) -> Array:
        """The action (m,) at the `moment` of this number."""
        start, nominal = self._starts[moment], self._nominals[moment]
        plan, self._counter = self._plan(start, nominal, self._counter)
        return np.asarray(plan)[0]

    def scored(self, moments: list[int]) -> list[tuple[Array, Array]]:
        """Its own samples (T, m, n) and their costs (n,), at each of these `moments`."""
        sample = jax.jit(self._sample, compiler_options=self._options)
        pairs = (
            sample(self._starts[i], np.array(self._nominals[i]), np.uint32(i)) for i in moments
        )
        return [(np.asarray(actions), np.asarray(costs)) for actions, costs in pairs]

    def _update(self, start: Any, nominal: Any, counter: Any) -> tuple[Any, Any]:
        is_shared = self._devices > 1
        device = jax.lax.axis_index("samples").astype(jnp.uint32) if is_shared else 0
        actions, costs = self._sample(start, nominal, counter + device)
        scores = -costs / self._rollout.case.planner.settings.temperature
        plan = actions @ jax.nn.softmax(scores)
        if is_shared:
            summary = jnp.append(plan.ravel(), jax.nn.logsumexp(scores))
            summaries = jax.lax.all_gather(summary, "samples")
            plan = (jax.nn.softmax(summaries[:, -1]) @ summaries[:, :-1]).reshape(plan.shape)
        return plan, counter + self._devices

    def _sample(self, start: Any, nominal: Any, counter: Any) -> tuple[Any, Any]:
        controls = self._rollout.case.planner.problem.controls
        shifted = jnp.concatenate([nominal[1:], nominal[-1:]])[..., None]
        actions = shifted + self._noise(_uniform(counter, self._noise.shape))
        actions = jnp.clip(actions, controls.lower[:, None], controls.upper[:, None])
        if not self._chunk:
            return actions, self._costs(start, actions)
        chunks = jnp.moveaxis(actions.reshape(*nominal.shape, -1, self._chunk), 2, 0)
        return actions, jax.lax.map(lambda some: self._costs(start, some), chunks).ravel()

    def _costs(self, start: Any, actions: Any) -> Any:
        rollout = self._rollout
        carry, inputs = rollout.before(start, actions)
        carry, outputs = jax.lax.scan(rollout.step, carry, inputs)
        return rollout.after(start, carry, inputs, outputs) + rollout.action_costs(start, actions)
