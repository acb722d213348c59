"""The peers for a case, each in the fastest of its forms whose costs agree with ours."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import torch

from benchmarks._planners.array_models import bicycle
from benchmarks._planners.cases import Case
from benchmarks._planners.jax_peer import JaxPeer
from benchmarks._planners.learned import LearnedRollout
from benchmarks._planners.polynomials import Polynomials
from benchmarks._planners.risk import RiskRollout
from benchmarks._planners.rollouts import ParticleRollout, Rollout
from benchmarks._planners.torch_peer import TorchPeer

_TOLERANCE = 1e-3
_AGREEMENT = 0.99  # not all: rounding may send a particle down another branch
_TRIAL = 0.15  # seconds for each form
_CHUNK = 128
_Forms = Iterator[tuple[str, JaxPeer | TorchPeer]]


class Contender(NamedTuple):
    """A way to `plan` at a moment, its `form`, and the share of its costs that `agree`."""

    plan: Callable[[int], object]
    form: str = ""
    agree: float = 1.0


def _rollout(xp: Any, case: Case, layout: str) -> Rollout:
    if case.task.spec.obstacles:
        return RiskRollout(xp, case, layout)
    return (ParticleRollout if case.robot.step else LearnedRollout)(xp, case, layout)


def _jax_forms(xp: Any, case: Case, threads: int) -> _Forms:
    """Those that won somewhere. Unrolled scans, stacked clouds and samples first never did."""
    samples = case.size.samples
    for devices in {1, threads if samples % threads == 0 else 1}:
        share = samples // devices
        can_chunk = share > 2 * _CHUNK and share % _CHUNK == 0
        forms = [(0, 512), (_CHUNK, 512)] if can_chunk else [(0, 512)]
        if xp is jnp and case.robot.step is bicycle:
            forms.append((0, 256))  # at 512 bits, XLA's own arctangent is wrong for some shapes
        for chunk, bits in forms:
            form = (
                f"{devices} x {share // (chunk or share)} x {chunk or share} samples, {bits} bits"
            )
            yield form, JaxPeer(_rollout(xp, case, "states"), chunk, devices, bits)


def _eager_forms(case: Case) -> _Forms:
    for layout in ("stacked", "states"):
        yield layout, TorchPeer(_rollout(torch, case, layout), compiled=False)


def _compiled_forms(case: Case) -> _Forms:
    yield "states", TorchPeer(_rollout(torch, case, "states"), compiled=True)


def peers(threads: int) -> dict[str, Callable[[Case], _Forms]]:
    """What makes each peer's forms, for so many `threads`, by its name."""
    return {
        "jax": partial(_jax_forms, jnp, threads=threads),
        "jax, polynomial sines": partial(_jax_forms, Polynomials(), threads=threads),
        "pytorch_mppi eager": _eager_forms,
        "pytorch_mppi compiled": _compiled_forms,
    }


def _seconds(plan: Callable[[int], object]) -> float:
    times: list[float] = []
    while sum(times) < _TRIAL or len(times) < 5:
        began = time.perf_counter()
        plan(0)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def fastest(case: Case, name: str, forms: _Forms) -> Contender:
    """The fastest of the `forms` of the peer called `name` that has the `case`'s costs; or exit."""
    moments = list(range(0, len(case.moments), 6))
    for form, peer in sorted(forms, key=lambda entry: _seconds(entry[1])):
        close = [
            np.isclose(costs, case.costs(case.moments[moment], actions), rtol=_TOLERANCE, atol=0)
            for moment, (actions, costs) in zip(moments, peer.scored(moments), strict=True)
        ]
        agree = float(np.mean(close))
        if agree >= _AGREEMENT:
            return Contender(peer, form, agree)
        print(f"{name}, {form}: left out, as {agree:.1%} of its costs agree", file=sys.stderr)
    sys.exit(f"{name}: its costs differ from ours, so the times would not compare.")


def ours(case: Case, rng: np.random.Generator) -> Contender:
    """The whole of the `case`'s `Planner.plan`, which draws from `rng`."""
    plan, moments = case.planner.plan, case.moments
    return Contender(lambda i: plan(moments[i].state, rng, moments[i].previous))
