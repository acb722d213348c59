"""Timing contenders side by side."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_ROUNDS = 5


def side_by_side(
    contenders: dict[str, Callable[[Any], object]], inputs: Sequence[Any]
) -> dict[str, Any]:
    """Each one's median and p99 in milliseconds, from interleaved rounds over the inputs."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for index in range(_ROUNDS):
        for name, contender in contenders.items():
            contender(inputs[0])
            for item in inputs[index::_ROUNDS]:
                began = time.perf_counter()
                contender(item)
                times[name].append(1e3 * (time.perf_counter() - began))
    return {name: tuple(np.percentile(own, [50, 99]).tolist()) for name, own in times.items()}
