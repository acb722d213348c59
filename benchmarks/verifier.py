"""What a state costs each shipped verifier, alone and in a batch of 1,000.

NUMBA_NUM_THREADS sets the threads. A command's figure for a batch leaves out its start-up, which is
its figure for one state.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from timeit import repeat
from typing import Any

import numba
import numpy as np
import pandas as pd

from benchmarks._common import parser, report
from benchmarks._timing import run_command
from capture_ros.arrays import Array
from capture_ros.roa import Verifier, load_verifier
from capture_ros.tasks import load_task

SYSTEMS = ["pendulum", "cartpole", "planar_quadrotor", "quadrotor", "spatial_quadrotor"]
_BATCH = 1000
_SINGLES = 50
_REPEATS = 3
Costs = tuple[float, float]  # seconds for a state: alone, and in the batch


def _costs(query: Callable[[Array], object], states: Array) -> Costs:
    def least(rows: Array) -> float:
        return min(repeat(lambda: query(rows), number=1, repeat=_REPEATS))

    return float(np.median([*map(least, states[:_SINGLES])])), least(states) / len(states)


def _library(name: str, verifier: Verifier, states: Array) -> Costs:
    return _costs(verifier.query, states)


def _service(name: str, verifier: Verifier, states: Array) -> Costs:
    from benchmarks._nodes import service
    from capture_ros import srv
    from capture_ros.nodes.convert import floats

    with service("roa_verifier", srv.QueryRoa, "query", task=name) as (call, _):
        return _costs(lambda rows: call(states=floats(rows)), states)


def _command(name: str, verifier: Verifier, states: Array) -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "states.csv")

        def least(rows: Array) -> float:
            pd.DataFrame(rows, columns=verifier.black_box.spec.state).to_csv(table, index=False)
            words = ("roa", "query", name, "shipped", table)
            return min(run_command(*words)[0] for _ in range(_REPEATS))

        alone = least(states[:1])
        return alone, (least(states) - alone) / (len(states) - 1)


INTERFACES = {"library": _library, "service": _service, "command": _command}


def measure(name: str, interface: str, seed: int) -> dict[str, Any]:
    """The times of the system of this `name` through an `interface`, on starts from a `seed`."""
    task = load_task(name)
    verifier = load_verifier(task.fitted("roa", ""), task.black_box)
    states = verifier.model.starts.sample(_BATCH, np.random.default_rng(seed))
    alone, in_batch = INTERFACES[interface](name, verifier, states)
    times = {"alone_ms": 1e3 * alone, "in_batch_ms": 1e3 * in_batch}
    return {"system": name, "interface": interface, **times}


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    line.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=["library"])
    options = line.parse_args()
    rows = [
        measure(name, interface, options.seed)
        for interface in options.interfaces
        for name in options.systems
    ]
    report({"rows": rows, "threads": numba.get_num_threads()}, options.json)
